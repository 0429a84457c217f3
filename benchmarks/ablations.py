"""The verdict without one of its parts: for the table in docs/verdict.md, and for the tests."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np

from agent.verdict.surprise.scorer import NOISY_THRESHOLD
from agent.verdict.surprise.views.stack import OTHER_VIEWS, loudness_of

VIEW_NAMES = ("burst", *(view.name for view in OTHER_VIEWS))


def deafened(name: str) -> dict:
    """The burst view also draws the band, so a view is deafened and not removed."""

    def deaf(size, reach):
        loudness = loudness_of(size, reach)
        loudness[VIEW_NAMES.index(name)] = 0
        return loudness

    return {"surprise.views.stack.loudness_of": deaf}


# Each replaces these names within agent.verdict.
WITHOUT = {name: deafened(name) for name in VIEW_NAMES} | {
    "the 7-hour level": {"surprise.levels.expected_level": lambda level, recent, lately: recent},
    "the six-hour σ": {"surprise.spread.RESTLESS_HALF_LIFE": 7 * 86400},
    "clipping": {"surprise.views.stack.CLIP": 1e9, "surprise.views.stack.INCIDENT_CLIP": 1e9},
    "the host's own threshold": {"surprise.scorer.QUIET_THRESHOLD": NOISY_THRESHOLD},
    "the routine": {"surprise.scorer.ROUTINE_TOLERANCE": 0},
    "the anchor": {"culprits.Culprits.anchored_evidence": lambda _, levels, is_away: np.zeros(len(levels))},
}


@contextmanager
def changed(changes: dict):
    with ExitStack() as stack:
        for name, value in changes.items():
            stack.enter_context(patch(f"agent.verdict.{name}", value))
        yield

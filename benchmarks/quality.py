"""The verdict on labelled servers: by sensitivity, without each part, and with constants from other servers.

`python benchmarks/quality.py DATA`, where DATA is as servers.py says. Prints the tables of docs/verdict.md.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import servers

from agent.offline.evaluate.scoring import Tally, by_incident
from agent.pipeline import Pipeline, PipelineSettings
from agent.rules.catalog import RulesSettings
from agent.verdict import spread, surprise
from agent.verdict.settings import VerdictSettings
from agent.verdict.views import VIEW_NAMES

NO_RULES = RulesSettings(
    **{name: replace(rule, enabled=False) for name, rule in vars(RulesSettings()).items()}
)
DRAWS = 14


def without_view(name: str) -> dict:
    """The burst view also draws the band, so a view is deafened and not removed."""
    loudness = surprise.Surprise._loudness

    def deaf(*arguments):
        reach, by_view = loudness(*arguments)
        by_view[VIEW_NAMES.index(name)] = 0
        return reach, by_view

    return {"surprise.Surprise._loudness": deaf}


def drawn(seed: int) -> dict:
    """The main constants, each moved at random by about a sixth."""
    rng = np.random.default_rng(seed)
    names = {
        surprise: "REACH_SIGMAS STEEPNESS TAIL_WEIGHT NOISY_THRESHOLD HEADROOM",
        spread: "INCIDENT_CLIP RESTLESS_HALF_LIFE",
    }
    return {
        f"{module.__name__.split('.')[-1]}.{name}": value * rng.lognormal(0, 0.15, np.shape(value))
        for module, listed in names.items()
        for name, value in ((name, getattr(module, name)) for name in listed.split())
    }


# Each trial replaces these names within agent.verdict.
WITHOUT = {name: without_view(name) for name in VIEW_NAMES} | {
    "the level of the last hours": {"views.Views._nearer": lambda _, recent, seen: recent},
    "the short memory": {"spread.RESTLESS_HALF_LIFE": 7 * 86400},
    "clipping": {"spread.CLIP": 1e9, "spread.INCIDENT_CLIP": 1e9},
    "the host's threshold": {"surprise.QUIET_THRESHOLD": surprise.NOISY_THRESHOLD},
    "the routine": {"surprise.ROUTINE_TOLERANCE": 0},
    "the anchor": {"tracker.Tracker.lingering": lambda *_: 0.0},
}
TRIALS = {
    **{f"sensitivity {level}": (level, {}) for level in (0.5, 0.7, 1, 1.4, 2)},
    **{f"without {part}": (1, changes) for part, changes in WITHOUT.items()},
    **{f"draw {seed}": (1, drawn(seed)) for seed in range(DRAWS)},
}


def on_server(server: tuple[Path, float]) -> list[list[float]]:
    """For each trial: incidents caught, false pages, incidents missed, and days."""
    frame, step, truth = servers.load(*server)
    counts = []
    for sensitivity, changes in TRIALS.values():
        with ExitStack() as stack:
            for name, value in changes.items():
                stack.enter_context(patch(f"agent.verdict.{name}", value))
            settings = PipelineSettings("UTC", rules=NO_RULES, verdict=VerdictSettings(sensitivity))
            paging = by_incident(truth, Pipeline(settings, step).process(frame).verdict.anomaly)
        counts.append([*vars(paging.tally).values(), paging.days])
    return counts


def row(title: str, counts: np.ndarray) -> str:
    tally = Tally(*counts[:3])
    return f"| {title} | {tally.f1:.3f} | {tally.recall:.0%} | {tally.false / counts[3]:.2f} |"


def main(data: Path) -> None:
    with ProcessPoolExecutor() as pool:
        counts = np.array(list(pool.map(on_server, servers.listed(data))))
    print("| Trial | F1 | Caught | False pages a day |\n|---|---|---|---|")
    for title, total in zip(TRIALS, counts.sum(0), strict=True):
        print(row(title, total))
    draws = counts[:, -DRAWS:]
    best = [np.argmax([Tally(*others[:3]).f1 for others in draws.sum(0) - own]) for own in draws]
    print(row("each server with the draw that suits the others", draws[np.arange(len(draws)), best].sum(0)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

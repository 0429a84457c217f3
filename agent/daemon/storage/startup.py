"""Choose what the live pipeline starts from."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from agent.config.settings import Config
from agent.daemon.storage.folder import StateFolder
from agent.errors import ConfigError, UserError
from agent.frame import Frame
from agent.pipeline import Pipeline, State
from agent.store import load_state

# Any other array that starts as numbers stays so. This one's are replaced with each incident.
MAY_BECOME_UNKNOWN = "verdict.tracker."

log = logging.getLogger(__name__)


def try_out(config: Config, state: State | None, sample: Frame, paused: bool = False) -> State:
    """Runs a spare pipeline, so that settings or a state that do not work fail now and not later."""
    pipeline = Pipeline(config, config.sampling.interval, state, fitter=lambda *_: None)
    pipeline.paused = paused
    pipeline.process(sample)
    return pipeline.state()


def _check(state: State, blank: State, config: Config, sample: Frame) -> None:
    """Raises UserError. A NaN in a sum would never leave it, and the agent would be blind in silence."""
    for name in state.arrays.keys() & blank.arrays.keys():
        saved, model = state.arrays[name], blank.arrays[name]
        if saved.ndim != model.ndim or not np.can_cast(saved.dtype, model.dtype, "same_kind"):
            raise UserError(f"its array {name} has the wrong shape or type")
        is_sum = model.size and np.isfinite(model).all() and not name.startswith(MAY_BECOME_UNKNOWN)
        if is_sum and not (saved < np.inf).all():
            raise UserError(f"its array {name} holds values that are not numbers")
    try:
        try_out(config, state, sample)
    except UserError:
        raise
    except Exception as error:  # Arrays that do not fit each other fail in many ways.
        raise UserError(f"its arrays do not fit together: {error}") from None


def starting_state(config: Config, folder: StateFolder, initial: Path | None, sample: Frame) -> State | None:
    try:
        blank = try_out(config, None, sample, paused=True)
    except UserError as error:
        raise ConfigError(str(error)) from None
    if initial is None:
        state = folder.load(lambda saved: _check(saved, blank, config, sample))
        if state is None and config.learning.frozen:
            log.warning(
                "learning is frozen and nothing was learned, so nothing is judged; see --initial-state"
            )
        return state

    state = replace(load_state(initial), incidents=())  # They belong to the history that it was learned on.
    try:
        _check(state, blank, config, sample)
    except UserError as error:
        raise ConfigError(f"{initial}: {error}") from None
    unknown = [name for name, definition in blank.features.items() if state.features.get(name) != definition]
    if len(unknown) == len(blank.features):
        cause = "other transforms" if blank.features.keys() & state.features.keys() else "other features"
        theirs = ", ".join(list(state.features)[:3]) or "none"
        raise ConfigError(
            f"{initial}: no feature in common with this host: it was learned on {cause} ({theirs})"
        )
    if unknown:
        fate = "are not judged" if config.learning.frozen else "start afresh"
        log.warning("%s knows nothing of these features, which %s: %s", initial, fate, ", ".join(unknown))
    folder.set_aside("replaced")
    folder.save(state)
    return state

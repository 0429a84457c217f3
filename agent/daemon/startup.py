"""Choose what the live pipeline starts from."""

import logging
from dataclasses import replace
from pathlib import Path

from agent.config.settings import Config
from agent.daemon.folder import StateFolder
from agent.errors import ConfigError, UserError
from agent.frame import Frame
from agent.pipeline import Pipeline, State
from agent.store import load_state

log = logging.getLogger(__name__)


def try_out(config: Config, state: State | None, sample: Frame) -> State:
    """Runs a spare pipeline, so that settings or a state that do not work fail now and not later."""
    pipeline = Pipeline(config, config.sampling.interval, state, fitter=lambda *_: None)
    pipeline.process(sample)
    return pipeline.state()


def starting_state(config: Config, folder: StateFolder, initial: Path | None, sample: Frame) -> State | None:
    try:
        fresh = try_out(config, None, sample)
    except UserError as error:
        raise ConfigError(str(error)) from None
    if initial is None:
        state = folder.load(lambda saved: try_out(config, saved, sample))
        if state is None and config.learning.frozen:
            log.warning(
                "learning is frozen and nothing was learned, so nothing is judged; see --initial-state"
            )
        return state

    state = replace(load_state(initial), incidents=())  # They belong to the history that it was learned on.
    try:
        try_out(config, state, sample)
    except UserError as error:
        raise ConfigError(f"{initial}: {error}") from None
    unknown = [name for name, definition in fresh.features.items() if state.features.get(name) != definition]
    if len(unknown) == len(fresh.features):
        cause = "other transforms" if fresh.features.keys() & state.features.keys() else "other features"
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

"""Choose what the live pipeline starts from."""

import logging
from dataclasses import replace
from pathlib import Path

from agent.config.settings import Config
from agent.daemon.storage.folder import StateFolder
from agent.errors import ConfigError, UserError
from agent.frame import Frame
from agent.pipeline import State
from agent.store.checks import blank_state, check_state
from agent.store.state_file import load_state

log = logging.getLogger(__name__)


def starting_state(config: Config, folder: StateFolder, initial: Path | None, sample: Frame) -> State | None:
    step = config.sampling.interval
    try:
        blank = blank_state(config, step, sample.names)
    except UserError as error:
        raise ConfigError(str(error)) from None
    if initial is None:
        state = folder.load(lambda saved: check_state(config, step, saved, sample))
        if state is None and config.learning.frozen:
            log.warning(
                "learning is frozen and nothing was learned, so nothing is judged; see --initial-state"
            )
        return state

    state = replace(load_state(initial), incidents=())  # They belong to the history that it was learned on.
    try:
        check_state(config, step, state, sample)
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

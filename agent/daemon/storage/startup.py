"""Choose what the live pipeline starts from."""

import hashlib
import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agent.config.settings import Config
from agent.daemon.storage.copies import copies
from agent.daemon.storage.folder import StateFolder
from agent.durations import format_duration
from agent.errors import ConfigError, UserError
from agent.features.mounts import learned_without_mounts
from agent.features.settings import split_name
from agent.frame import Frame
from agent.incidents.log import IncidentLog
from agent.pipeline import State
from agent.store.checks import blank_state, carrying_over, check_state
from agent.store.state_file import load_state

log = logging.getLogger(__name__)


def starting_state(
    config: Config, folder: StateFolder, saved: State | None, initial: Path | None, sample: Frame
) -> State | None:
    """`saved` is what the folder has loaded. What this pushes aside is kept by the folder's next save."""
    try:
        blank = blank_state(config, config.sampling.interval, sample.names)
    except UserError as error:
        raise ConfigError(str(error)) from None
    if initial and not (saved and _grew_from(saved, initial)):
        state = _initial_state(config, initial, blank, sample)
        folder.origin = _digest(initial)
        folder.set_aside("replaced")
        return _in_place_of(saved, state, sample)
    if saved:
        folder.origin = saved.origin
        saved = _resumed(config, folder, saved, sample)
    if saved and not blank.has_place_for(saved):
        folder.keep_copy(saved, "reconfigured")
    if config.learning.frozen and not (saved and saved.arrays):
        log.warning("learning is frozen and nothing was learned, so nothing is judged; see --initial-state")
    return saved


def _grew_from(saved: State, initial: Path) -> bool:
    if saved.origin and (not initial.exists() or saved.origin == _digest(initial)):
        log.info("resuming, as --initial-state was taken at an earlier start")
        return True
    return False


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _resumed(config: Config, folder: StateFolder, saved: State, sample: Frame) -> State | None:
    step = config.sampling.interval
    if not saved.suits(step):
        folder.keep_copy(saved, "interval")
        if earlier := _learned_at_this_interval(config, folder, sample):
            return _in_place_of(saved, earlier, sample)
        if config.learning.frozen:
            log.warning(
                "starting afresh, as the state is frozen at an interval of %s", format_duration(saved.step)
            )
            folder.load_succeeded = False
            return _in_place_of(saved, State(step), sample)
        log.info("%s", carrying_over(saved))
        saved = _in_place_of(saved, saved, sample)
    try:
        check_state(config, step, saved, sample)
    except UserError as error:
        folder.reject(error)
        return None
    return saved


def _learned_at_this_interval(config: Config, folder: StateFolder, sample: Frame) -> State | None:
    for copy in copies(folder.path, "interval"):
        with suppress(OSError, UserError):
            if (state := load_state(copy)).suits(config.sampling.interval):
                check_state(config, state.step, state, sample)
                log.info("resuming from %s, which was learned at this interval", copy)
                return state
    return None


def _in_place_of(saved: State | None, state: State, sample: Frame) -> State:
    """The host keeps its own incidents and ledger, and none of the other state's."""
    own = IncidentLog(saved.incidents if saved else ())
    own.close(sample.times.item(0), "dismissed")
    return replace(
        state.as_of_long_ago(), incidents=tuple(own.incidents), ledger=saved.ledger if saved else None
    )


def _initial_state(config: Config, initial: Path, blank: State, sample: Frame) -> State:
    state = replace(load_state(initial), incidents=())
    try:
        check_state(config, blank.step, state, sample)
    except UserError as error:
        raise ConfigError(f"{initial}: {error}") from None
    unknown = [name for name, definition in blank.features.items() if state.features.get(name) != definition]
    if len(unknown) == len(blank.features):
        cause = "other transforms" if blank.features.keys() & state.features.keys() else "other features"
        theirs = ", ".join(list(state.features)[:3]) or "none"
        raise ConfigError(
            f"{initial}: no feature in common with this host: it was learned on {cause} ({theirs})"
        )
    if not state.suits(blank.step):
        log.info("%s: %s", initial, carrying_over(state))
    if unknown := [
        name for name in unknown if split_name(name)[1] not in learned_without_mounts(state.features)
    ]:
        fate = "are not judged" if config.learning.frozen else "start afresh"
        log.warning("%s knows nothing of these features, which %s: %s", initial, fate, ", ".join(unknown))
    return state

"""The state folder. A fault in it is reported, and never stops monitoring or destroys a file."""

import fcntl
import itertools
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from agent.errors import UserError
from agent.pipeline import State
from agent.store.files import replacing
from agent.store.state_file import load_state, save_state

STATE_FILE = "state.zip"
MAINTENANCE_FILE = "maintenance"

log = logging.getLogger(__name__)


class StateFolder:
    """Holds the folder's lock for the life of the process."""

    def __init__(self, path: Path) -> None:
        self.path, self._file = path, path / STATE_FILE
        self.load_succeeded = self.save_succeeded = True
        self._unwanted: str | None = None  # Why the file in place must be moved before the next save.
        self._is_locked = False
        try:
            self._lock()
            self._probe()
        except OSError as error:
            self._cannot_save(error)

    def load(self, use: Callable[[State], object]) -> State | None:
        """The saved state, if there is one and `use` takes it without an error."""
        try:
            use(state := load_state(self._file))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, UserError) as error:
            log.error("starting afresh, as the saved state cannot be used: %s", error)
            self.reject()
            return None
        return state

    def reject(self) -> None:
        self.load_succeeded = False
        self.set_aside("unusable")

    def set_aside(self, reason: str) -> None:
        self._unwanted = reason
        try:
            self._clear_the_way()
        except OSError as error:
            self._cannot_save(error)

    def save(self, state: State) -> None:
        try:
            self._lock()
            self._clear_the_way()
            save_state(self._file, state)
        except (OSError, UserError) as error:
            self._cannot_save(error)
        else:
            if not self.save_succeeded:
                log.info("the state is being saved again")
            self.save_succeeded = True

    def maintenance_left(self) -> float:
        """Seconds. A clock that was set back since cannot make it longer than was asked for."""
        with suppress(OSError, ValueError):
            start, end = map(float, (self.path / MAINTENANCE_FILE).read_text().split())
            return max(0.0, end - max(start, time.time()))
        return 0.0

    def note_maintenance(self, end: float | None) -> None:
        if end is None:
            (self.path / MAINTENANCE_FILE).unlink(missing_ok=True)
        else:
            with replacing(self.path / MAINTENANCE_FILE) as file:
                file.write(f"{time.time()} {end}\n".encode())

    def _lock(self) -> None:
        if self._is_locked:
            return
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        # On the folder itself, which works on a full or read-only disk too.
        descriptor = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            os.close(descriptor)
            if isinstance(error, BlockingIOError):
                raise UserError(
                    f"{self.path}: another agent uses it; give this one its own --state-dir"
                ) from None
            raise
        self._is_locked = True

    def _probe(self) -> None:
        """A full or read-only disk should show now, and not at the first checkpoint."""
        probe = self.path / ".probe"
        try:
            probe.write_bytes(b"\n")
        finally:
            probe.unlink(missing_ok=True)

    def _clear_the_way(self) -> None:
        if self._unwanted and os.path.lexists(self._file):
            names = (self.path / f"state.{self._unwanted}-{number}.zip" for number in itertools.count(1))
            kept = self._file.rename(next(name for name in names if not os.path.lexists(name)))
            log.warning("the earlier state is kept as %s", kept)
        self._unwanted = None

    def _cannot_save(self, error: Exception) -> None:
        if self.save_succeeded:
            log.error("cannot save the state in %s: %s", self.path, getattr(error, "strerror", error))
        self.save_succeeded = False

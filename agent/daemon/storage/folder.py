"""The state folder. A fault in it is reported, and never stops monitoring or destroys what was learned."""

import errno
import logging
import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agent.daemon.storage.copies import Reason, interval_copy, next_copy, prune
from agent.errors import UserError, cause_of
from agent.pipeline import State
from agent.store.files import is_same_file, lock_folder, replacing
from agent.store.state_file import load_state, save_state

STATE_FILE = "state.zip"
MAINTENANCE_FILE = "maintenance"
FAULTS_OF_THE_FILE = (errno.EIO, errno.EISDIR, errno.ELOOP, errno.EBADMSG)

log = logging.getLogger(__name__)


def save_maintenance(path: Path, end: float) -> None:
    with replacing(path) as file:
        file.write(f"{time.time()} {end}\n".encode())


class StateFolder:
    """Holds the folder's lock for the life of the process."""

    def __init__(self, path: Path) -> None:
        self.path, self.file = path, path / STATE_FILE
        self.load_succeeded = self.save_succeeded = True
        self.origin = ""  # Is saved with every state.
        # Until these are seen to, the file in place is not overwritten.
        self._unwanted: Reason | None = None
        self._owed_copies: dict[Reason, State] = {}
        self._is_unread = False
        self._lock: int | None = None
        try:
            self.claim()
            self._probe()
        except OSError as error:
            self._cannot_save(error)

    @property
    def awaits_save(self) -> bool:
        return bool(self._unwanted or self._owed_copies)

    @property
    def is_gone(self) -> bool:
        """It was there, and has been deleted or moved."""
        if self._lock is None:
            return False
        return not (is_same_file(self.path, self._lock) and os.fstat(self._lock).st_nlink)

    def claim(self) -> None:
        """Make and lock the folder, unless that is done. Raises OSError, or UserError if it is another's."""
        if self._lock is None or self.is_gone:
            earlier, self._lock = self._lock, lock_folder(self.path)
            if earlier is not None:
                os.close(earlier)

    def load(self) -> State | None:
        try:
            return load_state(self.file)
        except FileNotFoundError, NotADirectoryError:
            pass
        except UserError as error:
            self.reject(error)
        except OSError as error:
            if error.errno in FAULTS_OF_THE_FILE:
                self.reject(error)
            else:
                log.error("starting afresh, as %s cannot be read: %s", self.file, error.strerror)
                self.load_succeeded, self._is_unread = False, True
        return None

    def reject(self, cause: Exception) -> None:
        log.error("starting afresh, as the saved state cannot be used: %s", cause)
        self.load_succeeded = False
        self.set_aside("unusable")

    def set_aside(self, reason: Reason) -> None:
        """The next save moves the file in place away."""
        self._unwanted = reason

    def keep_copy(self, state: State, reason: Reason) -> None:
        """The next save writes it. Of two that wait, the earlier has learned more."""
        self._owed_copies.setdefault(reason, state)

    def with_origin(self, state: State) -> State:
        return replace(state, origin=self.origin)

    def save(self, state: State) -> None:
        try:
            self.claim()
            self._clear_the_way()
            save_state(self.file, self.with_origin(state))
        except (OSError, UserError, MemoryError) as error:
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
            save_maintenance(self.path / MAINTENANCE_FILE, end)

    def _probe(self) -> None:
        """A full or read-only disk should show now, and not at the first checkpoint."""
        with replacing(probe := self.path / ".probe") as file:
            file.write(b"\n")
        probe.unlink()

    def _clear_the_way(self) -> None:
        if self._is_unread and self.file.exists():
            raise UserError(f"{STATE_FILE} could not be read, and is left alone; mend that, and restart")
        if (unwanted := self._unwanted) and self.file.exists():
            copy = next_copy(self.path, unwanted)
            if self.file.is_symlink():  # It stays one, and its target may be on another disk.
                with replacing(copy) as file:
                    file.write(self.file.read_bytes())
            else:
                self.file.rename(copy)
            self._note_copy(copy, unwanted)
        self._unwanted, self._is_unread = None, False
        for reason, state in list(self._owed_copies.items()):
            is_interval = reason == "interval"
            copy = interval_copy(self.path, state.step) if is_interval else next_copy(self.path, reason)
            save_state(copy, state)
            del self._owed_copies[reason]
            self._note_copy(copy, reason)

    def _note_copy(self, copy: Path, reason: Reason) -> None:
        log.warning("the earlier state is kept as %s", copy)
        prune(self.path, reason)

    def _cannot_save(self, error: Exception) -> None:
        if self.save_succeeded:
            log.error("cannot save the state in %s: %s", self.path, cause_of(error))
        self.save_succeeded = False

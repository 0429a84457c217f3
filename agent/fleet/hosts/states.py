"""A state file for each host. A fault in the folder stops nothing, since Prometheus has the history."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from agent.errors import UserError, cause_of
from agent.fleet.queries import Key
from agent.pipeline import State
from agent.schema import DAY
from agent.store.files import file_name, lock_folder
from agent.store.state_file import load_state, save_state

KEPT_FOR = 30 * DAY  # After a host has gone.

log = logging.getLogger(__name__)


class HostStates:
    def __init__(self, state_folder: Path) -> None:
        """Raises UserError if another process uses the folder."""
        self.folder, self.save_succeeded = state_folder / "hosts", True
        self._lock: int | None = None
        try:
            self._lock = lock_folder(state_folder)
            self.folder.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            self._cannot_save(error)

    def close(self) -> None:
        if self._lock is not None:
            os.close(self._lock)

    def saved_within(self, seconds: float) -> list[Key]:
        pairs = (path.stem.partition("@") for path, age in self._ages() if age <= seconds)
        keys = ((unquote(group), unquote(host)) for host, _, group in pairs)
        return [key for key in keys if self._path_of(key).exists()]

    def load(self, key: Key) -> State | None:
        """Raises UserError."""
        try:
            return load_state(self._path_of(key))
        except FileNotFoundError, NotADirectoryError:
            return None
        except OSError as error:
            raise UserError(f"{error.filename}: {error.strerror}") from None

    def set_aside(self, key: Key) -> None:
        with suppress(OSError):
            self._path_of(key).replace(self._path_of(key).with_suffix(".unusable"))

    def save(self, key: Key, state: State) -> bool:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            save_state(self._path_of(key), state)
        except (OSError, MemoryError) as error:
            self._cannot_save(error)
        else:
            if not self.save_succeeded:
                log.info("the hosts' states are being saved again")
            self.save_succeeded = True
        return self.save_succeeded

    def prune(self) -> None:
        for path, age in self._ages():
            if age > KEPT_FOR:
                with suppress(OSError):
                    path.unlink()

    def _ages(self) -> Iterator[tuple[Path, float]]:
        with suppress(OSError):
            for path in self.folder.glob("*@*"):
                if path.suffix in (".zip", ".unusable"):
                    yield path, time.time() - path.lstat().st_mtime

    def _path_of(self, key: Key) -> Path:
        group, host = key
        return self.folder / f"{file_name(host)}@{file_name(group)}.zip"

    def _cannot_save(self, error: Exception) -> None:
        if self.save_succeeded:
            log.error("cannot save the hosts' states in %s: %s", self.folder, cause_of(error))
        self.save_succeeded = False

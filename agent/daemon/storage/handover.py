"""Carry the folder's files across a restart without a folder: systemd holds them, in memory."""

import logging
import os
import tempfile
from pathlib import Path

from agent.daemon.storage.folder import MAINTENANCE_FILE, STATE_FILE, StateFolder, save_maintenance
from agent.incidents.incident import Incident
from agent.pipeline import State
from agent.runtime.systemd import notify
from agent.store.answers import ANSWERS_FILE, save_answers
from agent.store.files import replacing
from agent.store.state_file import save_state

FIRST_DESCRIPTOR = 3  # Of those that systemd passes.

log = logging.getLogger(__name__)


def is_made_by_systemd(folder: StateFolder) -> bool:
    """A service sees such a folder through a mount of its own, and cannot make it again."""
    return "NOTIFY_SOCKET" in os.environ and str(folder.path) == os.environ.get("STATE_DIRECTORY")


def hand_over(state: State, expected: tuple[Incident, ...], maintenance_end: float | None) -> None:
    save_state(_held_by_systemd(STATE_FILE), state)
    if expected:
        save_answers(_held_by_systemd(ANSWERS_FILE), expected)
    if maintenance_end:
        save_maintenance(_held_by_systemd(MAINTENANCE_FILE), maintenance_end)


def take_over(folder: Path) -> None:
    if os.environ.get("LISTEN_PID") != str(os.getpid()):
        return
    for descriptor, name in enumerate(os.environ.get("LISTEN_FDNAMES", "").split(":"), FIRST_DESCRIPTOR):
        if name in (STATE_FILE, ANSWERS_FILE, MAINTENANCE_FILE):
            notify(f"FDSTOREREMOVE=1\nFDNAME={name}")
            try:
                with replacing(folder / name) as file:
                    file.write(_path_of(descriptor).read_bytes())
            except OSError as error:
                log.error("cannot put %s back: %s", folder / name, error.strerror)
            os.close(descriptor)


def _held_by_systemd(name: str) -> Path:
    descriptor, path = tempfile.mkstemp(dir="/dev/shm")  # Builds for an old glibc lack os.memfd_create.
    Path(path).unlink()
    os.fchmod(descriptor, 0o644)  # The next start may have another user. Nothing else can reach it.
    notify(f"FDSTORE=1\nFDNAME={name}", [descriptor])
    return _path_of(descriptor)


def _path_of(descriptor: int) -> Path:
    return Path(f"/proc/self/fd/{descriptor}")

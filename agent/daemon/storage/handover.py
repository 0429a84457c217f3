"""Carry the state across a restart without a folder: systemd holds it, as a file in memory."""

import os
from pathlib import Path

from agent.daemon.storage.folder import StateFolder
from agent.pipeline import State
from agent.runtime.systemd import notify
from agent.store.state_file import load_state, save_state

NAME = "hostsigma-state"
FIRST_DESCRIPTOR = 3  # Of those that systemd passes.


def is_made_by_systemd(folder: StateFolder) -> bool:
    """A service sees such a folder through a mount of its own, and cannot make it again."""
    return "NOTIFY_SOCKET" in os.environ and str(folder.path) == os.environ.get("STATE_DIRECTORY")


def hand_over(state: State, folder: StateFolder) -> None:
    descriptor = os.memfd_create(NAME)
    save_state(Path(f"/proc/self/fd/{descriptor}"), folder.with_origin(state))
    notify(f"FDSTORE=1\nFDNAME={NAME}", [descriptor])


def take_over(folder: StateFolder) -> None:
    if (os.environ.get("LISTEN_PID"), os.environ.get("LISTEN_FDNAMES")) != (str(os.getpid()), NAME):
        return
    notify(f"FDSTOREREMOVE=1\nFDNAME={NAME}")  # First, so that one that does not load is not passed again.
    state = load_state(Path(f"/proc/self/fd/{FIRST_DESCRIPTOR}"))
    os.close(FIRST_DESCRIPTOR)
    folder.origin = state.origin
    folder.save(state)

"""Refuse, before the long work begins, an output that would destroy something."""

import argparse
import os
from pathlib import Path

from agent.errors import UserError
from agent.runtime.control import SOCKET_FILE
from agent.store.files import is_same_file
from agent.store.state_file import STATE_FILE, is_state

INPUTS = ("input", "config", "labels", "train", "validation", "test", "initial_state")
CREDENTIALS = ("bearer_token_file", "password_file", "ca_file")
# Each with how the files begin that it writes.
OUTPUTS = {"output": b"timestamp,anomaly,", "report": b"<!doctype html>", "save_state": b"PK"}
STANDARD_INPUT = 0


def check_outputs(arguments: argparse.Namespace) -> None:
    """A state may replace the one that it started from."""
    names = (*INPUTS, *CREDENTIALS, *OUTPUTS)
    given = {name: Path(path) for name in names if (path := getattr(arguments, name, None))}
    for name in given.keys() & OUTPUTS:
        path, option = given[name], f"--{name.replace('_', '-')}"
        if str(path) == "-":
            if name != "output":
                raise UserError(f"{option} needs a file; it cannot go to standard output")
            continue
        if path.is_dir() or not path.parent.is_dir():
            raise UserError(f"{path}: " + ("is a folder" if path.is_dir() else "its folder does not exist"))
        if path.is_block_device():
            raise UserError(f"{path}: is a disk")
        spared = {name, "initial_state"} if name == "save_state" else {name}
        others = {other: file for other, file in given.items() if other not in spared}
        if what := _what_it_would_destroy(name, path, others):
            raise UserError(f"{option} would overwrite {path}, which {what}")


def _what_it_would_destroy(name: str, path: Path, others: dict[str, Path]) -> str | None:
    if path.exists() and not path.is_file():  # Such as /dev/null, which holds nothing.
        return None
    target, files = Path(os.path.realpath(path)), [file for file in others.values() if str(file) != "-"]
    if any(is_same_file(path, file) or os.path.realpath(file) == str(target) for file in files):
        return "is in use here"
    if target.name == STATE_FILE and target.with_name(SOCKET_FILE).exists():
        return "is an agent's own state; save another file, and give that to `run --initial-state`"
    if not path.exists():
        return None
    reads_standard_input = any(str(file) == "-" for other, file in others.items() if other in INPUTS)
    if reads_standard_input and is_same_file(path, STANDARD_INPUT):
        return "is in use here"

    from agent.daemon.storage.recorder import START as RECORDING  # It is slow to import.

    with path.open("rb") as file:
        start = file.read(100)
    if start.startswith(RECORDING):
        return "is a recording"
    if is_state(start) and name != "save_state":
        return "is a state"
    is_piped = reads_standard_input and not Path("/dev/stdin").is_file()
    if is_piped and start and not start.startswith(OUTPUTS[name]):
        return "may be what comes through the pipe; remove it first if it is not"
    return None

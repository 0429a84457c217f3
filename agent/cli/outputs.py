"""Refuse, before the long work begins, an output that would destroy something."""

import argparse
import gzip
import os
import zlib
from contextlib import suppress
from pathlib import Path

from agent.errors import UserError
from agent.runtime.control import SOCKET_FILE
from agent.store.files import is_same_file
from agent.store.state_file import is_state

INPUTS = ("input", "config", "labels", "train", "validation", "test", "initial_state")
CREDENTIALS = ("bearer_token_file", "password_file", "ca_file")
# Each with how the files begin that it writes.
OUTPUTS = {
    "output": b"timestamp,anomaly,",
    "report": b"<!doctype html>",
    "save_state": b"PK",
    "csv": b"timestamp,",
    "export_labels": b"start,end,",
}
AGENTS_STATES = "state.*zip"  # With its copies.
AGENTS_RECORDS = ("expected.json", "incidents/*")


def check_outputs(arguments: argparse.Namespace) -> None:
    """A state may replace the one that it started from."""
    names = (*INPUTS, *CREDENTIALS, *OUTPUTS)
    given = {name: Path(path) for name in names if (path := getattr(arguments, name, None))}
    files = {name: path for name, path in given.items() if str(path) != "-"}
    files |= dict.fromkeys(given.keys() - files.keys() - OUTPUTS.keys(), Path("/dev/stdin"))
    is_piped = any(file.is_fifo() or file.is_socket() for name, file in files.items() if name in INPUTS)
    for name in given.keys() & OUTPUTS:
        path, option = given[name], f"--{name.replace('_', '-')}"
        if str(path) == "-":
            if name in ("report", "save_state"):
                raise UserError(f"{option} needs a file; it cannot go to standard output")
            continue
        if path.is_dir() or not path.parent.is_dir():
            raise UserError(f"{path}: " + ("is a folder" if path.is_dir() else "its folder does not exist"))
        if path.is_block_device():
            raise UserError(f"{path}: is a disk")
        spared = {name, "initial_state"} if name == "save_state" else {name}
        others = [file for other, file in files.items() if other not in spared]
        if what := _what_it_would_destroy(name, path, others, is_piped):
            raise UserError(f"{option} would overwrite {path}, which {what}")


def _what_it_would_destroy(name: str, path: Path, others: list[Path], is_piped: bool) -> str | None:
    if path.exists() and not path.is_file():  # Such as /dev/null, which holds nothing.
        return None
    target = Path(os.path.realpath(path))
    if any(is_same_file(path, other) or os.path.realpath(other) == str(target) for other in others):
        return "is in use here"
    if any(file.match(AGENTS_STATES) and file.with_name(SOCKET_FILE).exists() for file in (path, target)):
        return "is an agent's own state; save another file, and give that to `run --initial-state`"
    if any(
        target.match(own) and (target.parents[own.count("/")] / SOCKET_FILE).exists()
        for own in AGENTS_RECORDS
    ):
        return "is among an agent's own records"
    if not path.exists():
        return None

    from agent.daemon.storage.recorder import START as RECORDING  # It is slow to import.

    start = _start_of(path)
    if start.startswith(RECORDING):
        return "is a recording"
    if is_state(start) and name != "save_state":
        return "is a state"
    if is_piped and start and not start.startswith(OUTPUTS[name]):
        return "may be what comes through the pipe; remove it first if it is not"
    return None


def _start_of(path: Path) -> bytes:
    with suppress(gzip.BadGzipFile, EOFError, zlib.error), gzip.open(path) as packed:
        return packed.read(100)
    with path.open("rb") as file:
        return file.read(100)

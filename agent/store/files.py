"""The one way to write a file."""

import errno
import fcntl
import os
import re
import shutil
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from agent.errors import UserError

STANDARD_OUTPUTS = (1, 2)
LONGEST_NAME = 110  # So that two fit in the name of a file.


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Atomic: whatever happens, the file holds either its old content or all that the block wrote.

    A link is followed. What cannot be replaced, such as a device, a pipe or a file in a read-only folder, is
    written in place.
    """
    target = Path(os.path.realpath(path))
    try:
        if any(is_same_file(path, descriptor) for descriptor in STANDARD_OUTPUTS):
            opened = path.open("ab")
        elif target.is_symlink() or (path.exists() and not _is_replaceable(target)):  # The first is a loop.
            opened = path.open("wb")
        else:
            with _draft_of(target) as file:
                yield file
            return
        with opened:
            yield opened
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # The user knows no draft.


def file_name(text: str) -> str:
    """For a name from outside. Unless it is very long, `unquote` gives the text back."""
    name = re.sub(r"^\.", "%2E", quote(text, safe=":=,", errors="surrogateescape"))
    if len(name) <= LONGEST_NAME:
        return name
    return f"{name[:LONGEST_NAME]}+{zlib.crc32(name.encode()):08x}"


def lock_folder(path: Path) -> int:
    """Make it, and hold it while the descriptor is open. Raises OSError, or UserError if it is another's."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    # On the folder itself, which works on a full or read-only disk too.
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        if isinstance(error, BlockingIOError):
            raise UserError(f"{path}: another agent uses it; give this one its own --state-dir") from None
        raise
    return descriptor


def is_same_file(one: Path | int, other: Path | int) -> bool:
    """By whatever name, link or descriptor."""
    try:
        return os.path.samestat(os.stat(one), os.stat(other))  # noqa: PTH116
    except OSError:
        return False


@contextmanager
def _draft_of(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".{file_name(target.name)}.tmp")  # Always the same, so kills leave one at most.
    draft.unlink(missing_ok=True)
    try:
        with draft.open("xb") as file:
            _inherit_access(file.fileno(), target)
            yield file
            file.flush()
            os.fsync(file.fileno())
        try:
            draft.replace(target)
        except OSError as error:
            if error.errno != errno.EBUSY:  # A file that is mounted by itself, as into a container.
                raise
            shutil.copyfile(draft, target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _inherit_access(descriptor: int, target: Path) -> None:
    with suppress(OSError):
        old = target.stat()
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
        if os.geteuid() == 0:
            os.fchown(descriptor, old.st_uid, old.st_gid)


def _is_replaceable(target: Path) -> bool:
    return target.is_file() and os.access(target, os.W_OK) and os.access(target.parent, os.W_OK)

"""The last hours, in a file of fixed size that is overwritten in a ring.

So an entry costs one page of writing, and needs no room on a disk that has filled up since.
"""

import os
import struct
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from agent.store.record_format import FORMAT

PAGE, PAGES = 4096, 256
JOURNAL_BYTES = PAGE * PAGES
MARK = b"hsj%d" % FORMAT
CHECK = struct.Struct("<4sI")  # The mark, and the checksum of the head and the content.
HEAD = struct.Struct("<QI?")  # The entry's place in the order, its length, and whether it is a run's last.


class Entry(NamedTuple):
    content: bytes
    is_last: bool = False  # The agent then stopped in good order.


def pages_for(content: bytes) -> int:
    return -(-(CHECK.size + HEAD.size + len(content)) // PAGE)


class Journal:
    def __init__(self, path: Path) -> None:
        self.path, self._count, self._page = path, 0, 0

    def read(self) -> list[Entry]:
        """Oldest first, without those that are torn or overwritten. New entries go after them."""
        with self.path.open("rb") as file:
            data = file.read(JOURNAL_BYTES)
            # The kernel has read ahead in large pieces, each of which it would count as written whole.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        found = []
        for page in range(len(data) // PAGE):
            mark, checksum = CHECK.unpack_from(data, page * PAGE)
            count, length, is_last = HEAD.unpack_from(data, start := page * PAGE + CHECK.size)
            if mark == MARK and zlib.crc32(body := data[start : start + HEAD.size + length]) == checksum:
                found.append((count, page, Entry(body[HEAD.size :], is_last)))
        if found:
            self._count, page, newest = max(found)
            self._page = page + pages_for(newest.content)
        return [entry for *_, entry in sorted(found)]

    def append(self, entries: Iterable[Entry]) -> None:
        """They are on the disk when this returns."""
        descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            for page in range(os.fstat(descriptor).st_size // PAGE, PAGES):
                os.pwrite(descriptor, bytes(PAGE), page * PAGE)
            for content, is_last in entries:
                if (pages := pages_for(content)) > PAGES:
                    continue
                self._count, page = self._count + 1, self._page if self._page + pages <= PAGES else 0
                body = HEAD.pack(self._count, len(content), is_last) + content
                os.pwrite(
                    descriptor,
                    (CHECK.pack(MARK, zlib.crc32(body)) + body).ljust(pages * PAGE, b"\0"),
                    page * PAGE,
                )
                self._page = page + pages
            os.fdatasync(descriptor)
        finally:
            os.close(descriptor)

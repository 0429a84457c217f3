"""Reading /proc. psutil takes several times as long and a megabyte, so it serves only rare cases."""

import errno
import os
import re
from collections.abc import Mapping, Sequence
from math import nan
from pathlib import Path
from types import ModuleType

from agent.sources.host.collector import Context
from agent.sources.host.rates import Counters, Rates


def psutil_at(procfs: Path) -> ModuleType:
    import psutil

    psutil.PROCFS_PATH = str(procfs)
    return psutil


class ProcFile:
    """Stays open, as finding and opening a file below /proc costs more than reading it."""

    def __init__(self, path: Path, has_short_records: bool = False) -> None:
        self._path, self._has_short_records, self._descriptor = path, has_short_records, -1
        self._is_stored = False  # Then it may be replaced or removed, unlike the kernel's own.

    def __del__(self) -> None:
        self._close()

    def read(self) -> bytes:
        try:
            if self._descriptor < 0 or (self._is_stored and not os.fstat(self._descriptor).st_nlink):
                self._close()
                self._descriptor = os.open(self._path, os.O_RDONLY)
                self._is_stored = os.fstatvfs(self._descriptor).f_blocks > 0
            return _read_whole(self._descriptor, self._has_short_records)
        except OSError:
            self._close()
            raise

    def read_if_offered(self) -> bytes:
        try:
            return self.read()
        except OSError as error:
            # Booted with psi=0, some kernels show the pressure files and refuse to read them.
            if error.errno in (errno.ENOENT, errno.EOPNOTSUPP):
                return b""
            raise

    def number(self) -> float:
        """The file's first word, or NaN where the kernel lacks the file."""
        words = self.read_if_offered().split()
        return float(words[0]) if words else nan

    def _close(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)


def read_file(path: str) -> bytes:
    """For files that are too many to keep open. A file object would take twice as long."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return _read_whole(descriptor, has_short_records=True)
    finally:
        os.close(descriptor)


def _read_whole(descriptor: int, has_short_records: bool) -> bytes:
    """The kernel gives as many whole records as fit in a page. If they are short, half a page is the end."""
    chunks = [os.pread(descriptor, 65536, 0)]
    offset = len(chunks[0])
    while len(chunks[-1]) > (2048 if has_short_records else 0):
        chunks.append(os.pread(descriptor, 65536, offset))
        offset += len(chunks[-1])
    return b"".join(chunks)


class FileCounters:
    """For each file below /proc, patterns whose one group is a counter."""

    def __init__(self, patterns: Mapping[str, Sequence[bytes]], context: Context) -> None:
        self._files = [
            (
                ProcFile(context.settings.procfs / name),
                {f"{name} {text!r}": re.compile(text) for text in texts},
            )
            for name, texts in patterns.items()
        ]
        self._keys = [key for _, counters in self._files for key in counters]
        self._rates = Rates(self._read, self._parse, context)

    def _read(self) -> list[bytes]:
        return [file.read_if_offered() for file, _ in self._files]

    def _parse(self, contents: list[bytes]) -> Counters:
        found = {}
        for (_, counters), content in zip(self._files, contents, strict=True):
            for key, pattern in counters.items():
                if match := pattern.search(content):
                    found[key] = (int(match[1]),)
        return found

    def per_second(self) -> list[float]:
        rates = self._rates.per_second()
        return [rates[key][0] if key in rates else nan for key in self._keys]

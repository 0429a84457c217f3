"""Reading /proc, for the figures that do not come through psutil."""

import errno
import os
import re
from collections.abc import Mapping, Sequence
from math import nan
from pathlib import Path

from agent.sources.host.collector import Context
from agent.sources.host.rates import Counters, Rates


def read_whole(path: Path) -> bytes:
    """A file object takes a third longer. The kernel hands over its tables a page at a time."""
    descriptor, chunks = os.open(path, os.O_RDONLY), []
    try:
        while chunk := os.read(descriptor, 65536):
            chunks.append(chunk)
    finally:
        os.close(descriptor)
    return b"".join(chunks)


def read_if_offered(path: Path) -> bytes:
    try:
        return read_whole(path)
    except OSError as error:
        # Booted with psi=0, some kernels show the pressure files and refuse to read them.
        if error.errno in (errno.ENOENT, errno.EOPNOTSUPP):
            return b""
        raise


class FileCounters:
    """For each file below /proc, patterns whose one group is a counter."""

    def __init__(self, patterns: Mapping[str, Sequence[bytes]], context: Context) -> None:
        self._files = [
            (context.settings.procfs / file, {f"{file} {text!r}": re.compile(text) for text in texts})
            for file, texts in patterns.items()
        ]
        self._keys = [key for _, counters in self._files for key in counters]
        self._rates = Rates(self._read, context)

    def _read(self) -> Counters:
        found = {}
        for path, counters in self._files:
            content = read_if_offered(path)
            for key, pattern in counters.items():
                if match := pattern.search(content):
                    found[key] = (int(match[1]),)
        return found

    def per_second(self) -> list[float]:
        rates = self._rates.per_second()
        return [rates[key][0] if key in rates else nan for key in self._keys]

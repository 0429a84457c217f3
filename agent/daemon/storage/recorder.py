"""The samples as CSV that `replay` reads, in two files at most: the current one and the one before."""

import csv
import io
import logging
import math
import os
from contextlib import suppress
from functools import partial
from pathlib import Path

from agent.errors import UserError, cause_of
from agent.features.built_in import without_services
from agent.frame import Frame
from agent.runtime.worker import Worker
from agent.sources.host.sampler import FEATURE_NAMES
from agent.store.files import replacing

MAX_HEADER_BYTES = 2**20
START = f"timestamp,{FEATURE_NAMES[0]}".encode()  # Of every recording.
NOT_PLAIN = "a recording must be a plain file, such as samples.csv"

log = logging.getLogger(__name__)


class Recorder:
    """Continues an earlier recording. A column that goes stays, empty; a new one widens the file."""

    def __init__(self, path: Path, max_bytes: int) -> None:
        """Raises UserError for a file that is something else. A faulty disk only sets `is_failing`."""
        self._path = path = Path(os.path.realpath(path))  # So that a link is never moved or replaced.
        self._older = Path(os.path.realpath(path.with_name(f"{path.stem}.1{path.suffix}")))
        self._file_bytes, self._columns = max_bytes // 2, tuple[str, ...]()
        self._worker, self.is_failing = Worker("recorder", backlog=256), False
        self._is_checked = False
        if path.suffix == ".gz":
            raise UserError(f"{path}: {NOT_PLAIN}")
        with suppress(OSError):
            self._check()

    def add(self, frame: Frame) -> None:
        """Without the columns of single services, whose names are private and have no end."""
        if not self._worker.submit(partial(self._write, without_services(frame))):
            self._fail("the disk does not keep up")

    def finish(self) -> None:
        self._worker.finish(timeout=5)

    def _write(self, frame: Frame) -> None:
        try:
            if not self._is_checked:
                self._check()
            self._append(frame)
        except (OSError, UserError) as error:
            self._fail(cause_of(error))
        else:
            self.is_failing = False

    def _check(self) -> None:
        _columns_of(self._older)
        self._columns, self._is_checked = _columns_of(self._path), True

    def _fail(self, cause: str) -> None:
        if not self.is_failing:
            log.error("samples are missing from %s: %s", self._path, cause)
        self.is_failing = True

    def _append(self, frame: Frame) -> None:
        size = self._whole_lines()
        known = set(self._columns)
        columns = (*self._columns, *(name for name in frame.names if name not in known))
        rows = _rows(frame, columns)
        if size and size + len(rows) > self._file_bytes:
            self._rotate()
            size = 0
        if not size:
            columns, rows = frame.names, _header(frame.names) + _rows(frame, frame.names)
        elif columns != self._columns and not self._widen(columns, self._file_bytes - len(rows)):
            self._rotate()
            return self._append(frame)
        self._columns = columns
        with self._path.open("ab") as file:
            file.write(rows)
        return None

    def _rotate(self) -> None:
        _columns_of(self._older)  # Something else may have come to lie there.
        self._path.replace(self._older)

    def _whole_lines(self) -> int:
        """Cuts off a last line that a kill or a full disk left unfinished. Gives the file's size."""
        with self._path.open("a+b") as file:
            if (size := file.tell()) and (file.seek(size - 1), file.read(1))[1] != b"\n":
                start = file.seek(max(0, size - MAX_HEADER_BYTES))
                size = file.truncate(start + file.read().rfind(b"\n") + 1)
            return size

    def _widen(self, columns: tuple[str, ...], room: int) -> bool:
        header, padding = _header(columns), b"," * (len(columns) - len(self._columns)) + b"\n"
        with self._path.open("rb") as old:
            if len(header) + sum(len(line) + len(padding) for line in old) > room:
                return False
            old.seek(len(_header(self._columns)))
            with replacing(self._path) as new:
                new.write(header)
                new.writelines(line[:-1] + padding for line in old)
        return True


def _header(columns: tuple[str, ...]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(["timestamp", *columns])
    return text.getvalue().encode()


def _rows(frame: Frame, columns: tuple[str, ...]) -> bytes:
    lines = []
    for time, row in zip(frame.times.tolist(), frame.values.tolist(), strict=True):
        cells = {
            name: repr(value) for name, value in zip(frame.names, row, strict=True) if math.isfinite(value)
        }
        lines.append(",".join([repr(time), *(cells.get(name, "") for name in columns)]) + "\n")
    return "".join(lines).encode()


def _columns_of(path: Path) -> tuple[str, ...]:
    """Refuses a file that is something else, since a recording is in time overwritten."""
    if not path.exists():
        return ()
    if not path.is_file():
        raise UserError(f"{path}: {NOT_PLAIN}")
    with path.open("rb") as file:
        line = file.readline(MAX_HEADER_BYTES)
    if START.startswith(line[: len(START)]) and not line.endswith(b"\n"):  # A full disk cut the header short.
        return ()
    columns = tuple(next(csv.reader([line.decode(errors="replace")]))[1:]) if line.startswith(START) else ()
    if _header(columns) != line or not columns:
        raise UserError(f"{path}: it exists and is not a recording; choose another name")
    return columns

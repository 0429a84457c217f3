"""Any input as a `History`: a table, a saved reply, or a live Prometheus."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import numpy as np

from agent.errors import UserError
from agent.features.built_in import resolve
from agent.features.settings import FeatureSettings, split_name
from agent.frame import Frame
from agent.offline.inputs.counters import find_counters, with_rates
from agent.offline.inputs.history import History, review_gaps, review_order, review_pace, usual_step
from agent.offline.inputs.spool import Spool
from agent.offline.inputs.table_file import TableFile
from agent.offline.terminal import tell, with_progress
from agent.sources.prometheus.fetching import fetch, stretches
from agent.sources.prometheus.frames import Columns
from agent.sources.prometheus.presets import HOST_FEATURES
from agent.sources.prometheus.queries import Host, Queries
from agent.sources.prometheus.reply import Reply, parse_reply
from agent.sources.table.lines import Lines
from agent.sources.table.options import TableOptions
from agent.sources.table.reader import Table
from agent.sources.text import open_text, source_name
from agent.text import local_time, some_of

if TYPE_CHECKING:
    from agent.sources.prometheus.client import Prometheus

MAX_SAVED_REPLY = 128 * 2**20
MAX_QUERIED_ROWS = 50_000_000


class NoRowsError(UserError):
    """The server knows nothing of that time."""


@dataclass(frozen=True)
class Reading:
    table: TableOptions = field(default_factory=TableOptions)
    step: float | None = None  # With it, a table without a time column is a series at this step.
    start: float = -math.inf
    end: float = math.inf
    features: Mapping[str, FeatureSettings] = field(default_factory=dict)  # They say which are counters.
    counters: Mapping[str, bool] = field(default_factory=dict)  # As a file that goes with this one was read.


def read_file(path: Path, reading: Reading) -> History:
    found = _parsed(path, reading)
    return _of_table(found, found.chosen_host(), reading) if isinstance(found, TableFile) else found


def read_hosts(path: Path, reading: Reading) -> dict[str | None, Callable[[], History]]:
    """How to read each host that the file names, or else the whole of it, under None."""
    if not isinstance(found := _parsed(path, reading), TableFile):
        return {None: lambda: found}
    if reading.table.host is not None or len(found.hosts) < 2:
        return {(host := found.chosen_host()): partial(_of_table, found, host, reading)}
    return {host: partial(_of_table, found, host, reading) for host in found.by_host[1]}


def _parsed(path: Path, reading: Reading) -> TableFile | History:
    source = source_name(path)
    with open_text(path) as file:
        start = file.read(100)
        if re.match(r'\s*(\[\s*[\[{]|\{\s*["}])', start):
            return _read_saved_reply(start, file, source, reading)
        note = partial(_note, source)
        table = Table(Lines(file, source, start), reading.table, note, reading.step)
        return TableFile(table, _spool(table.frames(), reading), note)


def _of_table(file: TableFile, host: str | None, reading: Reading) -> History:
    (spool, columns), source = file.rows_of(host), file.table.lines.name
    spool.rename(plain := _plain_names(columns, source))
    names = [plain.get(name, name) for name in columns]
    return _history(source, spool, dict(zip(names, names, strict=True)), reading, file.table.is_timed)


def _plain_names(columns: Sequence[str], source: str) -> dict[str, str]:
    """For the host's features under another letter case, or with spaces or hyphens for underscores."""
    plain: dict[str, str] = {}
    for name in columns:
        own_name = split_name(name)[1]
        feature = re.sub(r"[ _-]+", "_", own_name.strip().lower())
        whole = name.removesuffix(own_name) + feature
        if feature in HOST_FEATURES and whole not in columns and whole not in plain.values():
            plain[name] = whole
    if plain:
        _note(
            source, f"read as the host's features: {some_of([f'{a!r} as {b}' for a, b in plain.items()], 3)}"
        )
    return plain


def read_server(server: Prometheus, queries: Queries, reading: Reading, host: Host) -> History:
    """`reading` must give the step and both ends. Without a `host`, the selector must pick one."""
    source, step = server.url, reading.step or 0
    if (reading.end - reading.start) > MAX_QUERIED_ROWS * step:
        raise UserError(f"that is over {MAX_QUERIED_ROWS:,} rows; give a later --start or a longer --step")
    columns, told = Columns(source, queries.preset_names), set[str]()

    def review(name: str, reply: Reply) -> None:
        for warning in sorted({*reply.warnings, *reply.hints} - told):
            told.add(warning)
            _note(source, f"Prometheus warns about {name}: {warning}")

    def frames() -> Iterator[Frame]:
        for span in stretches((reading.start, reading.end), step):
            yield from columns.frames(fetch(server, queries.of_one_host(host), span, step, review))
        if (answered := columns.answered) and (silent := [q for q in queries.names if q not in answered]):
            _note(source, f"no data for {', '.join(silent)}")

    history = _of_series(_spool(frames(), Reading()), columns, reading, queries.own)
    if _repeats_samples(history):
        _note(source, "most values repeat the last: a --step finer than the scrapes makes spreads look small")
    return history


def _read_saved_reply(start: str, rest: TextIO, source: str, reading: Reading) -> History:
    data = _whole_reply(start, rest, source)
    if not re.search(rb'"status"\s*:\s*"(success|error)"', data):
        raise UserError(
            f"{source}: JSON, but not a reply from Prometheus's query API; export the data as CSV"
        )
    reply, columns = parse_reply(data, source), Columns(source)
    for warning in (*reply.warnings, *reply.hints):
        _note(source, f"Prometheus warned: {warning}")
    if reading.table.host is not None and not reading.table.is_for_training:
        raise UserError(f"{source}: --host is for a table; leave out a reply's other series with --ignore")
    spool = _spool(columns.frames((None, series) for series in reply.series), reading)
    return _of_series(spool, columns, reading, {})


def _whole_reply(start: str, rest: TextIO, source: str) -> bytearray:
    """As bytes, since one wide character would make a string take four bytes for each of the others."""
    data = bytearray(start.encode())
    while piece := rest.read(2**16):
        data += piece.encode()
        if len(data) > MAX_SAVED_REPLY:
            raise UserError(f"{source}: a saved reply may have {MAX_SAVED_REPLY >> 20} MiB at most")
    return data


def _of_series(spool: Spool, columns: Columns, reading: Reading, queries: Mapping[str, str]) -> History:
    if not (names := columns.names()):
        raise NoRowsError(
            f"{columns.source}: no series matched; check the query, its labels and the time range"
        )
    spool.rename(names)
    kept = [name for name in names.values() if not reading.table.ignores(name)]
    origins = {name: queries.get(name) or queries.get(name.partition("{")[0], name) for name in kept}
    return _history(columns.source, spool.in_time_order(), origins, reading, timed=True)


def _spool(frames: Iterable[Frame], reading: Reading) -> Spool:
    frames = with_progress(frames, "read")
    return Spool(frame[(frame.times >= reading.start) & (frame.times <= reading.end)] for frame in frames)


def _history(source: str, spool: Spool, origins: Mapping[str, str], reading: Reading, timed: bool) -> History:
    """`origins` has each column's name, with the query behind it or that name again."""
    columns = tuple(origins)
    if not spool.rows:
        limited = math.isfinite(reading.start) or math.isfinite(reading.end)
        raise UserError(f"{source}: there are no rows of data" + " between --start and --end" * limited)
    labels = reading.table.label_columns(columns, source) if columns else []
    if not (names := tuple(name for name in columns if name not in labels)):
        raise UserError(f"{source}: no column holds numbers to judge")
    note, step = partial(_note, source), reading.step or usual_step(chain.from_iterable(spool.times()))
    review_order(spool.disorder, source, note)
    review_pace(spool, step, note, partial(local_time, zone=reading.table.timezone))
    for label in labels:
        note(f"column {label!r} holds labels, and is no feature")
    if not timed:
        note("no time column (see --time-column, --step), so rows are independent and get no verdict")
        return History(source, spool, names, labels[0] if labels else None, timed, step)
    review_gaps(spool, names, note)
    said = {name: reading.counters.get(name, resolve(name, reading.features).counter) for name in names}
    if counters := find_counters(spool, {name: origins[name] for name in names}, said, note):
        spool = with_rates(spool, columns, counters)
    return History(source, spool, names, labels[0] if labels else None, timed, step, tuple(counters))


def _repeats_samples(history: History) -> bool:
    """Whether even the liveliest series stands still on many steps."""
    steps = np.diff(next(history.frames()).values, axis=0)
    known, changed = (steps == steps).sum(0), (np.abs(steps) > 0).sum(0)
    return bool(0 < (changed / np.maximum(known, 1))[known >= 50].max(initial=0) < 0.6)


def _note(source: str, message: str) -> None:
    tell(f"{source}: {message}")

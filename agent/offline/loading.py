"""Any input as a `History`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from agent.errors import UserError
from agent.offline.history import History, Spool, review_order, review_pace, usual_step
from agent.offline.terminal import local_time, tell, with_progress
from agent.sources.table.lines import Lines
from agent.sources.table.reader import Table, TableOptions
from agent.sources.text import open_text, source_name


def read_file(path: Path, options: TableOptions, step: float | None = None) -> History:
    """With a `step`, a table without a time column counts as a series at that step."""
    source = source_name(path)
    with open_text(path) as file:
        table = Table(Lines(file, source), options, partial(_note, source))
        frames = table.frames()
        spaced = step is not None and not table.time_names
        if spaced:
            frames = (type(f)((f.times - 1) * step, f.values, f.names) for f in frames)
        spool = Spool(with_progress(frames, "read"))
    numeric = table.finish()
    labels = [name for name in table.labels if name in numeric]
    names = [name for name in numeric if name not in labels]
    return _history(source, spool, names, labels, bool(table.time_names) or spaced, step, options.timezone)


def _history(
    source: str,
    spool: Spool,
    names: Sequence[str],
    labels: Sequence[str],
    timed: bool,
    step: float | None,
    zone: str | None,
) -> History:
    if not spool.rows:
        raise UserError(f"{source}: there are no rows of data")
    if not names:
        raise UserError(f"{source}: no column holds numbers to judge")
    note = partial(_note, source)
    step = step or usual_step(next(spool.times()))
    review_order(spool, source, note)
    review_pace(spool, step, note, partial(local_time, zone=zone))
    for label in dict.fromkeys(labels):
        note(f"column {label!r} holds labels, and is no feature")
    return History(source, spool, tuple(names), labels[0] if labels else None, timed, step, spool.rows)


def _note(source: str, message: str) -> None:
    tell(f"{source}: {message}")

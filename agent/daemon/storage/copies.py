"""Earlier states, kept as state.REASON-N.zip. Their number is bounded."""

import re
from pathlib import Path
from typing import Literal

Reason = Literal["unusable", "replaced", "relearned", "reconfigured", "interval"]
NEWEST_KEPT, INTERVALS_KEPT = 3, 8


def copies(folder: Path, reason: Reason) -> list[Path]:
    """The highest number first."""
    named = [path for path in folder.glob(f"state.{reason}-*.zip") if _number(path)]
    return sorted(named, key=_number, reverse=True)


def next_copy(folder: Path, reason: Reason) -> Path:
    return folder / f"state.{reason}-{max(map(_number, copies(folder, reason)), default=0) + 1}.zip"


def interval_copy(folder: Path, step: float) -> Path:
    """There is one for each interval, numbered by its milliseconds."""
    return folder / f"state.interval-{round(1000 * step)}.zip"


def prune(folder: Path, reason: Reason) -> None:
    """The largest of the older ones stays, so that a run of young states cannot push out one of months."""
    paths, kept = copies(folder, reason), NEWEST_KEPT
    if reason == "interval":
        paths, kept = sorted(paths, key=lambda path: -path.lstat().st_mtime), INTERVALS_KEPT
    older = [path for path in paths[kept:] if not path.is_dir()]
    for path in sorted(older, key=lambda path: path.lstat().st_size)[:-1]:
        path.unlink()


def _number(path: Path) -> int:
    return int(found[1]) if (found := re.fullmatch(r"state\.[a-z]+-([0-9]+)", path.stem)) else 0

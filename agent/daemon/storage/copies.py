"""Earlier states, kept as state.REASON-N.zip. Of each reason there are four at most."""

import re
from pathlib import Path
from typing import Literal

Reason = Literal["unusable", "replaced", "relearned", "reconfigured", "interval"]
NEWEST_KEPT = 3


def copies(folder: Path, reason: Reason) -> list[Path]:
    """The newest first."""
    named = [path for path in folder.glob(f"state.{reason}-*.zip") if _number(path)]
    return sorted(named, key=_number, reverse=True)


def next_copy(folder: Path, reason: Reason) -> Path:
    return folder / f"state.{reason}-{max(map(_number, copies(folder, reason)), default=0) + 1}.zip"


def prune(folder: Path, reason: Reason) -> None:
    """The largest of the older ones stays, so that a run of young states cannot push out one of months."""
    older = [path for path in copies(folder, reason)[NEWEST_KEPT:] if not path.is_dir()]
    for path in sorted(older, key=lambda path: path.lstat().st_size)[:-1]:
        path.unlink()


def _number(path: Path) -> int:
    return int(found[1]) if (found := re.fullmatch(r"state\.[a-z]+-([0-9]+)", path.stem)) else 0

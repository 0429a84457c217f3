"""A file for each incident, under a cap for all of them.

A file is a line of JSON for the list, then the story, and then the curves. So the list reads little, and the
curves can be cut off without any room to spare.
"""

import json
import os
import re
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from agent.errors import UserError, cause_of
from agent.incidents.incident import Incident
from agent.incidents.story import Story
from agent.store.files import replacing
from agent.store.journal import PAGE
from agent.store.record_format import FORMAT, pack_story, unpack_story

MOST_INCIDENTS = 2000
MAX_LINE_BYTES = 2**16
STORIES_SHARE = 0.5  # Of the cap. Up to it, the curves of all go before the story of any.
GRAVITY = {"warning": 1, "critical": 2}
MALFORMED = (ValueError, LookupError, TypeError, zlib.error)


class Summary(NamedTuple):
    """An incident's line in the list."""

    number: int
    start: float
    end: float | None
    tier: str
    course: str
    explanation: str
    has_crashed: bool = False

    @classmethod
    def of(cls, incident: Incident, has_crashed: bool = False) -> "Summary":
        words = incident.tier.name.lower(), incident.course, incident.explain()
        return cls(incident.number, incident.start, incident.end, *words, has_crashed)


class Filed(NamedTuple):
    story: Story
    curves: bytes  # Packed. Empty if they had to make room.

    @property
    def summary(self) -> Summary:
        return Summary.of(self.story.incident, self.story.crashed_at is not None)


class Archive:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def numbers(self) -> list[int]:
        """Rising."""
        try:
            names = os.listdir(self.folder)  # noqa: PTH208  Thousands of paths take long to make.
        except (FileNotFoundError, NotADirectoryError):
            return []
        return sorted(int(name[:-4]) for name in names if re.fullmatch(r"[1-9][0-9]*\.rec", name))

    def summaries(self) -> dict[int, Summary | None]:
        """None for a file that cannot be read."""
        return {number: self._head(number)[0] for number in self.numbers()}

    def read(self, number: int) -> Filed | None:
        try:
            line, _, content = self.path_of(number).read_bytes().partition(b"\n")
            _summary_in(line)
            story, curves = unpack_story(content)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, *MALFORMED) as error:
            raise UserError(f"{self.path_of(number)}: not a usable record: {cause_of(error)}") from None
        return Filed(story, curves) if story else None

    def write(self, filed: Filed, cap: float) -> None:
        """Makes room first, so that the cap also holds while the new file stands beside the old."""
        story = pack_story(filed.story)
        line = json.dumps({"format": FORMAT, "story_bytes": len(story), **filed.summary._asdict()}).encode()
        content = b"%s\n%s" % (line, story)
        content += filed.curves if len(filed.curves) <= (1 - STORIES_SHARE) * cap / 2 else b""
        self.prune(cap, _on_disk(len(content)), spared=filed.summary.number)
        with replacing(self.path_of(filed.summary.number)) as file:
            file.write(content)

    def prune(self, cap: float, wanted: int = 0, spared: int = 0) -> None:
        """The mildest go first, and of those the oldest. The newest stays, or its number would be reused."""
        sizes = {number: _on_disk(os.lstat(self._name(number)).st_size) for number in self.numbers()}
        excess, count = sum(sizes.values()) + wanted - cap, len(sizes.keys() | {spared} - {0})
        if excess <= 0 and count <= MOST_INCIDENTS:
            return
        heads = {number: self._head(number) for number in sizes if number != (spared or max(sizes))}
        stories = sum(_on_disk(length) for _, length in heads.values())
        for number in sorted(heads, key=lambda number: (_gravity(heads[number][0]), number)):
            summary, length = heads[number]
            if count > MOST_INCIDENTS or (excess > 0 and (stories > STORIES_SHARE * cap or not summary)):
                self.path_of(number).unlink()
                excess, count, stories = excess - sizes[number], count - 1, stories - _on_disk(length)
            elif excess > 0 and sizes[number] > _on_disk(length):
                os.truncate(self.path_of(number), length)
                excess -= sizes[number] - _on_disk(length)

    def path_of(self, number: int) -> Path:
        return Path(self._name(number))

    def _name(self, number: int) -> str:
        return f"{self.folder}/{number}.rec"

    def _head(self, number: int) -> tuple[Summary | None, int]:
        """And the file's length without its curves."""
        try:
            with open(self._name(number), "rb") as file:  # noqa: PTH123
                line = file.readline(MAX_LINE_BYTES)
            summary, story_bytes = _summary_in(line)
        except (OSError, *MALFORMED):
            return None, 0
        return summary, len(line) + story_bytes


def _summary_in(line: bytes) -> tuple[Summary, int]:
    fields: dict[str, Any] = json.loads(line)
    if fields["format"] != FORMAT:
        raise ValueError(f"it has format {fields['format']}, and this version reads format {FORMAT}")
    return Summary(*[fields[name] for name in Summary._fields]), fields["story_bytes"]


def _gravity(summary: Summary | None) -> int:
    if not summary:
        return 0
    return GRAVITY["critical"] if summary.has_crashed else GRAVITY.get(summary.tier, 0)


def _on_disk(size: int) -> int:
    return -(-size // PAGE) * PAGE

"""A file for each incident, under a cap for all of them.

A file is a line of JSON for the list, then the story, and then the curves. So the list reads little, and the
curves can be cut off without any room to spare.
"""

import json
import math
import os
import re
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from agent.errors import UserError, cause_of
from agent.incidents.incident import Incident
from agent.incidents.story import Moment, Story
from agent.store.files import replacing
from agent.store.journal import PAGE
from agent.store.record_format import FORMAT, is_whole, pack_story, unpack_story

MOST_INCIDENTS = 2000
MAX_LINE_BYTES = 2**16
STORIES_SHARE = 0.5  # Of the cap. Up to it, the curves of all go before the story of any.
DAMAGED = "its curves were damaged on the disk, and are left out"
GRAVITY = {"warning": 1, "critical": 2}
MALFORMED = (ValueError, LookupError, TypeError, zlib.error)


class Summary(NamedTuple):
    """An incident's line in the list."""

    number: int
    start: float
    end: float | None
    tier: str
    outcome: str | None
    course: str
    explanation: str

    @classmethod
    def of(cls, incident: Incident) -> Summary:
        words = incident.tier.name.lower(), incident.outcome, incident.course, incident.explain()
        return cls(incident.number, incident.start, incident.end, *words)


class Filed(NamedTuple):
    story: Story
    curves: bytes  # Packed. Empty if they had to make room.


class Archive:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def numbers(self) -> list[int]:
        """Rising."""
        try:
            names = os.listdir(self.folder)  # noqa: PTH208  Thousands of paths take long to make.
        except FileNotFoundError, NotADirectoryError:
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
        except FileNotFoundError, NotADirectoryError:
            return None
        except (OSError, *MALFORMED) as error:
            raise UserError(f"{self.path_of(number)}: not a usable record: {cause_of(error)}") from None
        if story and not is_whole(curves):
            story, curves = story.with_news(Moment(story.incident.start, DAMAGED)), b""
        return Filed(story, curves) if story else None

    def write(self, filed: Filed, cap: float) -> None:
        """Makes room first, so that the cap also holds while the new file stands beside the old."""
        story, summary = pack_story(filed.story), Summary.of(filed.story.incident)
        line = json.dumps({"format": FORMAT, "story_bytes": len(story), **summary._asdict()}).encode()
        content = b"%s\n%s" % (line, story)
        fits_at_all = len(filed.curves) <= (1 - STORIES_SHARE) * cap / 2
        if fits_at_all and self.prune(
            cap - _on_disk(len(content + filed.curves)), summary, up_to=_gravity(summary)
        ):
            content += filed.curves
        else:
            self.prune(cap - _on_disk(len(content)), summary)
        with replacing(self.path_of(summary.number)) as file:
            file.write(content)

    def prune(self, room: float, coming: Summary | None = None, up_to: float = math.inf) -> bool:
        """Whether all now fit. The mildest and oldest go first, but none that is graver than `up_to`."""
        sizes = {number: _on_disk(os.lstat(self._name(number)).st_size) for number in self.numbers()}
        spared = coming.number if coming else max(sizes, default=0)  # Or its number would be used again.
        excess, count = sum(sizes.values()) - room, len({*sizes, spared})
        if excess <= 0 and count <= MOST_INCIDENTS:
            return True
        heads = {number: self._head(number) for number in sizes if number != spared}
        stories = sum(_on_disk(length) for _, length in heads.values())
        for number in sorted(heads, key=lambda number: (_gravity(heads[number][0]), number)):
            summary, length = heads[number]
            must_shrink = excess > 0 and _gravity(summary) <= up_to
            if count > MOST_INCIDENTS or (must_shrink and (stories > STORIES_SHARE * room or not summary)):
                self.path_of(number).unlink()
                excess, count, stories = excess - sizes[number], count - 1, stories - _on_disk(length)
            elif must_shrink and sizes[number] > _on_disk(length):
                os.truncate(self.path_of(number), length)
                excess -= sizes[number] - _on_disk(length)
        return excess <= 0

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
    """A file that cannot be read may be a newer version's, and about anything."""
    if not summary:
        return GRAVITY["critical"] + 1
    return GRAVITY["critical"] if summary.outcome == "crashed" else GRAVITY.get(summary.tier, 0)


def _on_disk(size: int) -> int:
    return -(-size // PAGE) * PAGE

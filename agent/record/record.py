"""All that is kept of one incident."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from agent.frame import Array
from agent.incidents.story import Story
from agent.record.curves import Curves, join
from agent.record.ledgers import culprits_of
from agent.record.onsets import onsets, peak_time
from agent.schema import MINUTE

# In samples: at the default interval, 30 minutes before, 10 after, and 5 on each side of a moment.
BEFORE, AFTER, AROUND = 1800, 600, 300
ROWS_BETWEEN = 600  # At most, for the rest of an incident, however long it is.
AGE_SHARE = 0.05  # Before all that, a row is as long as this share of its distance from the start.
CLOSE_UP, CLOSE_UP_ROWS = 5 * MINUTE, 30  # Whichever is longer.
MARGIN = 0.2  # Of its length, which is shown on either side.
LEADING = 4
MOST_VANISHED = 50  # Of the features that came and went, as containers' do.


@dataclass(frozen=True)
class Record:
    story: Story
    curves: Curves
    usage: tuple[
        Curves, ...
    ] = ()  # A column each: what a culprit used of a resource. The first culprit's first.

    @classmethod
    def of(cls, story: Story, curves: Iterable[Curves], usage: Iterable[Curves] = ()) -> Record:
        """From pieces in the order of their making, which may be those of an earlier record."""
        whole = join(curves).between(-math.inf, kept_until(story))
        focus = moments_in_focus(story, whole)
        by_name = groupby(sorted(usage, key=lambda piece: piece.names), lambda piece: piece.names)
        *used, whole = (
            each.merged(_groups(each.times, story, focus)) if len(each) else each
            for each in (*(join(pieces) for _, pieces in by_name), _without_passers_by(whole, story))
        )
        ranks = {name: rank for rank, name in enumerate(dict(culprits_of(story.incident)))}
        usage = sorted(used, key=lambda each: ranks.get(each.names[0], len(ranks)))
        return cls(replace(story, onsets=onsets(story.incident, whole) or story.onsets), whole, tuple(usage))

    @property
    def reach(self) -> float:
        """Of a close-up, on either side of its moment."""
        return min(max(CLOSE_UP, CLOSE_UP_ROWS * self.story.step), AROUND * self.story.step)

    @property
    def span(self) -> tuple[float, float]:
        """The time that shows it whole: from before its first feature moved until after its end."""
        story, incident, times = self.story, self.story.incident, self.curves.times
        first = min([incident.start, *(onset.time for onset in story.onsets)])
        last = incident.end or times.item(-1)
        margin = max(self.reach * (1 if incident.features else 3), MARGIN * (last - first))
        return max(first - margin, times.item(0)), min(last + margin, times.item(-1))

    @cached_property
    def features(self) -> list[str]:
        """Those with values: the incident's own, and then the others by how far they moved."""
        if not len(self.curves):
            return []
        shown, own = self.curves.between(*self.span), self.story.incident.features
        until_end = shown.between(-math.inf, self.story.incident.end or math.inf)  # A boot moves everything.
        ranks = dict(zip(shown.names, (-until_end.strangeness()).tolist(), strict=True))
        places = {name: place for place, name in enumerate(own)}
        return sorted(shown.known_names(), key=lambda name: (places.get(name, len(own)), ranks[name]))

    @property
    def leading_features(self) -> list[str]:
        """A crash that came unannounced has none of its own."""
        own = self.story.incident.features
        return [name for name in self.features[:LEADING] if name in own or not own]


def kept_until(story: Story) -> float:
    if (end := story.incident.end) is None:
        return math.inf
    return max([end, *(moment.time for moment in story.news if moment.tier)]) + AFTER * story.step


def moments_in_focus(story: Story, curves: Curves) -> dict[str, float]:
    """Those around which every sample is kept."""
    incident = story.incident
    peak = peak_time(incident, incident.features[0], curves) if incident.features else None
    moments = {
        "start": incident.start,
        "peak": peak,
        "crash" if incident.outcome == "crashed" else "end": incident.end,
    }
    return {name: time for name, time in moments.items() if time is not None}


def _groups(times: Array, story: Story, focus: dict[str, float]) -> Array:
    steps = (times - story.incident.start) / story.step
    # The last rows wait, as the next may be a peak, or the end may turn out to have been among them.
    is_whole = ((steps >= -BEFORE) & (steps <= AFTER)) | (steps >= steps[-1] - AROUND - AFTER)
    for time in focus.values():
        is_whole |= np.abs(times - time) <= AROUND * story.step
    # A power of two, so that rows which were merged before are merged whole.
    width = 2 ** math.ceil(math.log2(max(1, (steps[-1] - AROUND - 2 * AFTER) / ROWS_BETWEEN)))
    by_age = -np.floor(np.log(np.maximum(-steps, 1)) / AGE_SHARE)
    groups = np.where(steps < 0, by_age, steps // width if width > 1 else np.nan)
    return np.where(is_whole, np.nan, groups)


def _without_passers_by(curves: Curves, story: Story) -> Curves:
    lasting = {*curves[-AROUND:].known_names(), *story.incident.features}
    known = curves.known_names()
    dropped = set([name for name in known if name not in lasting][MOST_VANISHED:])
    return curves.only(name for name in known if name not in dropped)

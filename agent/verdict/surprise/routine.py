"""What this host does at each local time: three weeks of peaks, in slots of ten minutes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent.frame import Array, Counts, singles
from agent.saved import per_feature, shared
from agent.schema import MINUTE

SLOT = 10 * MINUTE
HOUR_SLOTS, DAY_SLOTS, WEEK_SLOTS = 6, 144, 1008
SLOTS = 3 * WEEK_SLOTS + 2
AGES = np.arange(SLOTS)
NEIGHBOURS = np.array([[-1], [0], [1]])  # Jobs start a little early or late.
HOURLY_ROUNDS = 7
# The period, a column for each past round with its slots counted back from now, and how many rounds must
# have had the job.
DAILY = (DAY_SLOTS, DAY_SLOTS * np.arange(1, 8) + NEIGHBOURS, 4)
WEEKLY = (WEEK_SLOTS, WEEK_SLOTS * np.arange(1, 4) + NEIGHBOURS, 2)
HOURLY = {
    hour: (hour, hour * AGES[:HOURLY_ROUNDS] + AGES[1 : hour + 1, None], 4)
    for hour in range(1, HOUR_SLOTS + 1)
}
# Any other period from 70 minutes to 12 hours, in steps of 5 minutes: the slots before its last four rounds.
PERIODIC = (np.arange(7, 72.5, 0.5) * np.arange(1, 5)[:, None]).round().astype(int) - 1
RECENT = AGES[: PERIODIC.max() + 3]
STRETCH_SLOTS, STRETCHES, FEWEST_STRETCHES = 6 * HOUR_SLOTS, 56, 4
TYPICAL_QUANTILE = 0.6
# A job is rougher seen close up than in the means of a coarser step.
ROUGHNESS, ROUGH_FROM = 2, 4  # Its sizes are multiplied by the first, for a step finer by the second.

# The upper halves of float32s, which keep their order and two digits. A fleet keeps a ring for each host.
Packed = NDArray[np.uint16]


def _packed(sizes: Array) -> Packed:
    bits = singles(np.abs(sizes)).view(np.uint32)
    return ((bits + 0x8000) >> 16).astype(np.uint16)


def _unpacked(sizes: Packed) -> Array:
    return (sizes.astype(np.uint32) << 16).view(np.float32).astype(float)


def _at_another_step(sizes: Packed, finer: float) -> Packed:
    return _packed(_unpacked(sizes) * ROUGHNESS) if finer >= ROUGH_FROM else sizes


class Routine:
    # The slot that each row of the ring holds, so that gaps need no clearing.
    slots: Counts = shared("slots")
    sizes: Packed = per_feature("sizes", rescale=_at_another_step)
    evidence: Array = shared("evidence")
    utc_offset: float = shared("utc_offset")
    # The slot in which that last changed, and by how many slots.
    clock_change: Counts = shared("clock_change")

    def __init__(self, width: int) -> None:
        self.slots, self.evidence = np.full(SLOTS, -(2**62)), np.zeros(SLOTS)
        self.sizes = np.zeros((SLOTS, width), np.uint16)
        self.utc_offset, self.clock_change = np.nan, np.zeros(2, np.int64)

    def note_offset(self, local_time: float, utc_offset: float) -> None:
        if abs(change := utc_offset - self.utc_offset) >= SLOT:
            self.clock_change = np.array([local_time // SLOT, round(change / SLOT)], np.int64)
        self.utc_offset = utc_offset

    def learn(self, local_times: Array, sizes: Array, evidence: Array) -> None:
        slots = (local_times // SLOT).astype(np.int64)
        starts = [0, *[row + 1 for row in (slots[1:] != slots[:-1]).nonzero()[0].tolist()]]
        slots = slots.take(starts)
        places = slots % SLOTS
        peaks = _packed(np.fmax(np.fmax.reduceat(sizes, starts), 0))
        highest = np.maximum.reduceat(evidence, starts)
        for again in (self.slots[places] == slots).nonzero()[0].tolist():
            np.maximum(peaks[again], self.sizes[places[again]], out=peaks[again])
            highest[again] = max(highest[again], self.evidence[places[again]])
        self.slots[places], self.sizes[places], self.evidence[places] = slots, peaks, highest

    def usual_sizes(self, local_time: float) -> Array:
        """How far each feature strayed at this time of most recent hours, days, weeks or other periods."""
        now = int(local_time // SLOT)
        hour = min(max(self._age(now) // HOURLY_ROUNDS, 1), HOUR_SLOTS)  # Shorter, on a young host.
        recent = self._recall(self.sizes, now, RECENT)
        nearby = np.maximum(np.maximum(recent[:-2], recent[1:-1]), recent[2:])
        usual = np.maximum.reduce(np.minimum.reduce(nearby.take(PERIODIC, axis=0)))
        unlearned = max(0, now - int(np.maximum.reduce(self.slots)) - HOUR_SLOTS)
        changed_at, shift = self.clock_change.tolist()
        for period, ago, needed in (HOURLY[hour], DAILY, WEEKLY):
            last = now - unlearned // period * period  # While learning is frozen, the last rounds stand.
            sizes = self._recall(self.sizes, last, ago)
            if last - ago.item(-1) < changed_at:  # A job may keep to UTC.
                shifted = np.clip(ago + shift * (last - ago < changed_at), 1, SLOTS)
                sizes = np.maximum(sizes, self._recall(self.sizes, last, shifted))
            rounds = np.maximum.reduce(sizes)
            rounds.sort(0)
            usual = np.maximum(usual, rounds[-needed])
        return _unpacked(usual)

    def typical_peak(self, local_time: float) -> float:
        """The evidence that an ordinary stretch of six hours reached, over the last two weeks."""
        now = int(local_time // SLOT)
        age = self._age(now)
        length = min(max(age // FEWEST_STRETCHES, HOUR_SLOTS), STRETCH_SLOTS)
        count = min(max(age // length, FEWEST_STRETCHES), STRETCHES)
        evidence = self._recall(self.evidence, now, AGES[: count * length])
        peaks = np.maximum.reduceat(evidence, AGES[: count * length : length]).tolist()
        return sorted(peaks)[int(TYPICAL_QUANTILE * (count - 1))]

    def _age(self, now: int) -> int:
        return int(np.count_nonzero(self.slots > now - SLOTS))

    def _recall(self, ring: NDArray[Any], last: int, ago: Counts) -> NDArray[Any]:
        places = last % SLOTS - ago  # Negative ones wrap around by themselves.
        recalled = ring.take(places, axis=0)
        if np.count_nonzero(is_stale := self.slots.take(places) != last - ago):
            recalled[is_stale] = 0
        return recalled

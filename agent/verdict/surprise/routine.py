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
NEIGHBOURS = np.array([-1, 0, 1])  # Jobs start a little early or late.
# The period, the slots of each past round counted back from now, and how many rounds must have had the job.
DAILY = (DAY_SLOTS, DAY_SLOTS * np.arange(1, 8)[:, None] + NEIGHBOURS, 4)
WEEKLY = (WEEK_SLOTS, WEEK_SLOTS * np.arange(1, 4)[:, None] + NEIGHBOURS, 2)
HOURLY_ROUNDS, HOURLY_NEEDED = 7, 4
# Any other period from 70 minutes to 12 hours, in steps of 5 minutes: the slots of its last four rounds.
PERIODIC = (np.arange(7, 72.5, 0.5)[:, None] * np.arange(1, 5)).round().astype(int)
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
        starts = np.concatenate([[True], slots[1:] != slots[:-1]]).nonzero()[0]
        slots, places = slots[starts], slots[starts] % SLOTS
        same = self.slots[places] == slots
        peaks = _packed(np.fmax(np.fmax.reduceat(sizes, starts), 0))
        self.sizes[places] = np.maximum(self.sizes[places] * same[:, None], peaks)
        self.evidence[places] = np.maximum(
            self.evidence[places] * same, np.maximum.reduceat(evidence, starts)
        )
        self.slots[places] = slots

    def usual_sizes(self, local_time: float) -> Array:
        """How far each feature strayed at this time of most recent hours, days, weeks or other periods."""
        now = int(local_time // SLOT)
        hour = min(max(self._age(now) // HOURLY_ROUNDS, 1), HOUR_SLOTS)  # Shorter, on a young host.
        hourly = hour, 1 + np.arange(HOURLY_ROUNDS * hour).reshape(HOURLY_ROUNDS, hour), HOURLY_NEEDED
        usual, unlearned = np.zeros_like(self.sizes[0]), max(0, now - int(self.slots.max()) - HOUR_SLOTS)
        changed_at, shift = self.clock_change.tolist()
        for period, ago, needed in (hourly, DAILY, WEEKLY):
            last = now - unlearned // period * period  # While learning is frozen, the last rounds stand.
            sizes = self._recall(self.sizes, last, ago)
            if (before_change := last - ago < changed_at).any():  # A job may keep to UTC.
                sizes = np.maximum(
                    sizes, self._recall(self.sizes, last, np.clip(ago + shift * before_change, 1, SLOTS))
                )
            usual = np.maximum(usual, np.sort(sizes.max(1), axis=0)[-needed])
        recent = self._recall(self.sizes, now, np.arange(PERIODIC.max() + 2))
        nearby = np.maximum(np.maximum(recent[:-2], recent[1:-1]), recent[2:])
        return _unpacked(np.maximum(usual, nearby[PERIODIC - 1].min(1).max(0)))

    def typical_peak(self, local_time: float) -> float:
        """The evidence that an ordinary stretch of six hours reached, over the last two weeks."""
        now = int(local_time // SLOT)
        age = self._age(now)
        length = min(max(age // FEWEST_STRETCHES, HOUR_SLOTS), STRETCH_SLOTS)
        count = min(max(age // length, FEWEST_STRETCHES), STRETCHES)
        peaks = self._recall(self.evidence, now, np.arange(count * length)).reshape(count, length).max(1)
        return float(np.sort(peaks)[int(TYPICAL_QUANTILE * (count - 1))])

    def _age(self, now: int) -> int:
        return int(np.count_nonzero(self.slots > now - SLOTS))

    def _recall(self, ring: NDArray[Any], last: int, ago: Counts) -> NDArray[Any]:
        places = last % SLOTS - ago  # Negative ones wrap around by themselves.
        return (ring[places].T * (self.slots[places] == last - ago).T).T

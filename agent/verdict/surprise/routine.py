"""What this host does at each local time: three weeks of peaks, in slots of ten minutes."""

import numpy as np

from agent.frame import Array, Counts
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
STRETCH_SLOTS, STRETCHES, FEWEST_STRETCHES = 6 * HOUR_SLOTS, 56, 4
TYPICAL_QUANTILE = 0.6
LARGEST_SIZE = np.finfo(np.float32).max


class Routine:
    # The slot that each row of the ring holds, so that gaps need no clearing.
    slots: Counts = shared("slots")
    sizes: Array = per_feature("sizes")
    evidence: Array = shared("evidence")

    def __init__(self, width: int) -> None:
        self.slots, self.evidence = np.full(SLOTS, -(2**62)), np.zeros(SLOTS)
        self.sizes = np.zeros((SLOTS, width), np.float32)

    def learn(self, local_times: Array, sizes: Array, evidence: Array) -> None:
        slots = (local_times // SLOT).astype(np.int64)
        starts = np.concatenate([[True], slots[1:] != slots[:-1]]).nonzero()[0]
        slots, places = slots[starts], slots[starts] % SLOTS
        same = self.slots[places] == slots
        peaks = np.minimum(np.fmax(np.fmax.reduceat(sizes, starts), 0), LARGEST_SIZE)
        self.sizes[places] = np.maximum(self.sizes[places] * same[:, None], peaks)
        self.evidence[places] = np.maximum(
            self.evidence[places] * same, np.maximum.reduceat(evidence, starts)
        )
        self.slots[places] = slots

    def usual_sizes(self, local_time: float) -> Array:
        """How far each feature strayed in most of the last hours, or at this time on most days or weeks."""
        now = int(local_time // SLOT)
        hour = min(max(self._age(now) // HOURLY_ROUNDS, 1), HOUR_SLOTS)  # Shorter, on a young host.
        hourly = hour, 1 + np.arange(HOURLY_ROUNDS * hour).reshape(HOURLY_ROUNDS, hour), HOURLY_NEEDED
        usual, unlearned = np.zeros(self.sizes.shape[1]), max(0, now - int(self.slots.max()) - HOUR_SLOTS)
        for period, ago, needed in (hourly, DAILY, WEEKLY):
            last = now - unlearned // period * period  # While learning is frozen, the last rounds stand.
            usual = np.maximum(usual, np.sort(self._recall(self.sizes, last, ago).max(1), axis=0)[-needed])
        return usual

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

    def _recall(self, ring: Array, last: int, ago: Counts) -> Array:
        places = last % SLOTS - ago  # Negative ones wrap around by themselves.
        return (ring[places].T * (self.slots[places] == last - ago).T).T

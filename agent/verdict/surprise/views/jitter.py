"""Half the mean step from one beat to the next."""

import numpy as np

from agent.frame import Array
from agent.schema import MINUTE
from agent.stats.windows import mean, windows
from agent.verdict.surprise.levels import Beats, beats_in
from agent.verdict.surprise.views.view import BeatView, Measures

WINDOW, WINDOW_BEATS = 10 * MINUTE, 2  # Whichever is longer.


class Jitter(BeatView):
    """Catches erratic swings around the usual level. Misses swings within a beat."""

    name = "jitter"
    reach_sigmas = 9

    def measure_beats(self, beats: Beats) -> Measures:
        steps = beats_in(WINDOW, self.context, WINDOW_BEATS)
        means = beats.means[-steps - len(beats.level) :]
        swings = windows(means, steps + 1)
        high: Array = np.fmax.reduce(swings)
        low: Array = np.fmin.reduce(swings)
        farthest = np.where(high + low > 2 * beats.recent, high, low)
        amplitude = mean(windows(np.abs(means[1:] - means[:-1]), steps)) / 2
        return farthest, beats.recent, np.copysign(amplitude, farthest - beats.recent)

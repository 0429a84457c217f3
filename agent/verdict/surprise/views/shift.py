"""The level of the last minutes, against the expected level."""

from agent.saved import nested, step_free
from agent.verdict.surprise.levels import Beats
from agent.verdict.surprise.spread import Spread
from agent.verdict.surprise.views.view import BeatView, Measures


class Shift(BeatView):
    """Catches a change that is lost in the noise of single samples, but lasts. Misses a slow creep."""

    name = "shift"
    reach_sigmas = 12

    spread: Spread = step_free(nested("spread"))

    def measure_beats(self, beats: Beats) -> Measures:
        return beats.level, beats.expected, beats.level - beats.expected

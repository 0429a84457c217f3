"""All the views together. Their arrays are stacked here, so that the rest takes them in one pass."""

from typing import NamedTuple

import numpy as np

from agent.frame import Array, Mask, Singles, singles
from agent.saved import parts, per_feature
from agent.verdict.context import VerdictContext
from agent.verdict.surprise.evidence import AUDIBLE, loudness_of
from agent.verdict.surprise.levels import Block
from agent.verdict.surprise.spread import Lesson
from agent.verdict.surprise.views.burst import Burst
from agent.verdict.surprise.views.drift import Drift
from agent.verdict.surprise.views.jitter import Jitter
from agent.verdict.surprise.views.relation import Relation
from agent.verdict.surprise.views.shift import Shift
from agent.verdict.surprise.views.view import View

# To add a view, name it here. The main view, `Burst`, comes before these.
OTHER_VIEWS: tuple[type[View], ...] = (Shift, Jitter, Relation, Drift)
MAIN = 0  # Its place. It follows every sample, so it draws the band and says when the verdict is ready.
LEAST_REACH = 0.05  # As a share of the expected level, so that a trivial change in a flat feature is silent.
TIE = 0.999  # Rounding must not choose between duplicate columns.
CLIP, INCIDENT_CLIP = 80, 30  # In long-term σ, so that one huge spike cannot hide the next fault.
STEADY = 0.004  # A share of the level that even a flat feature may learn to stray by.


class Readings(NamedTuple):
    """What the views make of some rows: view × n × d. Of a single row: view × d."""

    seen: Array
    expected: Array
    deviation: Array
    reach: Array
    loudness: Array

    def at(self, row: int) -> Readings:
        return Readings(*[table[:, row] for table in self])


class ViewStack:
    by_name: dict[str, View] = parts("each")
    unlearned: Singles = per_feature("unlearned")  # View × n × d; the sizes of the deviations in this run.

    def __init__(self, context: VerdictContext) -> None:
        self.features = context.features
        self.main = Burst(context)
        self.views = [self.main, *(kind(context) for kind in OTHER_VIEWS)]
        self.by_name = {view.name: view for view in self.views}
        self.unlearned = np.empty((len(self.views), 0, context.width), np.float32)
        self._reach: Array | None = None

    def read(self, block: Block) -> tuple[Readings, Array]:
        """Also each feature's largest audible deviation, n × d, by which the routine knows a job."""
        seen, expected, deviation = np.array([view.measure(block) for view in self.views]).swapaxes(0, 1)
        reach = np.maximum(self._learned_reach(), np.abs(expected) * LEAST_REACH)
        loudness = loudness_of(deviation, expected, reach, self.features)
        audible = np.zeros(block.level.shape)
        if np.count_nonzero(loudness):  # Live, most blocks are silent.
            audible = np.fmax(np.fmax.reduce(np.abs(deviation) * (loudness > AUDIBLE)), 0)
            for view, own in zip(self.views, loudness, strict=True):
                if view.echoes:
                    first = (own >= np.maximum.reduce(own, axis=1, keepdims=True) * TIE).argmax(1)
                    own *= np.arange(own.shape[1]) == first[:, None]
        return Readings(seen, expected, deviation, reach, loudness), audible

    def set_aside(self, readings: Readings, is_routine: Mask) -> None:
        """Neither a routine job nor memory that a reboot frees may pass for a feature's usual spread."""
        sizes = np.abs(readings.deviation)
        is_ignored = readings.deviation * self.features.ignored_way > readings.reach
        sizes[is_ignored | is_routine[:, None]] = np.nan
        self.unlearned = np.concatenate([self._unlearned(), singles(sizes)], axis=1)

    def learn(self, hours: Array, expected: Array, in_incident: Mask, maturity: float) -> None:
        """On a young host one incident would be much of all that is known, so its rows weigh less."""
        sigmas = np.array([view.spread.long_term_sigma() for view in self.views])
        least = STEADY * np.fmin.reduce(np.abs(expected), initial=np.nan)
        units = np.maximum(np.where(sigmas > 0, sigmas, np.inf), least)
        clips = np.where(in_incident, INCIDENT_CLIP, CLIP)[:, None] * units[:, None]
        sizes = self._unlearned()
        counts, sizes = np.ones(len(expected)) @ (sizes == sizes), np.fmin(np.fmax(sizes, 0), clips)
        squares = np.where(in_incident, maturity**2, 1.0) @ (sizes * sizes)
        for view, *own in zip(self.views, sizes, squares, counts, strict=True):
            view.learn(Lesson(hours, in_incident, *own))
        self.unlearned, self._reach = singles(sizes[:, :0]), None

    def accept(self, features: Mask) -> None:
        for view in self.views:
            view.accept(features)

    def forget_recent(self) -> None:
        for view in self.views:
            view.forget_recent()

    def _unlearned(self) -> Singles:
        if len(self.unlearned) == len(self.views):
            return self.unlearned
        # It was saved before a view was added.
        return np.full((len(self.views), *self.unlearned.shape[1:]), np.nan, np.float32)

    def _learned_reach(self) -> Array:
        if self._reach is None:
            # Only half, since on a quiet host one feature alarms only well beyond its reach.
            least = self.features.min_deviation / 2
            self._reach = np.maximum([view.reach() for view in self.views], least)[:, None]
        return self._reach

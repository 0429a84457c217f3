"""All the views together. Their arrays are stacked here, so that the rest takes them in one pass."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from agent.frame import Array, Mask, Singles, singles
from agent.saved import parts, per_feature
from agent.verdict.context import VerdictContext
from agent.verdict.surprise.evidence import AUDIBLE, counted_size, loudness_of
from agent.verdict.surprise.levels import Block
from agent.verdict.surprise.spread import Spreads
from agent.verdict.surprise.views.burst import Burst
from agent.verdict.surprise.views.drift import Drift
from agent.verdict.surprise.views.jitter import Jitter
from agent.verdict.surprise.views.relation import Relation
from agent.verdict.surprise.views.shift import Shift
from agent.verdict.surprise.views.view import Ahead, View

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


class Measured(NamedTuple):
    """All that can be said of a block without what the views learn from the verdict: view × n × d."""

    readings: Readings  # Their reach and loudness are filled in run by run.
    counted: Array
    least_reach: Array
    ignored: Array  # The deviation, positive if it goes the way that the feature ignores.
    sizes: Singles


class ViewStack:
    by_name: dict[str, View] = parts("each")
    unlearned: Singles = per_feature("unlearned")  # View × n × d; the sizes of the deviations in this run.

    def __init__(self, context: VerdictContext) -> None:
        self.context, self.features = context, context.features
        self.main = Burst(context)
        self.views = [self.main, *(kind(context) for kind in OTHER_VIEWS)]
        self.by_name = {view.name: view for view in self.views}
        self.unlearned = np.empty((len(self.views), 0, context.width), np.float32)
        self._echoes = [place for place, view in enumerate(self.views) if view.echoes]
        self._columns = np.arange(context.width)
        self._reach: Array | None = None

    @cached_property
    def spreads(self) -> Spreads:
        """Only once the views have adopted what was saved."""
        return Spreads([view.spread for view in self.views], self.context)

    def measure(self, block: Block) -> Measured:
        tables = np.empty((len(Readings._fields), len(self.views), *block.level.shape))
        for place, view in enumerate(self.views):
            tables[0, place], tables[1, place], tables[2, place] = view.measure(block)
        _, expected, deviation, _, _ = readings = Readings(*tables)
        counted = counted_size(deviation, expected, self.features)
        ignored, sizes = deviation * self.features.ignored_way, singles(np.abs(deviation))
        return Measured(readings, counted, np.abs(expected) * LEAST_REACH, ignored, sizes)

    def read(self, measured: Measured, rows: slice) -> tuple[Array, Array] | None:
        """Fill in the readings of some rows of one run. Unless they are silent, as most are live, give
        each feature's loudest view and its largest audible deviation, by which the routine knows a job.
        """
        counted, reach = measured.counted[:, rows], measured.readings.reach[:, rows]
        np.maximum(self._learned_reach(), measured.least_reach[:, rows], out=reach)
        loudness, audible = loudness_of(counted, reach), None
        if np.maximum.reduce(loudness, axis=None):
            audible = np.fmax(np.fmax.reduce(counted * (loudness > AUDIBLE)), 0)
            for place in self._echoes:
                own = loudness[place]
                first = (own >= np.maximum.reduce(own, axis=1, keepdims=True) * TIE).argmax(1)
                own *= self._columns == first[:, None]
        measured.readings.loudness[:, rows] = loudness
        return None if audible is None else (np.maximum.reduce(loudness), audible)

    def set_aside(self, measured: Measured, rows: slice, is_routine: Mask | None) -> None:
        """Neither a routine job nor memory that a reboot frees may pass for a feature's usual spread."""
        sizes = measured.sizes[:, rows]
        sizes[measured.ignored[:, rows] > measured.readings.reach[:, rows]] = np.nan
        if is_routine is not None:
            sizes[:, is_routine] = np.nan
        self.unlearned = np.concatenate([self._unlearned(), sizes], axis=1)

    def learn(self, expected: Array, in_incident: Mask, maturity: float) -> None:
        """On a young host one incident would be much of all that is known, so its rows weigh less."""
        sigmas = self.spreads.long_term_sigma
        least = STEADY * np.fmin.reduce(np.abs(expected), initial=np.nan)
        units = np.maximum(np.where(sigmas > 0, sigmas, np.inf), least)[:, None]
        ones = weights = np.ones(len(expected))
        clips = CLIP * units
        if np.count_nonzero(in_incident):
            clips = np.where(in_incident, INCIDENT_CLIP, CLIP)[:, None] * units
            weights = np.where(in_incident, maturity**2, 1.0)
        waiting = self._unlearned()
        counts, sizes = ones @ (waiting == waiting), np.fmin(np.fmax(waiting, 0), clips)
        for place, view in enumerate(self.views):
            view.learn(sizes[place], in_incident)
        self.spreads.learn(len(expected), weights @ (sizes * sizes), counts)
        self.unlearned, self._reach = np.empty_like(waiting[:, :0]), None

    def accept(self, features: Mask, measured: Measured, rows_done: int, hours_ahead: int) -> None:
        deviations = measured.readings.deviation
        for view, deviation in zip(self.views, deviations, strict=True):
            view.accept(features, Ahead(hours_ahead, deviation[rows_done:]))
        is_unknown = np.isnan(deviations)
        measured.counted[is_unknown] = measured.sizes[is_unknown] = np.nan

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
            sigmas = self.spreads.sigma
            reaches = [view.reach(sigmas[place]) for place, view in enumerate(self.views)]
            self._reach = np.maximum(reaches, least)[:, None]
        return self._reach

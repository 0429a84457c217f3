"""The last half hour of every feature: for the page, and as the lead-up to the next incident."""

from collections import deque
from collections.abc import Iterable, Mapping

import numpy as np

from agent.daemon.blocks import block_rows
from agent.features.settings import FeatureSettings
from agent.frame import Frame, joined
from agent.record.curves import NO_CURVES, Curves, join
from agent.store.record_format import pack_curves, unpack_curves
from agent.verdict.result import VerdictResult

KEPT_POINTS = 360  # Of a block each.
BAND_SECONDS = 15  # A band moves slowly, and kept for each sample it would take twice the samples' room.


def point_seconds(step: float) -> float:
    return step * block_rows(step)


class Recent:
    """Blocks wait as they came, until they are cut off as one packed piece."""

    def __init__(self, step: float, pieces: Iterable[bytes] = ()) -> None:
        self._step, self.span = step, KEPT_POINTS * point_seconds(step)
        self._pieces: deque[tuple[float, bytes]] = deque(maxlen=KEPT_POINTS)  # With the seconds in each.
        self._blocks: list[tuple[Frame, VerdictResult]] = []
        self._features: Mapping[str, FeatureSettings] = {}
        for piece in pieces:
            self._keep(unpack_curves(piece)[0], piece)

    @property
    def pieces(self) -> tuple[bytes, ...]:
        return tuple(piece for _, piece in self._pieces)

    def has_columns_of(self, frame: Frame) -> bool:
        """Whether it can join the blocks that wait."""
        return not self._blocks or frame.names == self._blocks[-1][0].names

    def add(self, frame: Frame, verdict: VerdictResult, features: Mapping[str, FeatureSettings]) -> None:
        self._blocks.append((frame, verdict))
        self._features = features

    def waiting(self) -> Curves:
        if not self._blocks:
            return NO_CURVES
        frames, verdicts = zip(*self._blocks, strict=True)
        times, values = joined([f.times for f in frames]), joined([f.values for f in frames])
        held = np.arange(len(times))
        held -= held % max(1, round(BAND_SECONDS / self._step))
        band = joined([v.lower for v in verdicts])[held], joined([v.upper for v in verdicts])[held]
        curves = Curves.of_samples(Frame(times, values, frames[0].names), self._step, band, self._features)
        # The clock may have been set back within a block.
        return curves[times < np.append(np.minimum.accumulate(times[::-1])[-2::-1], np.inf)]

    def cut(self) -> tuple[Curves, bytes]:
        curves, self._blocks = self.waiting(), []
        self._keep(curves, piece := pack_curves([curves]))
        return curves, piece

    def _keep(self, curves: Curves, piece: bytes) -> None:
        self._pieces.append((curves.seconds.sum().item(), piece))
        excess = sum(seconds for seconds, _ in self._pieces) - self.span
        while (excess := excess - self._pieces[0][0]) >= 0:
            self._pieces.popleft()


def as_points(pieces: Iterable[bytes], waiting: Curves, step: float) -> Curves:
    """Without what lies before a long absence, or what the clock has since been set back from."""
    parts = [*(unpack_curves(piece)[0] for piece in pieces), waiting]
    now = next((part.times.item(-1) for part in reversed(parts) if len(part)), 0)
    seconds = point_seconds(step)
    return join(parts).between(now - KEPT_POINTS * seconds, now).every(seconds)[-KEPT_POINTS:]

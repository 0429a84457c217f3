"""The columns of devices that are kept apart."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from math import nan

from agent.features.settings import split_name
from agent.schema import DAY, MINUTE

MAX_DEVICES = 64  # Of each kind, which keeps all kinds together within the pipeline's limit on features.
KEPT_FOR = DAY
FADING = 5 * MINUTE  # The half-life of a claim to a place on a full shortlist. A harm takes as long to end.
GROWTH_WEIGHT = 3  # So that one that rises gets a place before it has passed those that are steadily high.
LEAD = 0.1  # By which a newcomer's claim must be greater, so that two do not take turns.

log = logging.getLogger(__name__)


class DeviceColumns:
    """A device that is gone stays on as missing values, so what was learned about it awaits its return."""

    def __init__(self, features: tuple[str, ...]) -> None:
        self.features = features
        self.names: tuple[str, ...] = ()  # The same object for as long as it is unchanged.
        self.values: list[float] = []
        self._last_seen: dict[str, float] = {}
        self._has_warned = False

    def update(self, devices: Mapping[str, Sequence[float]], now: float) -> None:
        before = self._last_seen
        seen = {device: now if device in devices else last for device, last in before.items()}
        seen = {device: last for device, last in seen.items() if now - last <= KEPT_FOR}
        if arrivals := sorted(devices.keys() - seen.keys()):
            self._admit(arrivals, seen, devices, now)
        if seen.keys() != before.keys():
            self.names = tuple(f"{as_text(device)}:{name}" for device in seen for name in self.features)
        self._last_seen = seen
        missing = (nan,) * len(self.features)
        self.values = [value for device in seen for value in devices.get(device, missing)]

    def _admit(
        self, arrivals: list[str], seen: dict[str, float], present: Mapping[str, object], now: float
    ) -> None:
        gone = sorted(seen.keys() - present.keys(), key=lambda device: (seen[device], device))
        for device in gone[: max(0, len(seen) + len(arrivals) - MAX_DEVICES)]:
            del seen[device]
        room = MAX_DEVICES - len(seen)
        seen.update(dict.fromkeys(arrivals[:room], now))
        if arrivals[room:] and not self._has_warned:
            self._has_warned = True
            log.warning(
                "only %d devices of a kind are kept apart, and %r is not", MAX_DEVICES, arrivals[room]
            )


class Shortlist:
    """A column only for what was above its feature's floor within a day, and the likeliest of too many.

    A device that is gone reads 0, as its trouble has gone with it. `known` names the columns to begin with.
    """

    def __init__(self, floors: Mapping[str, float], known: Iterable[str], now: float) -> None:
        self.features, self._floors, self._time = tuple(floors), tuple(floors.values()), now
        # For each column, when it was last above its floor, and its claim to a place.
        self._claims = {
            name: (now, 0.0) for name in known if name not in floors and split_name(name)[1] in floors
        }
        self.names, self.values = tuple(self._claims), [nan] * len(self._claims)
        self._lows: dict[str, float] = {}  # Where each has risen from, within a day or so.

    def update(self, devices: Mapping[str, Sequence[float]], now: float) -> None:
        elapsed, self._time = now - self._time, now
        fading, settling = 0.5 ** (elapsed / FADING), 0.5 ** (elapsed / KEPT_FOR)
        claims = {
            name: (at, claim * fading) for name, (at, claim) in self._claims.items() if now - at <= KEPT_FOR
        }
        latest, lows = {}, {}
        for device, values in devices.items():
            for feature, floor, value in zip(self.features, self._floors, values, strict=True):
                latest[name := f"{as_text(device)}:{feature}"] = value
                if value > floor:
                    growth = max(value - self._lows.get(name, value), 0) * settling
                    lows[name], claim = value - growth, value + GROWTH_WEIGHT * growth
                    claims[name] = now, max(claim, claims[name][1] if name in claims else 0)
        if len(claims) > MAX_DEVICES:
            ranked = sorted(claims, key=lambda name: claims[name][1] + LEAD * (name in self._claims))
            for name in ranked[:-MAX_DEVICES]:
                del claims[name]
        if claims.keys() != self._claims.keys():
            self.names = tuple(claims)
        self._claims, self._lows, self.values = claims, lows, [latest.get(name, 0.0) for name in self.names]


def as_text(name: str) -> str:
    """The kernel's names are any bytes; a label must be UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")

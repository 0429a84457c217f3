"""The columns of devices that are kept apart."""

import logging
import os
from collections.abc import Mapping, Sequence
from math import nan

from agent.schema import DAY

MAX_DEVICES = 64  # Of each kind, which keeps all kinds together within the pipeline's limit on features.
KEPT_FOR = DAY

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


def as_text(name: str) -> str:
    """The kernel's names are any bytes; a label must be UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")

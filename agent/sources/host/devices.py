"""Which interfaces and disks count, and their rates together and apart."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from enum import Enum, auto
from fnmatch import fnmatchcase
from math import isnan, nan

from agent.sources.host.collector import Reading
from agent.sources.host.settings import DeviceSettings


class Kind(Enum):
    HARDWARE = auto()
    VIRTUAL = auto()  # Repeats the hardware's traffic, so it counts only where there is no hardware.
    IGNORED = auto()


def matches_any(name: str, patterns: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


class Chooser:
    """Looks a device up only when it is new, as a host may have thousands."""

    def __init__(self, settings: DeviceSettings, kind_of: Callable[[str], Kind]) -> None:
        self._settings, self._kind_of = settings, kind_of
        self._kinds: dict[str, Kind] = {}
        self._new_hardware: set[str] = set()
        self._wanted = Kind.VIRTUAL
        self._chosen: list[str] = []

    def choose(self, devices: Mapping[str, object]) -> list[str]:
        if self._new_hardware or devices.keys() != self._kinds.keys():
            # A card appears a moment before it joins its master. A second look precedes its first rate.
            self._kinds.update({name: self._look_up(name) for name in self._new_hardware})
            self._new_hardware.clear()
            self._kinds = {name: self._kinds.get(name) or self._first_look(name) for name in devices}
            if Kind.HARDWARE in self._kinds.values():
                self._wanted = Kind.HARDWARE  # For good: a host whose only card drops out is no container.
            wanted = [name for name, kind in self._kinds.items() if kind is self._wanted]
            self._chosen = [name for name in wanted if not matches_any(name, self._settings.exclude)]
        return self._chosen

    def _first_look(self, name: str) -> Kind:
        if (kind := self._look_up(name)) is Kind.HARDWARE:
            self._new_hardware.add(name)
        return kind

    def _look_up(self, name: str) -> Kind:
        if self._settings.include:
            return Kind.HARDWARE if matches_any(name, self._settings.include) else Kind.IGNORED
        return self._kind_of(name)


def summed(rates: Collection[Sequence[float]], width: int) -> Sequence[float]:
    """One device's NaN makes the sum NaN, as a sum without it would look like a drop."""
    if len(rates) == 1:
        return next(iter(rates))
    return list(map(sum, zip(*rates, strict=True))) or (nan,) * width


def worst(values: Iterable[float]) -> float:
    return max((value for value in values if not isnan(value)), default=nan)


def worst_of_each(devices: Collection[Sequence[float]], width: int) -> list[float]:
    return [worst(values[place] for values in devices) for place in range(width)]


def with_devices(
    values: Sequence[float], present: Collection[str], devices: Mapping[str, Sequence[float]]
) -> Reading:
    """A device has its columns from its first sight, or a restart would forget what was learned of it."""
    missing = (nan,) * len(values)
    return Reading(values, {name: devices.get(name, missing) for name in present})

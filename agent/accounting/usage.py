"""What the services used between two readings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

Key = tuple[str, str]  # A resource and a service.
HOST = ""  # In a service's place.
LEVELS = ("memory", "tasks")  # All other resources are rates: cores, and bytes, operations or kills a second.


def writes_to(disk: str) -> str:
    """The resource for the bytes that go to one disk."""
    return f"space {disk}"


class Volume(NamedTuple):
    """A mounted filesystem."""

    disk: str  # The major:minor under which cgroups count its I/O.
    size: float  # In bytes.
    used_ratio: float
    is_shut_down: bool


class Program(NamedTuple):
    name: str
    pid: int
    unit: str | None


@dataclass(frozen=True)
class Usage:
    seconds: float  # Since the reading before.
    amounts: Mapping[Key, float]  # What is absent is 0.
    cores: int
    memory_bytes: float
    sees_io: bool
    volumes: Mapping[str, Volume] = field(default_factory=dict)  # By mount point.

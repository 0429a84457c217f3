"""The most readable name that a cgroup's path gives."""

import re
from typing import NamedTuple

from agent.sources.host.columns import as_text

_POD = re.compile(r"(?:.*-)?pod([0-9a-f]{8}[0-9a-f_-]{24,28})(?:\.slice)?")
_CONTAINER = re.compile(r"(?:([a-z-]+?)(?:-conmon)?-)?([0-9a-f]{12})[0-9a-f]{52}(?:\.scope)?")
_RUNTIMES = {"libpod": "podman", "libpod_parent": "podman", "cri-containerd": "containerd", "crio": "cri-o"}
_MACHINE = re.compile(r"machine-(.+)\.scope")
_USER_MANAGER = re.compile(r"user@(\d+)\.service")
_UNITS = (".service", ".scope", ".mount", ".socket", ".swap")


class Role(NamedTuple):
    name: str
    holds_others: bool  # Its children are accounted one by one.
    is_pod: bool = False


def role_of(path: str) -> Role:
    """`path` is relative to the root of the tree. A pod's containers bear its name, as they come and go."""
    *above, own = as_text(path).split("/")
    if pod := next(filter(None, map(_POD.fullmatch, [*above, own])), None):
        return Role(f"pod {pod[1].replace('_', '-')}", holds_others=pod[0] == own, is_pod=True)
    if name := _guest(own, above[-1] if above else ""):
        return Role(name, holds_others=False)
    user = next(filter(None, map(_USER_MANAGER.fullmatch, above)), None)
    name = f"{own} of user {user[1]}" if user else own
    if own.endswith(".slice") or _USER_MANAGER.fullmatch(own):
        return Role(name, holds_others=True)
    return Role(name, holds_others=False) if own.endswith(_UNITS) else Role(as_text(path), holds_others=True)


def owner_of(path: str) -> str | None:
    """The service that a process in this cgroup belongs to."""
    parts = path.strip("/").split("/")
    roles = (role_of("/".join(parts[:depth])) for depth in range(1, len(parts) + 1))
    return next((role.name for role in roles if role.is_pod or not role.holds_others), None)


def _guest(own: str, parent: str) -> str | None:
    if container := _CONTAINER.fullmatch(own):
        runtime = container[1] or parent
        kind = (
            "container" if not runtime or "." in runtime else f"{_RUNTIMES.get(runtime, runtime)} container"
        )
        return f"{kind} {container[2]}"  # As short as the runtime's own commands show and take it.
    if own.startswith("lxc.payload.") or parent == "lxc":
        return f"lxc container {own.removeprefix('lxc.payload.')}"
    if machine := _MACHINE.fullmatch(own):
        return "machine " + machine[1].replace("\\x2d", "-")
    return None

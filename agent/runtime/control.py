"""Commands to a running agent: a line of JSON each way, over a Unix socket in its state folder.

Both ends are here. Nothing heavy may be imported, since `status` must be instant.
"""

import errno
import json
import os
import socket
import struct
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from agent.errors import UserError

SERVICE_FOLDER = Path("/var/lib/hostsigma")
SOCKET_FILE = "control.sock"
MAX_REQUEST_BYTES = 256 * 1024
REQUEST_SECONDS, REPLY_SECONDS = 2, 30

Commands = Mapping[str, Callable[..., object]]


class UnreachableError(UserError):
    """No agent took the command."""


def own_folder(name: str = "hostsigma") -> Path:
    """Where `run` keeps its state unless told otherwise."""
    if given := os.environ.get("STATE_DIRECTORY"):
        return Path(given.partition(":")[0])
    base = Path(os.environ.get("XDG_STATE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".local/state") / name


def folders_to_ask(given: Path | None) -> list[Path]:
    """Without a folder, the installed service's, and then that of the user's own agent."""
    return [given] if given else list(dict.fromkeys([SERVICE_FOLDER, own_folder()]))


def call(folder: Path | None, command: str, **arguments: object) -> Any:
    causes = []
    for candidate in folders_to_ask(folder):
        with socket.socket(socket.AF_UNIX) as line:
            line.settimeout(REPLY_SECONDS)
            try:
                with _socket_path(candidate) as path:
                    line.connect(path)
            except PermissionError:
                causes.append(f"only root and the agent's user may use {candidate} (try sudo)")
            except OSError:
                causes.append(f"no agent is running with its state in {candidate}")
            else:
                return _exchange(line, {"command": command, "arguments": arguments})
    raise UnreachableError("; ".join(causes))


def _exchange(line: socket.socket, request: object) -> Any:
    try:
        with suppress(BrokenPipeError):  # A refusal may be waiting to be read.
            line.sendall(json.dumps(request).encode() + b"\n")
        with line.makefile("rb") as file:
            reply = json.loads(file.readline())
    except OSError, ValueError:
        raise UserError("the agent did not answer") from None
    if "error" in reply:
        raise UserError(reply["error"])
    return reply["result"]


class ControlSocket:
    def __init__(self, folder: Path, commands: Commands) -> None:
        self._folder, self._commands = folder, commands
        self._listener: socket.socket | None = None

    @property
    def is_open(self) -> bool:
        return self._listener is not None and os.path.lexists(self._folder / SOCKET_FILE)

    def open(self) -> None:
        """Answers on a thread from now on. Raises OSError."""
        from agent.runtime.worker import start_thread

        if old := self._listener:
            self._listener = None
            old.shutdown(socket.SHUT_RDWR)
        with ExitStack() as unless_served, _socket_path(self._folder) as path:
            listener = unless_served.enter_context(socket.socket(socket.AF_UNIX))
            with socket.socket(socket.AF_UNIX) as line:
                if not line.connect_ex(path):
                    raise OSError(errno.EADDRINUSE, "another agent uses it")
            (self._folder / SOCKET_FILE).unlink(missing_ok=True)
            listener.bind(path)
            (self._folder / SOCKET_FILE).chmod(0o600)
            listener.listen()
            self._listener = listener
            if not start_thread(lambda: self._accept(listener), "control"):
                self._listener = None
                raise OSError(errno.EAGAIN, "no thread can be started")
            unless_served.pop_all()

    def _accept(self, listener: socket.socket) -> None:
        with listener:
            while listener is self._listener:
                try:
                    with listener.accept()[0] as line:
                        line.settimeout(REQUEST_SECONDS)
                        line.sendall(json.dumps(_reply(line, self._commands)).encode() + b"\n")
                except OSError:
                    time.sleep(0.1)  # The client is gone, or descriptors have run out.


def _reply(line: socket.socket, commands: Commands) -> dict[str, object]:
    _, user, _ = struct.unpack("iII", line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    if user not in (0, os.geteuid()):
        return {"error": "only root and the agent's user may give it commands (try sudo)"}
    try:
        with line.makefile("rb") as file:
            request = json.loads(file.readline(MAX_REQUEST_BYTES))
        if request["command"] not in commands:
            return {"error": f"this service takes only these commands: {', '.join(commands)}"}
        return {"result": commands[request["command"]](**request["arguments"])}
    except UserError as error:
        return {"error": str(error)}
    except Exception as error:  # Whatever was sent, the next command must still be heard.
        return {"error": f"the agent could not carry out the request: {error!r}"}


@contextmanager
def _socket_path(folder: Path) -> Iterator[str]:
    """A socket's path may have 107 bytes at most, so it goes through a descriptor of the folder."""
    descriptor = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/{SOCKET_FILE}"
    finally:
        os.close(descriptor)

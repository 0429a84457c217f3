"""Connections: a thread for each, a fixed number of them, and no work while nobody asks.

When all places are taken, the client with the most connections loses its idlest one. So slow or idle
clients never keep a scrape waiting.
"""

import socket
import ssl
import threading
import time
from collections import Counter
from contextlib import suppress
from typing import Self

from agent.errors import ConfigError, UserError
from agent.web.access import Access
from agent.web.handler import Handler
from agent.web.routes import Routes
from agent.web.settings import ServerSettings, split_address

MAX_CONNECTIONS = 32
IDLE_SECONDS = 150  # Prometheus keeps its connection from one scrape to the next.
BACKLOG = 512


class Server:
    """Binds when made, and serves `routes` inside a `with` block."""

    def __init__(self, settings: ServerSettings, routes: Routes) -> None:
        self.access, self.routes, self._listen = Access(settings), routes, settings.listen
        self._listener = _bind(settings.listen)
        self._peers: dict[socket.socket, str] = {}  # The idlest first.
        self._lock = threading.Lock()
        self._places = threading.Semaphore(MAX_CONNECTIONS)
        self._closed = False

    @property
    def url(self) -> str:
        host, port = self._listener.getsockname()[:2]
        scheme = "https" if self.access.tls_context else "http"
        return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, name="web", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        _hang_up(self._listener)
        self._listener.close()
        self._hang_up_all()

    def access_for(self, settings: ServerSettings) -> Access:
        """The first half of a reload, which may fail; `admit_by` is the second, which cannot."""
        if settings.listen != self._listen:
            raise ConfigError("web.listen: a change needs a restart")
        return Access(settings)

    def admit_by(self, access: Access) -> None:
        uses_tls = access.tls_context or self.access.tls_context
        with self._lock:
            self.access = access
        if uses_tls:  # The open connections were admitted under the old certificates.
            self._hang_up_all()

    def mark_active(self, connection: socket.socket) -> None:
        with self._lock:
            if connection in self._peers:
                self._peers[connection] = self._peers.pop(connection)

    def _accept(self) -> None:
        while not self._closed:
            try:
                connection, address = self._listener.accept()
            except OSError:
                time.sleep(0.1)  # Out of descriptors, or closed.
                continue
            if not self._places.acquire(blocking=False):
                self._evict()
                self._places.acquire()
            try:
                connection = self._register(connection, address[0])
                threading.Thread(target=self._serve, args=(connection, address), daemon=True).start()
            except (OSError, RuntimeError):  # The client is gone, or the host is out of threads.
                self._release(connection)

    def _register(self, connection: socket.socket, peer: str) -> socket.socket:
        connection.settimeout(IDLE_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        with self._lock:
            if context := self.access.tls_context:
                connection = context.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
            self._peers[connection] = peer
        return connection

    def _serve(self, connection: socket.socket, address: tuple[str, int]) -> None:
        try:
            with suppress(OSError):
                if isinstance(connection, ssl.SSLSocket):
                    connection.do_handshake()
                Handler(connection, address, self)  # type: ignore[arg-type]
        finally:
            self._release(connection)

    def _release(self, connection: socket.socket) -> None:
        with self._lock:
            self._peers.pop(connection, None)
        connection.close()
        self._places.release()

    def _evict(self) -> None:
        with self._lock:
            if held := Counter(self._peers.values()):
                victim = max(self._peers, key=lambda connection: held[self._peers[connection]])
                del self._peers[victim]
                _hang_up(victim)

    def _hang_up_all(self) -> None:
        with self._lock:
            for connection in self._peers:
                _hang_up(connection)


def _hang_up(connection: socket.socket) -> None:
    """Wakes the thread that waits on it. SSLSocket's own method would leave that thread talking in clear."""
    with suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)


def _bind(listen: str) -> socket.socket:
    host, port = split_address(listen)
    both = host in ("", "::") and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG, dualstack_ipv6=both)
    except OSError as error:
        raise UserError(f"cannot listen on {listen}: {str(error.strerror).partition(' (while')[0]}") from None

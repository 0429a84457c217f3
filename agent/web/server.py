"""Listening: a thread for each connection, a fixed number of them, and no work while nobody asks.

When there is no thread for a newcomer, it gets that of the lowest connection. So slow or idle clients never
keep a scrape waiting, and nor does a host that is out of threads.
"""

import logging
import queue
import socket
import ssl
import threading
import time
from contextlib import suppress
from typing import Self

from agent.errors import ConfigError, UserError
from agent.web.access import Access
from agent.web.connections import Connections, hang_up
from agent.web.handler import Handler
from agent.web.routes import Routes
from agent.web.settings import ServerSettings, split_address

MAX_CONNECTIONS = 32
THREADS_AT_START = 4  # For two scrapers and a person, should the host have none to give later.
IDLE_SECONDS = 150  # Prometheus keeps its connection from one scrape to the next.
BACKLOG = 512

log = logging.getLogger(__name__)


class Server:
    """Binds when made, and serves `routes` inside a `with` block."""

    def __init__(self, settings: ServerSettings, routes: Routes) -> None:
        self.access, self.routes, self.connections = Access(settings), routes, Connections()
        self._listener = _bind(settings.listen)
        self._arrivals: queue.SimpleQueue[tuple[socket.socket, tuple[str, int]] | None] = queue.SimpleQueue()
        self._threads, self._free_threads = 0, threading.Semaphore(0)
        self._admitting = threading.Lock()
        self._closed = False

    @property
    def url(self) -> str:
        host, port = self._listener.getsockname()[:2]
        scheme = "https" if self.access.tls_context else "http"
        return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"

    def __enter__(self) -> Self:
        for _ in range(THREADS_AT_START):
            self._add_thread()
        threading.Thread(target=self._accept, name="web", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        hang_up(self._listener)
        self._listener.close()
        self.connections.drop_all()
        for _thread in range(MAX_CONNECTIONS):
            self._arrivals.put(None)

    def access_for(self, settings: ServerSettings) -> Access:
        """The first half of a reload, which may fail; `admit_by` is the second, which cannot."""
        # A config that is still being written looks just like one that turns these off.
        if lost := [
            name for name in self.access.settings.protections() if name not in settings.protections()
        ]:
            raise ConfigError(f"web: a reload never drops {' or '.join(lost)}; that needs a restart")
        if settings.listen != self.access.settings.listen:
            raise ConfigError("web.listen: a change needs a restart")
        return Access(settings, self.access)

    def admit_by(self, access: Access) -> None:
        with self._admitting:
            if access.tls_context:  # The open connections were admitted under the old certificates.
                self.connections.drop_all()
            self.access = access

    def _accept(self) -> None:
        while not self._closed:
            try:
                self._hand_over(*self._listener.accept())
            except OSError, MemoryError:
                time.sleep(0.1)  # Out of descriptors or memory, or closed.

    def _hand_over(self, connection: socket.socket, address: tuple[str, int]) -> None:
        self._take_thread()
        try:
            self._arrivals.put((self._register(connection, address[0]), address))
        except OSError, MemoryError:  # Most likely the client is gone.
            connection.close()
            self._free_threads.release()

    def _take_thread(self) -> None:
        if self._free_threads.acquire(blocking=False):
            return
        if self._threads < MAX_CONNECTIONS:
            with suppress(RuntimeError):  # The host is out of threads.
                self._add_thread()
        if not self._free_threads.acquire(blocking=False):
            self.connections.drop_lowest()
            self._free_threads.acquire()

    def _add_thread(self) -> None:
        threading.Thread(target=self._work, name="connection", daemon=True).start()
        self._threads += 1
        self._free_threads.release()

    def _register(self, connection: socket.socket, peer: str) -> socket.socket:
        connection.settimeout(IDLE_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        with self._admitting:
            if context := self.access.tls_context:
                connection = context.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
            self.connections.add(connection, peer)
        return connection

    def _work(self) -> None:
        for connection, address in iter(self._arrivals.get, None):
            try:
                if isinstance(connection, ssl.SSLSocket):
                    connection.do_handshake()
                Handler(connection, address, self)  # type: ignore[arg-type]
            except OSError, MemoryError:
                pass  # The client is gone, or must try again.
            except Exception:
                log.exception("could not serve a connection")
            self.connections.remove(connection)
            connection.close()
            self._free_threads.release()


def _bind(listen: str) -> socket.socket:
    host, port = split_address(listen)
    both = host in ("", "::") and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG, dualstack_ipv6=both)
    except OSError as error:
        raise UserError(f"cannot listen on {listen}: {str(error.strerror).partition(' (while')[0]}") from None

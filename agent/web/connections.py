"""The open connections, ranked so that no crowd keeps a scrape waiting.

A connection ranks higher the fewer its address has, and then the more lately it arrived or was served.
The lowest makes room for a newcomer, and the highest is the next to have its password hashed.
"""

import socket
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class Connections:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._peers: dict[socket.socket, str] = {}  # The idlest first.
        self._waiting: dict[socket.socket, threading.Event] = {}
        self._hashing: socket.socket | None = None

    def add(self, connection: socket.socket, peer: str) -> None:
        with self._lock:
            self._peers[connection] = peer

    def remove(self, connection: socket.socket) -> None:
        with self._lock:
            self._peers.pop(connection, None)

    def mark_active(self, connection: socket.socket) -> None:
        with self._lock:
            if connection in self._peers:
                self._peers[connection] = self._peers.pop(connection)

    def drop_lowest(self) -> None:
        """A hash cannot be cut short, so to drop its connection would free no thread."""
        with self._lock:
            if others := [connection for connection in self._ranked() if connection is not self._hashing]:
                self._drop(others[0])

    def drop_all(self) -> None:
        with self._lock:
            for connection in list(self._peers):
                self._drop(connection)

    @contextmanager
    def turn_to_hash(self, connection: socket.socket) -> Iterator[None]:
        """One at a time, so guesses get one core at most. A connection that is dropped waits no longer."""
        called = threading.Event()
        with self._lock:
            if connection not in self._peers:
                raise ConnectionAbortedError
            self._waiting[connection] = called
            self._call_next()
        called.wait()
        if self._hashing is not connection:
            raise ConnectionAbortedError
        try:
            yield
        finally:
            with self._lock:
                self._hashing = None
                self._call_next()

    def _call_next(self) -> None:
        if self._waiting and not self._hashing:
            self._hashing = [connection for connection in self._ranked() if connection in self._waiting][-1]
            self._waiting.pop(self._hashing).set()

    def _ranked(self) -> list[socket.socket]:
        """The lowest first."""
        held = Counter(self._peers.values())
        return sorted(self._peers, key=lambda connection: -held[self._peers[connection]])

    def _drop(self, connection: socket.socket) -> None:
        del self._peers[connection]
        hang_up(connection)
        if called := self._waiting.pop(connection, None):
            called.set()


def hang_up(connection: socket.socket) -> None:
    """Wakes the thread that waits on it. SSLSocket's own method would leave that thread talking in clear."""
    with suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)

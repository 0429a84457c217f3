"""One request, within a time and a size. Nothing heavy may be imported, since `status` must be instant."""

import http.client
import socket
import ssl
import threading
import urllib.error
import urllib.request
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from agent import __version__
from agent.errors import UserError


class GetError(UserError):
    """Holds the cause alone. The caller names the server."""


class OversizedError(GetError):
    pass


@dataclass(frozen=True)
class Answer:
    status: int
    location: str | None
    body: bytearray
    retry_after: str | None = None

    def complaint(self) -> str:
        """For an answer that is not the one hoped for."""
        if self.location:
            target = self.location.partition("?")[0][:200]
            return f"HTTP {self.status}: it redirects to {target!r}; give the final address"
        return f"HTTP {self.status}: {self.body[:200].decode(errors='replace').strip()!r}"


class HttpClient:
    """Redirects are never followed, so credentials reach only the address that was given."""

    def __init__(
        self, url: str, timeout: float, max_bytes: int, ca_file: Path | None = None, use_proxy: bool = False
    ) -> None:
        self._url, self._timeout, self._max_bytes, self._use_proxy = url, timeout, max_bytes, use_proxy
        self._context = _tls_context(ca_file) if ca_file or url.lower().startswith("https:") else None

    def get(self, path: str, headers: dict[str, str], form: bytes | None = None) -> Answer:
        """With a `form`, it is a POST."""
        # On a thread, as a socket's timeout restarts with every byte, and a name's lookup has none.
        line, answer = _Line(self._context), Future[Answer]()

        def ask() -> None:
            try:
                answer.set_result(self._exchange(line, path, headers, form))
            except Exception as error:
                answer.set_exception(error)

        try:
            threading.Thread(target=ask, name="get", daemon=True).start()
            return answer.result(self._timeout)
        except (OSError, http.client.HTTPException, RuntimeError, ValueError) as error:
            cause = error.reason if isinstance(error, urllib.error.URLError) else error
            if isinstance(cause, TimeoutError):
                cause = f"no whole answer within {self._timeout:g}s"
            elif isinstance(cause, http.client.HTTPException):
                cause = f"not a whole HTTP answer ({type(cause).__name__})"
            raise GetError(str(cause)) from None
        finally:
            line.cut()

    def _exchange(self, line: _Line, path: str, headers: dict[str, str], form: bytes | None) -> Answer:
        opener, body = urllib.request.OpenerDirector(), bytearray()
        proxies = urllib.request.ProxyHandler(None if self._use_proxy else {})
        for handler in (line, proxies, urllib.request.UnknownHandler()):
            opener.add_handler(handler)
        request = urllib.request.Request(
            self._url + path, form, {"User-Agent": f"hostsigma/{__version__}", **headers}
        )
        with opener.open(request, timeout=self._timeout) as response:
            while len(body) + (response.length or 0) <= self._max_bytes:
                if not (piece := response.read1(2**16)):
                    given = response.headers
                    return Answer(response.status, given["Location"], body, given["Retry-After"])
                body += piece
        raise OversizedError(f"a reply is over {self._max_bytes >> 20} MiB")


class _Line(urllib.request.AbstractHTTPHandler):
    """Makes a connection that another thread can cut at any stage, so that no request outlives its time."""

    http_request = https_request = urllib.request.AbstractHTTPHandler.do_request_

    def __init__(self, context: ssl.SSLContext | None) -> None:
        super().__init__()
        self._context, self._lock, self._is_cut = context, threading.Lock(), False
        self._socket: socket.socket | None = None

    def http_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(partial(self._connection, http.client.HTTPConnection), request)

    def https_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(
            partial(self._connection, http.client.HTTPSConnection), request, context=self._context
        )

    def cut(self) -> None:
        with self._lock, suppress(OSError):
            self._is_cut = True
            if self._socket:
                with self._socket:
                    self._socket.shutdown(socket.SHUT_RDWR)

    def _connection(self, kind: Any, /, host: str, *arguments: Any, **options: Any) -> Any:
        connection = kind(host, *arguments, **options)
        connection._create_connection = self._connect  # The one hook before the tunnel and the handshake.
        return connection

    def _connect(self, *arguments: Any) -> socket.socket:
        with socket.create_connection(*arguments) as connected, self._lock:
            if self._is_cut:
                raise TimeoutError
            self._socket = connected.dup()  # TLS takes over the one that is returned.
            return connected.dup()


def _tls_context(ca_file: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise UserError(f"{ca_file}: not usable as a CA: {error.strerror}") from None
    # As curl and Prometheus do: a CA need not state its key usage.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context

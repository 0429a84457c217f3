"""The requests on one connection."""

import io
import logging
import ssl
import zlib
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Protocol

from prometheus_client.exposition import gzip_accepted

from agent.web.access import Access
from agent.web.connections import Connections
from agent.web.locality import is_local
from agent.web.routes import Request, Response, Routes

MAX_REQUEST_BYTES = 16 * 1024
SMALLEST_COMPRESSED = 1024
_ALWAYS = (
    "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n"
    "Content-Security-Policy: default-src 'self'; base-uri 'none'; frame-ancestors 'none'\r\n"
)
_ONLY_METRICS = (
    "Without authentication, other hosts, host names and proxies get only /metrics and the health paths.\n"
    "Set web.basic_auth_users, or open the page as localhost through an SSH tunnel."
)

log = logging.getLogger(__name__)


class Site(Protocol):
    access: Access
    routes: Routes
    connections: Connections


class _TooLargeError(Exception):
    pass


class _RationedReader(io.BufferedReader):
    """The standard parser alone would take 6 MB of headers."""

    left = MAX_REQUEST_BYTES

    def readline(self, size: int | None = -1, /) -> bytes:
        line = super().readline(self.left + 1)
        self.left -= len(line)
        if self.left < 0:
            raise _TooLargeError
        return line


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Site  # type: ignore[assignment]
    rfile: _RationedReader

    def setup(self) -> None:
        self.connection = self.request
        self.rfile = _RationedReader(self.request.makefile("rb", 0))
        self.wfile = self.request.makefile("wb")

    def handle_one_request(self) -> None:
        self.rfile.left, self.command = MAX_REQUEST_BYTES, ""
        try:
            super().handle_one_request()
        except _TooLargeError:
            self.send_error(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, "A request may have 16 KiB at most.")

    def do_GET(self) -> None:
        if self.headers.get("Content-Length", "0") != "0" or "Transfer-Encoding" in self.headers:
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "A request may not have a body.")
        elif self.headers.defects or self.headers.get_payload():
            # The parser stops at a malformed line, which would hide the headers that a proxy added after it.
            self.send_error(HTTPStatus.BAD_REQUEST, "A header is malformed.")
        else:
            self._send(self._answer())

    def do_HEAD(self) -> None:
        self.do_GET()

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        self.close_connection = True
        if code == HTTPStatus.NOT_IMPLEMENTED:
            code, message = HTTPStatus.METHOD_NOT_ALLOWED, "This server is read-only."
        self._send(_refusal(HTTPStatus(code), message))

    def log_message(self, *_: object) -> None:
        """Strangers do not get to fill the journal."""

    def _answer(self) -> Response:
        access, routes, path = self.server.access, self.server.routes, self.path.partition("?")[0]
        folder, _, name = path.rpartition("/")
        if not (route := routes.get(path) or routes.get(f"{folder}/*")):
            return _refusal(HTTPStatus.NOT_FOUND)
        if isinstance(self.connection, ssl.SSLSocket) and not access.admits_certificate(self.connection):
            return _refusal(HTTPStatus.FORBIDDEN, "The client certificate is not among client_allowed_sans.")
        turn = self.server.connections.turn_to_hash(self.connection)
        if route.audience != "anyone" and not access.admits(self.headers.get("Authorization", ""), turn):
            return _refusal(HTTPStatus.UNAUTHORIZED)
        if route.audience == "operators" and not (access.authenticates or self._is_local()):
            return _refusal(HTTPStatus.FORBIDDEN, _ONLY_METRICS)
        self.server.connections.mark_active(self.connection)
        try:
            return route.answer(Request(name, self.headers))
        except Exception:
            log.exception("could not answer a request for %s", path)
            return _refusal(HTTPStatus.INTERNAL_SERVER_ERROR)

    def _is_local(self) -> bool:
        own_port = self.connection.getsockname()[1]
        return is_local(self.client_address[0], own_port, self.request_version, self.headers)

    def _send(self, response: Response) -> None:
        body, status = response.body, response.status
        head = (
            f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: {response.content_type}\r\n{_ALWAYS}"
        )
        if response.file_name:
            head += f'Content-Disposition: attachment; filename="{response.file_name}"\r\n'
        if status == HTTPStatus.UNAUTHORIZED:
            head += f"WWW-Authenticate: {self.server.access.challenge}\r\n"
        elif status == HTTPStatus.METHOD_NOT_ALLOWED:
            head += "Allow: GET, HEAD\r\n"
        elif status == HTTPStatus.OK and len(body) >= SMALLEST_COMPRESSED and self._accepts_gzip():
            body, head = zlib.compress(body, 1, wbits=31), head + "Content-Encoding: gzip\r\n"
        head += "Connection: close\r\n" * self.close_connection + f"Content-Length: {len(body)}\r\n\r\n"
        self.connection.sendall(head.encode() + (b"" if self.command == "HEAD" else body))

    def _accepts_gzip(self) -> bool:
        return gzip_accepted(self.headers.get("Accept-Encoding", ""))


def _refusal(status: HTTPStatus, cause: str | None = None) -> Response:
    return Response(f"{cause or status.phrase}\n".encode(), status=status)

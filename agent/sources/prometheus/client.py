"""Prometheus's query API."""

import base64
import http.client
import ipaddress
import ssl
import time
import urllib.parse
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from agent import __version__
from agent.errors import UserError
from agent.schema import PositiveDuration, SettingError
from agent.sources.prometheus.reply import PAGE_POINTS, RefusalError, Reply, parse_reply

MAX_REPLY_BYTES = 32 * 2**20


@dataclass(frozen=True)
class PrometheusSettings:
    url: str = "http://127.0.0.1:9090"
    bearer_token_file: Path | None = None
    username: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
    timeout: PositiveDuration = 60

    def __post_init__(self) -> None:
        try:
            parts = urllib.parse.urlsplit(self.url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or parts.query or parts.fragment:
            raise SettingError("not an address such as http://prometheus:9090", "url")
        if parts.username is not None:
            raise SettingError("must not hold credentials; give a user name and a password file", "url")
        if (self.username is None) != (self.password_file is None):
            raise SettingError("a user name and a password file go together", "username")
        if self.username and self.bearer_token_file:
            raise SettingError("give a bearer token or a user name, not both", "bearer_token_file")


class TooLargeError(UserError):
    """The reply would be smaller for a shorter time or fewer series."""


class Prometheus:
    """Every failure is a UserError. Redirects are never followed, so credentials reach only `url`."""

    def __init__(self, settings: PrometheusSettings) -> None:
        self.settings, self.url = settings, settings.url.rstrip("/")
        parts = urllib.parse.urlsplit(self.url)
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.HTTPHandler())
        if parts.scheme == "https" or settings.ca_file:
            try:
                context = ssl.create_default_context(cafile=settings.ca_file)
            except OSError as error:
                raise UserError(f"{settings.ca_file}: not usable as a CA: {error.strerror}") from None
            self._opener.add_handler(urllib.request.HTTPSHandler(context=context))
        if not _is_loopback(parts.hostname or ""):
            self._opener.add_handler(urllib.request.ProxyHandler())

    def query(self, expression: str, at: float | None = None) -> Reply:
        return self._get("query", {"query": expression} | ({} if at is None else {"time": f"{at:.3f}"}))

    def query_range(self, expression: str, start: float, end: float, step: float) -> Iterator[Reply]:
        """Pages in time order, which hold each of start, start + step, ... up to `end` exactly once."""
        # In milliseconds, as Prometheus counts, so that no rounding shifts a page.
        first, last, stride = round(start * 1000), round(end * 1000), max(1, round(step * 1000))
        points = PAGE_POINTS
        while first <= last:
            points = min(points, (last - first) // stride + 1)
            span = {"start": first, "end": first + (points - 1) * stride}
            form = {"query": expression, "step": f"{stride}ms"} | {
                k: f"{v / 1000:.3f}" for k, v in span.items()
            }
            try:
                page = self._get("query_range", form)
            except TooLargeError:
                if points == 1:
                    raise
                points = max(1, points // 8)
            else:
                yield page
                first += points * stride

    def _get(self, endpoint: str, form: dict[str, str]) -> Reply:
        response, body = self._fetch(f"{self.url}/api/v1/{endpoint}?{urllib.parse.urlencode(form)}")
        try:
            return parse_reply(body, self.url)
        except RefusalError as error:
            if "too many samples" in str(error):
                raise TooLargeError(str(error)) from None
            raise
        except UserError:
            if response.status == http.HTTPStatus.OK:
                raise
        if target := response.headers.get("Location"):
            detail = f"it redirects to {target.partition('?')[0][:200]!r}; give the final address"
        elif response.status in (http.HTTPStatus.UNAUTHORIZED, http.HTTPStatus.FORBIDDEN):
            detail = "check the bearer token, or the user name and password"
        else:
            detail = repr(body[:200].decode(errors="replace").strip())
        raise UserError(f"{self.url}: HTTP {response.status}: {detail}")

    def _fetch(self, url: str) -> tuple[http.client.HTTPResponse, bytearray]:
        headers = {"User-Agent": f"hostsigma/{__version__}", **self._authorization()}
        timeout, body = self.settings.timeout, bytearray()
        deadline = time.monotonic() + timeout
        try:
            with self._opener.open(urllib.request.Request(url, headers=headers), timeout=timeout) as response:
                while piece := response.read1(2**16):
                    body += piece
                    if len(body) > MAX_REPLY_BYTES:
                        raise TooLargeError(
                            f"{self.url}: a reply is over {MAX_REPLY_BYTES >> 20} MiB; select fewer series"
                        )
                    if time.monotonic() > deadline:
                        raise TimeoutError
                return response, body
        except (OSError, http.client.HTTPException, UnicodeError) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, TimeoutError):
                cause = f"no whole answer within {timeout:g}s"
            elif isinstance(cause, http.client.HTTPException):
                cause = f"not a whole HTTP answer ({type(cause).__name__})"
            raise UserError(f"{self.url}: {cause}") from None

    def _authorization(self) -> dict[str, str]:
        """Files are read for each request, as tokens are rotated."""
        if not (path := self.settings.bearer_token_file or self.settings.password_file):
            return {}
        try:
            secret = path.read_bytes().strip()
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}") from None
        if self.settings.password_file:
            pair = f"{self.settings.username}:".encode() + secret
            return {"Authorization": f"Basic {base64.b64encode(pair).decode()}"}
        if not (secret and secret.isascii() and secret.decode().isprintable()):
            raise UserError(f"{path}: must hold the token alone, on one line")
        return {"Authorization": f"Bearer {secret.decode()}"}


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

"""Prometheus's query API."""

import base64
import ipaddress
import re
import urllib.parse
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from agent.errors import UserError
from agent.schema import PositiveDuration, SettingError
from agent.sources.http_get import GetError, HttpClient, OversizedError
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
    """Every failure is a UserError."""

    def __init__(self, settings: PrometheusSettings) -> None:
        self.settings, self.url = settings, settings.url.rstrip("/")
        is_remote = not _is_loopback(urllib.parse.urlsplit(self.url).hostname or "")
        self._http = HttpClient(
            self.url, settings.timeout, MAX_REPLY_BYTES, settings.ca_file, use_proxy=is_remote
        )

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
        try:
            answer = self._http.get(
                f"/api/v1/{endpoint}?{urllib.parse.urlencode(form)}", self._authorization()
            )
        except OversizedError as error:
            raise TooLargeError(f"{self.url}: {error}; select fewer series") from None
        except GetError as error:
            raise UserError(f"{self.url}: {error}") from None
        try:
            reply = parse_reply(answer.body, self.url)
        except RefusalError as error:
            if re.search("too many (samples|points)", str(error)):  # The latter is VictoriaMetrics's.
                raise TooLargeError(str(error)) from None
            raise
        except UserError:
            if answer.status == HTTPStatus.OK:
                raise
        else:
            if answer.status == HTTPStatus.OK:
                return reply
        if answer.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise UserError(
                f"{self.url}: HTTP {answer.status}: check the bearer token, or the user name and password"
            )
        raise UserError(f"{self.url}: {answer.complaint()}")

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

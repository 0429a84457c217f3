"""Prometheus's query API."""

import base64
import ipaddress
import re
import urllib.parse
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path

from agent.errors import UserError
from agent.schema import PositiveDuration, Secret, SettingError
from agent.sources.http_get import Answer, GetError, HttpClient, OversizedError
from agent.sources.prometheus.reply import PAGE_POINTS, RefusalError, Reply, parse_reply

MAX_REPLY_BYTES = 32 * 2**20
LONGEST_GET = 7500  # nginx and Apache take a request line of 8 KiB.
# How servers say that a shorter span of time would do.
TOO_LARGE = re.compile(
    "too many samples|exceeded maximum resolution"  # Prometheus, and those that are built on it.
    "|too many points|maxSamplesPer|not enough memory for processing"  # VictoriaMetrics.
    "|exceeded (chunks|bytes) limit"  # Thanos.
    "|err-mimir-max-[a-z-]*(chunks|memory|query-length)"
)
BUSY = (429, 502, 503, 504)


@dataclass(frozen=True)
class PrometheusSettings:
    url: str = "http://127.0.0.1:9090"
    bearer_token_file: Path | None = None
    username: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
    timeout: PositiveDuration = 60
    headers: Mapping[str, Secret] = field(default_factory=dict)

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
        for name, value in self.headers.items():
            if not re.fullmatch(r"[\w-]+", name, re.A):
                raise SettingError("a header's name has only letters, digits and dashes", "headers")
            if not (value.isascii() and value.isprintable()):
                raise SettingError(f"the value of {name} must be one line of ASCII", "headers", name)


class TooLargeError(UserError):
    """The reply would be smaller for a shorter time or fewer series."""


class UnavailableError(UserError):
    """The same request may work later."""

    def __init__(self, message: str, answer: Answer | None = None) -> None:
        super().__init__(message)
        self.was_answered, retry_after = bool(answer), answer.retry_after if answer else None
        self.wait_seconds = int(retry_after) if retry_after and re.fullmatch("[0-9]{1,9}", retry_after) else 0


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

    def label_values(self, label: str, series: str, start: float, end: float) -> Reply:
        """Servers answer this from their index, so it may have some from days around that time."""
        return self._get(
            f"label/{label}/values", {"match[]": series, "start": f"{start:.3f}", "end": f"{end:.3f}"}
        )

    def query_range(self, expression: str, start: float, end: float, step: float) -> Iterator[Reply]:
        """Pages in time order, which hold each of start, start + step, ... up to `end` exactly once."""
        # In milliseconds, as Prometheus counts, so that no rounding shifts a page.
        first, last, stride = round(start * 1000), round(end * 1000), max(1, round(step * 1000))
        points = PAGE_POINTS
        while first <= last:
            points = min(points, (last - first) // stride + 1)
            ends = {"start": f"{first / 1000:.3f}", "end": f"{(first + (points - 1) * stride) / 1000:.3f}"}
            # For its cache, VictoriaMetrics would move the points to multiples of the step.
            form = {"query": expression, "step": f"{stride}ms", "nocache": "1", **ends}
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
        answer = self._send(f"/api/v1/{endpoint}", urllib.parse.urlencode(form))
        if answer.status == HTTPStatus.OK:
            return parse_reply(answer.body, self.url)
        if answer.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):  # Its text might quote a secret.
            advice = "check the bearer token, the user name and password, or a header such as X-Scope-OrgID"
            raise UserError(f"{self.url}: HTTP {answer.status}: {advice}")
        complaint = f"{self.url}: {answer.complaint()}"
        try:
            parse_reply(answer.body, self.url)
        except UserError as error:  # A proxy's error need not be JSON.
            complaint = str(error) if isinstance(error, RefusalError) else complaint
        if TOO_LARGE.search(answer.body[:10_000].decode(errors="replace")):
            raise TooLargeError(complaint)
        raise (UnavailableError(complaint, answer) if answer.status in BUSY else UserError(complaint))

    def _send(self, path: str, form: str) -> Answer:
        headers = {**self.settings.headers, **self._authorization()}
        try:
            if len(form) > LONGEST_GET:
                return self._http.get(path, headers, form.encode())
            return self._http.get(f"{path}?{form}", headers)
        except OversizedError as error:
            raise TooLargeError(f"{self.url}: {error}; select fewer series") from None
        except GetError as error:
            raise UnavailableError(f"{self.url}: {error}") from None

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

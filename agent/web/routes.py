"""What a site is made of: paths, who may ask for them, and their answers."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from email.message import Message
from http import HTTPStatus
from pathlib import Path
from typing import Literal, NamedTuple

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@dataclass(frozen=True)
class Response:
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK
    file_name: str = ""  # With one, a browser saves it.


class Request(NamedTuple):
    name: str  # The last part of its path.
    headers: Message


@dataclass(frozen=True)
class Route:
    answer: Callable[[Request], Response]  # On the connection's thread.
    # "scrapers" need the password if there is one. "operators" must be authenticated, or else on this host.
    audience: Literal["anyone", "scrapers", "operators"] = "operators"


Routes = Mapping[str, Route]  # By path. One that ends in /* takes any name there.


def json_response(document: object) -> Response:
    return Response(json.dumps(document, allow_nan=False, separators=(",", ":")).encode(), "application/json")


def html_response(page: str) -> Response:
    return Response(page.encode(), "text/html; charset=utf-8")


def json_route(document: Callable[[], object]) -> Route:
    return Route(lambda _: json_response(document()))


def page_routes(page: Callable[[], str], title: Callable[[], str], static: Path) -> Routes:
    """`title` is for a page in a tab that is out of view."""

    def file_route(path: Path) -> Route:
        return Route(lambda _: Response(path.read_bytes(), f"{_TYPES[path.suffix]}; charset=utf-8"))

    return {
        "/": Route(lambda _: html_response(page())),
        "/title": Route(lambda _: Response(title().encode(errors="backslashreplace"))),
        **{f"/static/{path.name}": file_route(path) for path in static.iterdir() if path.suffix in _TYPES},
    }


def health_routes(is_healthy: Callable[[], bool], is_ready: Callable[[], bool]) -> Routes:
    def route(word: str, holds: Callable[[], bool]) -> Route:
        yes = Response(f"{word}\n".encode())
        no = Response(f"not {word}\n".encode(), status=HTTPStatus.SERVICE_UNAVAILABLE)
        return Route(lambda _: yes if holds() else no, "anyone")

    return {"/-/healthy": route("healthy", is_healthy), "/-/ready": route("ready", is_ready)}

"""What a site is made of: paths, who may ask for them, and their answers."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from email.message import Message
from http import HTTPStatus
from pathlib import Path
from typing import Literal

STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@dataclass(frozen=True)
class Response:
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK


@dataclass(frozen=True)
class Route:
    answer: Callable[[Message], Response]  # Is given the request's headers, on the connection's thread.
    # "scrapers" need the password if there is one. "operators" must be authenticated, or else on this host.
    audience: Literal["anyone", "scrapers", "operators"] = "operators"


Routes = Mapping[str, Route]


def json_route(document: Callable[[], object]) -> Route:
    def answer(_: Message) -> Response:
        text = json.dumps(document(), allow_nan=False, separators=(",", ":"))
        return Response(text.encode(), "application/json")

    return Route(answer)


def file_route(path: Path) -> Route:
    return Route(lambda _: Response(path.read_bytes(), f"{_TYPES[path.suffix]}; charset=utf-8"))


def page_routes(page: Path) -> Routes:
    """`page` at the root, and under /static the script of the same name and the files that pages share."""
    files = [page.with_suffix(".js"), STATIC / "page.js", STATIC / "style.css", STATIC / "icon.svg"]
    return {"/": file_route(page)} | {f"/static/{path.name}": file_route(path) for path in files}


def health_routes(is_healthy: Callable[[], bool], is_ready: Callable[[], bool]) -> Routes:
    def route(word: str, holds: Callable[[], bool]) -> Route:
        yes = Response(f"{word}\n".encode())
        no = Response(f"not {word}\n".encode(), status=HTTPStatus.SERVICE_UNAVAILABLE)
        return Route(lambda _: yes if holds() else no, "anyone")

    return {"/-/healthy": route("healthy", is_healthy), "/-/ready": route("ready", is_ready)}

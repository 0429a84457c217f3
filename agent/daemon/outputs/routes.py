"""The addresses of the incidents."""

import re
from collections.abc import Callable
from http import HTTPStatus

from agent.daemon.records.library import Library, NoSuchIncidentError
from agent.errors import UserError
from agent.web.routes import Request, Response, Route, Routes, html_response, json_response


def incident_routes(library: Library) -> Routes:
    def as_file(kind: str, text: str, number: int) -> Response:
        name = f"incident-{number}.{kind}"
        return Response(text.encode(), f"text/{kind}; charset=utf-8", file_name=name)

    pages: dict[str, Callable[[int], Response]] = {
        "": lambda number: html_response(library.page(number, is_served=True)),
        ".html": lambda number: as_file("html", library.page(number), number),
        ".csv": lambda number: as_file("csv", library.samples(number), number),
    }
    return {
        "/incidents": Route(lambda _: html_response(library.list_page())),
        "/incidents/*": _numbered(pages),
        "/api/incidents": Route(lambda _: json_response(library.listing())),
        "/api/incidents/*": _numbered({"": lambda number: json_response(library.story(number))}),
    }


def _numbered(by_suffix: dict[str, Callable[[int], Response]]) -> Route:
    def answer(request: Request) -> Response:
        asked = re.fullmatch(r"([0-9]{1,12})(.*)", request.name)
        try:
            if not (asked and asked[2] in by_suffix):
                raise NoSuchIncidentError("an incident's address ends with its number")
            return by_suffix[asked[2]](int(asked[1]))
        except UserError as error:
            status = HTTPStatus.NOT_FOUND if isinstance(error, NoSuchIncidentError) else HTTPStatus.GONE
            return Response(f"{error}\n".encode(errors="backslashreplace"), status=status)

    return Route(answer)

"""What is around every page. htpy escapes all text, so names from outside stay text."""

from htpy import (
    Node,
    a,
    body,
    footer,
    h1,
    head,
    header,
    html,
    img,
    link,
    main,
    meta,
    p,
    script,
    span,
    style,
    title,
)
from markupsafe import Markup

from agent import __version__
from agent.pages import STATIC
from agent.text import printable

FILE_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def served_page(
    name: str, tab: str, content: Node, note: str = "", root: str = "", refresh_seconds: int | None = None
) -> str:
    """`root` leads from its address back to the site's, which a proxy may have moved."""
    assets = [
        link(rel="icon", href=f"{root}static/icon.svg"),
        link(rel="stylesheet", href=f"{root}static/style.css"),
        script(type="module", src=f"{root}static/page.js"),
    ]
    home = a(href=root or "./")[img(src=f"{root}static/icon.svg", alt="Status", width=24, height=24)]
    links: list[Node] = [
        " · ",
        a(href=f"{root}metrics")["metrics"],
        " · ",
        a(href=f"{root}api/status")["JSON"],
    ]
    return _page(
        tab,
        assets,
        body(data_name=name, data_refresh=refresh_seconds)[
            header[home, h1[name], span("#updated.faint")[note]],
            main[p("#unreachable.problem", role="alert", hidden=True), content],
            footer(".faint")[f"hostsigma {__version__}", links],
        ],
    )


def file_page(name: str, content: Node) -> str:
    """It runs no script and loads nothing."""
    assets = [
        meta(http_equiv="Content-Security-Policy", content=FILE_POLICY),
        style[Markup((STATIC / "style.css").read_text(encoding="utf-8"))],
    ]
    return _page(
        name, assets, body[header[h1[name]], main[content], footer(".faint")[f"hostsigma {__version__}"]]
    )


def _page(tab: str, assets: Node, whole_body: Node) -> str:
    viewport = meta(name="viewport", content="width=device-width, initial-scale=1")
    text = str(html(lang="en")[head[meta(charset="utf-8"), viewport, title[tab], assets], whole_body])
    return "".join(f"{printable(line)}\n" for line in str.split(text, "\n"))

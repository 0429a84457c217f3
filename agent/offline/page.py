"""One self-contained HTML page, which runs no script and loads nothing."""

from collections.abc import Iterable
from html import escape

from agent.text import printable

STYLE = """
:root { color-scheme: light dark; --line: #1f5fa8; --band: #1f5fa82b; --bad: #d1343438; --faint: #8885 }
@media (prefers-color-scheme: dark) { :root { --line: #7db4f5; --band: #7db4f533; --bad: #ff5c5c4d } }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1080px; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.4rem; overflow-wrap: anywhere } h2 { font-size: 1.1rem; margin: 1.6rem 0 .4rem }
h3 { font-size: .95rem; margin: .9rem 0 0; overflow-wrap: anywhere } p { margin: .2rem 0 }
svg { width: 100%; display: block } text { font-size: 12px; fill: currentColor; opacity: .75 }
.seen { fill: none; stroke: var(--line); stroke-linecap: round; stroke-linejoin: round }
.band { fill: var(--band) } .incident { fill: var(--bad) }
.grid { stroke: var(--faint) } .bar { fill: var(--line) }
.threshold { stroke: #d13434; stroke-dasharray: 4 3 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .3rem .7rem .3rem 0 }
tr { border-top: 1px solid var(--faint) }
td:not(:last-child) { white-space: nowrap } td:last-child { overflow-wrap: anywhere }
.shapes { display: grid; grid-template-columns: repeat(auto-fill, minmax(185px, 1fr)); gap: .6rem }
figure { margin: 0; padding: .3rem; font-size: .8rem; border: 2px solid transparent; border-radius: 6px }
figure.chosen { border-color: var(--line) }
"""


def text(outside: str) -> str:
    return escape(printable(outside))


def page(title: str, body: Iterable[str]) -> str:
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        f"<title>{text(title)}</title><style>{STYLE}</style><h1>{text(title)}</h1>"
    )
    return "\n".join([head, *body, "</html>\n"])

"""The profiles of `inspect` for the terminal, as a page and as JSON."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from agent.offline.inspect.shapes import BINS, Profile, Shape
from agent.offline.page import page, text
from agent.text import figure, printable

BLOCKS = " ▁▂▃▄▅▆▇█"


def describe(profile: Profile) -> str:
    if math.isnan(profile.low):
        return "no values"
    is_constant = profile.low == profile.high
    facts = [
        f"constant at {figure(profile.low)}"
        if is_constant
        else f"{figure(profile.low)} to {figure(profile.high)}"
    ]
    if not (is_constant or profile.shapes):
        facts.append("nearly constant")
    if profile.missing_share:
        facts.append(f"{profile.missing_share * 100:.2g}% missing")
    if profile.redundant_with:
        facts.append(f"redundant: it follows from {', '.join(profile.redundant_with)}")
    return "; ".join(facts)


def as_lines(profiles: Sequence[Profile]) -> Iterator[str]:
    for profile in profiles:
        yield printable(f"{profile.name}: {describe(profile)}")
        for shape in profile.shapes:
            bars = "".join(
                BLOCKS[height] for height in np.ceil(8 * shape.counts / shape.counts.max()).astype(int)
            )
            yield f"  {shape.formula:<16}|{bars}| skew {shape.skew:6.2f}" + "  recommended" * (
                shape is profile.recommended
            )
        yield ""


def as_page(title: str, summary: str, profiles: Sequence[Profile]) -> str:
    body = [f"<p>{text(summary)}</p>"]
    for profile in profiles:
        figures = "".join(_figure(shape, shape is profile.recommended) for shape in profile.shapes)
        body.append(
            f"<h2>{text(profile.name)}</h2><p>{text(describe(profile))}</p>"
            f'<div class="shapes">{figures}</div>'
        )
    return page(title, body)


def as_json(profile: Profile) -> dict[str, Any]:
    known = not math.isnan(profile.low)
    return {
        "min": profile.low if known else None,
        "max": profile.high if known else None,
        "missing_share": profile.missing_share,
        "constant": profile.low == profile.high,
        "redundant_with": profile.redundant_with,
        "recommended": profile.recommended and profile.recommended.formula,
        "transforms": {
            shape.formula: {
                "skew": shape.skew,
                "min": shape.low,
                "max": shape.high,
                "counts": shape.counts.tolist(),
            }
            for shape in profile.shapes
        },
    }


def _figure(shape: Shape, chosen: bool) -> str:
    width, heights = 192 / BINS, np.ceil(70 * shape.counts / shape.counts.max())
    bars = "".join(
        f"M{n * width:g} 70v{-height:g}h{width - 1:g}V70z" for n, height in enumerate(heights) if height
    )
    return (
        f'<figure class="{"chosen" * chosen}"><svg viewBox="0 0 192 86" role="img" aria-label="histogram">'
        f'<path class="bar" d="{bars}"/><text y="84">{figure(shape.low)}</text>'
        f'<text x="192" y="84" text-anchor="end">{figure(shape.high)}</text></svg>'
        f"<figcaption><b>{shape.formula}</b>, skew {shape.skew:.2f}"
        f"{'<br>recommended' * chosen}</figcaption></figure>"
    )

"""The profiles of `inspect` as a page."""

from collections.abc import Sequence

import numpy as np
from htpy import Node, b, br, div, figcaption, figure, h2, p, path, pre, span, svg

from agent import text
from agent.offline.inspect.histograms import describe
from agent.offline.inspect.shapes import BINS, Profile, Shape
from agent.pages.document import file_page

BAR, HEIGHT = 8, 70


def inspection_page(source: str, summary: str, advice: str, profiles: Sequence[Profile]) -> str:
    features = [
        [
            h2[profile.name, " ", span(".faint")[describe(profile)]],
            div(".shapes")[[_histogram(shape, shape is profile.recommended) for shape in profile.shapes]],
        ]
        for profile in profiles
    ]
    return file_page(f"Features of {source}", [p[summary], pre(".card")[advice], features])


def _histogram(shape: Shape, is_chosen: bool) -> Node:
    heights = np.ceil(HEIGHT * shape.counts / shape.counts.max()).astype(int).tolist()
    bars = "".join(
        f"M{n * BAR} {HEIGHT}v{-height}h{BAR - 1}V{HEIGHT}z" for n, height in enumerate(heights) if height
    )
    box = {"viewBox": f"0 0 {BINS * BAR} {HEIGHT}", "preserveAspectRatio": "none"}
    return figure(class_=["card", {"chosen": is_chosen}])[
        svg(box, role="img", aria_label="histogram")[path(".bar", d=bars)],
        div(".row.faint")[span[text.figure(shape.low)], span[text.figure(shape.high)]],
        figcaption[b[shape.formula], f", skew {shape.skew:.2f}", is_chosen and [br, "recommended"]],
    ]

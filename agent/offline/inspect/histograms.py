"""The profiles of `inspect` for the terminal and as JSON."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from agent.offline.inspect.shapes import Profile
from agent.text import BLOCKS, figure, printable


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

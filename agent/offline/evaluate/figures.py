"""The figures of `evaluate` and `tune` as text."""

from collections.abc import Iterator, Mapping
from typing import Any

from agent.durations import format_duration
from agent.text import aligned, local_time, printable

LISTED = 20
Figures = Mapping[str, Any]


def tables(results: Mapping[str, Figures]) -> Iterator[str]:
    """A row for each of the results, by sample and, where there is time, by incident."""
    counts = ["precision", "recall", "f1", "caught", "missed", "false"]
    for kind, keys in (
        ("sample", counts),
        ("incident", [*counts, "false_pages_per_day", "median_delay_seconds"]),
    ):
        rows = [
            [name, *(_cell(key, figures[f"{kind}s"][key]) for key in keys)]
            for name, figures in results.items()
            if f"{kind}s" in figures
        ]
        if rows:
            titles = {
                "f1": "F1",
                "false_pages_per_day": "false pages a day",
                "median_delay_seconds": "median delay",
            }
            yield ""
            yield from aligned([[f"by {kind}", *(titles.get(key, key) for key in keys)], *rows], str.rjust)


def errors(detector: str, figures: Figures, zone: str | None) -> Iterator[str]:
    for key, title in ("missed", "Missed by"), ("false_alarms", "False alarms of"):
        if entries := figures[key]:
            yield f"\n{title} {detector}:"
        for entry in entries[:LISTED]:
            if "row" in entry:
                place = f"row {entry['row']}"
            else:
                length = format_duration(round(entry["end"] - entry["start"]))
                place = f"{local_time(entry['start'], zone)} for {length}"
            features = printable(", ".join(entry["features"])) or "no feature stood out"
            peak = (
                f" (highest feature score {score:.2g})" if (score := entry.get("top_feature_score")) else ""
            )
            yield f"  {place:<{34 if 'start' in entry else 10}}{features}{peak}"
        if len(entries) > LISTED:
            yield f"  and {len(entries) - LISTED:,} more, which --json lists"


def _cell(key: str, value: float | None) -> str:
    if value is None:
        return "-"
    if key.endswith("seconds"):
        return format_duration(round(value))
    return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"

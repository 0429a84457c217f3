"""From format 1, that of 0.1.0, whose keys were attribute paths and whose views shared their arrays."""

import re
from typing import Any

import numpy as np

from agent.frame import singles

VIEWS = ("burst", "shift", "jitter", "relation", "drift")
OLD, NEW = "verdict.surprise.", "verdict.surprise.views.each."
# Each key goes by the first pattern that matches its start. Any other stays, and is refused later.
RENAMED = {
    r"panel\.watches\.(\w+)\.fill\.": r"rules.each.\1/fill/",
    r"panel\.watches\.(\w+)\.(rule\.averages\.[^.]+)\.": r"rules.each.\1/\2/",
    r"panel\.watches\.(\w+)\.": r"rules.each.\1/",
    r"panel\.": "rules.",
    r"runs\.": "verdict.runs.",
    r"verdict\.floor": "verdict.surprise.band.floor",
    r"verdict\.accepted": "verdict.incident.accepted",
    r"verdict\.tracker\.(anchor|reach|farthest|peak_rank)": r"verdict.incident.culprits.\1",
    r"verdict\.tracker\.(calm_rows|rows_since_news)": r"verdict.incident.lifetime.\1",
    r"verdict\.tracker\.grave_rows": "verdict.incident.lasting.rows",
    OLD + "last_time": "verdict.last_time",
    OLD + "levels": "verdict.surprise.unlearned.expected",
    OLD + "sizes": "verdict.surprise.unlearned.sizes",
    OLD + "spread.rows_learned": "verdict.surprise.rows_learned",
    OLD + "spread.farthest": NEW + "burst/farthest",
    OLD + "views.tail": "verdict.surprise.levels.samples",
    OLD + "views.partial": "verdict.surprise.levels.open_beat",
    OLD + "views.phase": "verdict.surprise.levels.beats_since_median",
    OLD + "views.(?:drift.)?(beats|rows_into_hour|lately)": r"verdict.surprise.levels.\1",
    OLD + "views.drift.spread": NEW + "drift/week.stddev",
    OLD + "views.drift.": NEW + "drift/week.",
    OLD + "views.relation.": NEW + "relation/",
}


def upgrade(header: dict[str, Any], arrays: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    # What was critical was a large surprise, which is at least a warning.
    incidents = [
        incident | {"warning": incident["critical"], "harms": [], "causes": []}
        for incident in header["incidents"]
    ]
    header = header | {"incidents": incidents}
    if not arrays:  # Nothing had been learned.
        return header, arrays
    rest = dict(arrays)
    del rest["verdict.tracker.critical_rows_left"]  # No tier is counted down any more.
    unstacked = _unstack(rest)
    sizes = singles(np.abs(rest[OLD + "routine.sizes"])).view(np.uint32)
    rest[OLD + "routine.sizes"] = ((sizes + 0x8000) >> 16).astype(np.uint16)  # Their upper halves, rounded.
    for key in (OLD + "views.drift.levels", OLD + "views.relation.unlearned"):
        rest[key] = singles(rest[key])
    renamed = {_renamed(key): array for key, array in rest.items()}
    return header, renamed | unstacked | _added(arrays) | _harm(arrays)


def _added(arrays: dict[str, Any]) -> dict[str, Any]:
    """What format 1 did not know."""
    zeros, grave_rows = np.zeros_like(arrays["verdict.floor"]), arrays["verdict.tracker.grave_rows"]
    return {
        "verdict.surprise.routine.utc_offset": np.array(np.nan),
        "verdict.surprise.routine.clock_change": np.zeros(2, np.int64),
        "verdict.boots.first_sample": arrays[OLD + "last_time"] - 3600,  # Any time before the next boot.
        "verdict.boots.latest": np.array(np.nan),
        "verdict.incident.grade.tier": np.array(2 if grave_rows else 1),
        "verdict.incident.lifetime.last_felt": arrays[OLD + "last_time"],
        "verdict.incident.lasting.was_large": np.array(grave_rows > 0),
        **{f"verdict.incident.lasting.{name}": np.array(False) for name in ("is_by_rule", "has_passed")},
        "verdict.incident.lasting.new_rows": grave_rows,
        **{f"verdict.incident.lasting.{name}": zeros for name in ("sizes", "known_sizes", "known_at")},
        **{f"{NEW}{view}/spread.first_sigma": zeros for view in VIEWS if view != "drift"},
    }


def _harm(arrays: dict[str, Any]) -> dict[str, Any]:
    """The drift's week of hourly levels tells harm what is usual, or a busy host would page when upgraded."""
    week, local_hour = (
        arrays[OLD + "views.drift.levels"],
        max(0, int(arrays[OLD + "routine.slots"].max()) // 6),
    )
    hours = np.roll(np.concatenate([np.full_like(week, np.nan), week]), local_hour, axis=0)
    hours = singles(hours)
    timeline = {"open_tick": week[:0], "ticks": week[:0], "peaks": week[-96:], "means": hours, "highs": hours}
    timeline |= {"lows": hours * np.nan, "hour": local_hour, "ticks_this_hour": 0, "hour_is_spoiled": False}
    return {f"verdict.harm.timeline.{name}": np.array(value) for name, value in timeline.items()} | {
        "verdict.harm.findings": np.full((6, week.shape[1]), np.nan),
        "verdict.harm.excused": np.full(week.shape[1], np.nan),
        "verdict.harm.last_time": arrays[OLD + "last_time"],
    }


def _renamed(key: str) -> str:
    for pattern, replacement in RENAMED.items():
        if match := re.match(pattern, key):
            return match.expand(replacement) + key[match.end() :]
    return key


def _unstack(arrays: dict[str, Any]) -> dict[str, Any]:
    """Takes the arrays that held several things out of `arrays`, and gives their pieces."""
    last, deviations = arrays.pop(OLD + "views.last"), arrays.pop(OLD + "deviations")
    squares, weights, counts = (
        arrays.pop(f"{OLD}spread.{name}") for name in ("squares", "weights", "counts")
    )
    local_times, evidence, with_routine = arrays.pop(OLD + "facts").T
    # Routine rows were left out when they were learned, and now are when they are set aside.
    threshold = np.clip(3 * arrays[OLD + "typical_peak"] + 0.8, 1.3, 3.2)
    is_routine = (with_routine > threshold) & (evidence < with_routine)
    deviations = np.where(is_routine[:, None], np.nan, deviations)
    for_drift = np.full_like(deviations[:1], np.nan)
    pieces = {
        "verdict.surprise.views.unlearned": singles(np.concatenate([deviations, for_drift])),
        "verdict.surprise.unlearned.local_times": local_times,
        "verdict.surprise.unlearned.evidence": evidence,
        "verdict.surprise.levels.recent": last[1, 0],  # It stood in the place of the burst's expectation.
        "verdict.surprise.levels.hours": arrays[OLD + "views.drift.levels"][-7:],
    }
    for place, view in enumerate(VIEWS):
        if view != "burst":
            pieces[f"{NEW}{view}/held"] = last[:, place]
        if view != "drift":
            pieces[f"{NEW}{view}/spread.squares"] = squares[:, place]
            pieces[f"{NEW}{view}/spread.weights"] = weights[:, place]
            pieces[f"{NEW}{view}/spread.counts"] = counts[place]
    return pieces

"""The document behind the page, /api/status and `hostsigma status`. docs/operating.md describes it."""

import math
import socket
import time
from dataclasses import asdict
from typing import Any

import numpy as np

from agent import __version__
from agent.daemon.judging.monitor import Snapshot
from agent.daemon.outputs.metrics import Health, is_blind
from agent.frame import Array
from agent.incidents.incident import Tier
from agent.record.curves import LOW, Curves
from agent.verdict.boots import SETTLING

MAX_CHARTS = 60
CURVES = ("min", "max", "lower", "upper")


def status_report(now: Snapshot, health: Health, is_ticking: bool) -> dict[str, Any]:
    scores = now.rule_scores()
    settling_left = (now.rebooted_at or 0) + SETTLING - now.latest.frame.times.item(-1)
    return {
        "host": socket.gethostname(),
        "version": __version__,
        "time": time.time(),
        "last_sample_time": now.latest.frame.times.item(-1),
        "status": _status(now, health) if is_ticking else "stalled",
        "score": _number(now.latest.verdict.score[-1]),
        "warmup_left": now.warmup_left,
        "maintenance_end": now.maintenance_end,
        "rebooted_at": now.rebooted_at,
        "settling_left": settling_left if 0 < settling_left <= SETTLING else 0,
        "frozen": now.config.learning.frozen,
        "problems": _problems(health),
        "health": asdict(health),
        "features": _features(now),
        "rules": [
            {"name": rule, "flag": ("rule", rule) in now.flags, "ready": not math.isnan(score)}
            | {"score": _number(score)}
            for rule, score in scores.items()
        ],
        "incidents": [incident.to_document() for incident in reversed(now.incidents)],
    }


def with_history(report: dict[str, Any], history: Curves) -> dict[str, Any]:
    """Adds the recent past of the strangest features."""
    shown = history.only(feature["name"] for feature in report["features"][:MAX_CHARTS])
    curves = {
        name: dict(zip(CURVES, _rounded(table), strict=True))
        for name, table in zip(shown.names, shown.table[LOW:].astype(float).transpose(2, 0, 1), strict=True)
    }
    return report | {"history": {"times": history.times.tolist(), "features": curves}}


def _rounded(curves: Array) -> list[list[float | None]]:
    """To a ten-thousandth of their range or so, which is finer than a chart and keeps the reply short."""
    known = curves[np.isfinite(curves)]
    size = (np.ptp(known) or abs(known[0])) if len(known) else 0
    rounded = curves.round(4 - math.floor(math.log10(size))) if size else curves
    return [[value if math.isfinite(value) else None for value in curve] for curve in rounded.tolist()]


def _status(now: Snapshot, health: Health) -> str:
    if now.open_incident:
        return max(Tier(now.latest.verdict.tier[-1]), Tier.ANOMALY).name.lower()
    if is_blind(now, health):
        return "unknown"
    if now.maintenance_end is not None:
        return "maintenance"
    return "warming_up" if now.warmup_left else "normal"


def _features(now: Snapshot) -> list[dict[str, Any]]:
    """The open incident's features first, then the others by how strange they are."""
    frame, verdict = now.latest.frame, now.latest.verdict
    leading = now.open_incident.features if now.open_incident else ()
    columns = {"value": frame.values, "expected": verdict.expected, "lower": verdict.lower}
    columns |= {"upper": verdict.upper, "score": verdict.feature_scores}
    features: list[dict[str, Any]] = []
    for place, (name, settings) in enumerate(now.features.items()):
        figures = {key: _number(column[-1, place]) for key, column in columns.items()}
        if settings.judged_for == "harm":  # It has no band.
            figures = dict.fromkeys(figures) | {"value": figures["value"]}
        roles = {"judged": settings.mode == "judge", "judged_for": settings.judged_for}
        features.append({"name": name, **roles, "leading": name in leading, **figures})
    ranks = {name: rank for rank, name in enumerate(leading)}
    return sorted(features, key=lambda f: (ranks.get(f["name"], math.inf), *_calmness(f)))


def _calmness(feature: dict[str, Any]) -> tuple[bool, bool, float, float]:
    """Most scores are 0, so the place within the band breaks ties."""
    value, expected, lower, upper = (feature[key] for key in ("value", "expected", "lower", "upper"))
    has_band = None not in (value, expected, lower, upper) and upper > lower
    offset = abs(value - expected) / (upper - lower) if has_band else 0
    return value is None, not feature["judged"], -(feature["score"] or 0), -offset


def _problems(health: Health) -> list[str]:
    faults = {
        "The last reload failed, so the earlier config is still in use.": health.config_reloaded,
        "The saved state could not be used, so learning started afresh.": health.state_loaded,
        "The state cannot be saved.": health.state_saved,
        "The incidents' records cannot be written.": health.records_written,
        "The list of expected incidents cannot be used, so none is.": health.answers_loaded,
        "Samples are missing from the recording.": health.recording_written,
    }
    faults |= {f"The {name} collector is failing.": works for name, works in health.collectors.items()}
    return [problem for problem, is_fine in faults.items() if not is_fine]


def _number(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None

"""Score each rule and the verdict against the truth, and keep the features behind their errors."""

from typing import Any

import numpy as np

from agent.frame import Array, Mask
from agent.incidents.incident import Tier
from agent.offline.evaluate.scoring import by_incident, by_sample
from agent.offline.inputs.history import History
from agent.offline.inputs.labels import Truth
from agent.offline.judging import judgements
from agent.pipeline import Pipeline

VERDICT = "verdict"
TIERS = {VERDICT: Tier.ANOMALY, "warning": Tier.WARNING, "critical": Tier.CRITICAL}
BLAMED = 3


class Trace:
    """One detector's flags, with its strangest features at each rise and within each incident."""

    def __init__(self, truth: Truth, names: tuple[str, ...]) -> None:
        self.truth, self.names, self.incidents = truth, names, truth.incidents
        self.flags, self.rows, self.judged_any = np.zeros(len(truth.times), bool), 0, False
        self._blamed: dict[int, tuple[str, ...]] = {}
        self._peaks = np.zeros((len(self.incidents), len(names)))

    def add(self, flags: Mask, feature_scores: Array, leading: list[tuple[str, ...]] | None) -> None:
        start, self.rows = self.rows, self.rows + len(flags)
        before = np.append(start > 0 and self.flags[start - 1], flags[:-1]) & self.truth.timed
        self.flags[start : self.rows] = flags = flags & self.truth.scored[start : self.rows]
        before[1:] &= flags[:-1]
        for row in np.flatnonzero(flags & ~before).tolist():
            self._blamed[start + row] = leading[row][:BLAMED] if leading else self._worst(feature_scores[row])
        times = self.truth.times[start : self.rows]
        firsts = np.searchsorted(times, self.incidents[:, 0])
        afters = np.searchsorted(times, self.incidents[:, 1], "right")
        for number in np.flatnonzero(firsts < afters):
            peaks = np.fmax.reduce(feature_scores[firsts[number] : afters[number]])
            self._peaks[number] = np.fmax(self._peaks[number], peaks)

    def to_json(self) -> dict[str, Any]:
        truth, result = self.truth, {"samples": by_sample(self.truth, self.flags).to_json()}
        if truth.timed:
            paging = by_incident(truth, self.flags)
            result["incidents"], missed = paging.to_json(), np.isnan(paging.delays)
            alarms = zip(
                *(part[paging.is_false] for part in (paging.starts, paging.ends, paging.rises)), strict=True
            )
        else:
            missed, rows = (
                ~self.flags[truth.scored & truth.anomalous],
                np.flatnonzero(self.flags & ~truth.anomalous),
            )
            alarms = zip(truth.times[rows], truth.times[rows], rows, strict=True)
        return result | {
            "missed": [
                self._place(*span) | {"features": self._worst(peaks), "top_feature_score": float(peaks.max())}
                for span, peaks in zip(
                    self.incidents[missed], np.nan_to_num(self._peaks[missed]), strict=True
                )
            ],
            "false_alarms": [
                self._place(start, end) | {"features": self._blamed[row]} for start, end, row in alarms
            ],
        }

    def _place(self, start: float, end: float) -> dict[str, Any]:
        return (
            {"start": float(start), "end": round(float(end), 3)} if self.truth.timed else {"row": int(start)}
        )

    def _worst(self, scores: Array) -> tuple[str, ...]:
        places = np.argsort(-scores)[:BLAMED]  # NaN sorts last.
        return tuple(self.names[place] for place in places if scores[place] > scores[places[0]] / 4)


def trace(pipeline: Pipeline, history: History, truth: Truth) -> dict[str, Trace]:
    """The verdict's three tiers and each rule. Independent rows have only the rules."""
    traces: dict[str, Trace] = {}
    for judgement in judgements(pipeline, history):
        verdict = judgement.verdict
        tiers = {name: verdict.tier >= tier for name, tier in TIERS.items() if history.timed}
        found = [(name, flags, verdict.score, verdict.feature_scores) for name, flags in tiers.items()]
        found += [
            (name, r.flag, r.evidence.score, r.evidence.feature_scores) for name, r in judgement.rules.items()
        ]
        for name, flags, scores, feature_scores in found:
            if name not in traces:
                traces[name] = Trace(truth, judgement.frame.names)
            traces[name].add(flags, feature_scores, verdict.leading if name in tiers else None)
            traces[name].judged_any |= not np.isnan(scores).all()
    return traces


def evaluate(pipeline: Pipeline, history: History, truth: Truth) -> dict[str, Any]:
    traces = trace(pipeline, history, truth)
    return {
        "rows": int(truth.scored.sum()),
        "anomalous_rows": int((truth.scored & truth.anomalous).sum()),
        "incidents": len(truth.incidents) if truth.timed else None,
        "detectors": {name: {"ready": one.judged_any, **one.to_json()} for name, one in traces.items()},
    }

"""Add up the hosts' results, and give them as the document behind the text and the page."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

from agent.offline.replay.close_ups import CLOSE_UPS, gravity
from agent.offline.trial.alerts import Alert, compare
from agent.offline.trial.outcome import Call, Outcome
from agent.offline.trial.runner import Failure, Result
from agent.record.record import Record
from agent.schema import HOUR, WEEK

OF_ONE_TROUBLE = 3  # Among the worst incidents, so that one trouble on many hosts hides no other.
STILL_REPORTING = HOUR / 2  # A host is, if its last row is this near the end.

Document = dict[str, Any]


class Tally:
    def __init__(self, source: str, end: float | None) -> None:
        """Without an `end`, it is that of the host that goes on longest."""
        self.source, self._end = source, end
        self.outcomes, self.failures = list[Outcome](), list[Failure]()
        self.worst: list[tuple[Call, Record]] = []

    def add(self, result: Result) -> None:
        if isinstance(result, Failure):
            self.failures.append(result)
        elif isinstance(result, Outcome):
            self.outcomes.append(replace(result, close_ups=[]))
            calls = {call.number: call for call in result.calls}
            self._keep_worst([(calls[record.story.incident.number], record) for record in result.close_ups])

    def document(self, alerts: list[Alert] | None, notes: list[str]) -> Document:
        """There must be an outcome."""
        outcomes = sorted(self.outcomes, key=lambda outcome: outcome.host)
        calls = [call for outcome in outcomes for call in outcome.calls]
        seconds = max(1, _seconds_covered(outcomes))
        end = self._end or max(outcome.last for outcome in outcomes)
        present = [outcome for outcome in outcomes if outcome.last >= end - STILL_REPORTING]
        totals = _counts(calls, sum(outcome.anomalies.total() for outcome in outcomes))
        return {
            "source": self.source,
            "start": min(outcome.first for outcome in outcomes),
            "end": end,
            "weeks": seconds / WEEK,
            **totals,
            **{f"{name}_a_week": totals[name] * WEEK / seconds for name in ("pages", "tickets")},
            "worst": [asdict(call) for call, _ in self.worst],
            "running_out": _running_out(present),
            "gone": [outcome.host for outcome in outcomes if outcome.last < end - STILL_REPORTING],
            "hosts": _noisiest_first(map(_host, outcomes)),
            "features": _noisiest_first(_features(outcomes, calls)),
            "alerts": None if alerts is None else self._alerts(calls, alerts, seconds),
            "failed": [{"host": host, "cause": cause} for host, cause, _ in sorted(self.failures)],
            "notes": notes,
        }

    def _keep_worst(self, new: list[tuple[Call, Record]]) -> None:
        ranked = sorted([*self.worst, *new], key=lambda each: (each[0].host, each[0].number))
        ranked.sort(key=lambda each: gravity(each[1].story.incident), reverse=True)
        self.worst, shown = [], Counter[str]()
        for call, record in ranked:
            shown[call.trouble] += 1
            if shown[call.trouble] <= OF_ONE_TROUBLE and len(self.worst) < CLOSE_UPS:
                self.worst.append((call, record))

    def _alerts(self, calls: list[Call], alerts: list[Alert], seconds: float) -> Document:
        judged = {outcome.host for outcome in self.outcomes}
        found = compare(calls, [alert for alert in alerts if alert.host in judged], seconds)
        return {
            "fired": len(found.alerts),
            "by_severity": dict(Counter(alert.severity for alert in found.alerts).most_common()),
            "both": [
                {"incident": asdict(match.call), "alert": asdict(match.alert), "lead_seconds": match.lead}
                for match in found.both
            ],
            "only_hostsigma": [asdict(call) for call in found.only_calls],
            "only_alerts": [asdict(alert) for alert in found.only_alerts],
        }


def _seconds_covered(outcomes: list[Outcome]) -> float:
    """By any host. They may come and go, and files may be from far apart."""
    seconds, reached = 0.0, 0.0
    for outcome in sorted(outcomes, key=lambda outcome: outcome.first):
        seconds += max(0, outcome.last - max(outcome.first, reached))
        reached = max(reached, outcome.last)
    return seconds


def _counts(calls: list[Call], anomalies: int) -> dict[str, int]:
    pages = sum(call.paged_at is not None for call in calls)
    return {"pages": pages, "tickets": len(calls) - pages, "anomalies": anomalies}


def _noisiest_first(items: Iterable[Document]) -> list[Document]:
    return sorted(
        items, key=lambda item: (-item["pages"], -item["tickets"], -item["anomalies"], item["name"])
    )


def _host(outcome: Outcome) -> Document:
    return {
        "name": outcome.host,
        **_counts(outcome.calls, outcome.anomalies.total()),
        **{key: getattr(outcome, key) for key in ("rows", "first", "last", "notes")},
        "incidents": [asdict(call) for call in outcome.calls],
    }


def _features(outcomes: list[Outcome], calls: list[Call]) -> list[Document]:
    anomalies, by_feature = Counter[str](), defaultdict(list)
    for outcome in outcomes:
        anomalies.update(outcome.anomalies)
    for call in calls:
        by_feature[call.feature].append(call)
    return [
        {"name": name, **_counts(by_feature[name], anomalies[name])} for name in {*anomalies, *by_feature}
    ]


def _running_out(outcomes: list[Outcome]) -> list[Document]:
    """What is used up already, and then the soonest."""
    found = [
        {"host": outcome.host, "text": str(harm), **asdict(harm)}
        for outcome in outcomes
        for harm in outcome.running_out
    ]
    return sorted(found, key=lambda harm: harm["seconds_left"] or 0)

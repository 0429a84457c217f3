"""What /metrics shows. docs/metrics.md has the same list, and a test holds the two together."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from platform import python_version

import numpy as np

from agent import __version__
from agent.daemon.judging.held_flags import ANOMALY, CRITICAL, WARNING
from agent.daemon.judging.monitor import Snapshot
from agent.features.built_in import resolve, service_of
from agent.features.settings import split_name
from agent.incidents.cause import Cause
from agent.incidents.harm import Harm
from agent.incidents.incident import Incident, Tier
from agent.rules.models.adapter import ModelSettings
from agent.web.exposition import Family

LEADS_SHOWN = CAUSES_SHOWN = 3


@dataclass(frozen=True)
class Health:
    start_time: float
    missed_ticks: int
    collectors: Mapping[str, bool]
    config_reloaded: bool
    state_loaded: bool
    state_saved: bool
    recording_written: bool = True
    records_written: bool = True
    answers_loaded: bool = True


def is_blind(now: Snapshot, health: Health) -> bool:
    """Then no incident means nothing. A host may lack any other figure, but none lacks CPUs or memory."""
    essential = [works for name, works in health.collectors.items() if name in ("cpu", "memory")]
    return bool((essential and not any(essential)) or np.isnan(now.latest.frame.values).all())


def families(now: Snapshot, health: Health) -> Iterator[Family]:
    for part in (
        _verdict(now, health),
        _incident(now),
        _harms(now),
        _features(now),
        _rules(now),
        _agent(now, health),
    ):
        yield from part


def _one(name: str, text: str, value: float) -> Family:
    return Family(f"hostsigma_{name}", text, (value,))


def _each(label: str, name: str, text: str, values: Mapping[str, float]) -> Family:
    return Family(f"hostsigma_{name}", text, list(values.values()), (label,), tuple(zip(values)))


def _verdict(now: Snapshot, health: Health) -> Iterator[Family]:
    is_ready = not (now.warmup_left or is_blind(now, health))
    yield _one("anomaly", "1 while an incident is open.", ANOMALY in now.flags)
    yield _one("anomaly_warning", "1 while the incident is worth a ticket.", WARNING in now.flags)
    yield _one(
        "anomaly_critical", "1 while the incident is grave enough to wake someone.", CRITICAL in now.flags
    )
    yield _one("anomaly_score", "The score of surprise; 1 is the threshold.", now.latest.verdict.score[-1])
    yield _one("incidents_total", "Incidents opened.", now.incidents_opened)
    yield _one("ready", "1 once the warm-up is over, while the host can be seen.", is_ready)
    yield _one("maintenance", "1 while verdicts and learning are paused.", now.maintenance_end is not None)
    yield _one("maintenance_end_timestamp_seconds", "When maintenance ends, or 0.", now.maintenance_end or 0)


def _incident(now: Snapshot) -> Iterator[Family]:
    shown = now.incidents[-1:] if ANOMALY in now.flags else ()
    numbers = [incident.number for incident in shown]
    yield Family(
        "hostsigma_incident_number", "The incident's number, as in the log.", numbers, (), ((),) * len(shown)
    )
    leads = [
        lead for incident in shown for lead in incident.leads[:LEADS_SHOWN] if not service_of(lead.feature)
    ]
    for name, field, text in (
        ("value", "seen", "A leading feature at its peak."),
        ("expected", "expected", "What was expected at the peak."),
        ("lower", "lower", "The band's lower edge at the peak."),
        ("upper", "upper", "The band's upper edge at the peak."),
        ("score", "score", "A leading feature's score at its peak."),
    ):
        yield _each(
            "feature", f"incident_feature_{name}", text, {x.feature: getattr(x, field) for x in leads}
        )
    if now.config.web.export_process_names:
        yield from _culprits(shown)


def _culprits(shown: Sequence[Incident]) -> Iterator[Family]:
    shares = {(p.name, p.unit or "", p.resource): p.share for i in shown for p in i.processes}
    text, labels = "A culprit's share of the host's CPU or memory.", ("process", "unit", "resource")
    yield Family("hostsigma_incident_process_ratio", text, list(shares.values()), labels, tuple(shares))

    causes: dict[tuple[str, ...], Cause] = {}
    for cause in (cause for incident in shown for cause in incident.causes[:CAUSES_SHOWN]):
        causes.setdefault((cause.who, cause.resource or "", cause.change), cause)
    first = 1 if any(incident.culprit for incident in shown) else 2
    for name, text, values in (
        ("rank", "Its place among the causes; 1 is the culprit.", range(first, first + len(causes))),
        ("change", "By how much the service's use rose.", [c.amount for c in causes.values()]),
        ("ratio", "Its share of the host's rise.", [c.share for c in causes.values()]),
        ("duration_seconds", "Over which it rose.", [c.seconds for c in causes.values()]),
    ):
        labels = ("service", "resource", "change")
        yield Family(f"hostsigma_incident_cause_{name}", text, values, labels, tuple(causes))


def _harms(now: Snapshot) -> Iterator[Family]:
    lasting = {h.feature: Tier.CRITICAL if h.critical else Tier.WARNING for h in now.latest.verdict.harms[-1]}
    tiers: dict[str, Tier] = {}
    harms: list[Harm] = []
    for harm in now.incidents[-1].harms if ANOMALY in now.flags else ():
        shown = harm if now.config.web.export_process_names else _anonymous(harm)
        if shown.feature not in tiers:  # Of several services without their names, the gravest.
            tiers[shown.feature] = lasting.get(harm.feature, Tier.ANOMALY)
            harms.append(shown)
    labels, series = ("feature", "kind", "subject"), tuple((h.feature, h.kind, h.subject) for h in harms)
    for name, text, values in (
        (
            "tier",
            "3 while a harm is critical, 2 while a warning, 1 once it has ended.",
            [tier.value for tier in tiers.values()],
        ),
        ("value", "Its feature at its worst.", [h.seen for h in harms]),
        (
            "limit",
            "The ceiling, the limit that was passed, or the least usual work.",
            [h.limit for h in harms],
        ),
    ):
        yield Family(f"hostsigma_incident_harm_{name}", text, values, labels, series)
    left = {h.feature: h.seconds_left for h in harms if h.seconds_left is not None and not h.ended}
    yield _each(
        "feature", "time_left_seconds", "Until the feature reaches its ceiling, by the forecast.", left
    )


def _anonymous(harm: Harm) -> Harm:
    if not service_of(harm.feature):
        return harm
    own_name = split_name(harm.feature)[1]
    return replace(harm, feature=own_name, subject=resolve(own_name, {}).subject or own_name)


def _exported(now: Snapshot, *judged_for: str) -> dict[str, int]:
    """Each feature's place. Those of single services are private, and come and go."""
    return {
        name: place
        for place, (name, feature) in enumerate(now.features.items())
        if feature.judged_for in judged_for and not service_of(name)
    }


def _features(now: Snapshot) -> Iterator[Family]:
    frame, verdict = now.latest.frame, now.latest.verdict
    all_, learned = _exported(now, "all", "surprise", "harm"), _exported(now, "all", "surprise")
    flagged = {key[1] for key in now.flags if key[0] == "feature"}
    flagged |= {split_name(name)[1] for name in flagged if service_of(name)}
    for name, text, values, places in (
        ("anomaly", "1 while the feature is part of the verdict.", [n in flagged for n in frame.names], all_),
        ("value", "The latest sample.", frame.values[-1].tolist(), all_),
        ("expected", "What the verdict expected.", verdict.expected[-1].tolist(), learned),
        ("lower", "The lower edge of the verdict's band.", verdict.lower[-1].tolist(), learned),
        ("upper", "The upper edge of the verdict's band.", verdict.upper[-1].tolist(), learned),
        ("mean", "Welford's mean.", now.mean.tolist(), learned),
        ("stddev", "Welford's standard deviation.", now.stddev.tolist(), learned),
    ):
        chosen = [values[place] for place in places.values()]
        yield Family(f"hostsigma_feature_{name}", text, chosen, ("feature",), tuple(zip(places)))


def _rules(now: Snapshot) -> Iterator[Family]:
    scores = now.rule_scores()
    flags = {rule: ("rule", rule) in now.flags for rule in scores}
    events = {rule: now.rule_events.get(rule, 0) for rule in scores}
    ready = {rule: not math.isnan(score) for rule, score in scores.items()}
    yield _each("rule", "rule_flag", "The rule's own flag.", flags)
    yield _each("rule", "rule_events_total", "Times that the rule's flag rose.", events)
    yield _each("rule", "rule_score", "The rule's score; above 1 is a breach.", scores)
    yield _each("rule", "rule_ready", "1 while the rule can judge.", ready)

    models = [name for name, rule in now.config.rules.enabled().items() if isinstance(rule, ModelSettings)]
    fits, failures = ({name: counts[name] for name in models} for counts in (now.fits, now.failed_fits))
    yield _each("rule", "rule_fits_total", "Fits of the model that came into use.", fits)
    yield _each("rule", "rule_fit_failures_total", "Fits that failed, timed out or were killed.", failures)

    evidence = {rule: result.evidence for rule, result in now.latest.rules.items()}
    densities = {rule: e.log_density[-1] for rule, e in evidence.items() if e.log_density is not None}
    epsilons = {rule: e.log_epsilon[-1] for rule, e in evidence.items() if e.log_epsilon is not None}
    yield _each("rule", "rule_log_density", "The natural logarithm of p(x).", densities)
    yield _each("rule", "rule_log_epsilon", "The natural logarithm of epsilon.", epsilons)

    by_feature = [rule for rule, result in now.latest.rules.items() if result.feature_flags is not None]
    names = _exported(now, "all")
    pairs = tuple([(rule, name) for rule in by_feature for name in names])
    raised = {key[1:] for key in now.flags if key[0] == "rule"}
    text, values = "The rule's flag for one feature.", [pair in raised for pair in pairs]
    yield Family("hostsigma_rule_feature_flag", text, values, ("rule", "feature"), pairs)


def _agent(now: Snapshot, health: Health) -> Iterator[Family]:
    yield _one("samples_total", "Samples taken.", now.samples)
    yield _one("missed_ticks_total", "Samples that could not be taken on time.", health.missed_ticks)
    yield _one("last_sample_timestamp_seconds", "The latest sample's time.", now.latest.frame.times[-1])
    yield _one("start_time_seconds", "When the agent started.", health.start_time)
    yield _each("collector", "collector_success", "1 while the collector works.", health.collectors)
    yield _one("config_last_reload_successful", "0 if the last reload failed.", health.config_reloaded)
    yield _one("state_last_load_successful", "0 if the saved state could not be used.", health.state_loaded)
    yield _one("state_last_save_successful", "0 while the state cannot be saved.", health.state_saved)
    yield _one("recording_successful", "0 while --record loses samples.", health.recording_written)
    yield _one("records_last_write_successful", "0 while incidents cannot be kept.", health.records_written)
    versions = ((__version__, python_version()),)
    yield Family("hostsigma_build_info", "Always 1.", (1,), ("version", "python_version"), versions)

"""What there is to explain in an incident, the gravest first."""

from collections.abc import Mapping
from dataclasses import dataclass

from agent.features.built_in import service_of
from agent.features.settings import FeatureSettings, Resource, split_name
from agent.incidents.cause import TOPICS
from agent.incidents.harm import Harm
from agent.incidents.incident import Incident, Lead

AWAY = 0.25  # Of the way from what was expected to what was seen.
CALM = 0.75  # Of a limit, where saturation ends too.
HALF_SILENT = 0.5
NEAR_TOP = 0.05  # Of a ceiling: the least rise that could be the reason for running out.


@dataclass(frozen=True)
class Concern:
    feature: str
    settings: FeatureSettings
    resources: tuple[Resource, ...]  # Empty for a fall.
    away_at: float
    harm: Harm | None = None

    @property
    def topic(self) -> str:
        """Concerns with one topic have one explanation."""
        if not self.resources:
            return "work"
        is_apart = self.resources[0] == "space" or service_of(self.feature)
        return f"{TOPICS[self.resources[0]]}:{split_name(self.feature)[0] if is_apart else ''}"

    @property
    def is_lasting_harm(self) -> bool:
        return bool(self.harm and not self.harm.ended)

    @property
    def pace(self) -> float | None:
        """That of the rise which matters, if it is known. What is full already may have filled at any."""
        if not (harm := self.harm) or harm.kind != "exhaustion":
            return None
        return (harm.limit - harm.seen) / harm.seconds_left if harm.seconds_left else 0


def concerns_of(incident: Incident, features: Mapping[str, FeatureSettings]) -> dict[str, list[Concern]]:
    """By topic. Beside a harm, whoever explains a mere surprise would pass for its culprit."""
    named = {split_name(name)[1] for name in incident.features if split_name(name)[0]}
    findings: list[Harm | Lead] = [*incident.harms, *incident.leads]
    concerns = [_concern(each, features[each.feature]) for each in findings if each.feature in features]
    topics: dict[str, list[Concern]] = {}
    for concern in concerns:
        if concern and concern.feature not in named:  # The worst of several devices gives way to them.
            topics.setdefault(concern.topic, []).append(concern)
    has_kills = any(each[0].resources == ("kills",) for each in topics.values())
    return {
        topic: each
        for topic, each in topics.items()
        if each[0].harm or not incident.harms or (has_kills and each[0].resources == ("memory",))
    }


def way_of(finding: Harm | Lead) -> int:
    """1 for a rise, and −1 for a fall."""
    is_fall = finding.kind == "silence" if isinstance(finding, Harm) else finding.seen < finding.expected
    return -1 if is_fall else 1


def away_at(finding: Harm | Lead) -> float:
    """The feature's value from which it is part of the incident."""
    if isinstance(finding, Lead):
        return finding.expected + AWAY * (finding.seen - finding.expected)
    if finding.kind == "exhaustion":
        return finding.seen - NEAR_TOP * finding.limit
    return (HALF_SILENT if finding.kind == "silence" else CALM) * finding.limit


def _concern(finding: Harm | Lead, settings: FeatureSettings) -> Concern | None:
    resources = () if way_of(finding) < 0 else settings.blame or None
    harm = finding if isinstance(finding, Harm) else None
    return (
        None if resources is None else Concern(finding.feature, settings, resources, away_at(finding), harm)
    )

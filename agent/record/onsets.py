"""When each of an incident's features began to move, and when it was at its worst."""

import numpy as np

from agent.accounting.concerns import away_at, way_of
from agent.accounting.ledger import Curve
from agent.accounting.stretch import LULL, find_stretch
from agent.frame import Counts
from agent.incidents.harm import Harm
from agent.incidents.incident import Incident, Lead
from agent.incidents.story import Moment
from agent.record.curves import HIGH, LOW, MEAN, Curves
from agent.schema import MINUTE

FEATURES_TOLD = 6
NOTICED_WITHIN = 5 * MINUTE  # A burst may be over by the time that it opens an incident.


def peak_time(incident: Incident, feature: str, curves: Curves) -> float | None:
    during = curves.between(incident.start - NOTICED_WITHIN, incident.end or np.inf)
    if feature not in during.known_names():
        return None
    way = way_of(incident.finding(feature))
    return during.times.item(np.nanargmax(way * during.of(feature)[HIGH if way > 0 else LOW]))


def onsets(incident: Incident, curves: Curves) -> tuple[Moment, ...]:
    """Of those that were seen calm before. The earliest first."""
    found = []
    for feature in incident.features[:FEATURES_TOLD]:
        if feature not in curves.names:
            continue
        finding, values = incident.finding(feature), curves.of(feature)[MEAN].astype(float)
        way, is_known = way_of(finding), ~np.isnan(values)
        curve = Curve(curves.times[is_known], curves.seconds[is_known], way * values[is_known])
        away = min(way * away_at(finding), way * _loud_at(finding))
        if not len(rows := _first_episode(curve, away, incident.start, finding)):
            continue
        top = rows[curve.values[rows].argmax()]
        if (stretch := find_stretch(Curve(*(part[: top + 1] for part in curve)), away)) and stretch.has_past:
            found.append(Moment(stretch.since, f"{feature} began to {'rise' if way > 0 else 'fall'}"))
    return tuple(sorted(found, key=lambda moment: moment.time))


def _first_episode(curve: Curve, away: float, start: float, finding: Harm | Lead) -> Counts:
    """The rows that are away, up to the first lull. A level that runs out has one, however it wavers."""
    rows = np.flatnonzero((curve.values > away) & (curve.ends >= start - NOTICED_WITHIN))
    if isinstance(finding, Harm) and finding.kind == "exhaustion":
        return rows
    lulls = np.flatnonzero(np.diff(curve.ends[rows]) - curve.seconds[rows][1:] >= LULL)
    return rows[: lulls[0] + 1] if len(lulls) else rows


def _loud_at(finding: Harm | Lead) -> float:
    """Twice as far as the band's edge. A first burst gets there, however much larger a later one is."""
    if isinstance(finding, Harm):
        return away_at(finding)
    return 2 * (finding.upper if way_of(finding) > 0 else finding.lower) - finding.expected

"""When each of an incident's features began to move, and when it was at its worst."""

import numpy as np

from agent.accounting.concerns import away_at, way_of
from agent.accounting.ledger import Curve
from agent.accounting.stretch import find_stretch
from agent.incidents.incident import Incident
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
        if (peak := peak_time(incident, feature, curves)) is None:
            continue
        past, finding = curves.between(-np.inf, peak), incident.finding(feature)
        way, values = way_of(finding), past.of(feature)[MEAN].astype(float)
        is_known = ~np.isnan(values)
        curve = Curve(past.times[is_known], past.seconds[is_known], way * values[is_known])
        if (stretch := find_stretch(curve, way * away_at(finding))) and stretch.has_past:
            found.append(Moment(stretch.since, f"{feature} began to {'rise' if way > 0 else 'fall'}"))
    return tuple(sorted(found, key=lambda moment: moment.time))

"""A replay as a page: its incidents, the worst first and close up, and then the whole of it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from htpy import Node, div, h2, p, section, span, ul

from agent.incidents.incident import Incident
from agent.offline.inputs.history import History
from agent.offline.replay.close_ups import CloseUps, extended, gravity
from agent.pages.chart import LARGE, Episode, Plot
from agent.pages.clock import Clock
from agent.pages.document import file_page
from agent.pages.findings import feature_card
from agent.pages.incident import incident_view
from agent.pages.listing import incident_row
from agent.pipeline import Judgement, Pipeline
from agent.record.curves import NO_CURVES, Curves
from agent.store.archive import Summary

CHARTS = 8
LISTED_INCIDENTS, LISTED_FIRST = 500, 3
SCORE, HIGHEST_SCORE = "score of surprise", 5  # A few huge ones would flatten the threshold.


class Report:
    """Keeps only a few figures for each point of a chart, so its size does not depend on the input's."""

    def __init__(self, history: History, pipeline: Pipeline) -> None:
        self.history = history
        self.clock = Clock(pipeline.settings.timezone, history.timed)
        self.span = history.spool.first, history.spool.last
        self.close_ups, self.scores = CloseUps(history, pipeline), NO_CURVES
        self.incidents, self.blame = list[Incident](), Counter[str]()

    def add(self, judgement: Judgement) -> None:
        self.close_ups.add(judgement)
        times, score = judgement.frame.times, np.minimum(judgement.verdict.score, HIGHEST_SCORE)
        scores = Curves.of_means(times, np.full(len(times), self.history.step), {SCORE: score})
        self.scores = extended(self.scores, scores, self.history)
        for event in judgement.events:
            if event.kind == "closed":
                self._keep(event.incident)

    def page(self, summary: Sequence[str], still_open: Incident | None) -> str:
        if still_open:
            self._keep(still_open)
        records = self.close_ups.worst()
        drawn = {record.story.incident.number for record in records}
        rows = [
            incident_row(
                Summary.of(i)._asdict(), self.clock, f"#incident-{i.number}" if i.number in drawn else None
            )
            for i in sorted(self.incidents, key=gravity, reverse=True)
        ]
        first, rest = rows[:LISTED_FIRST], rows[LISTED_FIRST:]
        zone = f"Times are in {self.clock.zone or self.clock.moment(self.span[1]).split()[-1]}."
        is_cut = len(rows) == LISTED_INCIDENTS
        content = [
            div(".card")[[p[line] for line in summary], self.history.timed and p(".faint")[zone]],
            bool(first) and [h2["Incidents ", span(".faint")["the worst first"]], ul(".card.listing")[first]],
            [incident_view(record, self.clock, is_live=False) for record in records],
            self._whole(),
            bool(rest)
            and [h2["The other incidents", f", up to the {len(rows)}th" * is_cut], ul(".card.listing")[rest]],
        ]
        return file_page(f"Replay of {self.history.source}", content)

    def _keep(self, incident: Incident) -> None:
        self.blame.update({feature: 3 - rank for rank, feature in enumerate(incident.features[:3])})
        self.incidents.append(incident)
        if len(self.incidents) > LISTED_INCIDENTS:
            self.incidents.remove(min(self.incidents, key=gravity))

    def _whole(self) -> Node:
        features = self.close_ups.overview
        strangeness = dict(zip(features.names, features.strangeness().tolist(), strict=True))
        names = sorted(features.known_names(), key=lambda name: (-self.blame[name], -strangeness[name]))
        cards = [self._card(self.scores, name, limit=1) for name in self.scores.known_names()]
        cards += [self._card(features, name) for name in names[:CHARTS]]
        which = f"{min(CHARTS, len(names))} leading features of {len(strangeness)}"
        return section("#whole.story")[
            h2["The whole replay ", span(".faint")[f"{self.clock.span(*self.span)}; {which}"]],
            div(".pair.large")[cards],
        ]

    def _card(self, curves: Curves, name: str, limit: float | None = None) -> Node:
        plot = Plot(curves.only([name]), self.span, LARGE, self.clock, is_live=False)
        episodes = [
            Episode(incident.start, incident.end or self.span[1], incident.tier.name.lower())
            for incident in self.incidents
            if limit or name in incident.features
        ]
        return feature_card(name, [plot.chart(name, episodes, limit), plot.table(name)])

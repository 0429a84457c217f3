"""The records of a replay's worst incidents, as a live agent would have kept them."""

from dataclasses import replace

from agent.incidents.incident import Event, Incident, Tier
from agent.incidents.story import Story
from agent.offline.inputs.history import History
from agent.pages.chart import LARGE
from agent.pipeline import Judgement, Pipeline
from agent.record.curves import NO_CURVES, Curves, join
from agent.record.record import BEFORE, Record, kept_until

CLOSE_UPS = 10
MOST_WAITING = 4000  # Rows of an incident, before they are thinned.


def gravity(incident: Incident) -> tuple[float, ...]:
    """Harm comes before surprise, and the longer harm before the shorter."""
    length = (incident.end or float("inf")) - incident.start
    return incident.tier, length if incident.harms else -1, incident.peak_score


def extended(so_far: Curves, block: Curves, history: History) -> Curves:
    """With as many points as a chart of the whole history needs."""
    point_seconds = max((history.spool.last - history.spool.first) / LARGE, history.step / 2)
    return join([so_far[:-1], join([so_far[-1:], block]).every(point_seconds)])


class CloseUps:
    def __init__(self, history: History, pipeline: Pipeline, least_tier: Tier = Tier.ANOMALY) -> None:
        self._history, self._pipeline, self._least_tier = history, pipeline, least_tier
        self.step, self.records = history.step, list[Record]()  # The worst first.
        self.overview = self._recent = NO_CURVES  # The first is coarse, and of all rows so far.
        self._story: Story | None = None
        self._pieces: list[Curves] = []

    def add(self, judgement: Judgement) -> Curves:
        """Gives its rows."""
        band = judgement.verdict.lower, judgement.verdict.upper
        block = Curves.of_samples(judgement.frame, self.step, band, self._pipeline.feature_settings)
        if self._history.timed:
            self._take(block, judgement.events)
            if incident := self._pipeline.open_incident:
                self._follow(incident)
        self.overview = extended(self.overview, block, self._history)
        return block

    def worst(self) -> list[Record]:
        self._finish()
        return self.records

    def _take(self, block: Curves, events: list[Event]) -> None:
        if self._story:
            self._pieces.append(block)
        for event in events:
            if not (self._story and self._story.incident.number == event.incident.number):
                self._finish()
                self._story = Story(event.incident, self.step)
                self._pieces = [self.overview.before(self._recent), self._recent, block]
            self._story = self._story.after(event)
        self._recent = join([self._recent, block])[-BEFORE:]
        if self._story and block.times.item(-1) >= kept_until(self._story):
            self._finish()

    def _follow(self, incident: Incident) -> None:
        """The open one, as of the last block."""
        self._story = replace(self._story, incident=incident) if self._story else Story(incident, self.step)
        if sum(map(len, self._pieces[1:])) > MOST_WAITING:
            self._pieces = [Record.of(self._story, self._pieces).curves]

    def _finish(self) -> None:
        story, self._story = self._story, None
        if not story or story.incident.tier < self._least_tier:
            return
        if len(self.records) < CLOSE_UPS or gravity(story.incident) > gravity(
            self.records[-1].story.incident
        ):
            record = Record.of(story, (piece.only(story.incident.features) for piece in self._pieces))
            self.records = sorted(
                [*self.records, record], key=lambda r: gravity(r.story.incident), reverse=True
            )
            del self.records[CLOSE_UPS:]

"""The records of a replay's worst incidents, as a live agent would have kept them."""

from dataclasses import replace

from agent.incidents.incident import Event, Incident
from agent.incidents.story import Story
from agent.record.curves import NO_CURVES, Curves, join
from agent.record.record import BEFORE, Record, kept_until

CLOSE_UPS = 10
MOST_WAITING = 4000  # Rows of an incident, before they are thinned.


def gravity(incident: Incident) -> tuple[float, ...]:
    """Harm comes before surprise, and the longer harm before the shorter."""
    length = (incident.end or float("inf")) - incident.start
    return incident.tier, length if incident.harms else -1, incident.peak_score


class CloseUps:
    def __init__(self, step: float) -> None:
        self.step, self.records = step, list[Record]()  # The worst first.
        self._recent = NO_CURVES
        self._story: Story | None = None
        self._pieces: list[Curves] = []

    def add(self, block: Curves, events: list[Event], past: Curves) -> None:
        """`past` is a coarse view of all that came before the block."""
        if self._story:
            self._pieces.append(block)
        for event in events:
            if not (self._story and self._story.incident.number == event.incident.number):
                self._finish()
                self._story = Story(event.incident, self.step)
                self._pieces = [past.before(self._recent), self._recent, block]
            self._story = self._story.after(event)
        self._recent = join([self._recent, block])[-BEFORE:]
        if self._story and block.times.item(-1) >= kept_until(self._story):
            self._finish()

    def follow(self, incident: Incident) -> None:
        """The open one, as of the last block."""
        self._story = replace(self._story, incident=incident) if self._story else Story(incident, self.step)
        if sum(map(len, self._pieces[1:])) > MOST_WAITING:
            self._pieces = [Record.of(self._story, self._pieces).curves]

    def worst(self) -> list[Record]:
        self._finish()
        return self.records

    def _finish(self) -> None:
        story, self._story = self._story, None
        has_room = len(self.records) < CLOSE_UPS
        if story and (has_room or gravity(story.incident) > gravity(self.records[-1].story.incident)):
            record = Record.of(story, (piece.only(story.incident.features) for piece in self._pieces))
            self.records = sorted(
                [*self.records, record], key=lambda r: gravity(r.story.incident), reverse=True
            )
            del self.records[CLOSE_UPS:]

"""A record that may still grow. It is held packed, in a twentieth of the memory."""

import socket
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from agent.accounting.ledger import Ledger
from agent.incidents.incident import Incident
from agent.incidents.story import Moment, Story
from agent.record.curves import NO_CURVES
from agent.record.ledgers import far_past
from agent.record.record import Record
from agent.store.record_format import pack_curves, unpack_curves


class Draft(NamedTuple):
    story: Story
    pieces: tuple[bytes, ...] = ()  # Each is the features' curves, and then those of what the culprits used.

    @property
    def number(self) -> int:
        return self.story.incident.number

    def record(self) -> Record:
        pieces = list(map(unpack_curves, self.pieces))
        usage = [curves for piece in pieces for curves in piece[1:]]
        return Record.of(self.story, [piece[0] for piece in pieces], usage)

    def thinned(self) -> Draft:
        """In one piece, as its file has it."""
        if len(self.pieces) <= 1:
            return self
        record = self.record()
        return Draft(record.story, (pack_curves([record.curves, *record.usage]),))

    def with_incident(self, incident: Incident) -> Draft:
        if incident is self.story.incident:
            return self
        return self._replace(story=replace(self.story, incident=incident))

    def with_news(self, moment: Moment) -> Draft:
        return self._replace(story=self.story.with_news(moment))

    def with_piece(self, piece: bytes) -> Draft:
        return self._replace(pieces=(*self.pieces, piece))


def begin(incident: Incident, step: float, recent: Iterable[bytes], ledger: Ledger) -> Draft:
    """With the features' recent past, and what the ledger knows of the days before that."""
    pieces = tuple(recent)
    oldest = next((curves for piece in pieces if len(curves := unpack_curves(piece)[0])), NO_CURVES)
    story = Story(incident, step, socket.gethostname())
    return Draft(story, (pack_curves([far_past(ledger).before(oldest)]), *pieces))


def without_usage(piece: bytes) -> bytes:
    """One incident's culprits are nothing to the next."""
    features, *usage = unpack_curves(piece)
    return pack_curves([features]) if usage else piece


def end_of(*pieces: bytes) -> float | None:
    """The time of the last sample in them."""
    features = (unpack_curves(piece)[0] for piece in reversed(pieces))
    return next((curves.times.item(-1) for curves in features if len(curves)), None)

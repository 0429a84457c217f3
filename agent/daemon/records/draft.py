"""A record that still grows. It is held packed, in a twentieth of the memory."""

from typing import NamedTuple

from agent.accounting.ledger import Ledger
from agent.daemon.records.ledgers import far_past
from agent.incidents.story import Story
from agent.record.curves import NO_CURVES, Curves
from agent.record.record import Record
from agent.store.archive import Filed
from agent.store.record_format import pack_curves, unpack_curves


class Draft(NamedTuple):
    story: Story
    pieces: tuple[bytes, ...]  # Each is the features' curves, and then those of what the culprits used.

    def record(self, *latest: Curves) -> Record:
        pieces = list(filter(None, map(unpack_curves, self.pieces)))
        usage = [curves for piece in pieces for curves in piece[1:]]
        return Record.of(self.story, [*(piece[0] for piece in pieces), *latest], usage)

    def filed(self) -> Filed:
        record = self.record()
        return Filed(record.story, pack_curves([record.curves, *record.usage]))

    def with_piece(self, piece: bytes) -> "Draft":
        return self._replace(pieces=(*self.pieces, piece))


def begin(story: Story, recent: tuple[bytes, ...], ledger: Ledger) -> Draft:
    """With the recent past, and what the ledger knows of the days before that."""
    oldest = next((curves for piece in recent if len(curves := unpack_curves(piece)[0])), NO_CURVES)
    return Draft(story, (pack_curves([far_past(ledger).before(oldest)]), *recent))

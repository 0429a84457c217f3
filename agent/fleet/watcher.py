"""One poll after another, and what the last one left for the metrics and the page."""

import logging
from dataclasses import dataclass

from agent.config.advice import advice
from agent.errors import UserError
from agent.fleet.peers import compare
from agent.fleet.roster import Group, Peer, Roster
from agent.fleet.settings import FleetConfig
from agent.fleet.survey import Survey
from agent.frame import rows_in

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class View:
    time: float = 0  # Of the last whole answer.
    groups: tuple[Group, ...] = ()
    peers: tuple[Peer, ...] = ()  # Ranked.


class Watcher:
    """Needs no state on disk: its first poll goes over the recent past, and finds the outliers again."""

    def __init__(self, config: FleetConfig) -> None:
        self._settings, self._survey = config.fleet, Survey(config)
        for warning in advice(config.as_for_one_host(), self._survey.features.columns):
            log.warning("%s", warning)
        self._roster: Roster | None = None

    def poll(self, time: float) -> View:
        """Raises UserError, and then nothing has changed."""
        settings, roster = self._settings, self._roster or Roster()
        if not (now := self._survey.take(time)):
            raise UserError("no host matches; check fleet.preset, fleet.selector and the clocks")
        past = 0 if self._roster else rows_in(settings.sustain + settings.hold, settings.interval)
        before = {key for key, peer in roster.peers.items() if peer.flagged}
        for back in range(past, -1, -1):
            moment = time - back * settings.interval
            tables = self._survey.take(moment) if back else now
            groups = {name: compare(self._survey.features, table, settings) for name, table in tables.items()}
            roster.update(moment, groups, settings)
        self._roster = roster
        _announce(before, roster)
        return View(time, tuple(roster.groups), tuple(roster.ranked()))


def _announce(before: set[tuple[str, str]], roster: Roster) -> None:
    flagged = {key: peer for key, peer in roster.peers.items() if peer.flagged}
    for group, host in sorted(flagged.keys() - before):
        leads = "; ".join(map(str, flagged[group, host].leads))
        log.warning("%s is unlike its peers in %s: %s", host, group, leads)
    for group, host in sorted(before - flagged.keys()):
        peer = roster.peers.get((group, host))
        fate = "is like its peers again" if peer and peer.score is not None else "can no longer be judged"
        log.info("%s of %s %s", host, group, fate)

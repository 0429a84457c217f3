"""One poll after another, and what the last one left for the metrics and the page."""

import logging
from dataclasses import dataclass

from agent.config.advice import advice
from agent.errors import UserError
from agent.fleet.hosts.watch import Watch
from agent.fleet.hosts.watched import HostView
from agent.fleet.peers import compare
from agent.fleet.queries import FleetQueries
from agent.fleet.settings import FleetConfig
from agent.fleet.tracker import Group, Peer, PeerTracker
from agent.frame import rows_in

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Snapshot:
    time: float = 0  # Of the last whole answer.
    groups: tuple[Group, ...] = ()
    peers: tuple[Peer, ...] = ()  # Ranked.
    hosts: tuple[HostView, ...] | None = None  # If they have their own verdicts.


class Poller:
    """Its first poll goes over the recent past, and finds the outliers again. The `watch` outlives it."""

    def __init__(self, config: FleetConfig, watch: Watch | None = None) -> None:
        self.config, self._settings, self._queries, self._watch = (
            config,
            config.fleet,
            FleetQueries(config),
            watch,
        )
        self.url = config.fleet.prometheus.url
        for warning in advice(config.as_for_one_host(), self._queries.features.columns):
            log.warning("%s", warning)
        self._tracker: PeerTracker | None = None

    def poll(self, time: float) -> Snapshot:
        """Raises UserError, and then the peers are as they were."""
        settings, features, tracker = self._settings, self._queries.features, self._tracker or PeerTracker()
        if self._watch and not self._tracker:
            self._watch.configure(self.config, self._queries)
        if not (now := self._queries.take(time)):
            raise UserError("no host matches; check fleet.preset, fleet.selector and the clocks")
        if self._watch:
            rows = {
                (group, host): row
                for group, table in now.items()
                for host, row in zip(table.hosts, table.values, strict=True)
            }
            self._watch.take(time, rows)
        past = 0 if self._tracker else rows_in(settings.sustain + settings.hold, settings.interval)
        before = {key for key, peer in tracker.peers.items() if peer.flagged}
        for back in range(past, -1, -1):
            moment = time - back * settings.interval
            tables = self._queries.take(moment) if back else now
            groups = {name: compare(features, table, settings) for name, table in tables.items()}
            tracker.update(moment, groups, settings)
        self._tracker = tracker
        _announce(before, tracker)
        return Snapshot(time, tuple(tracker.groups), tuple(tracker.ranked()))


def _announce(before: set[tuple[str, str]], tracker: PeerTracker) -> None:
    flagged = {key: peer for key, peer in tracker.peers.items() if peer.flagged}
    for group, host in sorted(flagged.keys() - before):
        leads = "; ".join(map(str, flagged[group, host].leads))
        log.warning("%s is unlike its peers in %s: %s", host, group, leads)
    for group, host in sorted(before - flagged.keys()):
        peer = tracker.peers.get((group, host))
        fate = "is like its peers again" if peer and peer.score is not None else "can no longer be judged"
        log.info("%s of %s %s", host, group, fate)

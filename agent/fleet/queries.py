"""Ask Prometheus for every host's features at one moment: one query a feature, however many hosts."""

from itertools import compress

import numpy as np

from agent.errors import UserError
from agent.fleet.peers import Table, peer_features
from agent.fleet.settings import MAX_HOSTS, FleetConfig
from agent.sources.prometheus.client import Prometheus
from agent.sources.prometheus.queries import Queries
from agent.sources.prometheus.reply import Series


class FleetQueries:
    def __init__(self, config: FleetConfig) -> None:
        self._settings = fleet = config.fleet
        self._prometheus = Prometheus(fleet.prometheus)
        labels = (fleet.host_label, *fleet.group_by)
        self._queries = {
            n: q.text
            for n, q in Queries(fleet.preset, fleet.queries, fleet.selector or "", fleet.window, labels)
            .of_all_hosts()
            .items()
        }
        self.features = features = peer_features(tuple(self._queries), config)
        self._needed = set(compress(features.names, features.judged_by_rules))
        if not self._needed:
            raise UserError("no feature has `mode: judge`")
        for name, expression in reversed(features.derived.items()):
            self._needed.update(expression.inputs if name in self._needed else ())

    def take(self, time: float) -> dict[str, Table]:
        """Each group's table. Anything short of a whole answer is a UserError."""
        groups: dict[str, dict[str, list[float]]] = {}
        for column, (feature, query) in enumerate(self._queries.items()):
            for (group, host), value in self._ask(feature, query, time).items():
                hosts = groups.setdefault(group, {})
                if host not in hosts:
                    hosts[host] = [np.nan] * len(self._queries)
                hosts[host][column] = value
            if sum(map(len, groups.values())) > MAX_HOSTS:
                raise UserError(f"over {MAX_HOSTS:,} hosts match; split them with fleet.selector")
        return {
            group: Table(list(rows), np.array(list(rows.values()))) for group, rows in sorted(groups.items())
        }

    def _ask(self, feature: str, query: str, time: float) -> dict[tuple[str, str], float]:
        if feature not in self._needed:
            return {}
        try:
            reply = self._prometheus.query(query, time)
            if reply.warnings:
                raise UserError(f"the answer may be partial: {reply.warnings[0]}")
            values = {
                self._identify(series): series.values.item(-1)
                for series in reply.series
                if len(series.values)
            }
            if len(values) < len(reply.series):
                raise UserError(f"there must be one series for each {self._settings.host_label} of a group")
        except UserError as error:
            raise UserError(f"{feature}: {error}") from None
        return values

    def _identify(self, series: Series) -> tuple[str, str]:
        labels, settings = series.labels, self._settings
        if settings.host_label not in labels:
            raise UserError(f"a series lacks the label {settings.host_label}; see fleet.host_label")
        group = ",".join([f"{label}={labels.get(label, '')}" for label in settings.group_by])
        return group or "all", labels[settings.host_label]

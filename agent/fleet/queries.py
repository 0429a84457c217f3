"""Ask Prometheus for every host's features: one query a feature, however many hosts."""

import re
from collections.abc import Mapping
from itertools import compress

import numpy as np

from agent.errors import UserError
from agent.fleet.peers import Table, peer_features
from agent.fleet.settings import MAX_HOSTS, FleetConfig
from agent.frame import Array, Mask
from agent.sources.prometheus.client import Prometheus
from agent.sources.prometheus.fetching import fetch
from agent.sources.prometheus.queries import LABEL_NAME, Host, Queries, Query
from agent.sources.prometheus.reply import Series

Key = tuple[str, str]  # A host's group, and its name.


class FleetQueries:
    """Anything short of a whole answer is a UserError."""

    def __init__(self, config: FleetConfig) -> None:
        self._settings = fleet = config.fleet
        self._prometheus = Prometheus(fleet.prometheus)
        labels = (fleet.host_label, *fleet.group_by)
        self._queries = Queries(fleet.preset, fleet.queries, fleet.selector or "", fleet.window, labels)
        self.names = self._queries.names
        self.features = features = peer_features(self.names, config)
        if not features.judged_by_rules.any():
            raise UserError("no feature has `mode: judge`")
        self._needed = set(compress(features.names, features.judged_by_rules | fleet.judge_hosts))
        for name, expression in reversed(features.derived.items()):
            self._needed.update(expression.inputs if name in self._needed else ())
        # A query of the user's own may go on answering for a host that has died.
        self._signs_of_life = np.isin(
            self.names, list(self._queries.preset_names & self._needed or self.names)
        )
        self._labels: dict[str, Host] = {}  # Of each group.

    def take(self, time: float) -> dict[str, Table]:
        """Each group's table."""
        groups: dict[str, dict[str, list[float]]] = {}
        for feature, query in self._only_needed(self._queries.of_all_hosts()).items():
            column = self.names.index(feature)
            for (group, host), value in self._ask(feature, query, time).items():
                hosts = groups.setdefault(group, {})
                if host not in hosts:
                    hosts[host] = [np.nan] * len(self.names)
                hosts[host][column] = value
            if sum(map(len, groups.values())) > MAX_HOSTS:
                raise UserError(f"over {MAX_HOSTS:,} hosts match; split them with fleet.selector")
        return {
            group: Table(list(rows), np.array(list(rows.values()))) for group, rows in sorted(groups.items())
        }

    def take_history(self, times: Array, only: Key | None) -> dict[Key, Array]:
        """Each host's rows at these times, which are an interval apart. `only` must have been in a poll."""
        step, tables = self._settings.interval, dict[Key, Array]()
        host = only and {self._settings.host_label: only[1], **self._labels[only[0]]}
        queries = self._only_needed(self._queries.of_one_host(host) if host else self._queries.of_all_hosts())
        span = times.item(0), times.item(-1) + step / 2
        for feature, series in fetch(
            self._prometheus, queries, span, step, lambda _, page: page.require_whole()
        ):
            if (key := self._identify(series)) not in tables:
                tables[key] = np.full((len(times), len(self.names)), np.nan)
            # A server that caches may have moved the points to multiples of the step.
            rows = np.rint((series.times - times[0]) / step).astype(int).clip(0, len(times) - 1)
            tables[key][rows, self.names.index(feature)] = series.values
        return tables

    def is_group(self, name: str) -> bool:
        """Whether these settings could give it that name."""
        any_values = dict.fromkeys(self._settings.group_by, rf"((?!,{LABEL_NAME}=).)*")
        return bool(re.fullmatch(self._group_name(any_values), name))

    def is_reporting(self, rows: Array) -> Mask:
        return (self._signs_of_life & (rows == rows)).any(-1)

    def _only_needed(self, queries: Mapping[str, Query]) -> dict[str, Query]:
        return {feature: query for feature, query in queries.items() if feature in self._needed}

    def _ask(self, feature: str, query: Query, time: float) -> dict[Key, float]:
        try:
            reply = self._prometheus.query(query.text, time)
            reply.require_whole()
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

    def _identify(self, series: Series) -> Key:
        labels, settings = series.labels, self._settings
        if settings.host_label not in labels:
            raise UserError(f"a series lacks the label {settings.host_label}; see fleet.host_label")
        group = self._group_name(labels)
        if group not in self._labels:
            self._labels[group] = {label: labels.get(label, "") for label in settings.group_by}
        return group, labels[settings.host_label]

    def _group_name(self, labels: Mapping[str, str]) -> str:
        return ",".join([f"{label}={labels.get(label, '')}" for label in self._settings.group_by]) or "all"

"""Feed every host's pipeline: from each poll, and from history until it is up to date.

One thread does the work. Any may read `views`, and call `finish`.
"""

import logging
import math
import threading
import time
from dataclasses import replace

import numpy as np

from agent.errors import UserError
from agent.fleet.hosts.states import HostStates
from agent.fleet.hosts.watched import SAVE_SOON, HostView, Watched
from agent.fleet.queries import FleetQueries, Key
from agent.fleet.settings import MAX_JUDGED_HOSTS, FleetConfig
from agent.frame import Array, Frame, rows_in
from agent.incidents.incident import Tier
from agent.pipeline import Pipeline, State
from agent.schema import DAY, HOUR
from agent.sources.prometheus.reply import PAGE_POINTS
from agent.store.checks import check_state
from agent.text import local_time

ROWS_FOR_ALL = 60  # A longer gap is fetched host by host, which needs little memory on either side.
REQUEST_ROWS = 200  # Asking for one host by itself costs about as much as this many of its rows.
PATIENCE = 3  # Fetches of a host's history that may fail, before half of it is given up at each.
PATIENCE_FOR_ALL = 10  # With so many failures in a row, it is not that host's history alone.
REFILL = 3 * HOUR  # Read again after a change of the interval, for the forecasts and the warm-up.
EXIT_SECONDS = 20

log = logging.getLogger(__name__)


class Watch:
    _queries: FleetQueries

    def __init__(self, states: HostStates) -> None:
        self.states, self.views = states, tuple[HostView, ...]()
        self._hosts: dict[Key, Watched] = {}
        self._lock = threading.Lock()  # For the pipelines. It is never held while Prometheus is asked.
        self._time, self._prune_at = 0.0, 0.0  # The first is that of the last poll.
        self._config: FleetConfig | None = None
        self._failures_in_a_row = 0

    def configure(self, config: FleetConfig, queries: FleetQueries) -> None:
        """Before the first poll, and after each reload."""
        with self._lock:
            before, self._config, self._queries = self._config, config, queries
            self._fleet, self._step, self._settings = (
                config.fleet,
                config.fleet.interval,
                config.as_for_one_host(),
            )
            if not before:
                self._recall()
            elif (before.fleet.host_label, before.fleet.group_by) != (
                config.fleet.host_label,
                config.fleet.group_by,
            ):
                self._hosts.clear()  # They all have other keys now.
            elif before != config:
                for host in self._hosts.values():
                    host.pipeline = self._pipeline(host.pipeline.state(), host.until)

    def take(self, now: float, rows: dict[Key, Array]) -> None:
        """Each host's row of a poll. Raises UserError."""
        rows = {key: row for key, row in rows.items() if self._queries.is_reporting(row)}
        if len(rows) > MAX_JUDGED_HOSTS:
            raise UserError(
                f"over {MAX_JUDGED_HOSTS:,} hosts match; split them, or turn fleet.judge_hosts off"
            )
        with self._lock:
            self._time, times = now, np.array([now])
            for key in self._hosts.keys() - rows.keys():
                self._miss(self._hosts[key])
            for key, row in rows.items():
                host = self._hosts.get(key) or self._admit(key)
                host.missed_polls, host.until = 0, max(host.until, now - self._fleet.history - self._step)
                if self._rows_behind(host) <= 1:
                    self._judge(host, times, row[None].copy())
            self._show()

    def do_a_chore(self) -> bool:
        """One short piece of the work between polls. False if there is none, or it should wait a poll."""
        hosts = self._hosts.values()
        if due := next((host for host in hosts if host.save_at <= host.verdict.time == self._time), None):
            with self._lock:
                self._save(due)
            return True
        if behind := [host for host in hosts if not host.missed_polls and host.until < self._time]:
            return self._catch_up(behind)
        if self._time > self._prune_at:
            self._prune_at = self._time + DAY
            self.states.prune()
        return False

    def finish(self) -> None:
        """Those with the most to lose first. The others fetch what they lack at the next start."""
        deadline = time.monotonic() + EXIT_SECONDS
        if self._lock.acquire(timeout=EXIT_SECONDS / 2):  # For good.
            for host in sorted(self._hosts.values(), key=lambda each: (-each.verdict.tier, each.saved_until)):
                if host.until != host.saved_until and not (time.monotonic() < deadline and self._save(host)):
                    break
            self.states.close()

    def _recall(self) -> None:
        """Raised flags are up again before Prometheus has answered, and even if their hosts have gone."""
        recently = max(self._fleet.forget_after, SAVE_SOON)
        keys = [key for key in self.states.saved_within(recently) if self._queries.is_group(key[0])]
        for key in keys[:MAX_JUDGED_HOSTS]:
            host = self._admit(key)
            host.missed_polls = 1
            if host.pipeline.tier >= Tier.WARNING and host.until >= time.time() - recently:
                host.publish()
        self._show()

    def _admit(self, key: Key) -> Watched:
        names = self._queries.names
        try:
            if state := self.states.load(key):
                blank = Frame(np.array([time.time()]), np.full((1, len(names)), np.nan), names)
                check_state(self._settings, self._step, state, blank)
        except UserError as error:
            log.error("%s is learned afresh, as its state cannot be used: %s", key[1], error)
            self.states.set_aside(key)
            state = None
        until = float(np.fmax(state.last_time if state else np.nan, 0))
        if state and not state.suits(self._step):
            state, until = replace(state, incidents=()), until - REFILL
        host = self._hosts[key] = Watched(key, self._pipeline(state, until), until)
        if state:
            host.note_save(until, has_saved=True)
        return host

    def _pipeline(self, state: State | None, until: float) -> Pipeline:
        pipeline = Pipeline(self._settings, self._step, state)
        if state:
            pipeline.drop_muted(self._queries.names, until)
        return pipeline

    def _miss(self, host: Watched) -> None:
        host.missed_polls += 1
        if host.missed_polls == 1:
            log.info("%s of %s has stopped reporting", host.key[1], host.key[0])
        if host.missed_polls > rows_in(self._fleet.forget_after, self._step):
            if host.until != host.saved_until and host.verdict.time:
                self._save(host)
            del self._hosts[host.key]

    def _rows_behind(self, host: Watched) -> int:
        return math.floor((self._time - host.until) / self._step + 0.5)

    def _catch_up(self, behind: list[Watched]) -> bool:
        near = [
            host for host in behind if self._rows_behind(host) <= ROWS_FOR_ALL and not host.failed_fetches
        ]
        rows = max(map(self._rows_behind, near), default=0)
        only = None
        if len(near) * (rows + REQUEST_ROWS) <= len(self._hosts) * rows or len(near) < 2:
            first = min(behind, key=lambda each: (each.failed_fetches, -each.verdict.tier, -each.until))
            near, only, rows = [first], first.key, max(1, self._rows_behind(first))
        times = self._time - self._step * np.arange(rows - 1, max(rows - PAGE_POINTS, 0) - 1, -1)
        try:
            tables = self._queries.take_history(times, only)
        except UserError as error:
            self._note_failure(near, error)
            return False
        self._failures_in_a_row = 0
        with self._lock:
            for host in near:
                is_new = times > min(host.until + self._step / 2, self._time - self._step / 2)
                table = tables.get(host.key, np.full((len(times), len(self._queries.names)), np.nan))
                self._judge(host, times[is_new], table[is_new])
            self._show()
        return True

    def _note_failure(self, hosts: list[Watched], error: UserError) -> None:
        """Old data may stay out of reach, and that must not keep a host from being watched."""
        log.warning(
            "the history of %s could not be read: %s",
            hosts[0].key[1] if len(hosts) == 1 else "the hosts",
            error,
        )
        for host in hosts:
            host.failed_fetches += 1
            if host.failed_fetches >= PATIENCE:
                host.until += self._step * math.ceil(self._rows_behind(host) / 2)
                log.warning("%s goes without its history up to %s", host.key[1], local_time(host.until))
        self._failures_in_a_row += 1
        if self._failures_in_a_row >= PATIENCE_FOR_ALL:
            halfway = self._time - self._step * (self._rows_behind(hosts[0]) // 2)
            log.warning("all hosts go without their history up to %s", local_time(halfway))
            for host in self._hosts.values():
                host.until = host.until if host.missed_polls else max(host.until, halfway - self._step)

    def _judge(self, host: Watched, times: Array, values: Array) -> None:
        is_there = self._queries.is_reporting(values)
        try:
            host.judge(Frame(times[is_there], values[is_there], self._queries.names), times.item(-1))
        except MemoryError:
            raise
        except Exception:  # One host's state must not blind the others.
            log.exception("judging %s failed, so it is learned afresh", host.key[1])
            self.states.set_aside(host.key)
            host.pipeline, host.until = Pipeline(self._settings, self._step), self._time
            return
        if host.until == self._time:
            before = host.verdict.tier
            host.publish()
            _announce(host, before)

    def _save(self, host: Watched) -> bool:
        has_saved = self.states.save(host.key, host.pipeline.state())
        host.note_save(self._time, has_saved)
        return has_saved

    def _show(self) -> None:
        self.views = tuple(host.view(self._time) for _, host in sorted(self._hosts.items()))


def _announce(host: Watched, before: Tier) -> None:
    (group, name), (tier, incident, _) = host.key, host.verdict
    if incident and tier > max(before, Tier.ANOMALY):
        log.warning(
            "%s of %s is %s: %s",
            name,
            group,
            "critical" if tier == Tier.CRITICAL else "a warning",
            incident.explain(),
        )
    elif tier < Tier.WARNING <= before:
        log.info("%s of %s has recovered", name, group)

"""Poll on a schedule and serve the results, until told to stop."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from agent import __version__
from agent.errors import ConfigError, UserError
from agent.fleet.hosts.states import HostStates
from agent.fleet.hosts.watch import Watch
from agent.fleet.page import fleet_page, title_of
from agent.fleet.poller import Poller, Snapshot
from agent.fleet.report import Health, families, status_report
from agent.fleet.settings import FleetConfig
from agent.frame import rows_in
from agent.pages import STATIC
from agent.runtime.control import ControlSocket, own_folder
from agent.runtime.reloads import Reloads
from agent.runtime.schedule import Schedule
from agent.runtime.signals import Signals
from agent.runtime.systemd import notify
from agent.runtime.worker import Worker
from agent.schema import MINUTE
from agent.web.exposition import metrics_route
from agent.web.routes import Routes, health_routes, json_route, page_routes
from agent.web.server import Server

LONGEST_BACK_OFF = OVERDUE_AFTER = 5 * MINUTE

log = logging.getLogger(__name__)


class FleetService:
    """Polls run on a thread, so a slow Prometheus delays neither the watchdog nor a reload nor the exit."""

    def __init__(self, load_config: Callable[[], FleetConfig], folder: Path | None = None) -> None:
        self._load_config, config = load_config, load_config()
        self._watch = None
        if config.fleet.judge_hosts:
            folder = folder or own_folder("hostsigma-fleet")
            self._watch = Watch(HostStates(folder))
        self._poller, self._last = _poller(config, self._watch), Snapshot()
        self._health, self._reloads, self._folder = Health(time.time()), Reloads(self._apply_config), folder
        self._schedule, self._worker = Schedule(config.fleet.interval), Worker("polls", backlog=1)
        self._back_off = self._ticks_to_skip = 0
        self._is_polling = False  # Or about to, once the chore at hand is done.
        self._server = Server(config.web, self._routes())

    def run(self, signals: Signals) -> None:
        if self._folder:
            self._take_commands(self._folder)
        with self._server:
            log.info("hostsigma %s is serving %s for a fleet", __version__, self._server.url)
            notify("READY=1")
            self._schedule.run(signals, self._tick, self._reloads.run)
        if self._watch:
            self._watch.finish()
        log.info("stopped")

    def _tick(self, now: float) -> None:
        if self._is_polling:
            return
        if self._ticks_to_skip:
            self._ticks_to_skip -= 1
        else:
            self._is_polling = True
            if not self._worker.submit(partial(self._work, now)):
                self._is_polling = False

    def _work(self, now: float) -> None:
        try:
            self._poll(now)
        finally:
            self._is_polling = False
        while self._watch and not (self._is_polling or self._health.error) and self._watch.do_a_chore():
            pass

    def _poll(self, now: float) -> None:
        started, cause = time.monotonic(), None
        try:
            self._last = self._poller.poll(now)
        except UserError as error:
            cause = str(error)
        except Exception:
            log.exception("a poll went wrong")
            cause = "an internal error, which the log describes"
        if cause and cause != self._health.error:
            log.error("the flags stay as they are, as a poll failed: %s", cause)
        elif self._health.error and not cause:
            log.info("Prometheus answers again")
        longest = rows_in(LONGEST_BACK_OFF, self._schedule.interval)
        self._back_off = min(2 * self._back_off or 1, longest) if cause else 0
        self._ticks_to_skip = max(0, self._back_off - 1)
        failures = self._health.failures + bool(cause)
        self._health = Health(self._health.start_time, cause, failures, time.monotonic() - started)

    def _apply_config(self) -> None:
        config = self._load_config()
        if config.fleet.interval != self._schedule.interval:
            raise ConfigError("fleet.interval: a change needs a restart")
        if config.fleet.judge_hosts != bool(self._watch):
            raise ConfigError("fleet.judge_hosts: a change needs a restart")
        poller, access = _poller(config, self._watch), self._server.access_for(config.web)
        self._server.admit_by(access)
        self._poller, self._ticks_to_skip = poller, 0

    def _take_commands(self, folder: Path) -> None:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            ControlSocket(folder, {"reload": self._reloads.request}).open()
        except OSError as error:
            log.error("`hostsigma reload` will not work: %s: %s", folder, error.strerror)

    def _state(self) -> tuple[Snapshot, Health]:
        last, health = self._last, replace(self._health, config_reloaded=self._reloads.succeeded)
        if self._watch:
            last = replace(last, hosts=self._watch.views)
            health = replace(health, state_saved=self._watch.states.save_succeeded)
        # Queries that each end just within the timeout make a poll that takes half an hour and never fails.
        if last.time and time.time() > last.time + self._schedule.interval + OVERDUE_AFTER:
            health = replace(health, error=health.error or "the poll is overdue, as Prometheus is slow")
        return last, health

    def _status(self) -> dict[str, Any]:
        return status_report(*self._state(), self._poller.url)

    def _routes(self) -> Routes:
        return {
            "/metrics": metrics_route(lambda: families(*self._state())),
            "/api/status": json_route(self._status),
            **page_routes(
                lambda: fleet_page(self._status(), self._poller.config.timezone),
                lambda: title_of(self._status()),
                STATIC,
            ),
            **health_routes(is_healthy=self._schedule.is_ticking, is_ready=lambda: self._last.time > 0),
        }


def _poller(config: FleetConfig, watch: Watch | None) -> Poller:
    try:
        return Poller(config, watch)
    except UserError as error:
        raise ConfigError(str(error)) from None

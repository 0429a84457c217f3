"""Wire the parts together, and run them until told to stop."""

import gc
import logging
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from agent import __version__
from agent.config.advice import advice
from agent.config.settings import Config
from agent.daemon.blocks import CALM_BLOCKS, block_rows
from agent.daemon.caretaker import Caretaker
from agent.daemon.judging.monitor import Monitor, Snapshot
from agent.daemon.outputs.metrics import Health, families
from agent.daemon.outputs.report import status_report, with_history
from agent.daemon.outputs.routes import incident_routes
from agent.daemon.records.desk import Desk
from agent.daemon.storage.checkpoints import Checkpoints
from agent.daemon.storage.folder import StateFolder
from agent.daemon.storage.handover import hand_over, take_over
from agent.daemon.storage.recorder import Recorder
from agent.daemon.storage.startup import starting_state
from agent.durations import format_duration
from agent.errors import SHORTAGES, ConfigError
from agent.frame import Frame
from agent.pages import STATIC
from agent.pipeline import State
from agent.runtime.control import Commands
from agent.runtime.heap import give_back_freed_memory, share_one_heap
from agent.runtime.reloads import Reloads
from agent.runtime.residency import stay_resident
from agent.runtime.schedule import Schedule
from agent.runtime.signals import Signals
from agent.runtime.systemd import notify
from agent.sources.host.sampler import HostSampler
from agent.store.checks import try_out
from agent.web.exposition import metrics_route
from agent.web.routes import Routes, health_routes, json_route, page_routes
from agent.web.server import Server

FIRST_SAVE_SECONDS = 2  # The longest that a slow disk may delay the start.

log = logging.getLogger(__name__)


class Agent:
    """`load_config` is called again for each reload."""

    def __init__(
        self, load_config: Callable[[], Config], folder: Path, initial: Path | None, recorder: Recorder | None
    ) -> None:
        share_one_heap()
        self._load_config, self._recorder = load_config, recorder
        self._config = config = load_config()
        self._schedule = Schedule(config.sampling.interval)
        self._block_rows = block_rows(config.sampling.interval)
        self._calm_rows = block_rows(config.sampling.interval, CALM_BLOCKS)
        self._judging = threading.RLock()  # Held to add a row, and to judge those that wait.
        self._start_time, self._reloads = time.time(), Reloads(self._apply_config)
        self._folder = StateFolder(folder)
        take_over(folder)
        self._desk = desk = Desk(folder, config)
        self._server = Server(config.web, self._routes())
        saved = self._folder.load()
        self._sampler = HostSampler(config.sampling, known=saved.features if saved else ())
        # The ticks that the sampler has put off: when each was due, and came by the monotonic clock.
        self._unsampled: list[tuple[float, float]] = []
        self._last_row_at = time.monotonic()
        self._failure: Exception | None = None
        self._times: list[float] = []
        self._rows: list[list[float]] = []

        self._names, values = self._sampler.sample()
        first = Frame(np.array([round(time.time(), 3)]), np.array([values]), self._names)
        state = starting_state(config, self._folder, saved, initial, first)
        self._checkpoints = Checkpoints(self._folder, config.state.save_interval)
        state, pause_for = desk.resume(state, first), self._folder.maintenance_left()
        self._monitor = Monitor(
            config, state, first, pause_for, self._checkpoints, desk.keeper, desk.expected
        )
        if self._folder.awaits_save:
            self._checkpoints.save(self._monitor.state(), wait=FIRST_SAVE_SECONDS)
        commands: Commands = {
            "status": self._status,
            "maintenance": self._pause,
            "relearn": self._relearn,
            "reload": self._reloads.request,
            **desk.commands(self._monitor.expect),
        }
        self._caretaker = Caretaker(self._checkpoints, self._monitor, commands, desk.answers, self._calm_rows)
        if recorder:
            recorder.add(first)

    def run(self, signals: Signals) -> int:
        """Gives the exit code."""
        with self._server:
            url, folder = self._server.url, self._folder.path
            log.info("hostsigma %s is serving %s with its state in %s", __version__, url, folder)
            self._advise()
            gc.freeze()  # What there is by now stays, so the collector need never search it.
            give_back_freed_memory()
            stay_resident()
            notify("READY=1")
            self._schedule.run(signals, self._tick, self._reloads.run, first_after=self._schedule.interval)
        self._take_samples()
        self._judge()
        self._monitor.finish()
        if self._recorder:
            self._recorder.finish()
        if self._caretaker.wants_restart:
            state = self._folder.with_origin(self._monitor.state())
            hand_over(state, self._desk.expected, self._monitor.snapshot().maintenance_end)
            return os.EX_TEMPFAIL
        self._checkpoints.finish(self._monitor.state())
        log.info("stopped")
        return os.EX_OK

    def _tick(self, now: float) -> None:
        if self._failure:
            raise self._failure
        self._unsampled.append((now, time.monotonic()))
        if len(self._unsampled) >= self._block_rows or not self._sampler.put_off():
            self._take_samples()
            self._judge(self._calm_rows if self._monitor.is_calm else 1)

    def _take_samples(self) -> None:
        """On the main loop alone."""
        ticks, self._unsampled = self._unsampled, []
        for time_due, came_at in ticks:
            names, values = self._sampler.sample()
            with self._judging:
                if names is not self._names:
                    self._judge()
                    self._names = names
                self._times.append(time_due)
                self._rows.append(values)
                self._last_row_at = came_at

    def _snapshot(self) -> Snapshot:
        """Less than a block behind."""
        self._judge(max(1, self._block_rows - len(self._unsampled)))
        return self._monitor.snapshot()

    def _judge(self, fewest_rows: int = 1) -> None:
        """Any thread may call it. A failure leaves rows half learned, so it ends the main loop too."""
        with self._judging:
            if self._failure:
                raise self._failure
            if len(self._rows) >= fewest_rows:
                frame = Frame(np.array(self._times), np.array(self._rows), self._names)
                self._times, self._rows = [], []
                try:
                    self._process(frame)
                except Exception as error:
                    self._failure = error
                    raise

    def _process(self, frame: Frame) -> None:
        try:
            self._monitor.process(frame, self._sampler.services, self._last_row_at)
        except (OSError, *SHORTAGES):
            raise  # No fault of the state's, so a restart resumes from it.
        except Exception as error:  # A restart would load the same state, and fail again.
            log.exception("judging failed")
            step = self._schedule.interval
            try_out(self._config, step, State(step), frame)  # If this fails too, the state was not to blame.
            self._folder.reject(error)
            self._monitor.start_afresh()
            self._monitor.process(frame)
        self._caretaker.look_now_and_then(len(frame))
        if self._recorder:
            self._recorder.add(frame)

    def _apply_config(self) -> None:
        self._take_samples()
        self._judge()
        config = self._load_config()
        if config.sampling.interval != self._config.sampling.interval:
            raise ConfigError("sampling.interval: a change needs a restart")
        access = self._server.access_for(config.web)
        self._monitor.reconfigure(config)
        self._server.admit_by(access)
        if config.sampling != self._config.sampling:
            self._sampler.close()
            self._sampler = HostSampler(config.sampling, known=self._names)
        self._config, self._checkpoints.interval = config, config.state.save_interval
        self._desk.reconfigure(config)
        self._advise()

    def _advise(self) -> None:
        for warning in advice(self._config, self._names):
            log.warning("%s", warning)

    def _pause(self, seconds: float) -> dict[str, Any]:
        self._judge()
        end = self._monitor.pause(seconds)
        log.info(f"maintenance for {format_duration(seconds)}" if seconds else "maintenance was ended")
        try:
            self._folder.note_maintenance(end)
        except OSError as error:
            warning = f"a restart would undo this: {self._folder.path}: {error.strerror}"
            return {"end": end, "warning": warning}
        return {"end": end}

    def _relearn(self, patterns: list[str]) -> list[str]:
        self._judge()
        features = self._monitor.relearn(patterns)
        log.info("learning afresh: %s", ", ".join(features) if patterns else "everything")
        return features

    def _health(self) -> Health:
        return Health(
            self._start_time,
            self._schedule.missed_ticks,
            self._sampler.collector_success,
            self._reloads.succeeded,
            self._folder.load_succeeded,
            self._folder.save_succeeded,
            not (self._recorder and self._recorder.is_failing),
            not self._desk.shelf.is_failing,
            not self._desk.answers.problem,
        )

    def _status(self) -> dict[str, Any]:
        return status_report(self._snapshot(), self._health(), self._schedule.is_ticking())

    def _page(self) -> str:
        from agent.daemon.outputs.page import host_page  # Only once someone looks, as it takes memory.

        now = self._snapshot()
        report = status_report(now, self._health(), self._schedule.is_ticking())
        return host_page(report, now.incidents, self._desk.keeper.history(), now.config.timezone)

    def _title(self) -> str:
        from agent.daemon.outputs.page import title_of

        return title_of(self._status())

    def _routes(self) -> Routes:
        return {
            "/metrics": metrics_route(lambda: families(self._snapshot(), self._health())),
            "/api/status": json_route(self._status),
            "/api/history": json_route(lambda: with_history(self._status(), self._desk.keeper.history())),
            **page_routes(self._page, self._title, STATIC),
            **incident_routes(self._desk.library),
            # The first sample is taken before anything is served.
            **health_routes(is_healthy=self._schedule.is_ticking, is_ready=self._schedule.is_ticking),
        }

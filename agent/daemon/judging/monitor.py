"""The live pipeline and all that is known about its results. Any thread may call it."""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from agent.config.scalars import nearest
from agent.config.settings import Config
from agent.daemon.judging.accountant import Accountant
from agent.daemon.judging.announcer import Announcer
from agent.daemon.judging.fitter import BackgroundFitter
from agent.daemon.judging.held_flags import HeldFlags, Key
from agent.daemon.records.keeper import Keeper
from agent.daemon.storage.checkpoints import Checkpoints
from agent.daemon.storage.copies import Reason
from agent.durations import format_duration
from agent.errors import UserError
from agent.features.settings import FeatureSettings, matches
from agent.frame import Array, Frame
from agent.incidents.incident import Event, Incident
from agent.pipeline import EarlyJudgement, Judgement, Pipeline, State
from agent.sources.host.services.collector import Services
from agent.store.checks import blank_state, try_out
from agent.text import local_time
from agent.verdict.boots import SETTLING

MOST_UNREAD = 12
SAVE_PATIENCE = 0.4  # Seconds. Longer, and a slow disk would cost a sample.

_Learned = tuple[float, Array, Array, Mapping[str, FeatureSettings]]  # As in a snapshot.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Snapshot:
    """All from one moment. Taking it copies next to nothing."""

    config: Config
    latest: Judgement
    flags: set[Key]
    rule_events: Mapping[str, int]
    fits: Counter[str]
    failed_fits: Counter[str]
    incidents: Sequence[Incident]
    open_incident: Incident | None
    incidents_opened: int
    samples: int
    maintenance_end: float | None
    warmup_left: float
    mean: Array
    stddev: Array
    features: Mapping[str, FeatureSettings]  # Of `latest`.
    rebooted_at: float | None

    def rule_scores(self) -> dict[str, float]:
        """Of every enabled rule. NaN where it cannot judge."""
        scores = {rule: result.evidence.score.item(-1) for rule, result in self.latest.rules.items()}
        return {rule: scores.get(rule, math.nan) for rule in self.config.rules.enabled()}


class Monitor:
    def __init__(
        self,
        config: Config,
        state: State | None,
        first: Frame,
        pause_for: float = 0,
        checkpoints: Checkpoints | None = None,
        keeper: Keeper | None = None,
        expected: tuple[Incident, ...] = (),
    ) -> None:
        self._config, self._fitter, self._checkpoints = config, BackgroundFitter(), checkpoints
        self._pipeline = Pipeline(config, config.sampling.interval, state, self._fitter)
        self._lock, self._expected = threading.Lock(), expected
        self._pipeline.expect(expected, first.times.item(0))
        self._flags, self._keeper = HeldFlags(), keeper or Keeper(config.sampling.interval)
        self._unread: list[tuple[EarlyJudgement, float, float]] = []
        self._announcer = Announcer()
        self._accountant = Accountant(state.ledger if state else None)
        self._samples = self._incidents_opened = 0
        self._is_warming = False
        # After a reload the pipeline may have other features than the latest block; these go with that.
        self._before_reload: _Learned | None = None
        self._paused_until = 0.0  # On the monotonic clock, so that setting the clock does not move it.
        self.pause(pause_for)
        self.process(first)
        self.snapshot()  # From now on there is a complete judgement to show.

    @property
    def is_calm(self) -> bool:
        """Then nothing is lost by judging a few seconds later. It takes no lock."""
        return not (self._is_warming or self._pipeline.paused or self._pipeline.open_incident)

    def process(
        self, frame: Frame, services: Services | None = None, sampled_at: float | None = None
    ) -> None:
        """`sampled_at` is the monotonic time of the last row, unless that is now."""
        with self._lock:
            now = time.monotonic()
            if self._pipeline.paused and now >= self._paused_until:
                self._pipeline.paused = False
                log.info("maintenance is over")
            self._frame = frame
            latest = self._pipeline.process_lazily(frame)
            self._names = latest.frame.names
            self._unread.append((latest, now, self._config.web.flag_hold))
            if len(self._unread) >= MOST_UNREAD:
                self._catch_up()
            self._samples += len(frame)
            self._before_reload = None
            for booted_at in latest.reboots:
                when, span = local_time(booted_at, self._config.timezone), format_duration(SETTLING)
                log.warning("the host rebooted at %s; for %s from then, only harm is judged", when, span)
            events = (
                self._with_causes(latest, services, now if sampled_at is None else sampled_at)
                if services
                else latest.events
            )
            if events:
                self._incidents_opened += sum(event.kind == "opened" for event in events)
                self._announce(events)
            if incident := self._pipeline.open_incident:
                self._announcer.announce(
                    blamed := self._announcer.new_culprit(incident, frame.times.item(-1))
                )
                events = [*events, *blamed]
            self._keeper.add(
                latest, self._pipeline.feature_settings, incident, self._accountant.ledger, events
            )
            was_warming, self._is_warming = self._is_warming, self._pipeline.warmup_left > 0
            if is_warm_now := was_warming and not self._is_warming:
                log.info("the warm-up is over")
            has_news = is_warm_now or bool(latest.events)
            if self._checkpoints and self._checkpoints.is_due(has_news, is_calm=not incident):
                self._save()

    def snapshot(self) -> Snapshot:
        with self._lock:
            self._catch_up()
            now, paused = time.monotonic(), self._pipeline.paused
            return Snapshot(
                self._config,
                self._latest,
                self._flags.flags(now),
                dict(self._flags.rises),
                self._fitter.fits,
                self._fitter.failures,
                self._pipeline.incidents,
                self._pipeline.open_incident,
                self._incidents_opened,
                self._samples,
                round(time.time() + self._paused_until - now, 1) if paused else None,
                *self._learned(),
                self._pipeline.rebooted_at,
            )

    def state(self) -> State:
        with self._lock:
            return self._state()

    def reconfigure(self, config: Config) -> None:
        """Raises UserError, and changes nothing, if the config does not work."""
        with self._lock:
            state, paused = self._pipeline.state(), self._pipeline.paused
            try_out(config, config.sampling.interval, state, self._frame[-1:])
            has_place = blank_state(config, state.step, self._frame.names).has_place_for(state)
            if not has_place or config.sampling != self._config.sampling:  # Devices may be left out next.
                self._keep_copy(state, "reconfigured")
            self._before_reload = self._learned()
            self._config = config
            self._pipeline = Pipeline(config, config.sampling.interval, state, self._fitter)
            self._pipeline.paused = paused
            self._pipeline.expect(self._expected, time.time())
            features = self._pipeline.features_for(self._frame.names).settings
            judged = {name for name, feature in features.items() if feature.mode == "judge"}
            self._drop_features(set(self._names) - judged)

    def pause(self, seconds: float) -> float | None:
        """Begin, prolong or, with 0, end maintenance. Gives its end."""
        with self._lock:
            self._paused_until, self._pipeline.paused = time.monotonic() + seconds, seconds > 0
            if not self._pipeline.paused:
                return None
            self._interrupt(self._pipeline.dismiss(time.time()))
            self._catch_up()
            stays_open = self._pipeline.open_incident is not None
            self._flags.lower(lambda key: key[0] == "rule" or not stays_open)
            return time.time() + seconds

    def relearn(self, patterns: Sequence[str]) -> list[str]:
        """Without patterns, everything. Gives the features that start afresh."""
        with self._lock:
            if self._config.learning.frozen:
                raise UserError("learning is frozen, so nothing would be learned again")
            names = self._names
            for pattern in patterns:
                if not any(matches(name, pattern) for name in names):
                    raise UserError(
                        f"no feature matches {pattern!r}; the nearest is {nearest(pattern, names)}"
                    )
            chosen = [name for name in names if any(matches(name, pattern) for pattern in patterns or ["*"])]
            self._keep_copy(self._pipeline.state(), "relearned")
            self._pipeline.forget(chosen if patterns else None)
            self._drop_features(set(chosen))
            return chosen

    def expect(self, expected: tuple[Incident, ...]) -> None:
        with self._lock:
            self._expected = expected
            ended = self._pipeline.expect(expected, time.time())
            self._interrupt(ended)
            self._catch_up()
            if ended:
                self._flags.lower(lambda key: key[0] != "rule")
            else:
                self._save()

    def start_afresh(self) -> None:
        """Unlike `relearn`, this touches nothing that was learned, so it works whatever that holds."""
        with self._lock:
            self._pipeline.forget()
            self._unread.clear()
            self._drop_features(set(self._names))

    def save(self) -> None:
        with self._lock:
            self._save()

    def finish(self) -> None:
        self._announcer.finish()
        self._keeper.finish()

    def _with_causes(self, latest: EarlyJudgement, services: Services, sampled_at: float) -> list[Event]:
        """Keeps the account, and gives the events as they read once the open incident has its causes."""
        incident = self._pipeline.open_incident
        usages = services.take_usages(up_to_now=bool(incident and latest.events))
        lag = time.monotonic() - sampled_at
        try:
            self._accountant.note(latest.frame, [(age - lag, usage) for age, usage in usages])
            if not (incident and (usages or latest.events)):
                return latest.events
            causes, processes = self._accountant.blame(incident, self._pipeline.feature_settings, services)
        except Exception:  # The verdict does not depend on it, and must not lose what it has learned.
            log.exception("the account of services failed, and starts afresh")
            self._accountant = Accountant(None)
            return latest.events
        self._pipeline.note_causes(causes, processes)
        return [
            replace(event, incident=replace(event.incident, causes=causes, processes=processes))
            if event.incident.number == incident.number
            else event
            for event in latest.events
        ]

    def _state(self) -> State:
        return replace(self._pipeline.state(), ledger=self._accountant.ledger.copy())

    def _save(self, wait: float = 0) -> None:
        if self._checkpoints:
            self._checkpoints.save(self._state(), wait)

    def _keep_copy(self, state: State, reason: Reason) -> None:
        if self._checkpoints:
            self._checkpoints.folder.keep_copy(state, reason)

    def _announce(self, events: list[Event]) -> None:
        """An end is saved before anyone can see it, or a kill could open the incident again."""
        if any(event.kind == "closed" for event in events):
            self._save(SAVE_PATIENCE)
        self._announcer.announce(events)

    def _interrupt(self, events: list[Event]) -> None:
        """A command has ended an incident, between two blocks."""
        self._announce(events)
        self._keeper.note(events)

    def _catch_up(self) -> None:
        """Run the rules for the blocks that wait, and take in their results."""
        unread, self._unread = self._unread, []
        for early, judged_at, hold in unread:
            self._latest = early.run_rules()
            self._flags.observe(self._latest, judged_at, hold)

    def _learned(self) -> _Learned:
        pipeline = self._pipeline
        return self._before_reload or (pipeline.warmup_left, *pipeline.estimates(), pipeline.feature_settings)

    def _drop_features(self, features: set[str]) -> None:
        dismissal = self._pipeline.drop_muted(self._frame.names, time.time())
        self._catch_up()
        self._flags.lower(lambda key: key[-1] in features)
        if dismissal:
            self._interrupt(dismissal)
            self._flags.lower(lambda key: key[0] != "rule")
        elif self._checkpoints and self._checkpoints.folder.awaits_save:
            self._save(SAVE_PATIENCE)

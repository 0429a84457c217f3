"""One host's pipeline, how far it has come, and what is shown of it."""

import random
from typing import NamedTuple

import numpy as np

from agent.fleet.queries import Key
from agent.frame import Frame
from agent.incidents.incident import Incident, Tier
from agent.pipeline import Pipeline
from agent.schema import HOUR, MINUTE

# What came after a save is fetched again after a restart. Only a raised flag must be fresh without that.
SAVE_EVERY, SAVE_SOON = 6 * HOUR, 15 * MINUTE


class Verdict(NamedTuple):
    """As of the last poll that judged the host."""

    tier: Tier = Tier.NONE
    incident: Incident | None = None
    time: float = 0


class HostView(NamedTuple):
    group: str
    name: str
    status: str  # A tier's name or "normal"; else "learning", or "unknown" if it does not report.
    verdict: Verdict

    @property
    def is_ready(self) -> bool:
        return self.status not in ("learning", "unknown")

    @property
    def is_raised(self) -> bool:
        """That outlasts its being ready, since a crash is no recovery."""
        return self.verdict.tier >= Tier.WARNING


class Watched:
    def __init__(self, key: Key, pipeline: Pipeline, until: float) -> None:
        self.key, self.pipeline = key, pipeline
        self.until = until  # Its rows up to this time have been judged.
        self.verdict, self.missed_polls, self.failed_fetches = Verdict(), 0, 0
        self.save_at, self.saved_until = -np.inf, until
        self._is_warm = False

    def judge(self, frame: Frame, until: float) -> None:
        if len(frame):
            self.pipeline.process(frame)
            self.pipeline.forget_ended_incidents()
        self.until, self.failed_fetches = until, 0

    def publish(self) -> None:
        """It is up to date. What it went through on the way here is nothing to alert on."""
        before, self.verdict = (
            self.verdict,
            Verdict(self.pipeline.tier, self.pipeline.open_incident, self.until),
        )
        self._is_warm = self._is_warm or not self.pipeline.warmup_left
        if before.tier != self.verdict.tier and max(before.tier, self.verdict.tier) >= Tier.WARNING:
            self.save_at = -np.inf

    def note_save(self, time: float, has_saved: bool) -> None:
        """The next ones are spread out, so that the hosts' do not all come in one minute."""
        wait = SAVE_EVERY if has_saved and self.verdict.tier < Tier.WARNING else SAVE_SOON
        self.save_at = time + wait * random.uniform(0.5, 1)
        self.saved_until = self.until if has_saved else self.saved_until

    def view(self, time: float) -> HostView:
        tier = self.verdict.tier
        if self.missed_polls:
            status = "unknown"
        elif self.verdict.time != time or not (self._is_warm or tier):
            status = "learning"
        else:
            status = tier.name.lower() if tier else "normal"
        return HostView(*self.key, status, self.verdict)

"""Tell a replay's incidents as they end, and sum it up."""

from collections import Counter
from typing import TextIO

import numpy as np

from agent.durations import format_duration
from agent.incidents.incident import Incident, Tier
from agent.offline.inputs.history import History
from agent.pipeline import Judgement
from agent.text import local_time, printable


class Narrator:
    def __init__(self, history: History, zone: str | None, file: TextIO) -> None:
        self.history, self.zone, self.file = history, zone, file
        self.incidents = self.warnings = self.critical = self.unjudged = 0
        self.flagged = Counter[str]()

    def add(self, judgement: Judgement) -> None:
        self.unjudged += int(np.isnan(judgement.verdict.score).sum())
        self.flagged.update({name: int(rule.flag.sum()) for name, rule in judgement.rules.items()})
        ended = [event.incident for event in judgement.events if event.kind == "closed"]
        news = [
            *((incident.start, incident) for incident in ended),
            *((time, None) for time in judgement.reboots),
        ]
        for time, incident in sorted(news, key=lambda item: item[0]):
            if incident:
                self._tell(incident)
            else:
                print(f"{local_time(time, self.zone)}  reboot", file=self.file)

    def finish(self, still_open: Incident | None) -> None:
        if still_open:
            self._tell(still_open)
        print("\n" * bool(self.incidents) + "\n".join(self.summary), file=self.file)

    @property
    def summary(self) -> list[str]:
        history, spool = self.history, self.history.spool
        size = f"{len(history):,} rows of {len(history.names):,} column(s)"
        flags = "Rows flagged: " + (
            ", ".join(f"{name} {rows:,}" for name, rows in self.flagged.items()) or "no rules"
        )
        if not history.timed:
            return [size, flags]
        first, last = (local_time(time, self.zone) for time in (spool.first, spool.last))
        verdict = f"{self.incidents:,} incident(s), {self.critical:,} critical, {self.warnings:,} warning(s)"
        if self.unjudged == len(history) and not self.incidents:
            verdict = "No verdict: the input ends before the warm-up does"
        elif self.unjudged:
            verdict += f"; no verdict on {self.unjudged:,} row(s) of warm-up or without values"
        return [f"{size}, every {format_duration(history.step)}, from {first} to {last}", verdict, flags]

    def _tell(self, incident: Incident) -> None:
        self.incidents += 1
        self.critical += incident.tier == Tier.CRITICAL
        self.warnings += incident.tier == Tier.WARNING
        grade = {Tier.CRITICAL: "critical incident", Tier.WARNING: "warning"}.get(incident.tier, "incident")
        when = local_time(incident.start, self.zone)
        print(f"{when}  {grade}, {incident.course}, peak score {incident.peak_score:.3g}", file=self.file)
        print(f"    {printable(incident.explain())}", file=self.file)

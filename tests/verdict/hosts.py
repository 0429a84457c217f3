"""A simulated host whose first three features follow one daily load."""

from dataclasses import replace

import numpy as np

from agent.frame import Frame
from agent.pipeline import Pipeline, PipelineSettings
from agent.rules.catalog import RulesSettings
from agent.schema import DAY
from agent.verdict.settings import VerdictSettings

START = 1_729_468_800  # Monday 2024-10-21, 00:00 UTC. Berlin's clocks go back six days later.
NAMES = ("work", "inbound", "outbound", "heap", "writes", "errors")
NO_RULES = RulesSettings().in_verdict()


def settings(zone="UTC", features=None, **verdict):
    return PipelineSettings(zone, features or {}, rules=NO_RULES, verdict=VerdictSettings(**verdict))


class Host:
    def __init__(self, seconds, step=120, seed=0, cycle=DAY):
        self.step, self.age, self.rng = (
            step,
            np.arange(0, seconds, step, dtype=float),
            np.random.default_rng(seed),
        )
        load = 1 - 0.4 * np.cos(2 * np.pi * self.age / cycle)
        noise = self.rng.standard_normal((5, len(self.age)))
        columns = [
            0.1 + 0.2 * load + 0.008 * noise[0],
            3e6 * load * (1 + 0.03 * noise[1]),
            9e6 * load * (1 + 0.03 * noise[2]),
            0.4 + 0.004 * noise[3],
            1e5 * np.exp(0.7 * noise[4]),
            0 * load,
        ]
        self.columns = dict(zip(NAMES, columns, strict=True))

    def __getitem__(self, name):
        return self.columns[name]

    def during(self, start, length=np.inf):
        return (self.age >= start) & (self.age < start + length)

    def frame(self):
        return Frame(START + self.age, np.column_stack(list(self.columns.values())), tuple(self.columns))

    def judge(self, **options):
        """The verdict's rows, and the incidents with their times counted from the start."""
        pipeline = Pipeline(settings(**options), self.step)
        verdict = pipeline.process(self.frame()).verdict
        found = pipeline.incidents
        return verdict, [replace(i, start=i.start - START, end=i.end and i.end - START) for i in found]

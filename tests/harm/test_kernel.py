"""Samples of a real kernel, from `benchmarks/kernel/drill.py --keep`: quiet minutes, and then one event."""

import csv
import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from agent.frame import Frame
from agent.incidents.incident import Tier
from agent.pipeline import Pipeline, PipelineSettings

RECORDINGS = Path(__file__).with_name("recordings")
EVENTS = json.loads((RECORDINGS / "events.json").read_text())
START = 1.8e9


def recording(name, start):
    with gzip.open(RECORDINGS / f"{name}.csv.gz", "rt") as file:
        header, *rows = csv.reader(file)
    table = np.array([[float(cell or "nan") for cell in row] for row in rows])
    return Frame(start + table[:, 0], table[:, 1:], tuple(header[1:]))


def play(name):
    """The seconds since the event began, and the verdict."""
    pipeline, quiet = Pipeline(PipelineSettings("UTC"), 1), recording("quiet", START)
    assert not pipeline.process(quiet).verdict.anomaly.any()
    event = recording(name, start := quiet.times[-1] + 1)
    return event.times - start, pipeline.process(event).verdict


@pytest.mark.parametrize("name", ["upgrade", "deploy", "backup", "reboot"])
def test_routine_work_wakes_nobody(name):
    assert not play(name)[1].warning.any()


@pytest.mark.parametrize(
    ("name", "tier", "kind", "subject"),
    [
        ("leak", Tier.CRITICAL, "exhaustion", "memory"),
        ("full-disk", Tier.CRITICAL, "exhaustion", "disk space on /srv/uploads"),
        ("thrashing", Tier.CRITICAL, "saturation", "memory"),
        ("runaway", Tier.CRITICAL, "saturation", "the CPUs"),
        ("slow-disk", Tier.CRITICAL, "saturation", "the disks"),
        ("lost-packets", Tier.WARNING, "errors", "retransmits"),
        ("dead-service", Tier.WARNING, "silence", "traffic"),
    ],
)
def test_a_fault_reaches_its_tier_in_time(name, tier, kind, subject):
    times, verdict = play(name)
    deadline = crash - 60 if (crash := EVENTS[name]["crash"]) else EVENTS[name]["end"]
    assert verdict.tier.max() == verdict.tier[times < deadline].max() == tier
    harms = {harm for time, row in zip(times, verdict.harms, strict=True) if time < deadline for harm in row}
    assert (kind, subject, tier == Tier.CRITICAL) in {(h.kind, h.subject, h.critical) for h in harms}

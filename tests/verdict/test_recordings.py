"""Samples of a real machine, from `benchmarks/drill.py --keep`: ten quiet minutes, and then one fault."""

from pathlib import Path

import numpy as np
import pytest

from agent.frame import Frame
from agent.pipeline import Pipeline, PipelineSettings

FAULT_ROW = 15  # The drill's lead-in.


def recording(name):
    table = np.genfromtxt(
        Path(__file__).with_name("recordings") / f"{name}.csv.gz", delimiter=",", names=True
    )
    rows = np.array(table.tolist())
    return Frame(rows[:, 0], rows[:, 1:], table.dtype.names[1:])


@pytest.mark.parametrize("workload", ["idle", "web"])
@pytest.mark.parametrize(
    ("fault", "feature"),
    [
        ("cpu", "cpu_busy_ratio"),
        ("memory", "memory_used_ratio"),
        ("disk", "disk_write_bytes_per_second"),
        ("network", "network_transmit_bytes_per_second"),
    ],
)
def test_only_the_fault_opens_an_incident(workload, fault, feature):
    pipeline = Pipeline(PipelineSettings(), 1)
    assert not pipeline.process(recording(f"{workload}-quiet")).events
    verdict = pipeline.process(recording(f"{workload}-{fault}")).verdict
    assert FAULT_ROW < verdict.anomaly.argmax() <= FAULT_ROW + 25
    assert verdict.leading[verdict.anomaly.argmax()][0] == pipeline.open_incident.leads[0].feature == feature

"""Figures, axes and marks, without a browser."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.pages.chart import HEIGHT, SMALL, WIDTH, Plot
from agent.pages.clock import Clock
from agent.pages.units import amount, usually
from agent.record.curves import Curves
from agent.schema import DAY, HOUR

NOON = 1_800_014_400  # 2027-01-15, in UTC.


def drawn(values, times=None, name="x", **options):
    times = NOON + np.arange(len(values), dtype=float) if times is None else NOON + np.array(times, float)
    curves = Curves.of_means(times, np.ones(len(times)), {name: np.array(values, np.float32)})
    return str(Plot(curves, (times[0], times[-1]), SMALL, Clock("UTC"), True).chart(name, **options))


def curve_of(chart):
    return "".join(re.findall(r'class="curve" d="([^"]*)"', chart))


@pytest.mark.parametrize(
    ("value", "name", "text"),
    [
        (0.8712, "memory_used_ratio", "87.1%"),
        (3.5, "cpu_per_network_ratio", "3.5"),
        (999_700, "disk_write_bytes_per_second", "1 MB/s"),
        (0.0042, "disk_latency_seconds", "4.2 ms"),
        (3 * DAY, "uptime_seconds", "3 d"),
        (-20_800, "packets_per_second", "-20.8k/s"),
        (1.5e-7, "anything", "1.5e-07"),
        (None, "anything", "unknown"),
    ],
)
def test_a_figure_has_its_features_unit(value, name, text):
    assert amount(value, name) == text


def test_a_band_names_its_unit_once():
    assert usually(6e6, 1e7, "x_bytes") == "usually 6 to 10 MB"
    assert usually(6e5, 1e7, "x_bytes") == "usually 600 kB to 10 MB"
    assert usually(0, 0.4, "x_ratio") == "usually under 40%"


def test_ticks_fall_on_round_times_of_the_zone():
    assert list(Clock("Asia/Kolkata").ticks(NOON, NOON + 11 * HOUR).values()) == [
        "18:00",
        "21:00",
        "Jan 16",
        "03:00",
    ]
    assert Clock("Asia/Kolkata").moment(NOON) == "2027-01-15 17:30:00 IST"
    assert list(Clock(is_timed=False).ticks(1, 900).values()) == ["200", "400", "600", "800"]


def test_a_curve_is_broken_where_values_or_samples_are_missing():
    assert curve_of(drawn([1, 2, 3, 4])).count("M") == 1
    assert curve_of(drawn([1, 2, np.nan, 4])).count("M") == 2
    assert curve_of(drawn([1, 2, 3, 4], times=[0, 1, 50, 51])).count("M") == 2


def test_a_spike_of_one_sample_survives_the_thinning():
    chart = drawn([1] * 5000 + [9] + [1] * 5000)
    assert "9" in re.search(r'data-highs="([^"]*)"', chart)[1].split()


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.floats(width=32), min_size=1, max_size=8), st.sampled_from(["x", "x_ratio", "x_seconds"]))
def test_any_values_are_drawn_within_the_chart_under_labels_that_differ(values, name):
    chart = drawn(values, name=name)
    labels = re.findall(r'class="y"[^>]*>([^<]*)', chart)
    assert 2 <= len(set(labels)) == len(labels) <= 4
    numbers = np.array(re.findall(r"-?\d+", curve_of(chart)), int).reshape(-1, 2)
    assert ((numbers >= 0) & (numbers <= [WIDTH, HEIGHT])).all()

"""Each part in the table "What each part earns": what goes right with it, and wrong without it."""

import re
from pathlib import Path

import numpy as np
import pytest

from agent.schema import DAY, HOUR, MINUTE
from benchmarks.ablations import WITHOUT, changed
from tests.verdict.hosts import Host


def starts(host):
    return [incident.start for incident in host.judge()[1]]


def is_caught(host, start, within):
    return any(start <= found <= start + within for found in starts(host))


def a_hog_is_caught_within_15_seconds():
    host = Host(HOUR, 1)
    host["work"][host.during(50 * MINUTE, 5 * MINUTE)] = 0.9
    return is_caught(host, 50 * MINUTE, 15)


def a_change_within_the_noise_of_single_samples_is_caught():
    host = Host(3 * HOUR, 10)
    host["heap"][:] += 0.05 * host.rng.standard_normal(len(host.age))
    host["heap"][host.during(2.5 * HOUR)] += 0.33
    return is_caught(host, 2.5 * HOUR, 5 * MINUTE)


def erratic_swings_around_the_usual_level_are_caught():
    host = Host(2 * DAY)
    rows = host.during(1.5 * DAY, 30 * MINUTE)
    for name in ("work", "heap"):
        host[name][rows] += 0.06 * (-1) ** np.arange(rows.sum())
    return is_caught(host, 1.5 * DAY, 15 * MINUTE)


def work_without_traffic_is_caught():
    host = Host(4 * DAY, cycle=5 * HOUR)
    host["work"][:] += np.interp(
        host.age - 80 * HOUR, np.array([-40, -5, 30, 60]) * MINUTE, [0, 0.15, 0.15, 0]
    )
    return is_caught(host, 79 * HOUR, 2 * HOUR)


def a_slow_leak_is_caught():
    host = Host(5 * DAY)
    host["heap"][:] += 0.2 * np.maximum(host.age / DAY - 3.5, 0)
    return is_caught(host, 3.5 * DAY, DAY)


def the_end_of_a_long_job_is_no_news():
    host = Host(4 * DAY)
    for name in ("heap", "work"):
        host[name][host.during(3.5 * DAY, 150 * MINUTE)] += 0.3
    return starts(host) == [3.5 * DAY]


def a_feature_that_has_been_restless_all_day_gets_more_room():
    host = Host(10 * DAY)
    host["heap"][:] += np.interp(host.age / DAY, [9.5, 9.7], [0, 0.025]) * host.rng.standard_normal(
        len(host.age)
    )
    host["heap"][host.during(9.95 * DAY, 2 * MINUTE)] = 0.7
    return not starts(host)


def a_huge_spike_does_not_hide_the_next_fault():
    host = Host(4 * DAY)
    host["heap"][host.during(3 * DAY, 10 * MINUTE)] = 1e6
    host["heap"][host.during(3.5 * DAY, 10 * MINUTE)] = 0.9
    return starts(host) == [3 * DAY, 3.5 * DAY]


def on_a_quiet_host_one_feature_is_enough():
    host = Host(2 * DAY)
    host["heap"][host.during(1.5 * DAY, 10 * MINUTE)] = 0.6
    return starts(host) == [1.5 * DAY]


def a_nightly_job_falls_silent():
    host = Host(7 * DAY)
    for day in range(7):
        rows = host.during(day * DAY + 5 * HOUR, 16 * MINUTE)
        host["work"][rows] += 0.5
        host["writes"][rows] += 5e7
    return [start // DAY for start in starts(host)] == [0, 1, 2, 3]


def a_long_fault_stays_flagged_on_a_young_host():
    host = Host(12 * HOUR)
    host["work"][rows := host.during(6 * HOUR, 100 * MINUTE)] = 0.99
    return host.judge()[0].anomaly[rows].all()


SITUATIONS = {
    "burst": a_hog_is_caught_within_15_seconds,
    "shift": a_change_within_the_noise_of_single_samples_is_caught,
    "jitter": erratic_swings_around_the_usual_level_are_caught,
    "relation": work_without_traffic_is_caught,
    "drift": a_slow_leak_is_caught,
    "the 7-hour level": the_end_of_a_long_job_is_no_news,
    "the six-hour σ": a_feature_that_has_been_restless_all_day_gets_more_room,
    "clipping": a_huge_spike_does_not_hide_the_next_fault,
    "the host's own threshold": on_a_quiet_host_one_feature_is_enough,
    "the routine": a_nightly_job_falls_silent,
    "the anchor": a_long_fault_stays_flagged_on_a_young_host,
}


@pytest.mark.parametrize("part", SITUATIONS)
def test_each_part_is_needed(part):
    assert SITUATIONS[part]()
    with changed(WITHOUT[part]):
        assert not SITUATIONS[part]()


def test_every_part_in_the_docs_has_its_situation():
    page = (Path(__file__).parents[2] / "docs/verdict.md").read_text()
    table = page.partition("### What each part earns")[2].partition("###")[0]
    assert re.findall(r"(?m)^\| `?([^|`]+)`? \| 0", table) == ["nothing", *SITUATIONS]


def test_a_host_whose_ordinary_day_is_loud_needs_more_evidence():
    def host_with_blips(size):
        host = Host(4 * DAY)
        for name in ("work", "inbound"):
            host[name][host.rng.random(len(host.age)) < 0.004] *= size
        host["heap"][host.during(3.5 * DAY, 10 * MINUTE)] = 0.6
        return host

    assert is_caught(host_with_blips(1), 3.5 * DAY, 10 * MINUTE)
    assert not is_caught(host_with_blips(2), 3.5 * DAY, 10 * MINUTE)

"""What the verdict catches, and what it lets pass."""

from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from agent.features.settings import FeatureSettings
from agent.learning.context import LearningSettings
from agent.pipeline import Pipeline
from agent.schema import DAY, HOUR, MINUTE, WEEK
from tests.verdict.hosts import START, Host, settings


def blamed(incidents):
    return [incident.leads[0].feature for incident in incidents]


def backup(host, start):
    rows = host.during(start + host.rng.uniform(-2, 2) * MINUTE, 16 * MINUTE)
    host["work"][rows] += 0.5
    host["writes"][rows] += 5e7 * host.rng.uniform(0.9, 1.1)


@pytest.mark.parametrize(
    ("step", "length"), [(1, HOUR), (15, 12 * HOUR), (60, 2 * DAY), (300, WEEK), (3600, 2 * WEEK)]
)
def test_at_any_step_only_the_fault_opens_an_incident(step, length):
    host, start = Host(length, step), length * 3 // 4
    host["heap"][host.during(start, max(MINUTE, 3 * step))] = 0.9
    _, (incident,) = host.judge()
    assert start <= incident.start <= start + max(12, step)
    lead = incident.leads[0]
    assert (lead.feature, lead.seen) == ("heap", pytest.approx(0.9))
    assert 0.3 < lead.lower < lead.expected < lead.upper < 0.5


@pytest.mark.parametrize("width", [1, 500])
def test_one_feature_or_five_hundred(width):
    host = Host(12 * HOUR)
    host.columns = {f"x{n}": host.rng.normal(100, 1, len(host.age)) for n in range(width)}
    host["x0"][host.during(10 * HOUR, 10 * MINUTE)] = 160
    assert blamed(host.judge()[1]) == ["x0"]


def test_a_burst_shorter_than_sustain_passes():
    host = Host(20 * MINUTE, 1)
    host["work"][host.during(15 * MINUTE, 8)] = 1
    assert not host.judge()[1]
    assert blamed(host.judge(sustain=3)[1]) == ["work"]


def test_a_trivial_change_on_a_flat_feature_passes():
    host = Host(2 * DAY)
    host["heap"][:] = np.where(host.during(DAY), 1.01e9, 1e9)
    assert not host.judge()[1]


def test_a_drop_to_zero_is_caught_unless_only_rises_matter():
    host = Host(2 * DAY)
    for name in ("inbound", "outbound"):
        host[name][host.during(1.5 * DAY, 10 * MINUTE)] = 0
    assert blamed(host.judge()[1]) in (["inbound"], ["outbound"])
    ignored = {"*bound": FeatureSettings(direction="up"), "work": FeatureSettings(mode="export")}
    assert not host.judge(features=ignored)[1]


def test_a_broken_relation_is_caught_while_each_feature_is_in_its_range():
    host = Host(4 * DAY, cycle=5 * HOUR)
    share = np.interp(host.age - 80 * HOUR, np.array([-40, -5, 30, 60]) * MINUTE, [0, 1, 1, 0])
    highest = host["work"].max()
    host["work"][:] += 0.15 * share
    assert host["work"].max() == highest
    _, (incident,) = host.judge()
    assert (incident.leads[0].feature, incident.rules[0]) == ("work", "relation")


def test_a_slow_leak_is_caught_within_a_day():
    host = Host(5 * DAY)
    host["heap"][:] += 0.2 * np.maximum(host.age / DAY - 3.5, 0)
    _, (incident,) = host.judge()
    assert (incident.leads[0].feature, incident.rules) == ("heap", ("drift",))
    assert 3.5 * DAY < incident.start < 4.5 * DAY


def test_the_same_fault_is_caught_again_on_a_young_host():
    host = Host(HOUR, 1)
    for start in (10 * MINUTE, 40 * MINUTE):
        host["work"][host.during(start, 2 * MINUTE)] = 0.9
    assert blamed(host.judge()[1]) == ["work", "work"]


def test_memory_freed_by_a_reboot_does_not_hide_a_later_grab():
    host = Host(HOUR, 1)
    host.columns["memory_used_ratio"] = memory = host.columns.pop("heap") + 0.2
    memory[host.during(20 * MINUTE, 10 * MINUTE)] = 0.1
    memory[host.during(55 * MINUTE)] = 0.95
    assert [round(i.start / MINUTE) for i in host.judge()[1]] == [55]


def test_a_nightly_job_stops_paging_across_a_clock_change_and_pages_by_day():
    host, first = Host(9 * DAY), datetime(2024, 10, 21, 5, tzinfo=ZoneInfo("Europe/Berlin"))
    for day in range(9):
        backup(host, (first + timedelta(days=day)).timestamp() - START)
    backup(host, 8 * DAY + 14 * HOUR)
    assert [i.start // DAY for i in host.judge(zone="Europe/Berlin")[1]] == [0, 1, 2, 3, 8]
    assert 6 in [i.start // DAY for i in host.judge(zone="UTC")[1]]


def test_a_new_fault_during_a_routine_job_pages():
    host = Host(7 * DAY)
    for day in range(7):
        backup(host, day * DAY + 5 * HOUR)
    host["errors"][host.during(6 * DAY + 5 * HOUR, 10 * MINUTE)] = 40
    incident = host.judge()[1][-1]
    assert incident.start > 6 * DAY
    assert "errors" in [lead.feature for lead in incident.leads]


def test_a_weekly_job_pages_twice():
    host = Host(4 * WEEK, 300)
    for week in range(4):
        backup(host, week * WEEK + 5 * DAY)
    assert [i.start // WEEK for i in host.judge()[1]] == [0, 1]


def test_an_hourly_job_stops_paging_on_its_first_day():
    host = Host(DAY, 60)
    for hour in range(2, 24):
        host["work"][host.during(hour * HOUR, 4 * MINUTE)] += 0.6
    starts = [i.start for i in host.judge()[1]]
    assert 0 < len(starts) <= 5
    assert max(starts) < 8 * HOUR


def test_a_gap_is_no_anomaly_though_the_level_moved():
    host = Host(3 * DAY)
    host["heap"][host.during(2 * DAY)] += 0.3
    host["outbound"][host.during(DAY, 10 * HOUR)] = np.nan
    kept = ~host.during(2 * DAY - HOUR, 8 * HOUR)
    host.age, host.columns = host.age[kept], {name: column[kept] for name, column in host.columns.items()}
    assert not host.judge()[1]


def test_sensitivity_multiplies_the_score():
    host = Host(DAY)
    host["heap"][host.during(20 * HOUR, 2 * MINUTE)] += 0.07
    (usual, none), (keen, some) = host.judge(), host.judge(sensitivity=3)
    before = ~host.during(20 * HOUR + 1)
    np.testing.assert_allclose(keen.score[before], 3 * usual.score[before])
    assert (blamed(none), blamed(some)) == ([], ["heap"])


def test_a_duplicate_column_does_not_double_a_broken_relation():
    host = Host(4 * DAY, cycle=5 * HOUR)
    host["work"][:] += np.interp(host.age / HOUR, [79, 80], [0, 0.15])
    host.columns["percent"] = 100 * host["work"]
    leads = [lead.feature for lead in host.judge(sensitivity=2)[1][0].leads]
    assert "work" in leads
    assert "percent" not in leads


@pytest.mark.parametrize("step", [1, 60])
@pytest.mark.parametrize(("seconds", "reading"), [(60, 1e9), (1, 1e19)])
def test_a_wild_warm_up_does_not_blind_a_feature(step, seconds, reading):
    host = Host(6 * HOUR, step)
    host["inbound"][host.during(2 * MINUTE, seconds)] = reading
    host["inbound"][host.during(5.5 * HOUR)] *= 10
    assert [round(incident.start / HOUR, 1) for incident in host.judge()[1]][-1] == 5.5


@pytest.mark.parametrize("step", [15, 300])
def test_a_long_nightly_job_stays_routine_for_a_month(step):
    host = Host(25 * DAY, step)
    written = 3e6 * np.exp(0.05 * host.rng.standard_normal(len(host.age)))
    host.columns = {"disk_write_bytes_per_second": written + 2e8 * (host.age % DAY // HOUR == 21)}
    assert [incident.start // DAY for incident in host.judge()[1]] == [0, 1, 2, 3]


@pytest.mark.parametrize("minutes", [100, 150, 300, 470])
def test_a_job_with_any_period_becomes_routine(minutes):
    host = Host(4 * DAY)
    for start in np.arange(2 * HOUR, 4 * DAY, minutes * MINUTE):
        backup(host, start)
    assert 0 < len(host.judge()[1]) <= 4


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York"])
def test_a_job_that_keeps_to_utc_stays_routine_across_a_clock_change(zone):
    host = Host(19 * DAY)
    for day in range(19):
        backup(host, day * DAY + 14 * HOUR)
    assert [incident.start // DAY for incident in host.judge(zone=zone)[1]] == [0, 1, 2, 3]


@pytest.mark.parametrize("is_staggered", [False, True])
def test_columns_with_a_value_in_one_row_of_ten_warm_up_and_show_a_fault(is_staggered):
    host = Host(2 * HOUR, 1)
    host["heap"][host.during(1.5 * HOUR)] = 0.9
    for place, values in enumerate(host.columns.values()):
        values[(host.age + place * is_staggered) % 10 > 0] = np.nan
    verdict, incidents = host.judge()
    assert not np.isnan(verdict.score[host.during(10 * MINUTE)]).any()
    assert (incidents[-1].leads[0].feature, incidents[-1].start) == (
        "heap",
        pytest.approx(1.5 * HOUR, abs=60),
    )


def test_frozen_drift_does_not_learn_restless_days():
    host = Host(11 * DAY, 300)
    host["heap"][:] += 0.1 * np.sin(host.age / HOUR) * host.during(4 * DAY, 4 * DAY)
    host["heap"][:] += 0.1 * np.maximum(host.age / DAY - 9, 0)
    rows, learning = host.frame(), Pipeline(settings(), host.step)
    learning.process(rows[~host.during(4 * DAY)])
    frozen = Pipeline(
        replace(settings(), learning=LearningSettings(frozen=True)), host.step, learning.state()
    )
    frozen.process(rows[host.during(4 * DAY)])
    assert "drift" in frozen.incidents[-1].rules
    assert frozen.incidents[-1].start > START + 9 * DAY


def test_an_absurd_value_is_flagged():
    host = Host(DAY)
    host["heap"][host.during(20 * HOUR, 2 * MINUTE)] = 1e300
    assert blamed(host.judge()[1]) == ["heap"]

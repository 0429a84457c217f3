"""Forecasts: in time for every shape of leak, and quiet for what only looks like one."""

import numpy as np
import pytest

from agent.features.settings import FeatureSettings
from agent.incidents.incident import Tier
from agent.pipeline import Pipeline
from agent.schema import DAY, HOUR, MINUTE
from tests.harm.hosts import DISK, MEMORY, Server
from tests.verdict.hosts import settings

SHAPES = {
    "smooth": lambda host, share: share,
    "in steps": lambda host, share: np.ceil(share * 16) / 16,
    "noisy": lambda host, share: share + 0.02 * host.noise(),
    "sawtooth": lambda host, share: share - 0.2 * (1 - host.age % 170 / 170),
    "speeding up": lambda host, share: share**2,
    "slowing at the top": lambda host, share: np.interp(share, [0, 0.7, 0.85, 1], [0, 0.82, 0.94, 1]),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("step", "start", "length"),
    [(5, 2 * HOUR, 10 * MINUTE), (15, 9 * HOUR, HOUR), (60, 2 * DAY, 8 * HOUR), (60, 8 * DAY, 3 * DAY)],
)
def test_a_leak_is_told_in_time_and_stays_told(shape, step, start, length):
    host = Server(start + length, step, only=[MEMORY])
    host[MEMORY][:] += 0.55 * SHAPES[shape](host, host.ramp(start, length))
    verdict = host.run()
    assert start < host.first(Tier.WARNING) <= start + 0.9 * length
    assert host.first() <= start + length - min(0.03 * length, HOUR)
    assert verdict.critical[host.age >= host.first()].all()
    assert verdict.leading[-1][0] == MEMORY


@pytest.mark.parametrize("length", [10 * MINUTE, 5 * HOUR, 3 * DAY])
def test_the_time_left_is_right_for_a_steady_leak(length):
    host = Server(DAY + length, 15 if length < DAY else 60, only=[DISK])
    host[DISK][:] += 0.5 * host.ramp(DAY, length)
    host.run()
    (harm,) = host.harms_at(DAY + 0.6 * length)
    assert harm.seconds_left == pytest.approx(0.4 * length, rel=0.15)
    assert str(harm).startswith("disk space on /srv runs out in about ")


@pytest.mark.parametrize("level", [0.6, 0.8, 0.9])
@pytest.mark.parametrize("pace", [5 * MINUTE, HOUR, 10 * HOUR])
def test_a_cache_that_levels_off_wakes_nobody(level, pace):
    host = Server(3 * DAY, only=[MEMORY])
    host[MEMORY][:] += (level - 0.45) * (1 - np.exp(-np.maximum(host.age - DAY, 0) / pace))
    verdict = host.run()
    assert not verdict.critical.any()
    assert not verdict.warning[-1]


@pytest.mark.parametrize("period", [5 * HOUR, DAY])
def test_logs_that_are_rotated_stay_quiet_until_the_rotation_fails(period):
    host = Server(6 * DAY, only=[DISK])
    stops = 4 * DAY // period * period
    host[DISK][:] = np.minimum(
        0.6 + 0.28 * np.where(host.during(stops), host.age - stops, host.age % period) / period, 1
    )
    verdict = host.run()
    assert not verdict.warning[(host.age > 2 * DAY) & (host.age < stops + period)].any()
    assert stops + period < host.first() < stops + 1.35 * period or host.first() < 2 * DAY
    assert verdict.critical[-1]


def test_a_host_that_lives_at_95_percent_is_quiet_and_still_told_of_a_leak():
    host = Server(4 * DAY, only=[MEMORY])
    host[MEMORY][:] += 0.5 + 0.05 * host.ramp(3.5 * DAY, 0.5 * DAY)
    host.run()
    assert 3.5 * DAY < host.first(Tier.WARNING) <= host.first() < 4 * DAY - HOUR


def test_a_single_step_is_no_leak():
    host = Server(2 * DAY, only=[MEMORY])
    host[MEMORY][host.during(DAY)] += 0.45
    assert not any(host.run().harms)


def test_a_full_disk_pages_from_the_first_minute_and_for_good():
    host = Server(9 * DAY, 300, only=[DISK])
    host[DISK][:] = 1
    assert host.run().critical.all()
    assert host.pipeline.open_incident.explain() == f"disk space on /srv is used up ({DISK} 1 of 1)"


def test_a_leak_that_ends_in_a_crash_every_night_pages_every_night():
    host = Server(9 * DAY, only=[MEMORY])
    host[MEMORY][:] += 0.53 * np.clip((host.age % DAY - 21 * HOUR) / (3 * HOUR), 0, 1)
    verdict = host.run()
    assert verdict.critical[host.age % DAY == DAY - 2 * MINUTE].all()


def test_the_page_ends_when_room_is_made():
    host = Server(DAY, only=[DISK])
    host[DISK][:] += 0.5 * host.ramp(10 * HOUR, 2 * HOUR) * ~host.during(15 * HOUR)
    assert not host.run().warning[host.during(15 * HOUR + 6 * MINUTE)].any()
    (incident,) = host.pipeline.incidents
    assert incident.outcome == "recovered"


def test_each_mount_is_forecast_by_itself_and_the_fullest_is_not_told_twice():
    host = Server(DAY, only=[DISK])
    host[DISK][:] += 0.45 * host.ramp(20 * HOUR, 4 * HOUR)
    host.columns["/:filesystem_used_ratio"] = np.full(len(host.age), 0.93)
    host.columns["filesystem_used_ratio"] = np.maximum(host[DISK], 0.93)
    assert [harm.feature for harm in host.run().harms[-1]] == [DISK]
    assert host.first() < 23.3 * HOUR
    for muted in (FeatureSettings(mode="export"), FeatureSettings(mode="off"), FeatureSettings(harm="none")):
        assert not any(host.run(features={"/*": muted, "/:*": FeatureSettings(mode="export")}).harms)
    assert not any(host.run(features={"filesystem_*": FeatureSettings(mode="export")}).harms)


def test_only_a_page_for_exhaustion_gets_through_maintenance():
    host = Server(12 * HOUR)
    host[DISK][:] += 0.5 * host.ramp(10 * HOUR, 2 * HOUR)
    host["load_per_core_ratio"][host.during(10 * HOUR)] = 9
    frame, pipeline = host.frame(), Pipeline(settings(), host.step)
    pipeline.process(frame[:590])
    pipeline.paused = True
    verdict = pipeline.process(frame[590:]).verdict
    assert set(verdict.tier) == {Tier.NONE, Tier.CRITICAL}
    assert [harm.feature for harm in verdict.harms[-1]] == [DISK]
    assert pipeline.dismiss(frame.times[-1]) == []


@pytest.mark.parametrize("top", [0.96, 1])
def test_the_page_ends_when_the_level_rests_short_of_the_top(top):
    host = Server(DAY, only=[DISK])
    host[DISK][:] = np.where(
        host.during(15 * HOUR), 0.96, np.minimum(0.5 + host.ramp(10 * HOUR, 4 * HOUR), top)
    )
    verdict = host.run()
    assert verdict.critical.any()
    assert not verdict.warning[host.during(16 * HOUR)].any()


@pytest.mark.parametrize("days", [1, 7])
def test_a_dump_that_is_deleted_again_becomes_usual(days):
    host = Server(16 * DAY, 300, only=[DISK])
    into_job = (host.age - DAY) % (days * DAY) / HOUR
    host[DISK][:] += 0.38 * np.minimum(into_job, 1) * (into_job < 2) * host.during(DAY)
    verdict = host.run()
    assert not verdict.critical[host.during(5 * DAY)].any()
    assert not verdict.warning[host.during(9 * DAY)].any()


@pytest.mark.parametrize("period", [10 * MINUTE, 25 * MINUTE])
def test_the_teeth_of_a_garbage_collector_are_no_leak(period):
    host = Server(DAY + 6 * HOUR, 15, only=[MEMORY])
    host[MEMORY][:] += 0.15 + 0.3 * (host.age > DAY) - 0.05 * (1 - host.age % period / period)
    assert not host.run().warning.any()

"""Saturation, errors and silence, and what users can say about them."""

import numpy as np
import pytest

from agent.features.settings import FeatureSettings
from agent.incidents.incident import Tier
from agent.schema import DAY, HOUR, MINUTE, WEEK
from tests.harm.hosts import IO_STALL, KILLS, LOAD, MEMORY, MEMORY_STALL, READ, RETRANSMITS, SENT, Server

NOON = 12 * HOUR


@pytest.mark.parametrize("step", [1, 10, 60, 300])
@pytest.mark.parametrize(
    ("feature", "value", "tier", "words"),
    [
        (LOAD, 5, Tier.CRITICAL, "work is waiting for the CPUs"),
        (LOAD, 2.5, Tier.WARNING, "work is waiting for the CPUs"),
        (MEMORY_STALL, 0.2, Tier.CRITICAL, "work is waiting for memory"),
        (IO_STALL, 0.9, Tier.CRITICAL, "work is waiting for the disks"),
        (RETRANSMITS, 12, Tier.WARNING, "work is being lost to retransmits: "),
        (RETRANSMITS, 60, Tier.CRITICAL, "work is being lost to retransmits: "),
        (SENT, 1000, Tier.WARNING, "traffic has fallen to 1% of what is usual"),
    ],
)
def test_a_fault_gets_the_same_tier_at_any_step_and_says_what_it_is(step, feature, value, tier, words):
    host = Server(HOUR, step)
    host[feature][host.during(40 * MINUTE)] = value
    verdict = host.run()
    assert (verdict.tier.max(), verdict.tier[-1], verdict.leading[-1][0]) == (tier, tier, feature)
    assert 40 * MINUTE <= host.first(tier) <= 46 * MINUTE
    assert host.pipeline.open_incident.explain().startswith(words)


def test_a_short_rush_is_no_harm():
    host = Server(HOUR, 1)
    for feature, value in {LOAD: 6, IO_STALL: 0.9, MEMORY_STALL: 0.3, SENT: 0}.items():
        host[feature][host.during(40 * MINUTE, 2 * MINUTE)] = value
    assert host.run().tier.max() == Tier.ANOMALY


def test_a_host_that_thrashes_from_its_first_minute_is_told_so_for_as_long_as_it_lasts():
    host = Server(9 * DAY, 300, only=[MEMORY_STALL])
    host[MEMORY_STALL][:] = 0.4
    assert host.run().critical.all()


@pytest.mark.parametrize(("feature", "factor"), [(LOAD, 60), (SENT, 0.001)])
def test_a_long_harm_is_not_accepted_and_its_recovery_is_no_news(feature, factor):
    host = Server(4 * DAY)
    rows = host.during(2 * DAY + NOON, 9 * HOUR)
    host[feature][rows] *= factor
    host[MEMORY][rows] = 0.1
    assert host.run().warning[rows][6:].all()
    (incident,) = host.pipeline.incidents
    assert (incident.outcome, incident.end - incident.start) == (
        "recovered",
        pytest.approx(9 * HOUR, abs=600),
    )
    assert [event.kind for event in host.events if event.time > incident.start + HOUR] == ["closed"]


def test_a_host_that_is_busy_by_nature_is_quiet_until_it_is_overrun():
    host = Server(6 * DAY, only=[LOAD])
    host[LOAD][host.age % (6 * HOUR) < 4 * HOUR] += 3.2
    host[LOAD][host.during(5.5 * DAY)] = 9
    verdict = host.run()
    assert not verdict.warning[(host.age > DAY) & (host.age < 5.5 * DAY)].any()
    assert verdict.critical[host.during(5.5 * DAY + 5 * MINUTE)].all()


def test_a_nightly_overrun_is_never_routine():
    host = Server(12 * DAY, only=[LOAD])
    host[LOAD][host.age % DAY < HOUR] = 5
    assert host.run().critical[host.age % DAY == 30 * MINUTE].all()


@pytest.mark.parametrize("age", [HOUR, 3 * DAY])
def test_a_backup_that_keeps_the_disks_busy_wakes_nobody(age):
    host = Server(age + HOUR)
    rows = host.during(age, 40 * MINUTE)
    host[IO_STALL][rows], host[READ][rows] = 0.8, 1e8
    assert not any(host.run().harms)


def test_one_kill_is_a_ticket_every_night():
    host = Server(8 * DAY, only=[KILLS])
    host[KILLS][nights := host.age % DAY == 3 * HOUR] = 1 / 60
    verdict = host.run()
    assert (verdict.tier[nights] == Tier.WARNING).all()
    assert host.pipeline.incidents[-1].explain().startswith("work was being lost to OOM kills: 1 in 5 min")


def test_each_piece_of_news_gets_one_line_that_leads_with_it():
    host = Server(HOUR, 1)
    host[KILLS][host.during(30 * MINUTE, 15)] = 1 / 15
    for delay, (feature, value) in enumerate(
        {MEMORY_STALL: 0.5, READ: 9e7, IO_STALL: 0.7, MEMORY: 0.9}.items()
    ):
        host[feature][host.during(36 * MINUTE + 5 * delay)] = value
    host.run()
    lines = [(event.tier, event.incident.explain(event.feature)) for event in host.events]
    assert len(lines) <= 3
    assert lines[-1][0] == Tier.CRITICAL
    assert lines[-1][1].startswith("work is waiting for memory")


def test_silence_becomes_the_new_normal_after_a_day():
    host = Server(20 * DAY, 300, only=[SENT])
    host[SENT][host.during(15 * DAY + NOON)] *= 0.01
    verdict = host.run()
    assert not verdict.critical.any()
    assert verdict.warning.sum() * host.step == pytest.approx(DAY, abs=10 * MINUTE)
    assert host.pipeline.incidents[-1].outcome == "accepted"


def test_a_morning_whose_load_never_comes_is_told_and_a_weekend_is_not():
    host = Server(17 * DAY, only=[SENT])
    is_off = (host.age % WEEK >= 5 * DAY) | host.during(16 * DAY)
    host[SENT][is_off] /= (1 + 4 * host.daytime)[is_off]
    host.run()
    assert 16 * DAY + 6 * HOUR < host.first(Tier.WARNING) < 16 * DAY + 10 * HOUR


def test_a_reboot_and_an_idle_host_s_chatter_are_no_silence():
    host = Server(DAY, 10, only=[SENT])
    host.drop(NOON, 20 * MINUTE)
    host[SENT][host.during(NOON, 22 * MINUTE)] = 0
    assert not any(host.run().harms)
    host[SENT][:] *= 0.01 * ~host.during(15 * HOUR)
    assert not any(host.run().harms)


@pytest.mark.parametrize(
    ("keys", "change", "tier", "words"),
    [
        ({"ceiling": 400, "subject": "the pool"}, lambda x, ramp: x + 290 * ramp, 3, "the pool runs out in"),
        ({"warning_above": 150}, lambda x, ramp: x + 290 * ramp, 2, "work is waiting for jobs"),
        (
            {"harm": "errors", "critical_above": 200},
            lambda x, ramp: x + 290 * ramp,
            3,
            "work is being lost to",
        ),
        ({"harm": "silence"}, lambda x, ramp: x * (ramp == 0), 2, "jobs has fallen to 0%"),
    ],
)
def test_users_say_what_their_own_features_mean(keys, change, tier, words):
    host = Server(DAY)
    host.columns = {"jobs": change(100 + host.noise(), host.ramp(22 * HOUR, 2 * HOUR))}
    features = {"jobs": FeatureSettings(**keys)}
    assert host.run(features=features).tier[-1] == tier
    assert host.pipeline.open_incident.explain().startswith(words)


def test_sensitivity_and_devices_kept_apart_move_no_harm_and_muting_does():
    host = Server(2 * HOUR)
    host[LOAD][host.during(HOUR)] = 2.5
    host[MEMORY_STALL][host.during(1.5 * HOUR)] = 0.3
    critical = host.run().critical
    assert critical.any()
    for sensitivity in (0.01, 100):
        np.testing.assert_array_equal(host.run(sensitivity=sensitivity).critical, critical)
    host.columns[f"eth0:{SENT}"] = host[SENT] * ~host.during(HOUR)
    np.testing.assert_array_equal(host.run().critical, critical)
    assert not host.run(surprise_weight=0).anomaly.any()
    for muted in (FeatureSettings(mode="export"), FeatureSettings(harm="none")):
        assert not host.run(features={MEMORY_STALL: muted}).critical.any()


@pytest.mark.parametrize(("feature", "value"), [(LOAD, 12), (MEMORY, 0.98)])
def test_a_harm_is_still_there_after_an_outage(feature, value):
    host = Server(5 * DAY, only=[feature])
    host[feature][host.during(DAY)] = value
    host.drop(4 * DAY, 3 * HOUR)
    assert host.run().critical[host.during(4 * DAY + 3 * HOUR + 5 * MINUTE)].all()


def test_a_young_host_does_not_get_used_to_a_runaway():
    host = Server(DAY, only=[LOAD])
    host[LOAD][host.during(2 * HOUR, 12 * HOUR) | host.during(20 * HOUR)] = 12
    assert host.run().critical[host.during(2.1 * HOUR, 11 * HOUR) | host.during(20.1 * HOUR)].all()


def test_a_host_that_has_never_been_calm_is_busy_by_nature():
    host = Server(DAY, only=[LOAD])
    host[LOAD][:] = 6
    assert not host.run().warning[host.during(5 * HOUR)].any()


def test_a_dying_disk_that_is_usually_idle_pages():
    host = Server(DAY)
    host[READ][:] = np.where(host.during(NOON), 2e5, 2e4)
    host[IO_STALL][host.during(NOON)] = 0.95
    assert host.run().critical[-1]


def test_stalls_that_come_in_bursts_or_with_missing_samples_page():
    host = Server(4 * HOUR, only=[MEMORY_STALL])
    host[MEMORY_STALL][host.during(HOUR) & (host.age % 180 < 120)] = 0.8
    assert host.run().critical[host.during(1.25 * HOUR)].all()
    host[MEMORY_STALL][:] = np.where(host.age % 120, np.nan, 0.8 * host.during(HOUR))
    assert host.run().critical[host.during(1.1 * HOUR)].all()


def test_a_busy_first_half_hour_is_no_ticket_for_a_day():
    host = Server(DAY, only=[SENT])
    host[SENT][~host.during(30 * MINUTE)] = 1e8
    assert not host.run().warning[host.during(1.5 * HOUR)].any()


def test_a_harm_that_has_ended_does_not_hide_a_lasting_surprise():
    host = Server(DAY)
    host[KILLS][host.during(NOON, MINUTE)] = 1 / 60
    host[READ][host.during(NOON + 15 * MINUTE, HOUR)] = 5e8
    assert host.run().warning[host.during(NOON + 30 * MINUTE, 30 * MINUTE)].all()

"""The limits that kill a host silently, and reboots."""

import numpy as np
import pytest

from agent.frame import joined
from agent.incidents.incident import Tier
from agent.pipeline import Pipeline
from agent.schema import DAY, HOUR, MINUTE
from tests.harm.hosts import LOAD, MEMORY, READ, SENT, Server
from tests.rules.hosts import assert_same
from tests.verdict.hosts import settings

T = 2 * HOUR
OVERFLOWS, ACCEPTS = "tcp_listen_overflows_per_second", "tcp_accepts_per_second"
CORE, UPTIME = "cpu_busiest_core_ratio", "uptime_seconds"


@pytest.mark.parametrize("step", [5, 60])
@pytest.mark.parametrize(
    ("feature", "level", "tier", "text"),
    [
        ("conntrack_used_ratio", 1, Tier.CRITICAL, "the conntrack table is used up"),
        ("tasks_used_ratio", 0.99, Tier.CRITICAL, "the kernel's room for tasks is nearly used up"),
        (OVERFLOWS, 2, Tier.WARNING, "work is being lost to a full listen queue: 3.8% of it"),
        (OVERFLOWS, 200, Tier.CRITICAL, "work is being lost to a full listen queue: 80.0% of it"),
        ("/srv:filesystem_errors", 1, Tier.WARNING, "there is a filesystem with errors on /srv"),
        (
            "/srv:filesystem_read_only",
            1,
            Tier.WARNING,
            "there is a filesystem that was made read-only on /srv",
        ),
        ("/srv:filesystem_failed", 1, Tier.CRITICAL, "work is being lost to a failed filesystem on /srv ("),
        ("md0:raid_missing_disks", 1, Tier.WARNING, "there is a degraded RAID on md0"),
        ("a.service:service_throttled_ratio", 1, Tier.WARNING, "work is waiting for a.service's CPU quota"),
    ],
)
def test_each_limit_has_its_harm_and_is_told_once(feature, level, tier, text, step):
    host = Server(T + 10 * MINUTE, step)
    host.columns |= {name: level * host.during(T) * 1.0 for name in (feature, feature.rpartition(":")[2])}
    host.columns[ACCEPTS] = 50 + 0 * host.age
    verdict = host.run()
    assert not verdict.anomaly[host.age < T].any()
    assert verdict.tier[-1] == tier
    assert [str(harm)[: len(text)] for harm in verdict.harms[-1]] == [text]


def test_a_burst_that_overflows_a_busy_queue_for_a_moment_is_no_harm():
    host = Server(T + 10 * MINUTE, 5)
    host.columns |= {OVERFLOWS: 20.0 * host.during(T, 15), ACCEPTS: 500 + 0 * host.age}
    assert not host.run().anomaly.any()


@pytest.mark.parametrize(
    ("feature", "top", "minutes", "tier"),
    [
        ("service_memory_used_ratio", 0.87, 10, Tier.NONE),
        ("service_memory_used_ratio", 0.98, 10, Tier.WARNING),
        ("service_memory_used_ratio", 0.98, 90, Tier.CRITICAL),
        ("service_throttled_ratio", 1, 1, Tier.NONE),
    ],
)
def test_a_new_pod_may_fill_its_heap_and_run_at_its_quota(feature, top, minutes, tier):
    host = Server(T + minutes * MINUTE + (0 if tier else HOUR), 15)
    level = 0.3 + (top - 0.3) * host.ramp(T, minutes * MINUTE)
    host.columns[f"pod 1a2b:{feature}"] = np.where(host.during(T), level, np.nan)
    assert host.run().tier.max() == tier


def test_a_throttled_service_comes_before_the_stalls_that_it_shows_on_the_host():
    host, features = Server(T + 10 * MINUTE, 15), ["a.service:service_throttled_ratio", "pressure_cpu_ratio"]
    host.columns |= {name: 0.95 * host.during(T) for name in reversed(features)}
    assert [harm.feature for harm in host.run().harms[-1]] == features


def test_a_pinned_core_is_a_surprise_and_no_more():
    host = Server(T + HOUR, 5)
    host.columns[CORE] = np.where(host.during(T), 1, 0.05 * host.wobble())
    verdict = host.run()
    assert (verdict.tier.max(), verdict.leading[-1]) == (Tier.ANOMALY, (CORE,))


def test_features_that_are_new_change_nothing_about_the_old_ones():
    host = Server(DAY, 60)
    host[READ][host.during(20 * HOUR, HOUR)] += 3e8
    old, learning = host.frame(), Pipeline(settings(), 60)
    learning.process(old[:1000])
    host.columns |= {UPTIME: host.age + DAY, CORE: 0.3 * host.wobble(), ACCEPTS: 50 * host.wobble()}
    host.columns |= {"conntrack_used_ratio": 0.2 * host.wobble(), OVERFLOWS: 0 * host.age}
    ours, theirs = (
        Pipeline(settings(), 60, learning.state()).process(rows[1000:]) for rows in (host.frame(), old)
    )
    assert theirs.verdict.anomaly.any()
    assert_same([ours.verdict.tier, ours.verdict.leading], [theirs.verdict.tier, theirs.verdict.leading])
    np.testing.assert_allclose(ours.verdict.score, theirs.verdict.score)
    for name, rule in theirs.rules.items():
        np.testing.assert_allclose(ours.rules[name].evidence.score, rule.evidence.score)


def rebooted(knows_uptime=True):
    """Cold caches and starting services follow for six minutes."""
    host = Server(T + HOUR, 5)
    host[READ][host.during(T, 6 * MINUTE)] += 2e8
    host[LOAD][host.during(T, 2 * MINUTE)] += 1.5
    if knows_uptime:
        host.columns[UPTIME] = np.where(host.age < T, host.age + DAY, host.age - T + 20)
    host.drop(T - MINUTE, MINUTE)
    return host


def test_what_follows_a_reboot_is_expected():
    assert rebooted(knows_uptime=False).run().anomaly.any()
    host = rebooted()
    verdict = host.run()
    assert not verdict.anomaly.any()
    assert np.isnan(verdict.score[host.during(T, 9 * MINUTE)]).all()
    assert not np.isnan(verdict.score[host.during(T + 11 * MINUTE)]).any()


def test_a_service_that_does_not_come_back_from_a_reboot_is_told():
    host = rebooted()
    host[SENT][host.during(T)] = 100
    host.run()
    assert T < host.first(Tier.WARNING) < T + 7 * MINUTE


def test_an_incident_that_a_reboot_ends_says_so_however_the_rows_are_cut():
    host = rebooted()
    host[MEMORY][host.age < T] += 0.54 * host.ramp(T - 20 * MINUTE, 19 * MINUTE)[host.age < T]
    whole, rows, pipeline = host.run(), host.frame(), Pipeline(settings(), 5)
    pieces = [pipeline.process(rows[start : start + 7]) for start in range(0, len(rows), 7)]
    assert [(i.critical, i.outcome) for i in pipeline.incidents] == [(True, "rebooted")]
    assert_same(joined([piece.verdict for piece in pieces]), whole)
    assert joined([piece.reboots for piece in pieces]) == [rows.times[host.age >= T][0] - 20]


def test_a_host_that_has_just_been_installed_has_not_rebooted():
    host = Server(9 * MINUTE, 5)
    host.columns[UPTIME] = host.age + 30
    assert not np.isnan(host.run().score[-1])
    assert host.pipeline.rebooted_at is None

"""Who is named, beside a database that is the largest in everything and never changes."""

import math
import re

import pytest

from agent.schema import DAY, HOUR, MINUTE
from agent.store.state_file import load_state, save_state
from tests.accounting.town import DISK, MB, OTHER_DISK, RECEIVED, SENT, SRV, Town, ramp, step

T = 40 * MINUTE


@pytest.fixture(params=[0, 1])
def town(request):
    return Town(seed=request.param)


def named(incident):
    return [cause.service for cause in incident.causes]


def test_a_leak_is_told_with_its_size_its_time_and_its_share(town):
    town.use("worker.service", memory=ramp(T, 12 * MINUTE, 1200 * MB))
    incident = town.run(T + 20 * MINUTE)
    assert re.fullmatch(
        r"worker.service grew by 1.\d+ GB in 1[123] min, (9\d|100)% of the rise", str(incident.causes[0])
    )
    assert named(incident) == ["worker.service"]
    assert str(incident.causes[0]) in incident.explain()
    assert [(p.unit, p.resource, round(p.share, 1)) for p in incident.processes] == [
        ("worker.service", "memory", 0.3)
    ]


def test_a_leak_of_days_is_told_whole_across_a_restart_and_beside_a_garbage_collector(tmp_path):
    town = Town(interval=120)
    town.use("java.service", memory=lambda age: 300 * MB * (age % 1700 / 1700))
    town.use("worker.service", memory=ramp(DAY, 3.5 * DAY, 2100 * MB))
    town.run(2 * DAY)
    save_state(tmp_path / "state", town.monitor.state())
    town.restart(load_state(tmp_path / "state"))
    incident = town.run(4 * DAY)
    assert incident.harms[0].kind == "exhaustion"
    assert incident.causes[0].service == "worker.service"
    assert 2 * DAY < incident.causes[0].seconds < 3.3 * DAY
    assert "db.service" not in named(incident)


def test_a_neighbour_that_started_shortly_before_the_leak_is_not_blamed(town):
    town.use("cache.service", memory=ramp(5 * MINUTE, 30, 1200 * MB))
    town.use("worker.service", memory=ramp(20 * MINUTE, 10 * MINUTE, 1000 * MB))
    incident = town.run(30 * MINUTE)
    assert incident.harms
    assert named(incident) == ["worker.service"]


@pytest.mark.parametrize(
    ("service", "memory"),
    [
        ("session-9.scope", step(8 * HOUR, 150 * MB)),
        ("java.service", lambda age: 300 * MB * (age % 1700 / 1700)),
        ("cron.service", lambda age: 250 * MB * (age % 1800 < 120)),
        ("db.service", lambda age: -1500 * MB * (age > 7 * HOUR) * max(0, 1 - (age - 7 * HOUR) / 1800)),
    ],
)
def test_a_long_leak_stays_first_whatever_happens_near_its_end(service, memory):
    town = Town(interval=60)
    town.use("worker.service", memory=ramp(HOUR, 8 * HOUR, 1950 * MB))
    town.use(service, memory=memory)
    incidents = [town.run(minutes * MINUTE) for minutes in range(5 * 60, 9 * 60, 2)]
    harmed = [
        incident for incident in incidents if incident and incident.harms and not incident.harms[0].ended
    ]
    assert len(harmed) > 20
    assert {incident.culprit for incident in harmed} == {"worker.service"}


def test_a_container_that_replaces_another_has_not_grown(town):
    town.use(f"docker container {'a' * 12}", memory=step(0, 900 * MB, length=T + 5 * MINUTE))
    town.use(f"docker container {'b' * 12}", memory=step(T + 5 * MINUTE, 900 * MB))
    town.use("worker.service", memory=ramp(T, 10 * MINUTE, 800 * MB))
    assert named(town.run(T + 10 * MINUTE)) == ["worker.service"]


def test_whoever_explains_a_surprise_is_not_named_for_a_harm_beside_it(town):
    town.host(conntrack_used_ratio=step(T, 1))
    town.use("backup.service", cpu=step(T, 2))
    incident = town.run(T + 5 * MINUTE)
    assert {"conntrack_used_ratio", "cpu_busy_ratio"} <= set(incident.features)
    assert named(incident) == []


def test_a_later_kill_is_not_put_down_to_an_earlier_victim(town):
    town.host(raid_missing_disks=step(0, 1), oom_kills_per_second=step(2 * T, 0.2, 5))
    town.use("web.service", kills=step(T, 0.2, 5))
    assert named(town.run(T + 20 * MINUTE)) == ["web.service"]
    assert named(town.run(2 * T + MINUTE)) == [""]


def test_a_burst_of_seconds_is_named_as_the_incident_opens(caplog):
    town = Town(interval=1)
    town.use("report.service", cpu=step(10 * MINUTE + 7, 2.4, length=14))
    incident = town.run(12 * MINUTE)
    town.monitor.finish()
    assert named(incident) == ["report.service"]
    assert incident.causes[0].seconds <= 45
    assert re.search("incident 1 opened: .*; report.service took", caplog.text)


def test_the_culprit_is_kept_current_and_outlasts_the_trouble(town, caplog):
    town.use("first.service", cpu=step(T, 14, length=10 * MINUTE))
    town.use("second.service", cpu=step(T + 10 * MINUTE, 14, length=10 * MINUTE))
    assert named(town.run(T + 9 * MINUTE)) == ["first.service"]
    during = town.run(T + 19 * MINUTE)
    after = town.run(T + HOUR)
    town.monitor.finish()
    assert named(during) == named(after) == ["second.service"]
    assert during.causes[0].seconds == pytest.approx(9 * MINUTE, abs=30)
    assert after.outcome == "recovered"
    assert after.causes[0].amount == pytest.approx(during.causes[0].amount, rel=0.1)
    assert "incident 1 has a culprit" in caplog.text


def test_a_neighbour_that_catches_up_while_the_load_ebbs_is_not_blamed(town):
    end = T + 8 * MINUTE
    town.use("workers.service", cpu=step(T, 60, length=8 * MINUTE))
    town.use("db.service", cpu=step(end, 2.4, length=4 * MINUTE))
    town.host(load_per_core_ratio=lambda age: 15 * (age >= end) * math.exp(-max(age - end, 0) / MINUTE))
    assert named(town.run(T + 20 * MINUTE)) == ["workers.service"]


def test_the_figures_stay_once_the_leaker_has_been_killed(town):
    town.use("worker.service", memory=ramp(T, 10 * MINUTE, 2200 * MB), kills=step(T + 10 * MINUTE, 0.2, 5))
    town.stop("worker.service", T + 10 * MINUTE + 5)
    told = list(map(str, town.run(T + 30 * MINUTE).causes))
    assert "worker.service was hit by the OOM killer" in told
    assert any(re.match(r"worker.service grew by 2.\d+ GB", text) for text in told)


def test_workers_are_named_on_a_host_that_was_already_flat_out(town):
    town.use("batch.service", cpu=2.6)
    town.use("workers.service", cpu=step(T, 16))
    assert named(town.run(T + 8 * MINUTE)) == ["workers.service"]


def test_many_numbered_units_are_named_together(town):
    for number in range(12):
        town.use(f"worker@{number}.service", cpu=step(T, 1.5))
    assert named(town.run(T + 8 * MINUTE)) == ["worker@*.service"]


@pytest.mark.parametrize("second", range(0, 15, 2))
def test_a_step_is_named_wherever_it_falls_between_two_readings(second):
    town = Town(interval=1)
    town.use("cache.service", memory=step(6 * MINUTE + second, 900 * MB))
    assert town.run(7 * MINUTE).causes[0].amount == pytest.approx(900 * MB, rel=0.02)


def test_two_that_share_a_rise_are_both_named(town):
    town.use("a.service", memory=step(T, 500 * MB))
    town.use("b.service", memory=step(T, 800 * MB))
    causes = town.run(T + 2 * MINUTE).causes
    assert [(c.service, round(c.share, 1)) for c in causes] == [("b.service", 0.6), ("a.service", 0.4)]


def test_the_last_straw_does_not_hide_the_load_before_it(town):
    town.use("load.service", memory=step(T, 1950 * MB))
    town.use("straw.service", memory=step(T + 20 * MINUTE, 260 * MB))
    incident = town.run(T + 26 * MINUTE)
    assert (incident.critical, named(incident)) == (True, ["load.service"])


def test_trouble_that_is_older_than_the_record_names_the_largest_as_such(town):
    town.use("workers.service", cpu=16)
    assert re.match(
        "workers.service uses the most CPU, 9.%; the rise was not seen", str(town.run(600).causes[0])
    )


def test_stalls_name_whoever_took_the_memory_before_they_began(town):
    town.use("reports.service", memory=ramp(T, 3 * MINUTE, 300 * MB))
    town.host(pressure_memory_ratio=step(T + 4 * MINUTE, 0.3))
    incident = town.run(T + 10 * MINUTE)
    assert (incident.harms[0].feature, named(incident)) == ("pressure_memory_ratio", ["reports.service"])


def test_a_leak_of_threads_is_named(town):
    town.use("pool.service", tasks=ramp(T, 20 * MINUTE, 7900))
    assert re.match(r"pool.service grew by 7.\d+k tasks", str(town.run(T + 19 * MINUTE).causes[0]))


@pytest.mark.parametrize("resource", ["reads", "writes"])
def test_a_flood_of_disk_traffic_is_named(town, resource):
    town.use("copy.service", **{resource: step(T, 90 * MB)})
    assert re.match(r"copy.service (read|wrote) [89]\d.* MB/s more", str(town.run(T + 3 * MINUTE).causes[0]))


def test_a_filling_disk_names_its_writer_and_not_a_busier_one_or_one_on_another_disk(town):
    town.use("chat.service", writes=step(T, 2 * MB), **{SRV: step(T, 2 * MB)})
    town.use("backup.service", writes=step(T, 8 * MB), **{OTHER_DISK: step(T, 8 * MB)})
    town.host(stored=step(T, 2 * MB))
    cause, *_ = town.run(T + 45 * MINUTE).causes
    assert (cause.service, cause.resource) == ("chat.service", "space")
    assert cause.amount == pytest.approx(45 * MINUTE * 2 * MB, rel=0.15)


def test_the_only_writer_is_named_for_a_disk_that_it_has_always_been_filling(town):
    town.host(stored=step(0, 3 * MB))
    assert named(town.run(30 * MINUTE)) == ["db.service"]


@pytest.mark.parametrize(
    ("extras", "text"),
    [
        ({"memory_used_ratio": ramp(T, 10 * MINUTE, 0.5)}, "no service explains the rise in memory"),
        ({"pressure_memory_ratio": step(T, 0.3)}, "no service explains the rise in memory"),
        ({"load_per_core_ratio": step(T, 5)}, "no service explains the rise in CPU"),
        ({"pressure_io_ratio": step(T, 0.9)}, "no service explains the rise in disk I/O"),
        ({"stored": step(T, 0.58 * DISK / 10, length=10)}, "no service explains the rise in disk space"),
        ({"stored": step(T, 9 * MB)}, "no service explains the rise in disk space"),
        ({"oom_kills_per_second": step(T + 7 * MINUTE, 0.2, 5)}, "the OOM killer's victim is unknown"),
        ({SENT: step(T, -0.99e6), RECEIVED: step(T, -495)}, "no service explains the fall"),
    ],
)
def test_no_bystander_is_named(town, extras, text):
    town.use("cron.service", cpu=lambda age: 0.3 * (age % 60 < 10), memory=step(T, 30 * MB))
    town.use("old.service", memory=step(2 * MINUTE, 200 * MB))
    town.host(**extras)
    incident = town.run(T + 10 * MINUTE)
    assert list(map(str, incident.causes)) == [text]
    assert text in incident.explain()
    assert not incident.processes


def test_disk_traffic_that_is_not_accounted_is_said_to_be_so(town):
    town.sees_io = False
    town.host(disk_write_bytes_per_second=step(T, 90 * MB))
    assert str(town.run(T + 2 * MINUTE).causes[0]) == "disk I/O is not accounted to services here"


def silence(town, requests_go_on=True):
    town.host(**{SENT: step(T, -0.98e6), RECEIVED: step(T, -350 if requests_go_on else -495)})
    town.use("db.service", cpu=step(T, -1.5))
    return town.run(T + 8 * MINUTE)


def test_a_stopped_server_is_named_and_no_idle_database_login_job_or_replaced_pod(town):
    town.use("session-4.scope", memory=step(T - 4 * MINUTE, 9 * MB), cpu=step(T - 20, 1))
    town.stop("session-4.scope", T + 20)
    town.use("job.service", memory=step(T / 2, 90 * MB, T / 2), cpu=step(T / 2, 0.5, T / 2))
    for pod, start in (("1" * 8, 0), ("2" * 8, T)):
        town.use(f"pod {pod}", memory=step(start, 50 * MB, T), cpu=step(start, 0.3, T))
    town.stop("web.service", T)
    assert list(map(str, silence(town).causes)) == ["web.service stopped"]


@pytest.mark.parametrize(("requests_go_on", "names"), [(True, ["db.service"]), (False, [""])])
def test_an_idle_service_is_named_only_while_requests_keep_coming(town, requests_go_on, names):
    assert named(silence(town, requests_go_on)) == names


def test_a_service_that_heads_for_its_own_limit_is_forecast_and_named_beside_a_fuller_one(town):
    town.use("mailer.service", memory=ramp(T, 20 * MINUTE, 100 * MB))
    town.host(**{"mailer.service:service_memory_used_ratio": ramp(T, 20 * MINUTE, 1)})
    town.host(**{"db.service:service_memory_used_ratio": step(0, 0.95)})
    incident = town.run(T + 18 * MINUTE)
    assert incident.critical
    assert re.match(
        r"mailer.service's memory runs out in about 2 min .*; mailer.service grew by \d\d", incident.explain()
    )
    assert "db.service" not in incident.explain()


def test_a_fault_in_the_account_costs_neither_the_verdict_nor_what_was_learned(town, monkeypatch, caplog):
    monkeypatch.setattr("agent.daemon.judging.accountant.causes_of", lambda *_: 1 / 0)
    town.use("worker.service", memory=step(T, 900 * MB))
    assert town.run(T + MINUTE).features == ("memory_used_ratio",)
    assert "the account of services failed" in caplog.text

"""What a record holds, and what is left of it after a kill, a crash or a full disk."""

import errno
import os

import numpy as np
import pytest

from agent.incidents.incident import CRASH, LAST_MINUTES
from agent.record.curves import HIGH, LOWER, MEAN, UPPER
from agent.schema import DAY, HOUR
from agent.store.journal import PAGE
from tests.accounting.town import MB, START, ramp, step
from tests.records.kept import MEMORY, KeptTown

CPU = "cpu_busy_ratio"


def is_whole(curves, start, end):
    """Whether it has every second between those ages."""
    return len(curves.between(START + start, START + end)) == end - start + 1


def refuse(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def texts(record):
    return [moment.text for moment in record.story.moments]


def test_a_burst_is_kept_whole_with_its_bands_and_its_culprit(town):
    town.use("job.service", cpu=step(2000, 2.4, 120))
    incident = town.run(3000)
    record = town.on_disk.record(incident.number)
    assert record.story.incident == incident
    assert is_whole(record.curves, 1200, 2700)
    assert record.curves.seconds.sum() == pytest.approx(record.curves.times[-1] - START, abs=20)
    assert record.curves.times[-1] <= incident.end + 600
    assert set(record.curves.names) == set(town.monitor.snapshot().latest.frame.names)
    calm, busy = (record.curves.between(START + at, START + at + 60).of(CPU) for at in (1800, 2030))
    assert (calm[LOWER] < calm[MEAN]).all() & (calm[MEAN] < calm[UPPER]).all()
    assert busy[MEAN].mean() > 0.9
    (used,) = record.usage
    assert used.names == ("job.service:cpu_cores",)
    assert used.table[HIGH].max() == pytest.approx(2.4, rel=0.1)
    first, *_, last = record.story.moments
    assert first.text.endswith("began to rise")
    assert first.time == pytest.approx(START + 2000, abs=2)
    assert last.text.startswith("the incident ended: recovered")


def test_what_came_first_is_told_first(town):
    town.host(pressure_io_ratio=step(1000, 0.45, 100))
    town.use("job.service", cpu=step(1030, 2.4, 170))
    town.host(pressure_io_ratio=step(1400, 0.9, 60))
    onsets = town.record(town.run(1500).number).story.onsets
    assert onsets[0].text == "pressure_io_ratio began to rise"
    assert [onsets[0].time - START, onsets[1].time - START] == pytest.approx([1000, 1030], abs=2)


def test_a_leak_of_days_is_shown_from_its_foot_even_after_a_restart(tmp_path, monkeypatch):
    town = KeptTown(tmp_path, monkeypatch, interval=60)
    town.leak(DAY, 3 * DAY)
    town.run(2 * DAY)
    town.shut_down()
    town.start()
    record = town.record(town.run(3.95 * DAY).number)
    assert record.story.incident.critical
    assert record.span[0] < START + DAY
    assert record.story.onsets[0].time == pytest.approx(START + DAY, abs=8 * HOUR)
    shown = record.curves.between(*record.span)
    rise = np.interp(shown.times - shown.seconds / 2, [START + DAY, START + 4 * DAY], [0.43, 1])
    assert shown.of(MEMORY)[MEAN] == pytest.approx(rise, abs=0.02)


def test_a_long_incident_is_thinned_but_for_its_onset_its_peak_and_its_end(town):
    town.host(load_per_core_ratio=lambda age: step(1000, 4, 9000)(age) + step(5000, 9, 3)(age))
    incident = town.run(11_500)
    curves = town.on_disk.record(incident.number).curves
    assert incident.critical
    assert len(curves) < 4000
    assert is_whole(curves, 200, 1500) & is_whole(curves, 4750, 5250) & is_whole(curves, 9950, 10_400)
    assert not is_whole(curves, 3000, 3100)
    assert curves.seconds.sum() == pytest.approx(curves.times[-1] - START, rel=0.01)
    assert curves.between(START + 3000, START + 3100).of("load_per_core_ratio")[MEAN] == pytest.approx(
        4.39, abs=0.1
    )


@pytest.mark.parametrize("saved_at", [400, 1750], ids=["state from before it", "state from within it"])
@pytest.mark.parametrize(("crash_at", "downtime"), [(1800, 90), (1835, 5 * HOUR)])
def test_after_a_crash_the_leak_is_there_to_its_last_minute_with_its_culprit(
    town, saved_at, crash_at, downtime
):
    town.leak(1000, 900)
    town.run(saved_at)
    town.save()
    number = town.run(crash_at).number
    town.stop("worker.service", at=crash_at)
    before_the_boot = town.on_disk.record(number)
    town.boot(downtime)
    town.run(town.age + 900)
    for record in (before_the_boot, town.on_disk.record(number)):
        assert is_whole(record.curves, 1000, crash_at - 20)
        assert record.story.incident.critical
        assert record.story.incident.culprit == "worker.service"
        assert np.nanmax(record.usage[0].table[HIGH]) > 1900 * MB
    assert record.story.incident.outcome == "crashed"
    assert crash_at - 20 <= record.story.incident.end - START <= crash_at + 5
    assert f"the last sample before {CRASH}" in texts(record)
    assert town.desk.keeper.history().times[0] >= START + town.age - 1800
    assert [each["number"] for each in town.ask["incidents"]()["incidents"]] == [number]
    assert town.monitor.snapshot().incidents[-1] == record.story.incident


def test_after_a_crash_without_an_incident_the_last_minutes_are_one(town):
    town.use("job.service", memory=step(1900, 150 * MB, 100), cpu=step(2100, 2, 100))
    town.run(2000)
    assert town.on_disk.record(1).story.incident.explain() == LAST_MINUTES
    town.boot()
    town.desk.shelf.finish()
    town.start()  # The agent is killed again at once.
    incident = town.run(town.age + 60)
    assert (incident.number, incident.explain()) == (1, CRASH)
    assert town.monitor.snapshot().incidents_opened == 0
    assert is_whole(town.on_disk.record(1).curves, 1100, 1950)
    assert town.record(1).leading_features[0] == MEMORY
    town.use("job.service", cpu=step(4000, 2.4, 120))
    assert town.run(4100).number == 2


@pytest.mark.parametrize("way", ["shut down and booted", "killed"])
def test_no_crash_is_told_where_there_was_none_and_the_page_keeps_its_past(town, way):
    town.run(1000)
    if way == "killed":
        town.start()
    else:
        town.shut_down()
        town.boot()
    assert town.run(town.age + 60) is None
    assert town.ask["incidents"]()["incidents"] == []
    assert town.desk.keeper.history().times[0] < START + 10


def test_a_restart_goes_on_with_the_same_record(town):
    town.leak(1000, 1500)
    number = town.run(2000).number
    town.shut_down()
    town.start()
    assert town.run(2200).number == number
    assert is_whole(town.record(number).curves, 1800, 2200)
    assert sum("opened" in text for text in texts(town.record(number))) == 1


def test_a_lost_state_reuses_no_number(town):
    town.use("job.service", cpu=lambda age: step(1000, 2.4, 60)(age) + step(3500, 2.4, 60)(age))
    first = town.run(2500)
    town.shut_down()
    town.saved = None
    town.start()
    assert town.run(3600).number == 2
    assert town.on_disk.record(1).story.incident == first


def test_a_calm_host_writes_a_page_a_turn_however_lively_it_is(town, monkeypatch):
    town.host(**{f"noise_{n}": lambda _: town.rng.uniform(1, 2) for n in range(60)})
    town.run(100)
    sizes, write = [], os.pwrite
    monkeypatch.setattr(os, "pwrite", lambda file, data, at: sizes.append(len(data)) or write(file, data, at))
    assert town.run(1000) is None
    assert sizes == [PAGE] * 20


def test_a_full_disk_stops_nothing_and_the_record_is_written_once_there_is_room(town, monkeypatch, caplog):
    town.use("job.service", cpu=step(1000, 2.4, 120))
    town.run(900)
    with monkeypatch.context() as full:
        full.setattr("agent.store.archive.replacing", refuse)
        incident = town.run(2000)
        assert town.desk.shelf.is_failing
        assert is_whole(town.record(1).curves, 200, 1700)
        assert [each["number"] for each in town.ask["incidents"]()["incidents"]] == [1]
    town.run(2100)
    assert not town.desk.shelf.is_failing
    assert town.on_disk.record(1).story.incident == incident
    assert caplog.text.count("No space left") == 1


def test_a_crash_on_a_full_disk_leaves_the_incident_in_the_journal(town, monkeypatch):
    town.leak(1000, 900)
    with monkeypatch.context() as full:
        full.setattr("agent.store.archive.replacing", refuse)
        town.run(1800)
    town.stop("worker.service", at=1800)
    town.boot()
    town.run(town.age + 60)
    record = town.on_disk.record(1)
    assert record.story.incident.culprit == "worker.service"
    assert is_whole(record.curves, 900, 1780)


def test_a_clock_that_is_set_back_leaves_a_record_that_reads(town):
    town.use("job.service", memory=ramp(1000, 10, 900 * MB))
    town.run(1200)
    town.age -= 100
    town.run(1300)
    curves = town.record(1).curves
    assert (np.diff(curves.times) > 0).all()
    assert is_whole(curves, 500, 1300)


def test_a_clock_that_is_set_back_takes_nothing_from_an_incident_that_has_ended(town):
    town.use("job.service", cpu=lambda age: step(1000, 2.4, 60)(age) * is_first_time)
    is_first_time = True
    assert town.run(1500).end
    town.age, is_first_time = 900, False
    town.run(2000)
    assert town.record(1).curves.of(CPU)[HIGH].max() > 0.9


def test_a_crash_is_known_although_the_host_boots_with_its_clock_behind(town):
    town.run(2000)
    town.boot(downtime=-1500)
    assert town.run(town.age + 60).outcome == "crashed"
    assert is_whole(town.record(1).curves, 1100, 1950)


@pytest.mark.parametrize("absence", [2, 3 * HOUR])
def test_a_kill_takes_nothing_from_an_incident_that_its_state_knew_only_the_start_of(town, absence):
    town.leak(1000, 3000)
    town.run(2700)
    town.save()
    town.run(3800)
    town.age += absence
    town.stop("worker.service", at=3900)
    town.start()
    town.run(town.age + 1200)
    record = town.on_disk.record(1)
    assert record.story.incident.harms[0].critical
    assert record.story.incident.end >= START + 3780
    assert "the agent was cut off" in texts(record)
    assert is_whole(record.curves, 3600, 3780)


def test_an_incident_draws_only_its_own_culprits(town):
    town.use("a.service", cpu=step(1000, 2.4, 60))
    town.use("z.service", memory=ramp(1900, 10, 900 * MB))
    assert [used.names for used in town.record(town.run(2000).number).usage] == [("z.service:memory_bytes",)]


def test_incidents_that_waited_for_room_outlast_a_crash(town, monkeypatch):
    town.use("job.service", cpu=lambda age: step(1000, 2.4, 60)(age) + step(2500, 2.4, 60)(age))
    with monkeypatch.context() as full:
        full.setattr("agent.store.archive.replacing", refuse)
        town.run(2600)
    town.boot()
    town.run(town.age + 60)
    assert is_whole(town.on_disk.record(1).curves, 500, 1500)
    assert town.on_disk.record(2).story.incident.outcome == "crashed"


@pytest.mark.parametrize("place", [5, -50], ids=["in the first line", "in the curves"])
@pytest.mark.parametrize("has_journal", [True, False])
def test_a_damaged_file_costs_no_number_and_nothing_that_the_journal_has(town, place, has_journal):
    town.use("job.service", cpu=lambda age: step(1000, 2.4, 200)(age) + step(3000, 2.4, 60)(age))
    town.run(1100)
    data = bytearray((file := town.folder / "incidents/1.rec").read_bytes())
    data[place] ^= 255
    file.write_bytes(data)
    if not has_journal:
        (town.folder / "incidents/journal").unlink()
    town.on_disk.listing()
    town.age += 1000
    town.start()
    assert town.run(3100).number == 2
    assert not has_journal or is_whole(town.record(1).curves, 500, 1050)

"""What "that was fine" mutes, and what it never does."""

import pytest

from agent.errors import UserError
from agent.incidents.incident import Tier
from agent.schema import DAY, HOUR
from tests.accounting.town import MB, SENT, step
from tests.records.kept import KeptTown

FIRST, LATER = DAY, 11 * DAY  # Too far apart for the verdict to remember it by itself.
JOB = {"cpu": 2.2, "reads": 150 * MB, "writes": 120 * MB}


@pytest.fixture
def town(tmp_path, monkeypatch):
    return KeptTown(tmp_path, monkeypatch, interval=300)


def job(town, at, **amounts):
    town.use("job.service", **{name: step(at, size, 1.5 * HOUR) for name, size in amounts.items()})


def tier_now(town):
    return town.monitor.snapshot().latest.verdict.tier[-1]


@pytest.mark.parametrize(
    ("again", "answer", "is_ticket"),
    [
        (JOB, None, True),
        (JOB, "expect", False),
        (JOB | {"reads": 200 * MB}, "expect", False),
        (JOB | {"reads": 500 * MB}, "expect", True),
        (JOB | {"memory": 900 * MB}, "expect", True),
        (JOB, "undo", True),
    ],
    ids=["no answer", "the same", "a bit heavier", "far heavier", "with something else", "undone"],
)
def test_the_like_of_an_expected_surprise_is_no_ticket(town, again, answer, is_ticket):
    job(town, FIRST, **JOB)
    job(town, LATER, **again)
    first = town.run(FIRST + 4 * HOUR)
    assert (first.tier, first.harms) == (Tier.WARNING, ())
    if answer:
        town.ask["expect"](first.number)
    if answer == "undo":
        town.ask["undo"](first.number)
    town.shut_down()
    town.start()
    town.run(LATER - 6 * HOUR, 4 * HOUR)
    second = town.run(LATER + HOUR)
    assert second.number > first.number
    assert (second.warning, second.like) == (is_ticket, None if is_ticket else first.number)


def test_a_page_is_not_called_the_like_of_anything(town):
    for at in (FIRST, LATER):
        job(town, at, **JOB)
    town.host(load_per_core_ratio=step(LATER + HOUR, 6))
    town.ask["expect"](town.run(FIRST + 4 * HOUR).number)
    town.run(LATER - 6 * HOUR, 4 * HOUR)
    assert town.run(LATER + HOUR - 300).like
    assert (town.run(LATER + 1.5 * HOUR).critical, town.run(0).like) == (True, None)


@pytest.mark.parametrize("more_memory", [0, 1400 * MB])
def test_a_feature_that_finds_no_room_among_the_leads_is_compared_too(town, more_memory):
    for at in (FIRST, LATER):
        town.host(**{f"queue_{n}": step(at, 1000, 1.5 * HOUR) for n in range(12)})
    town.host(**{f"queue_{n}": lambda _: town.rng.normal(10) for n in range(12)})
    town.use("other.service", memory=step(LATER, more_memory, 1.5 * HOUR))
    town.ask["expect"](town.run(FIRST + 4 * HOUR).number)
    town.run(LATER - 6 * HOUR, 4 * HOUR)
    assert town.run(LATER + HOUR).warning == bool(more_memory)


def test_an_open_ticket_ends_with_its_answer(town):
    job(town, FIRST, **JOB)
    town.ask["expect"](town.run(FIRST + HOUR).number)
    town.run(town.age + 1)
    assert tier_now(town) == Tier.ANOMALY


def test_harm_is_never_muted(town):
    for at in (FIRST, 3 * DAY):
        town.host(load_per_core_ratio=step(at, 6, HOUR))
    town.ask["expect"](town.run(FIRST + HOUR / 2).number)
    town.run(town.age + 600)
    assert tier_now(town) == Tier.CRITICAL
    town.run(3 * DAY + HOUR / 2)
    assert tier_now(town) == Tier.CRITICAL


@pytest.mark.parametrize("interval", [5, 60])
def test_an_expected_silence_ends_for_good(tmp_path, monkeypatch, interval):
    town, at = KeptTown(tmp_path, monkeypatch, interval), 1200 * interval
    town.host(**{SENT: step(at, -0.98e6)})
    silence = town.run(at + 600)
    assert silence.silent_features == (SENT,)
    for _ in range(2):
        town.ask["expect"](silence.number)
    assert town.record(silence.number).story.incident.outcome == "accepted"
    assert not town.monitor.snapshot().flags - {
        key for key in town.monitor.snapshot().flags if key[0] == "rule"
    }
    town.shut_down()
    town.start()
    town.run(at + 3000 * interval, 20 * interval)
    assert not [each for each in town.monitor.snapshot().incidents[silence.number :] if each.warning]


@pytest.mark.parametrize("then", ["undone", "the rest stops too", "work returns and stops again"])
def test_a_silence_is_told_again(town, then):
    town.host(**{SENT: step(FIRST, -0.95e6)})
    silence = town.run(FIRST + HOUR)
    town.ask["expect"](silence.number)
    town.run(FIRST + 2 * HOUR)
    assert tier_now(town) < Tier.WARNING
    if then == "undone":
        town.ask["undo"](silence.number)
    elif then == "the rest stops too":
        town.host(**{SENT: step(town.age, -0.049e6)})
    else:
        town.host(**{SENT: step(town.age, 0.95e6, 6 * HOUR)})
        town.run(town.age + 6 * HOUR)
    assert town.run(town.age + HOUR).silent_features == (SENT,)


def test_answers_that_cannot_be_read_are_not_written_over(town):
    job(town, FIRST, **JOB)
    number = town.run(FIRST + 4 * HOUR).number
    (file := town.folder / "expected.json").write_text('{"format": 1, "expected": [{"numb')
    town.shut_down()
    town.start()
    with pytest.raises(UserError, match=r"expected\.json: not a usable list of answers"):
        town.ask["expect"](number)
    assert file.read_text().endswith("numb")

"""The record rule over days and weeks, which its seasonal views and its forgetting need."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from agent.config.reader import load
from agent.config.settings import Config
from agent.features.settings import FeatureSettings
from agent.frame import Frame
from agent.learning.context import Context, LearningSettings
from agent.pipeline import Pipeline
from agent.rules.record import PastDays, RunningMedian
from agent.schema import DAY, HOUR, WEEK
from agent.store.state_file import load_state, save_state
from tests.rules.hosts import assert_same, frame, joined, judge, noise, only, outcome, pipeline

STEP, ROWS_AN_HOUR, ROWS_A_DAY = 300, 12, 288
MIDNIGHT = 19_700 * DAY


def hours(day, start, end):
    return slice(day * ROWS_A_DAY + start * ROWS_AN_HOUR, day * ROWS_A_DAY + end * ROWS_AN_HOUR)


def daily(days=10):
    """From 80 at midnight to 120 at noon, with σ = 1."""
    rows = np.arange(days * ROWS_A_DAY)
    return 90 - 20 * np.cos(2 * np.pi * rows / ROWS_A_DAY) + noise(len(rows), 1)[:, 0]


def watching(state=None, features=None, learning=None, **keys):
    rules, learning = only("record", sustain=0, **keys), LearningSettings(warmup=DAY, **learning or {})
    return pipeline(STEP, state, rules=rules, learning=learning, features=features or {})


def result(values, **settings):
    return watching(**settings).process(frame(values, STEP, start=MIDNIGHT)).rules["record"]


def flags(values, **settings):
    return result(values, **settings).flag


def context(step, width=1):
    return Context(step, np.ones(width, bool), LearningSettings())


@pytest.mark.parametrize(("value", "flagged"), [(204, False), (206, True), (96, False), (94, True)])
def test_a_record_must_fall_by_the_margin(value, flagged):
    flag = judge([100, 200] * 50 + [value], rules=only("record", sustain=0)).rules["record"].flag
    assert flag.tolist() == [False] * 100 + [flagged]


def test_a_daily_cycle_is_quiet():
    assert not flags(daily())[hours(5, 0, 0).start :].any()


@pytest.mark.parametrize(("direction", "flagged"), [("both", True), ("up", True), ("down", False)])
def test_a_usual_level_at_an_unusual_time_is_flagged(direction, flagged):
    values, night = daily(), hours(9, 1, 2)
    values[night] += 20
    assert flags(values, features={"*": FeatureSettings(direction=direction)})[night].any() == flagged


def test_lasting_unrest_within_the_usual_range_is_flagged():
    values, morning = daily(), hours(9, 4, 8)
    values[morning] += np.resize([4, -4], 4 * ROWS_AN_HOUR)
    assert flags(values)[morning].any()


def test_a_quiet_weekend_is_flagged_only_the_first_time():
    values = daily(14)
    for saturday in (5, 12):
        values[hours(saturday, 0, 48)] = 70 + noise(2 * ROWS_A_DAY, 1)[:, 0]
    flag = flags(values)
    assert flag[hours(5, 0, 48)].any()
    assert not flag[hours(12, 0, 48)].any()


@pytest.mark.parametrize(
    ("memory", "memory_samples", "flagged"), [(WEEK, 1, False), (2 * DAY, 1, True), (2 * DAY, 2000, False)]
)
def test_a_spike_hides_smaller_ones_until_it_is_forgotten(memory, memory_samples, flagged):
    values = daily(6)
    values[[2 * ROWS_A_DAY, -1]] = 1000, 500
    assert flags(values, memory=memory, memory_samples=memory_samples)[-1] == flagged


@pytest.mark.parametrize("learning", [{"flagged": "skip"}, {"flagged": "missing"}, {"flagged": "mean"}])
def test_a_withheld_spike_sets_no_record(learning):
    values = daily(3)
    values[[-100, -1]] = 1000, 500
    assert flags(values, learning=learning)[-1]


def test_frozen_records_stand_without_growing_and_learning_can_resume():
    values, trained = daily(4), watching()
    values[[-100, -1]] = 1000, 500
    rows = frame(values, STEP)
    trained.process(rows[: 3 * ROWS_A_DAY])
    frozen = watching(trained.state(), learning={"frozen": True})
    assert frozen.process(rows[3 * ROWS_A_DAY :]).rules["record"].flag[[-100, -1]].all()
    sizes = [sum(a.size for k, a in p.state().arrays.items() if "record" in k) for p in (trained, frozen)]
    assert 0 < sizes[1] <= sizes[0]

    values = daily(1)
    values[[-100, -1]] = 1000, 500
    resumed = watching(frozen.state()).process(frame(values, STEP, start=rows.times[-1] + STEP))
    assert resumed.rules["record"].flag[[-100, -1]].tolist() == [True, False]


def test_a_series_that_was_absent_for_the_whole_memory_warms_up_again():
    values = daily(8)
    values[hours(2, 0, 96)] = np.nan
    scores = result(values, memory=3 * DAY, memory_samples=1).evidence.score
    assert np.isnan(scores[hours(2, 0, 96 + 23)]).all()
    assert np.isfinite(scores[-1])


def test_units_change_no_score():
    values = daily(4)
    assert_same(result(values * 3.7e9), result(values))


def test_blocks_restarts_and_a_new_column_change_nothing_over_days(tmp_path):
    values, rng = daily(), np.random.default_rng(1)
    values[hours(9, 1, 3)] += 20
    values[rng.random(len(values)) < 0.05] = np.nan
    rows, keys = frame(values, STEP), {"memory": 4 * DAY, "memory_samples": 1}
    state, parts = None, []
    for start, end in pairwise(sorted({0, *rng.integers(0, len(rows), 20), len(rows)})):
        running = watching(state, **keys)
        parts.append(running.process(rows[start:end]))
        save_state(tmp_path / "state", running.state())
        state = load_state(tmp_path / "state")
    whole = watching(**keys).process(rows)
    assert_same(joined(parts), outcome(whole))

    running, late = watching(**keys), rows[1001:]
    running.process(rows[:1001])
    wider = running.process(Frame(late.times, np.hstack([noise(len(late), 1), late.values]), ("new", "x0")))
    scores = [each.rules["record"].evidence.feature_scores for each in (wider, whole)]
    assert_same(scores[0][:, 1], scores[1][1001:, 0])


@pytest.mark.parametrize(("step", "stride", "size"), [(3600, 1, 12), (60, 1, 60), (1, 57, 63)])
def test_the_running_median_is_numpys_in_any_blocks(step, stride, size):
    values = noise(4000, 2)
    values[np.random.default_rng(2).random(values.shape) < 0.05] = np.nan
    median = RunningMedian(context(step, 2), HOUR, 12)
    medians = np.concatenate([median.advance(block) for block in np.array_split(values, 97)])
    for row in range(3700, 4000, 7):
        assert_same(medians[row], np.nanmedian(values[: row + 1 : stride][-size:], axis=0))


@pytest.mark.parametrize("step", [10, 300, 3600])
def test_past_days_are_the_last_seven_without_today(step):
    past = PastDays(context(step))
    for day in range(10):
        times = MIDNIGHT + day * DAY + np.arange(0, DAY, step)
        past.learn(times, np.full((len(times), 1), day))
    assert past.at(times[-1:]).ravel().tolist() == [8, 7, 6, 5, 4, 3, 2]


def test_the_profile_opens_an_incident_on_a_record_and_holds_it_for_an_hour():
    profile = load(Path(__file__).parents[2] / "configs/single-series.yaml", Config)
    values, spike = daily(7), hours(6, 8, 9).start
    values[spike] = 200
    running = Pipeline(replace(profile, timezone="UTC"), STEP)
    anomaly = running.process(frame(values, STEP, start=MIDNIGHT)).verdict.anomaly
    assert not anomaly[hours(5, 0, 0).start : spike].any()
    assert anomaly[spike : spike + ROWS_AN_HOUR].all()
    assert not anomaly[spike + 2 * ROWS_AN_HOUR :].any()

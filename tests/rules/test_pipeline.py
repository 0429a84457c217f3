"""What a pipeline keeps and forgets as its columns and settings change."""

import numpy as np
import pytest

from agent.errors import UserError
from agent.features.settings import FeatureSettings
from agent.frame import Frame
from agent.learning.context import LearningSettings
from tests.rules.hosts import DEFAULT_RULES, RULES, assert_same, frame, noise, only, outcome, pipeline

ROWS = frame(noise(800, 3) * [1, 2, 3], names="abc")
PAST, NEXT = ROWS[:500], ROWS[500:510]


def trained(**settings):
    running = pipeline(**settings)
    running.process(PAST)
    return running


def scores(running, rows=NEXT, name="three_sigma"):
    judgement = running.process(rows)
    return dict(zip(judgement.frame.names, judgement.rules[name].evidence.feature_scores.T, strict=True))


def ready(running, rows=NEXT, name="three_sigma"):
    return [feature for feature, score in scores(running, rows, name).items() if not np.isnan(score).any()]


@pytest.mark.parametrize("name", ["three_sigma", "moving_average"])
def test_columns_come_go_and_move_without_disturbing_the_others(name):
    wanted = scores(trained(), name=name)
    ours = scores(trained(), Frame(NEXT.times, NEXT.values[:, [2, 1, 0]], ("c", "new", "a")), name)
    assert_same([ours["a"], ours["c"]], [wanted["a"], wanted["c"]])
    assert np.isnan(ours["new"]).all()


def test_every_rule_stays_ready_and_calm_while_a_new_column_warms_up():
    later = ROWS[500:]
    judgement = trained(rules=only(*RULES)).process(Frame(later.times, later.values, ("a", "b", "new")))
    for name, result in judgement.rules.items():
        assert not np.isnan(result.evidence.score).any(), name
        assert result.flag.mean() < 0.02, name
    assert np.isfinite(judgement.rules["three_sigma"].evidence.feature_scores[-1]).all()


def test_columns_that_are_gone_leave_nothing_behind():
    running, sizes = trained(), []
    for device in range(200):
        rows = ROWS[500 + device : 501 + device]
        running.process(Frame(rows.times, rows.values, ("a", "b", f"veth{device}")))
        running.settle()
        sizes.append(sum(array.nbytes for array in running.state().arrays.values()))
    assert max(sizes[100:]) <= 1.1 * max(sizes[:100])
    assert list(running.state().features) == ["a", "b", "veth199"]


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize(("forgotten", "kept"), [(["b", "unknown"], ["a", "c"]), ([*"abc"], []), (None, [])])
def test_forget(forgotten, kept, restarted):
    running = pipeline(state=trained().state()) if restarted else trained()
    running.forget(forgotten)
    assert ready(pipeline(state=running.state())) == kept
    assert ready(running) == kept
    assert ready(running, ROWS[510:700]) == kept
    assert ready(running, ROWS[700:]) == [*"abc"]


def test_muting_a_feature_keeps_what_was_learned_and_goes_on_learning():
    muted = pipeline(state=trained().state(), features={"b": FeatureSettings(mode="export")})
    assert ready(muted, ROWS[500:700]) == ["a", "c"]
    never_muted = trained()
    never_muted.process(ROWS[500:700])
    assert_same(
        pipeline(state=muted.state()).process(ROWS[700:]).rules, never_muted.process(ROWS[700:]).rules
    )


def test_a_feature_whose_definition_changes_starts_afresh():
    state = trained(derived={"sum": "a + b", "twice": "2 * sum", "same": "a*c"}).state()
    derived = {"sum": "a + c", "twice": "2 * sum", "same": "(a * c)"}
    running = pipeline(state=state, derived=derived, features={"b": FeatureSettings(transform="sqrt")})
    assert ready(running) == ["a", "c", "same"]


def test_a_changed_rule_keeps_what_still_holds():
    state, usual = trained().state(), scores(trained())
    assert_same(scores(pipeline(state=state, rules=only("three_sigma", k=6)))["a"], usual["a"] / 2)
    assert (
        ready(pipeline(state=state, rules=only("moving_average", kind="holt")), name="moving_average") == []
    )


def test_a_frozen_pipeline_learns_nothing():
    source = trained()
    frozen = pipeline(state=source.state(), learning=LearningSettings(frozen=True))
    shifted = Frame(ROWS.times[500:], ROWS.values[500:] + 100, ROWS.names)
    rules = frozen.process(shifted).rules
    assert all(rules[name].flag.all() for name in DEFAULT_RULES if name != "moving_average")
    assert not rules["moving_average"].flag[
        -1
    ]  # Its average moves; the spread of its errors is what is frozen.
    assert_same(frozen.estimates(), source.estimates())


def test_a_pause_judges_and_learns_nothing():
    running = trained()
    running.paused = True
    paused = running.process(Frame(NEXT.times, NEXT.values * 100, NEXT.names))
    assert not paused.rules
    assert not paused.verdict.anomaly.any()
    # A pause drops the recent levels, so the twin pauses too, over ordinary values.
    twin = trained()
    twin.paused = True
    twin.process(NEXT)
    running.paused = twin.paused = False
    resumed = running.process(ROWS[510:])
    assert_same(outcome(resumed), outcome(twin.process(ROWS[510:])))
    assert_same(dict(resumed.rules), dict(trained().process(ROWS[510:]).rules))


@pytest.mark.parametrize("jump", [-3600, 3600, 1e8])
def test_a_step_of_the_clock_disturbs_no_rule(jump):
    later = ROWS[500:]
    stepped = trained().process(Frame(later.times + jump, later.values, later.names))
    assert_same(stepped.rules, trained().process(later).rules)
    assert not stepped.verdict.anomaly.any()


def test_state_from_another_step_is_refused_if_frozen():
    with pytest.raises(UserError, match="step of 60s, and the samples' is 1s"):
        pipeline(1, trained().state(), learning=LearningSettings(frozen=True))


def test_freezing_in_mid_run_leaves_the_baselines_as_they_were():
    frozen = pipeline(state=trained().state(), learning=LearningSettings(frozen=True))
    before = scores(frozen)
    frozen.process(ROWS[510:])
    assert_same(scores(frozen), before)

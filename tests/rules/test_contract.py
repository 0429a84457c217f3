"""What holds for every rule in the catalog, and for the default rules together with the verdict."""

from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from agent.features.settings import FeatureSettings
from agent.learning.context import LearningSettings
from agent.store.state_file import load_state, save_state
from tests.rules.hosts import (
    DEFAULT_RULES,
    RULES,
    assert_same,
    frame,
    joined,
    judge,
    noise,
    only,
    outcome,
    pipeline,
)

ROWS, FAULT = 900, slice(840, 870)
EACH_RULE = pytest.mark.parametrize("name", RULES)
SUBJECTS = pytest.mark.parametrize("names", [*((name,) for name in RULES), DEFAULT_RULES], ids="+".join)
FLAGGED = pytest.mark.parametrize("flagged", ["clip", "mean"])


def faulty():
    values = noise(ROWS, 6)
    values[:, :4] += 2 * noise(ROWS, 1, seed=1)
    values[FAULT, :3] += [60, -60, 60]
    return values


def messy():
    """Also constant, duplicate, redundant, empty, late and gappy columns, and empty rows."""
    values = faulty()
    constant, empty, late = np.full(ROWS, 0.1), np.full(ROWS, np.nan), noise(ROWS, 1, seed=2)
    late[:500] = np.nan
    extra = [constant, np.zeros(ROWS), values[:, 0], values[:, 4] + values[:, 5], empty, late]
    values = np.column_stack([values, *extra])
    values[np.random.default_rng(3).random(values.shape) < 0.01] = np.nan
    values[[0, 600, 601]] = np.nan
    values[610, 1], values[611, 2] = np.inf, -np.inf
    return values


def fresh(names, flagged, state=None):
    return pipeline(state=state, rules=only(*names), learning=LearningSettings(flagged=flagged))


@cache
def in_one_block(names, flagged):
    return fresh(names, flagged).process(frame(messy()))


@SUBJECTS
@FLAGGED
def test_any_split_into_blocks_agrees(names, flagged):
    cuts = sorted({0, 1, 2, *np.random.default_rng(4).integers(0, ROWS, 25), *range(838, 846), ROWS})
    running, rows = fresh(names, flagged), frame(messy())
    parts = [running.process(rows[start:end]) for start, end in pairwise(cuts)]
    assert_same(joined(parts), outcome(in_one_block(names, flagged)))


@SUBJECTS
def test_later_rows_change_nothing_earlier(names):
    other = messy()
    other[850:] = 1000 * noise(ROWS - 850, other.shape[1])
    ours, theirs = in_one_block(names, "clip"), fresh(names, "clip").process(frame(other))

    def early(judgement):
        rules = [(r.flag, r.evidence.score, r.evidence.feature_scores) for r in judgement.rules.values()]
        return [series[:850] for result in [*rules, verdict_series(judgement)] for series in result]

    def verdict_series(judgement):
        return [getattr(judgement.verdict, key) for key in ("score", "tier", "leading", "upper")]

    assert_same(early(ours), early(theirs))


@SUBJECTS
@FLAGGED
def test_saving_and_restoring_changes_nothing(names, flagged, tmp_path):
    rows, state, parts = frame(messy()), None, []
    for start, end in pairwise([0, 7, 333, 841, 853, ROWS]):
        running = fresh(names, flagged, state)
        parts.append(running.process(rows[start:end]))
        save_state(tmp_path / "state", running.state())
        state = load_state(tmp_path / "state")
    assert_same(joined(parts), outcome(in_one_block(names, flagged)))


@EACH_RULE
def test_missing_constant_and_duplicate_columns_are_survived(name):
    result = in_one_block((name,), "clip").rules[name]
    assert np.isfinite(result.evidence.score[620:]).all()
    assert np.isnan(result.evidence.score[[600, 601]]).all()
    assert result.flag[: FAULT.start].mean() < 0.02
    assert result.flag[FAULT].any()


@EACH_RULE
@pytest.mark.parametrize("width", [1, 3])
def test_a_host_that_never_changes_is_not_flagged(name, width):
    result = judge(np.tile([0.1, 0, 1e12][:width], (ROWS // 2, 1)), rules=only(name)).rules[name]
    assert not result.flag.any()
    assert result.evidence.score[-1] < 1


@EACH_RULE
def test_an_injected_fault_is_found_and_blamed(name):
    result = judge(faulty(), rules=only(name)).rules[name]
    first = FAULT.start + result.flag[FAULT].argmax()
    assert result.flag[first]
    assert first < FAULT.start + 10
    assert np.nanargmax(result.evidence.feature_scores[first]) < 3
    assert result.flag[: FAULT.start].mean() < 0.02


@pytest.mark.parametrize("values", [faulty, messy])
def test_the_verdict_finds_an_injected_fault_and_nothing_else(values):
    verdict = judge(values()).verdict
    assert verdict.anomaly[FAULT].any()
    assert not verdict.anomaly[: FAULT.start].any()


@EACH_RULE
def test_a_rule_that_is_not_ready_says_so(name):
    result = judge(faulty()[:20], rules=only(name)).rules[name]
    assert np.isnan(result.evidence.score).all()
    assert not result.flag.any()


@EACH_RULE
@pytest.mark.parametrize(
    "feature",
    [{"mode": "export"}, {"min_deviation": 100}, {"direction": "down"}],
    ids=lambda keys: next(iter(keys)),
)
def test_a_fault_that_does_not_matter_is_not_flagged(name, feature):
    values = noise(ROWS, 6)
    values[FAULT, :3] += 60
    result = judge(values, rules=only(name), features={"x[012]": FeatureSettings(**feature)}).rules[name]
    assert not result.flag[FAULT].any()


def test_no_rule_depends_on_another():
    together = fresh(RULES, "clip").process(frame(messy()))
    for name in RULES:
        assert_same(together.rules[name], in_one_block((name,), "clip").rules[name])
    assert fresh((), "clip").process(frame(messy())).rules == {}


@pytest.mark.parametrize("looks_every", [1, 7, 1000])
def test_when_the_rules_are_run_changes_nothing(looks_every):
    running, rows, parts = fresh(DEFAULT_RULES, "clip"), frame(messy()), []
    for count, start in enumerate(range(0, ROWS, 5)):
        parts.append(running.process_lazily(rows[start : start + 5]))
        if count % looks_every == 0:
            assert list(parts[-1].run_rules().rules) == list(DEFAULT_RULES)
    assert_same(joined([part.run_rules() for part in parts]), outcome(in_one_block(DEFAULT_RULES, "clip")))


def test_the_long_runs_of_mature_baselines_agree_across_splits_and_restarts():
    rows, state, parts = frame(noise(9000, 3)), None, []
    for start, end in pairwise([0, 2500, 8001, 8070, 8300, 9000]):
        running = fresh(DEFAULT_RULES, "clip", state)
        parts.append(running.process(rows[start:end]))
        state = running.state()
    whole = fresh(DEFAULT_RULES, "clip").process(rows)
    assert_same(joined(parts), outcome(whole))
    refreshes = np.flatnonzero(np.diff(whole.rules["gaussian"].evidence.log_epsilon[8000:]))
    assert set(np.diff(refreshes)) == {4 * 60}

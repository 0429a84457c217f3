"""When a breach becomes a flag, and what is learned from it."""

import numpy as np
import pytest

from agent.features.settings import FeatureSettings
from agent.learning.context import LearningSettings
from agent.schema import DAY, HOUR
from tests.rules.hosts import DEFAULT_RULES, frame, judge, noise, only, pipeline

KINDS = ("simple", "cumulative", "weighted", "exponential", "holt", "holt_winters")


def steady(rows, width=1):
    """Mean 10 and σ 1, with no chance in it."""
    return np.tile([[9.0], [11.0]], (rows // 2, width))


def raised(flag):
    return np.flatnonzero(flag).tolist()


@pytest.mark.parametrize("step", [1, 15, 60, 300, 3600])
def test_noise_keeps_no_flag_up(step):
    values = noise(4000 if step < 3600 else 800, 38)
    for name, result in judge(values, step).rules.items():
        assert not np.isnan(result.evidence.score[-1]), name
        assert result.flag.mean() < 0.003, name


@pytest.mark.parametrize(
    ("step", "sustain", "sigmas", "rows", "flagged"),
    [
        (1, 15, 9, 14, []),
        (1, 15, 4, 16, [14, 15]),
        (300, 15, 4, 2, []),
        (300, 15, 4, 4, [2, 3]),
        (300, 15, 7, 1, [0]),
        (300, 600, 7, 2, [1]),
        (300, 0, 4, 1, [0]),
    ],
)
def test_a_breach_must_persist_or_be_beyond_doubt(step, sustain, sigmas, rows, flagged):
    values = steady(2100)
    values[2000 : 2000 + rows] = 10 + sigmas
    flag = judge(values, step, rules=only("three_sigma", sustain=sustain)).rules["three_sigma"].flag
    assert raised(flag[2000:]) == flagged


def test_breaches_that_hop_between_features_are_not_a_streak():
    values = steady(2100, 2)
    values[2000:2020:2, 0] = values[2001:2020:2, 1] = 15
    assert not judge(values).rules["three_sigma"].flag.any()


@pytest.mark.parametrize("name", DEFAULT_RULES)
@pytest.mark.parametrize(
    ("feature", "change", "flagged"),
    [
        ({"direction": "up"}, 9, True),
        ({"direction": "up"}, -9, False),
        ({"direction": "down"}, -9, True),
        ({"direction": "down"}, 9, False),
        ({"min_deviation": 8}, 9, True),
        ({"min_deviation": 10}, 9, False),
        ({"min_deviation": 8, "transform": "log"}, -9, True),
        ({"min_deviation": 10, "transform": "log"}, -9, False),
        ({"min_relative_deviation": 0.4}, 9, True),
        ({"min_relative_deviation": 0.6}, 9, False),
    ],
)
def test_a_deviation_must_matter(name, feature, change, flagged):
    values = 10 + noise(300, 2) / 10 - 1
    values[-1, 0] += change
    assert judge(values, features={"x0": FeatureSettings(**feature)}).rules[name].flag[-1] == flagged


@pytest.mark.parametrize("spread", [0, 1e-4])
def test_a_trivial_change_in_a_steady_feature_drags_no_other_along(spread):
    values = noise(700, 20)
    values[:, 0] *= spread
    values[650:, 0] = 1
    for name, result in judge(values, features={"x0": FeatureSettings(min_deviation=2)}).rules.items():
        assert not result.flag.any(), name


def test_only_the_multivariate_rule_sees_a_broken_relation():
    load = noise(900, 1)
    values = load + noise(900, 4, seed=1) / 20
    values[-5:] = [11.5, 11.5, 9.5, 11.5]
    rules = judge(values).rules
    assert [name for name, result in rules.items() if result.flag[-1]] == ["multivariate_gaussian"]
    assert rules["multivariate_gaussian"].evidence.feature_scores[-1].argmax() == 2


def test_the_multivariate_rule_waits_for_ten_samples_a_feature():
    score = (
        judge(noise(200, 12), learning=LearningSettings(refresh=0))
        .rules["multivariate_gaussian"]
        .evidence.score
    )
    assert raised(np.isnan(score)) == list(range(120))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("step", [1, 300])
def test_every_moving_average_catches_a_jump(kind, step):
    values = noise(700, 3)
    values[650:, 1] += 12
    result = judge(values, step, rules=only("moving_average", kind=kind)).rules["moving_average"]
    assert not result.flag[:650].any()
    assert result.feature_flags[650:670].any(0).tolist() == [False, True, False]


def test_holt_winters_keeps_to_the_wall_clock_when_it_changes():
    spring = 1711846800  # Berlin's clocks go from 02:00 to 03:00.
    rows = frame(noise(24 * 33, 1), HOUR, start=spring - 30 * DAY)
    rows.values[(rows.times // HOUR + 1 + (rows.times >= spring)) % 24 == 14] += 100

    def flags(zone):
        rules = only("moving_average", kind="holt_winters")
        return (
            pipeline(HOUR, timezone=zone, rules=rules).process(rows).rules["moving_average"].flag[24 * 30 :]
        )

    assert not flags("Europe/Berlin").any()
    assert flags("UTC").any()


@pytest.mark.parametrize(
    ("flagged", "learned"),
    [("keep", [50, 12]), ("skip", [None, None]), ("missing", [None, 12]), ("mean", [10, 12])],
)
def test_what_is_learned_from_a_flagged_row(flagged, learned):
    learning = LearningSettings(half_life=None, refresh=0, flagged=flagged)
    result = judge([*steady(40, 2), [50, 12], [13, 13]], learning=learning).rules["three_sigma"]
    assert result.feature_flags[40].tolist() == [True, False]
    for score, value in zip(result.evidence.feature_scores[41], learned, strict=True):
        past = np.append(steady(40), [] if value is None else value)
        assert score == pytest.approx((13 - past.mean()) / (3 * past.std()))


def test_a_half_life_accepts_a_lasting_change():
    values = noise(2400, 1)
    values[2000:] += 20
    scores = [
        judge(values, learning=LearningSettings(half_life=half_life))
        .rules["three_sigma"]
        .evidence.score[-50:]
        .mean()
        for half_life in (HOUR, None)
    ]
    assert scores[0] < 0.3 < 0.6 < scores[1]


def test_a_feature_that_is_there_only_in_bursts_hides_no_broken_relation():
    random = np.random.default_rng(0)
    writes = np.where(random.random(2000) < 0.05, random.uniform(0, 100, 2000), 0)
    latency = np.where(writes > 0, writes + random.normal(size=2000), np.nan)
    values = np.column_stack([noise(2000, 1) + noise(2000, 2, seed=1) / 20, writes, latency])
    values[-5:, :2] = [11.5, 9.5]
    assert judge(values).rules["multivariate_gaussian"].flag[-1]


@pytest.mark.parametrize(("flagged", "is_found"), [("clip", True), ("keep", False)])
def test_one_wild_spike_hides_a_later_step_only_in_the_textbook(flagged, is_found):
    values = noise(21 * 288, 1)
    values[288] += 1e6
    values[-20:] += 20
    rules = judge(values, 300, learning=LearningSettings(flagged=flagged)).rules
    assert [rules[name].flag[-20:].any() for name in DEFAULT_RULES] == [is_found] * 4

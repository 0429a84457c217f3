from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from agent.config.reader import load
from agent.config.settings import Config
from agent.pipeline import Pipeline
from tests.rules.hosts import frame, only

ROOT = Path(__file__).parents[2]
EX8 = ROOT.parent / "shared/data/ex8"
TEXTBOOK = load(ROOT / "configs/textbook.yaml", Config)
# Features with a built-in transform, direction, smallest deviation or mode, all of which the config undoes.
NAMES = ("cpu_user_ratio", "disk_latency_seconds", "major_faults_per_second", "memory_used_ratio")


def samples():
    random = np.random.default_rng(0)
    return 0.5 + 0.001 * random.standard_t(3, (400, 4)) @ random.normal(size=(4, 4))


def test_the_sigma_rules_match_a_naive_implementation():
    values = samples()
    rules = Pipeline(TEXTBOOK, 10).process(frame(values, 10, NAMES)).rules
    three_sigma, moving, errors = np.zeros(values.shape, bool), np.zeros(values.shape, bool), []
    for now, x in enumerate(values[1:], 1):
        past = values[:now]
        error = x - past[-30:].mean(0)
        if len(past) >= 30:
            three_sigma[now] = np.abs(x - past.mean(0)) > 3 * past.std(0)
        if len(errors) >= 30:
            moving[now] = np.abs(error) > 3 * np.sqrt(np.mean(np.square(errors), axis=0))
        errors.append(error)
    for name, wanted in (("three_sigma", three_sigma), ("moving_average", moving)):
        assert wanted.sum() > 10
        np.testing.assert_array_equal(rules[name].feature_flags, wanted)
        np.testing.assert_array_equal(rules[name].flag, wanted.any(1))


@pytest.mark.parametrize("epsilon", [None, 1e6, 1e30])
@pytest.mark.parametrize(("name", "ready_at"), [("gaussian", 30), ("multivariate_gaussian", 40)])
def test_the_density_rules_match_a_naive_implementation(name, ready_at, epsilon):
    values = samples()
    rules = replace(TEXTBOOK.rules, **{name: replace(getattr(TEXTBOOK.rules, name), epsilon=epsilon)})
    result = Pipeline(replace(TEXTBOOK, rules=rules), 10).process(frame(values, 10, NAMES)).rules[name]
    assert np.isnan(result.evidence.score[:ready_at]).all()
    assert result.flag.any()
    for now in range(ready_at, len(values)):
        past = values[:now]
        covariance = np.diag(past.var(0)) if name == "gaussian" else np.cov(past.T, ddof=0)
        gaussian = stats.multivariate_normal(past.mean(0), covariance)
        limit = epsilon or gaussian.pdf(gaussian.mean) * np.exp(-stats.chi2.isf(1e-6, 4) / 2)
        assert result.evidence.log_density[now] == pytest.approx(gaussian.logpdf(values[now]))
        assert result.evidence.log_epsilon[now] == pytest.approx(np.log(limit))
        assert result.flag[now] == (gaussian.pdf(values[now]) < limit)


@pytest.mark.skipif(not EX8.exists(), reason="the ex8 data is not beside the checkout")
@pytest.mark.parametrize(
    ("part", "means", "variances", "epsilon", "f1", "below"),
    [
        ("set1", [14.11222578, 14.99771051], [1.83263141, 1.70974533], 8.99e-05, 0.875, 6),
        ("set2", [4.93940034, -9.63726819], [60.97489373, 53.20572186], 1.377229e-18, 0.615385, 117),
    ],
)
def test_the_figures_of_ex8_are_reproduced(part, means, variances, epsilon, f1, below):
    train, validation = (
        np.loadtxt(EX8 / f"{part}-{name}.csv", delimiter=",", skiprows=1) for name in ("train", "validation")
    )
    settings = replace(TEXTBOOK, rules=only("gaussian", epsilon=epsilon, sustain=0))
    trained = Pipeline(settings, 60)
    trained.process(frame(train))
    mean, stddev = trained.estimates()
    assert mean[:2] == pytest.approx(means, abs=1e-8)
    assert stddev[:2] ** 2 == pytest.approx(variances, abs=1e-8)

    frozen = Pipeline(
        replace(settings, learning=replace(settings.learning, frozen=True)), 60, trained.state()
    )
    assert frozen.process(frame(train)).rules["gaussian"].flag.sum() == below
    flags, labels = frozen.process(frame(validation[:, :-1])).rules["gaussian"].flag, validation[:, -1]
    assert 2 * (flags @ labels) / (flags.sum() + labels.sum()) == pytest.approx(f1, abs=1e-6)

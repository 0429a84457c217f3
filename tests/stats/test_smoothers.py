"""Each smoother, in blocks, against its textbook formula worked one sample at a time."""

from functools import partial
from itertools import pairwise

import numpy as np
import pytest

from agent.stats.smoothers import Cumulative, Exponential, Window
from agent.stats.streaks import streaks


def window(series, rows, weighted=False):
    for now in range(len(series)):
        past = [
            (rows - age if weighted else 1, x) for age, x in enumerate(series[:now][::-1][:rows]) if x == x
        ]
        yield sum(weight * x for weight, x in past) / sum(weight for weight, _ in past) if past else np.nan


def holt_winters(series, alpha, beta=0, gamma=0, period=1):
    level, trend, seasons = np.nan, 0, [0] * period
    for now, x in enumerate(series):
        season = seasons[now % period]
        yield level + trend + season
        if level != level:
            level = x
        elif x == x:
            before, level = level, alpha * (x - season) + (1 - alpha) * (level + trend)
            seasons[now % period] = gamma * (x - before - trend) + (1 - gamma) * season
            trend = beta * (level - before) + (1 - beta) * trend


@pytest.mark.parametrize(
    ("smoother", "reference"),
    [
        (Window(1, False), partial(window, rows=1)),
        (Window(9, False), partial(window, rows=9)),
        (Window(9, True), partial(window, rows=9, weighted=True)),
        (Cumulative(), partial(window, rows=1000)),
        (Exponential(0.3), partial(holt_winters, alpha=0.3)),
        (Exponential(0.3, 0.1), partial(holt_winters, alpha=0.3, beta=0.1)),
        (
            Exponential(0.3, 0.1, 0.2, 720, 12),
            partial(holt_winters, alpha=0.3, beta=0.1, gamma=0.2, period=12),
        ),
    ],
)
def test_a_smoother_matches_its_formula(smoother, reference):
    values, times = np.random.default_rng(0).normal(size=(150, 3)).cumsum(0), 60.0 * np.arange(150)
    values[:4, 1] = values[50:70, 1] = values[::5, 2] = np.nan
    state, forecasts = np.empty((0, 3)), []
    for start, end in pairwise([0, 0, 1, 3, 40, 41, 60, 150]):
        with np.errstate(invalid="ignore"):
            block, state = smoother.advance(state, times[start:end], values[start:end])
        forecasts.extend(block)
    wanted = [list(reference(series)) for series in values.T.tolist()]
    np.testing.assert_allclose(np.transpose(forecasts), wanted, atol=1e-10)


def test_streaks_go_on_from_before():
    holds = np.array([[1, 0], [1, 1], [0, 1], [1, 1]], bool)
    assert streaks(holds, np.array([5.0, 5.0])).T.tolist() == [[6, 7, 0, 1], [0, 1, 2, 3]]

"""What holds for every view in the stack."""

from itertools import pairwise

import numpy as np
import pytest

from agent.frame import joined
from agent.pipeline import Pipeline
from agent.schema import DAY, HOUR
from agent.store.state_file import load_state, save_state
from agent.verdict.surprise.scorer import Scorer
from agent.verdict.surprise.views import stack
from agent.verdict.surprise.views.burst import Burst
from agent.verdict.surprise.views.view import BeatView
from tests.verdict.hosts import NAMES, Host, settings

VIEWS = (Burst, *stack.OTHER_VIEWS)
STEP, LENGTH, FAULT = 20, 3.4 * DAY, 2.5 * DAY  # Three rows to a beat, and long enough for the slowest view.
HEAP = NAMES.index("heap")
each_view = pytest.mark.parametrize("place", range(len(VIEWS)), ids=[view.name for view in VIEWS])


def messy():
    """`heap` creeps, and ends in wild swings. Some columns are constant, duplicate, empty, late or gappy."""
    host = Host(LENGTH, STEP)
    host["heap"][:] += 0.3 * np.maximum(host.age / DAY - FAULT / DAY, 0)
    host["heap"][host.during(LENGTH - HOUR / 2) & (host.age // 60 % 2 == 0)] += 2
    host.columns |= {"twin": host["work"], "empty": host.age * np.nan}
    host.columns["late"] = np.where(host.during(DAY), host["writes"], np.nan)
    host["outbound"][host.rng.random(len(host.age)) < 0.1] = np.nan
    return host.frame()


def readings_of(frames, restart=None):
    """Each table as n × view × d."""
    found, bands, pipeline = [], Scorer.bands, Pipeline(settings(), STEP)

    def spy(self, stretch):
        found.append(np.array(stretch.measured.readings).transpose(2, 0, 1, 3))
        return bands(self, stretch)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Scorer, "bands", spy)
        for frame in frames:
            pipeline.process(frame)
            pipeline = Pipeline(settings(), STEP, restart(pipeline.state())) if restart else pipeline
    return stack.Readings(*joined(found).swapaxes(0, 1))


def in_pieces(count):
    rows = messy()
    cuts = np.random.default_rng(count).integers(1, len(rows), count).tolist()
    return [rows[start:stop] for start, stop in pairwise(sorted({0, 1, *cuts, len(rows)}))]


def assert_same(ours, theirs, place, rows=slice(None)):
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(one[rows, place], other[rows, place], rtol=1e-6, atol=1e-6)


@pytest.fixture(scope="module")
def whole():
    return readings_of([messy()])


@pytest.fixture(scope="module")
def split():
    return readings_of(in_pieces(500))


@pytest.fixture(scope="module")
def restored(tmp_path_factory):
    def through_a_file(state):
        save_state(path := tmp_path_factory.getbasetemp() / "views.zip", state)
        return load_state(path)

    return readings_of(in_pieces(25), through_a_file)


@pytest.fixture(scope="module")
def other_ending():
    rows = messy()
    rows.values[-1001:] *= -7
    return readings_of([rows])


@each_view
def test_any_split_into_blocks_agrees(whole, split, place):
    assert_same(whole, split, place)


@each_view
def test_saving_and_restoring_changes_nothing(whole, restored, place):
    assert_same(whole, restored, place)


@each_view
def test_later_rows_change_nothing_earlier(whole, other_ending, place):
    assert_same(whole, other_ending, place, slice(-1001))


@each_view
def test_odd_columns_are_survived_and_silent(whole, place):
    loudness, before = whole.loudness[:, place], round(FAULT / STEP)
    assert np.isfinite(loudness).all()
    assert not loudness[:, [NAMES.index("errors"), -2]].any()
    assert (loudness[:before] > 1).any(1).mean() < 0.005


@each_view
def test_a_view_that_is_not_ready_says_so(whole, place):
    assert np.isnan(whole.reach[:25, place]).all()
    assert np.isfinite(whole.reach[-1, place, HEAP])


@each_view
def test_an_injected_fault_is_found(whole, place):
    loudest = whole.loudness[round(FAULT / STEP) :, place].max(0)
    assert loudest.argmax() == HEAP
    assert loudest[HEAP] > 1


def test_a_sixth_view_is_a_class_and_a_place_in_the_list_and_earlier_states_still_open(monkeypatch):
    class Squared(BeatView):
        name, reach_sigmas = "squared", 5

        def measure_beats(self, beats):
            return beats.level, beats.expected, beats.level**2 - beats.expected**2

    host = Host(DAY)
    host["heap"][host.during(20 * HOUR, HOUR)] = 0.9
    rows, before = host.frame(), Pipeline(settings(), host.step)
    before.process(rows[:311])
    monkeypatch.setattr(stack, "OTHER_VIEWS", (Squared, *stack.OTHER_VIEWS))
    after = Pipeline(settings(), host.step, before.state())
    assert not np.isnan(after.process(rows[311:]).verdict.score).any()
    assert {"squared", "burst", "shift"} <= set(after.incidents[-1].rules)


@pytest.mark.parametrize("step", [60, 900])
def test_an_accepted_creep_falls_silent_at_once_though_it_was_measured_ahead(step):
    host = Host(5 * DAY, step)
    host["heap"][:] += 0.6 * np.maximum(host.age / DAY - 2.5, 0)
    frame, (whole, found) = host.frame(), host.judge()
    assert [incident.outcome for incident in found if "drift" in incident.rules][:1] == ["accepted"]
    pipeline, size = Pipeline(settings(), step), 1800 // step
    pieces = joined([pipeline.process(frame[at : at + size]).verdict for at in range(0, len(frame), size)])
    np.testing.assert_array_equal(pieces.tier, whole.tier)
    np.testing.assert_allclose(pieces.score, whole.score, atol=1e-6)


def test_gaps_that_are_bridged_do_not_become_samples():
    host = Host(3 * HOUR, step=10)  # A level is then the median of one sample.
    host["writes"][host.rng.random(len(host.age)) < 0.3] = np.nan
    frame, pipeline = host.frame(), Pipeline(settings(), 10)
    pieces = joined([pipeline.process(frame[at : at + 5]).verdict for at in range(0, len(frame), 5)])
    np.testing.assert_allclose(pieces.feature_scores, host.judge()[0].feature_scores, atol=1e-6)

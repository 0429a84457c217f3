"""What holds for every kind of harm."""

from itertools import pairwise

import numpy as np
import pytest

from agent.features.settings import FeatureSettings
from agent.frame import joined
from agent.pipeline import Pipeline
from agent.schema import DAY, HOUR, MINUTE
from agent.store.state_file import load_state, save_state
from agent.verdict.harm.assessor import GAUGES
from tests.harm.hosts import LOAD, MEMORY, RAID, RETRANSMITS, SENT, Server
from tests.rules.hosts import assert_same
from tests.verdict.hosts import settings

# For each kind, a feature and what it becomes as a fault goes from 0 to 1.
FAULTS = {
    "exhaustion": (MEMORY, lambda values, share: values + 0.55 * share),
    "saturation": (LOAD, lambda values, share: values + 6 * share),
    "errors": (RETRANSMITS, lambda values, share: values + 90 * share),
    "damage": (RAID, lambda values, share: values + (share > 0.5)),
    "silence": (SENT, lambda values, share: values * (share == 0)),
}
each_kind = pytest.mark.parametrize("kind", [gauge.kind for gauge in GAUGES])
each_clock = pytest.mark.parametrize(("step", "start"), [(2, HOUR), (60, 2.3 * DAY)])


def messy(kind, step, start):
    """With missing values, a gap before the fault and one within it, and constant and duplicate columns."""
    host, (feature, spoil) = Server(start + 80 * MINUTE, step), FAULTS[kind]
    host[feature][:] = spoil(host[feature], host.ramp(start, 30 * MINUTE) * ~host.during(start + 50 * MINUTE))
    host.columns |= {"twin": host[feature].copy(), "swap_used_ratio": host.age * np.nan}
    for values in host.columns.values():
        values[host.rng.random(len(values)) < 0.02] = np.nan
    host.drop(start / 2, 7 * MINUTE)
    host.drop(start + 35 * MINUTE, 3 * MINUTE)
    return host


def outcome(judgements):
    verdict = joined([judgement.verdict for judgement in judgements])
    return [
        verdict.tier,
        verdict.leading,
        verdict.harms,
        joined([judgement.events for judgement in judgements]),
    ]


def in_pieces(host, count):
    rows, late = host.frame(), round(90 * MINUTE / host.step)
    cuts = [*host.rng.integers(1, len(rows), count), *host.rng.integers(len(rows) - late, len(rows), count)]
    return [rows[start:stop] for start, stop in pairwise(sorted({0, *cuts, len(rows)}))]


@each_kind
@each_clock
def test_an_injected_fault_is_found_among_odd_columns_and_ends(kind, step, start):
    host = messy(kind, step, start)
    verdict = host.run()
    assert not any(verdict.harms[: np.searchsorted(host.age, start)])
    for minutes in (34, 38, 49):
        assert [(h.kind, h.feature) for h in host.harms_at(start + minutes * MINUTE)] == [
            (kind, FAULTS[kind][0])
        ]
    assert not verdict.warning[-1]


@each_kind
@each_clock
def test_any_split_into_blocks_agrees(kind, step, start):
    host, whole, split = messy(kind, step, start), Pipeline(settings(), step), Pipeline(settings(), step)
    pieces = [split.process(piece) for piece in in_pieces(host, 100)]
    assert_same(outcome(pieces), outcome([whole.process(host.frame())]))


@each_kind
@each_clock
def test_saving_and_restoring_changes_nothing(kind, step, start, tmp_path):
    host, state, pieces = messy(kind, step, start), None, []
    for piece in in_pieces(host, 8):
        pipeline = Pipeline(settings(), step, state)
        pieces.append(pipeline.process(piece))
        save_state(tmp_path / "state", pipeline.state())
        state = load_state(tmp_path / "state")
    assert_same(outcome(pieces), outcome([Pipeline(settings(), step).process(host.frame())]))


@each_kind
@each_clock
def test_later_rows_change_nothing_earlier(kind, step, start):
    host = messy(kind, step, start)
    ours = host.run()
    cut = next(row for row, harms in enumerate(ours.harms) if harms) + 1
    for values in host.columns.values():
        values[cut:] = 0.1
    theirs = host.run()
    assert_same([ours.tier[:cut], ours.harms[:cut]], [theirs.tier[:cut], theirs.harms[:cut]])


@each_kind
def test_a_harm_whose_feature_goes_missing_ends_unseen(kind):
    host = messy(kind, 60, DAY)
    host[FAULTS[kind][0]][host.during(DAY + 33 * MINUTE)] = np.nan
    verdict = host.run(hold=5 * MINUTE)
    assert not verdict.harms[-1]
    assert [incident.outcome for incident in host.pipeline.incidents if incident.harms] == ["dismissed"]


@each_kind
def test_relearning_a_feature_dismisses_its_harm(kind):
    host, pipeline = messy(kind, 60, DAY), Pipeline(settings(sensitivity=0.01), 60)
    rows = host.frame()[~host.during(DAY + 34 * MINUTE)]
    assert pipeline.process(rows).verdict.warning[-1]
    pipeline.forget([FAULTS[kind][0]])
    assert [event.incident.outcome for event in pipeline.drop_muted(rows.names, rows.times[-1])] == [
        "dismissed"
    ]


@each_kind
def test_a_harm_that_was_muted_does_not_come_back_stale(kind):
    host, state = messy(kind, 60, DAY), None
    muted, rows = {FAULTS[kind][0]: FeatureSettings(harm="none")}, host.frame()
    for features, part in ((None, rows[:-45]), (muted, rows[-45:-1])):
        pipeline = Pipeline(settings(features=features), 60, state)
        assert bool(pipeline.process(part).verdict.harms[-1]) == (not features)
        state = pipeline.state()
    assert Pipeline(settings(), 60, state).process(rows[-1:]).verdict.harms == [()]

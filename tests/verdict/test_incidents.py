"""How incidents grow and end."""

from dataclasses import replace

import numpy as np
import pytest

from agent.features.settings import FeatureSettings
from agent.frame import joined
from agent.incidents.incident import Incident, Lead, Process, Tier
from agent.learning.context import LearningSettings
from agent.pipeline import Pipeline
from agent.rules.three_sigma import ThreeSigmaSettings
from agent.schema import DAY, HOUR, MINUTE
from agent.text import figure
from tests.verdict.hosts import NO_RULES, Host, settings

FAULT = 1.5 * DAY


@pytest.mark.parametrize("start", [6 * HOUR, FAULT])
def test_a_long_fault_stays_flagged_and_then_recovers(start):
    host = Host(2 * DAY)
    rows = host.during(start, 100 * MINUTE)
    host["work"][rows] = 0.99
    verdict, (incident,) = host.judge()
    assert (verdict.score[rows] > 1).all()
    assert incident.outcome == "recovered"
    assert incident.end - start == 100 * MINUTE
    assert incident.peak_score == np.nanmax(verdict.score)


def test_a_lasting_change_is_accepted_and_pages_no_more():
    host = Host(5 * DAY)
    host["heap"][host.during(3 * DAY)] += 0.3
    verdict, (incident,) = host.judge()
    assert (incident.outcome, incident.end - incident.start) == ("accepted", 2 * HOUR)
    assert verdict.expected[-1, 3] == pytest.approx(0.7, abs=0.01)


def test_a_second_fault_joins_and_raises_the_tier():
    host = Host(2 * DAY)
    host["heap"][host.during(FAULT, HOUR)] = 0.9
    second = host.during(FAULT + 20 * MINUTE, 10 * MINUTE)
    for name in ("work", "inbound", "outbound", "errors"):
        host[name][second] = 5 * host[name][second] + 1
    judgement = Pipeline(settings(), host.step).process(host.frame())
    assert [event.kind for event in judgement.events] == ["opened", "escalated", "closed"]
    assert {"heap", "work", "errors"} < {lead.feature for lead in judgement.events[-1].incident.leads}
    verdict = judgement.verdict
    assert verdict.warning[second].all()
    assert not verdict.warning[: second.argmax()].any()
    assert not verdict.critical.any()


@pytest.mark.parametrize("step", [1, 10, 60])
@pytest.mark.parametrize(("seconds", "tier"), [(30, Tier.ANOMALY), (300, Tier.WARNING)])
def test_a_surprise_is_a_warning_only_if_it_lasts_at_any_step(step, seconds, tier):
    host = Host(2 * HOUR, step)
    for name in ("work", "inbound", "heap"):
        host[name][host.during(1.5 * HOUR, seconds)] *= 20
    assert [incident.tier for incident in host.judge()[1]] == [tier]


def test_a_job_at_odd_times_is_a_ticket_once_until_it_grows():
    host = Host(4 * DAY)
    for hour, factor in ((20, 5), (31, 5.5), (52, 4.5), (70, 12)):
        for name in ("work", "inbound", "heap"):
            host[name][host.during(hour * HOUR, 20 * MINUTE)] += factor * host[name][0]
    assert [round(incident.start / HOUR) for incident in host.judge()[1] if incident.warning] == [20, 70]


def test_an_incident_from_a_rule_with_a_weight_is_a_warning():
    host, rule = Host(DAY), ThreeSigmaSettings(verdict_weight=1)
    host["heap"][host.during(20 * HOUR, 2 * MINUTE)] = 0.9
    host.columns = {"heap": host["heap"]}
    weighted = replace(settings(surprise_weight=0), rules=replace(NO_RULES, three_sigma=rule))
    assert set(Pipeline(weighted, host.step).process(host.frame()).verdict.tier) == {Tier.NONE, Tier.WARNING}


def test_a_change_during_maintenance_that_outlasts_it_opens_an_incident():
    host = Host(DAY)
    host["heap"][host.during(19 * HOUR)] = 0.9
    frame, pipeline = host.frame(), Pipeline(settings(), host.step)
    for pipeline.paused, rows in ((False, slice(540)), (True, slice(540, 600)), (False, slice(600, 605))):
        pipeline.process(frame[rows])
    assert pipeline.open_incident.leads[0].expected == pytest.approx(0.4, abs=0.02)


def test_the_usual_range_is_a_possible_one_from_before_the_fault():
    host = Host(DAY, 60)
    busy = 0.85 + 0.01 * host.rng.standard_normal(len(host.age))
    ramp = np.interp(host.age / HOUR, [20, 20.5], [100, 300]) + host.rng.standard_normal(len(host.age))
    host.columns = {"cpu_busy_ratio": np.where(host.during(10 * HOUR), 0.02, busy), "ramp": ramp}
    fall, rise = (incident.leads[0] for incident in host.judge()[1])
    assert fall.upper == 1
    assert (rise.seen, rise.expected) == pytest.approx((300, 100), abs=4)


def test_muting_its_only_feature_dismisses_an_incident():
    host = Host(FAULT + HOUR)
    host["heap"][host.during(FAULT)] = 0.9
    frame, before = host.frame(), Pipeline(settings(), host.step)
    assert before.process(frame[:-5]).verdict.anomaly[-1]
    after = Pipeline(settings(features={"heap": FeatureSettings(mode="export")}), host.step, before.state())
    judgement = after.process(frame[-5:])
    assert not judgement.verdict.anomaly.any()
    assert [event.incident.outcome for event in judgement.events] == ["dismissed"]


@pytest.mark.parametrize(("step", "length"), [(2, 3 * HOUR), (120, 5 * DAY)])
def test_blocks_and_restarts_change_nothing_in_an_eventful_life(step, length):
    host = Host(length, step)
    host["heap"][:] += np.maximum(host.age / length - 0.6, 0)
    for start in np.arange(0.1, 1, 0.2) * length:
        host["work"][host.during(start, 8 * step)] = 0.95
    host["inbound"][host.rng.random(len(host.age)) < 0.2] = np.nan
    frame = host.frame()[~host.during(length / 3, 20 * MINUTE)]
    whole = Pipeline(settings(), step)
    expected = whole.process(frame).verdict

    pipeline, parts = Pipeline(settings(), step), []
    cuts = sorted(host.rng.choice(np.arange(1, len(frame)), 300, replace=False))
    for number, (start, end) in enumerate(zip([0, *cuts], [*cuts, len(frame)], strict=True)):
        if number % 4 == 0:
            pipeline = Pipeline(settings(), step, pipeline.state())
        parts.append(pipeline.process(frame[start:end]).verdict)
    found = joined(parts)
    assert len(whole.incidents) >= 3
    assert found.leading == expected.leading
    np.testing.assert_array_equal(found.tier, expected.tier)
    for name in ("score", "lower", "upper"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-7, atol=1e-12)


def test_an_incident_reads_as_one_line_and_survives_json():
    lead = Lead("cpu_busy_ratio", 0.98, 0.13, 0.05, 0.21, 9)
    incident = Incident(1, 0, 2, False, ("burst",), (lead,), (Process("ffmpeg", 4242, None, "cpu", 0.9),))
    assert incident.explain() == "cpu_busy_ratio 0.98, usually 0.05 to 0.21; top process ffmpeg (4242)"
    assert Incident.from_json(incident.to_json()) == incident
    assert [figure(value) for value in (999.7, -2.345e7, 0.0)] == ["1k", "-23.4M", "0"]


def test_learning_can_be_frozen_and_thawed_in_mid_run_and_the_routine_then_stands():
    host = Host(20 * DAY, 300)
    for day in range(20):
        host["work"][host.during(day * DAY + 5 * HOUR, 15 * MINUTE)] += 0.8
        host["heap"][host.during(day * DAY + 5 * HOUR, 15 * MINUTE)] += 0.3
    frame, pipeline = host.frame(), Pipeline(settings(), host.step)
    frozen = replace(settings(), learning=LearningSettings(frozen=True))
    for stage, rows in (
        (frozen, slice(0, 1733)),
        (settings(), slice(1733, -101)),
        (frozen, slice(-101, None)),
    ):
        pipeline.process(frame[rows])
        pipeline = Pipeline(stage, host.step, pipeline.state())
    assert len(pipeline.incidents) == 4


def test_an_incident_whose_end_goes_unseen_is_dismissed():
    host = Host(3 * DAY)
    for start in (DAY, 2 * DAY):
        host["heap"][host.during(start, HOUR)] = 0.9
    host["heap"][host.during(2 * DAY + 10 * MINUTE)] = np.nan
    pipeline = Pipeline(settings(), host.step)
    pipeline.process(host.frame()[~host.during(DAY + 10 * MINUTE, 5 * HOUR)])
    assert [incident.outcome for incident in pipeline.incidents] == ["dismissed", "dismissed"]


def test_a_fault_that_began_during_a_restart_is_caught():
    host = Host(2 * DAY)
    host["heap"][host.during(FAULT, HOUR)] = 0.95
    pipeline = Pipeline(settings(), host.step)
    pipeline.process(host.frame()[~host.during(FAULT - 10 * MINUTE, 20 * MINUTE)])
    assert [incident.leads[0].seen for incident in pipeline.incidents] == [0.95]


def test_exported_features_do_not_make_the_verdict_ready():
    host = Host(DAY)
    host["heap"][:] = np.nan
    only_heap = {"*": FeatureSettings(mode="export"), "heap": FeatureSettings(mode="judge")}
    pipeline = Pipeline(settings(features=only_heap), host.step)
    assert np.isnan(pipeline.process(host.frame()).verdict.score).all()
    assert pipeline.warmup_left > 0

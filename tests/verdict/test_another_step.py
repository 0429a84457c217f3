"""What was learned from a Prometheus at one minute serves an agent that samples every second."""

from dataclasses import replace

import numpy as np
import pytest

from agent.frame import Frame, joined
from agent.incidents.incident import Tier
from agent.offline.training import learned
from agent.pipeline import Pipeline
from agent.schema import DAY, HOUR, MINUTE
from tests.harm.hosts import IO_STALL, LOAD, MEMORY, READ, SENT, Server
from tests.verdict.hosts import settings

DAYS, BACKUP_AT, BACKUP_TAKES = 8, 2 * HOUR, 25 * MINUTE
FIRST_NIGHT = DAYS * DAY + BACKUP_AT


def server(seed, harder=1.0, shift=0.0):
    """Each night it copies big and small files, in spells of half a minute. Its memory is nearly full."""
    host = Server(FIRST_NIGHT + 2 * HOUR, 1, seed, only=[MEMORY, LOAD, IO_STALL, SENT, READ])
    is_last = host.age > DAYS * DAY
    pace = host.rng.uniform(0.1, 1, len(host.age) // 30).repeat(30) * np.where(is_last, harder, 1)
    pace *= (host.age - shift * is_last - BACKUP_AT) % DAY < BACKUP_TAKES
    for feature, size in {READ: 2e8, SENT: 1e8, LOAD: 1.2, IO_STALL: 0.3}.items():
        host[feature][:] += size * pace
    host[MEMORY][:] += 0.52
    return host.frame()


def from_prometheus(frame):
    """Rates over two minutes, once a minute."""
    means = frame.values[: int(DAYS * DAY)].reshape(-1, 60, len(frame.names)).mean(1)
    pipeline = Pipeline(settings(), MINUTE)
    pipeline.process(
        Frame(frame.times[119 : int(DAYS * DAY) : 60], (means[1:] + means[:-1]) / 2, frame.names)
    )
    return learned(pipeline).as_of_long_ago()


def first_night(frame, state):
    pipeline, night = Pipeline(settings(), 1, state), frame[int(DAYS * DAY + HOUR) :]
    return joined([pipeline.process(night[at : at + 600]).verdict for at in range(0, len(night), 600)])


@pytest.mark.parametrize("seed", range(3))
def test_a_new_agent_knows_the_nightly_backup(seed):
    frame = server(seed)
    assert first_night(frame, None).tier.max() == Tier.WARNING
    verdict = first_night(frame, from_prometheus(frame))
    assert verdict.tier.max() == Tier.NONE
    assert np.isnan(verdict.score[:200]).all()
    assert not np.isnan(verdict.score[400:]).any()


@pytest.mark.parametrize("oddity", [{"harder": 4}, {"shift": HOUR}])
def test_it_still_sees_a_backup_that_is_unlike_the_others(oddity):
    frame = server(0, **oddity)
    assert first_night(frame, from_prometheus(frame)).anomaly.any()


def test_it_knows_when_the_host_is_usually_at_work():
    frame = server(0)
    state, values = from_prometheus(frame), frame.values.copy()
    values[int(DAYS * DAY) :, frame.names.index(SENT)] = 100
    dead = replace(frame, values=values)[: int(FIRST_NIGHT)]
    assert [harm.kind for harm in first_night(dead, state).harms[-1]] == ["silence"]
    assert first_night(dead, None).harms[-1] == ()


def test_a_coarser_step_keeps_the_routine_too():
    frame = server(0)
    state, fives = from_prometheus(frame), frame.values.reshape(-1, 300, len(frame.names)).mean(1)
    carried = Pipeline(settings(), 5 * MINUTE, state)
    carried.process(Frame(frame.times[299::300], fives, frame.names)[DAYS * 288 :][:1])
    after = carried.state()
    assert after.step == 5 * MINUTE
    for key in "routine.sizes", "views.each.relation/moments.scatter":
        np.testing.assert_array_equal(*(each.arrays[f"verdict.surprise.{key}"] for each in (state, after)))
    rows = [each.arrays["verdict.surprise.views.each.shift/spread.counts"][0] for each in (state, after)]
    assert rows[1] == pytest.approx(rows[0] / 5, abs=1)

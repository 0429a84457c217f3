"""A state from history knows only the fullest mount, and not its name."""

import numpy as np

from agent.frame import Frame
from agent.incidents.incident import Tier
from agent.offline.training import learned
from agent.pipeline import Pipeline
from agent.schema import DAY, HOUR, MINUTE
from tests.verdict.hosts import settings

MIDNIGHT, USED = 20_000 * DAY, "filesystem_used_ratio"


def nightly_dump(times):
    since = times % DAY - HOUR
    return np.where((since >= 0) & (since < 45 * MINUTE), 0.38 * np.minimum(since / (40 * MINUTE), 1), 0)


def first_night(state, dumps_on):
    times = MIDNIGHT + 10 * DAY + np.arange(0, 2 * HOUR, 5)
    mounts = np.array([0.49, 0.5]) + np.outer(nightly_dump(times), [dumps_on == "/", dumps_on == "/data"])
    frame = Frame(times, np.column_stack([mounts.max(1), mounts]), (USED, f"/:{USED}", f"/data:{USED}"))
    frame.values[0] = np.nan  # Mounts answer on a later tick.
    pipeline = Pipeline(settings(), 5, state)
    pipeline.process(frame[:1])
    return pipeline.process(frame[1:]).verdict.tier.max()


def test_the_fullest_mount_takes_over_its_nights_and_no_other_does():
    times, pipeline = MIDNIGHT + np.arange(0, 10 * DAY, MINUTE), Pipeline(settings(), MINUTE)
    pipeline.process(Frame(times, 0.5 + nightly_dump(times)[:, None], (USED,)))
    state = learned(pipeline)
    assert first_night(None, "/data") == first_night(state, "/") == Tier.CRITICAL
    assert first_night(state, "/data") < Tier.WARNING

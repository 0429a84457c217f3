"""Each released state format has a file in states/, which every later version must open whole."""

from pathlib import Path

import numpy as np
import pytest

from agent.config.reader import load
from agent.config.settings import Config
from agent.frame import Frame
from agent.pipeline import Pipeline
from agent.store import FORMAT, load_state

STATES = Path(__file__).with_name("states")


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_released_state_is_adopted_whole(number):
    saved = load_state(STATES / f"format-{number}.zip")
    pipeline = Pipeline(load(STATES / "config.yaml", Config), saved.step, saved)
    pipeline.drop_muted(tuple(saved.features), 0)  # Builds the stages, and judges nothing.
    adopted = pipeline.state()
    assert adopted.incidents == saved.incidents != ()
    for name, array in saved.arrays.items():
        np.testing.assert_array_equal(adopted.arrays[name], array, name)
    values = np.array([[10.0, 20.0]])
    later = Frame(np.array([saved.arrays["verdict.surprise.last_time"] + saved.step]), values, ("a", "b"))
    assert 0 <= pipeline.process(later).verdict.score[0] < 1

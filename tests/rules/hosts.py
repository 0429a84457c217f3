"""Simulated samples, and short ways to run a pipeline over them."""

from dataclasses import fields, is_dataclass, replace

import numpy as np

from agent.frame import Frame
from agent.frame import joined as join
from agent.pipeline import Pipeline, PipelineSettings
from agent.rules.catalog import RulesSettings

START = 1_700_000_000.0
RULES = tuple(field.name for field in fields(RulesSettings))
DEFAULT_RULES = tuple(RulesSettings().enabled())


def frame(values, step=60, names=None, start=START):
    values = np.array(values, float).reshape(len(values), -1)
    names = names or [f"x{column}" for column in range(values.shape[1])]
    return Frame(start + step * np.arange(len(values)), values, tuple(names))


def noise(rows, width, seed=0):
    """Around 10, with σ = 1."""
    return np.random.default_rng(seed).normal(10, 1, (rows, width))


def only(*names, **keys):
    """The rules' settings with just these enabled, and these keys set for each."""
    return RulesSettings(
        **{
            name: replace(rule, enabled=True, **keys) if name in names else replace(rule, enabled=False)
            for name, rule in vars(RulesSettings()).items()
        }
    )


def pipeline(step=60, state=None, **settings):
    return Pipeline(PipelineSettings(**{"timezone": "UTC", **settings}), step, state)


def judge(values, step=60, **settings):
    return pipeline(step, **settings).process(frame(values, step))


def joined(judgements):
    """What consecutive calls gave, as if from one."""
    return {
        "rules": {name: join([j.rules[name] for j in judgements]) for name in judgements[0].rules},
        "verdict": join([judgement.verdict for judgement in judgements]),
        "events": join([judgement.events for judgement in judgements]),
    }


def outcome(judgement):
    return {"rules": dict(judgement.rules), "verdict": judgement.verdict, "events": judgement.events}


def assert_same(ours, theirs, path=""):
    """Flags and names are equal, and figures are but for rounding."""
    if is_dataclass(ours):
        for field in fields(ours):
            assert_same(getattr(ours, field.name), getattr(theirs, field.name), f"{path}.{field.name}")
    elif isinstance(ours, dict):
        assert list(ours) == list(theirs), path
        for key in ours:
            assert_same(ours[key], theirs[key], f"{path}.{key}")
    elif isinstance(ours, list | tuple):
        assert len(ours) == len(theirs), path
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other, path)
    elif np.asarray(ours).dtype == float:
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-6, err_msg=path)
    else:
        assert np.array_equal(ours, theirs), path

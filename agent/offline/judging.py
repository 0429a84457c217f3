"""Feed a history to a pipeline. What does not wait for the verdict runs ahead, on a second core."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from agent.offline.inputs.history import History
from agent.offline.terminal import with_progress
from agent.pipeline import Judgement, Pipeline
from agent.runtime.ahead import in_a_fork
from agent.verdict.result import VerdictResult


def judgements(
    pipeline: Pipeline, history: History, verb: str = "judged", is_brief: bool = False
) -> Iterator[Judgement]:
    """The pipeline's state is whole only after the last. Brief ones may lack the rules' feature scores."""
    with in_a_fork(_groundwork(pipeline, history, is_brief)) as ahead:
        for frame in with_progress(history.frames(), verb, len(history)):
            judgement = pipeline.process(frame, next(ahead) if ahead else None)
            if not history.timed:  # A verdict is about time.
                unjudged = VerdictResult.unjudged(judgement.frame.values)
                judgement = replace(judgement, verdict=unjudged, events=[])
            yield judgement
        if ahead:
            pipeline.adopt_groundwork(next(ahead))


def _groundwork(pipeline: Pipeline, history: History, is_brief: bool) -> Iterator[Any]:
    for frame in history.frames():
        yield pipeline.lay_groundwork(frame, is_brief)
    yield pipeline.learned_groundwork()

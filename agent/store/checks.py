"""Whether settings and a state work together, found out now and not in the middle of a run."""

import numpy as np

from agent.durations import format_duration
from agent.errors import SHORTAGES, UserError
from agent.frame import Frame
from agent.pipeline import Pipeline, PipelineSettings, State


def blank_state(settings: PipelineSettings, step: float, columns: tuple[str, ...]) -> State:
    pipeline = Pipeline(settings, step)
    pipeline.drop_muted(columns, 0)  # Builds the stages, and judges nothing.
    return pipeline.state()


def carrying_over(state: State) -> str:
    """What to tell of a state from another step."""
    return (
        f"the state was learned at a step of {format_duration(state.step)}: the routine, the usual levels "
        "and the relations carry over, and the rest warms up afresh"
    )


def try_out(settings: PipelineSettings, step: float, state: State, sample: Frame) -> None:
    Pipeline(settings, step, state, fitter=lambda *_: None).process(sample)


def check_state(settings: PipelineSettings, step: float, state: State, sample: Frame) -> None:
    """Raises UserError. A NaN in a sum would never leave it, and the agent would be blind in silence."""
    blank = blank_state(settings, step, sample.names)
    for name in sorted(state.arrays.keys() & blank.arrays.keys()):
        saved, model = state.arrays[name], blank.arrays[name]
        if saved.ndim != model.ndim or not np.can_cast(saved.dtype, model.dtype, "same_kind"):
            raise UserError(f"its array {name} has the wrong shape or type")
        starts_as_numbers = model.size and np.isfinite(model).all()
        if starts_as_numbers and not (saved < np.inf).all():
            raise UserError(f"its array {name} holds values that are not numbers")
    try:
        try_out(settings, step, state, sample)
    except (UserError, *SHORTAGES):
        raise
    except Exception as error:  # Arrays that do not fit each other fail in many ways.
        raise UserError(f"its arrays do not fit together: {error}") from None

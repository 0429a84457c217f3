"""Training, validation and test parts."""

from dataclasses import dataclass

import numpy as np

from agent.errors import UserError
from agent.offline.inputs.history import History
from agent.offline.inputs.labels import Truth

TRAINING, VALIDATION, TEST = range(3)
ENDS = (0.6, 0.8)  # Of training and of validation.


@dataclass(frozen=True)
class Part:
    history: History
    truth: Truth

    def normal_rows(self) -> History:
        if self.truth.anomalous.all():
            raise UserError(f"{self.history.source}: there is no normal row to learn from")
        return self.history.where(~self.truth.anomalous) if self.truth.anomalous.any() else self.history


@dataclass(frozen=True)
class Parts:
    training: Part
    validation: Part
    test: Part | None
    has_label_column: bool


def split(whole: Part, seed: int) -> Parts:
    """A series in time order. A table at random, with its anomalies shared between validation and test."""
    truth, rows = whole.truth, len(whole.history)
    if truth.timed:
        places = np.searchsorted(np.multiply(ENDS, rows).round(), np.arange(rows), "right")
    else:
        places, shuffled = np.empty(rows, int), np.random.default_rng(seed).permutation(rows)
        normal, anomalous = shuffled[~truth.anomalous[shuffled]], shuffled[truth.anomalous[shuffled]]
        places[normal] = np.searchsorted(
            np.multiply(ENDS, len(normal)).round(), np.arange(len(normal)), "right"
        )
        places[anomalous] = VALIDATION + np.arange(len(anomalous)) % 2
    if len(set(places.tolist())) < 3:
        raise UserError(f"{whole.history.source}: {rows} row(s) are too few to split in three")
    # A series' test part is reached through the validation part, as the live agent would reach it.
    before_test = VALIDATION if truth.timed else TEST
    chosen = places == TRAINING, places == VALIDATION, places >= before_test
    parts = [Part(whole.history.where(c), truth.scoring(places == p).where(c)) for p, c in enumerate(chosen)]
    return Parts(parts[TRAINING], parts[VALIDATION], parts[TEST], bool(whole.history.label))

"""Labelled servers: DATA holds smd/ and asd/, each with index.json, NAME.csv.gz and NAME.incidents.csv."""

import json
from pathlib import Path

import numpy as np

from agent.frame import Frame
from agent.offline.inputs.labels import Truth, read_spans, truth_of
from agent.offline.inputs.loading import Reading, read_file


def listed(data: Path) -> list[tuple[Path, float]]:
    """Each server's files without their endings, and the time from which it is labelled."""
    return [
        (folder / name, about["labelled_from"])
        for folder in (data / "smd", data / "asd")
        for name, about in json.loads((folder / "index.json").read_text()).items()
    ]


def load(path: Path, labelled_from: float) -> tuple[Frame, float, Truth]:
    """The samples, their step and their labels."""
    history = read_file(Path(f"{path}.csv.gz"), Reading())
    frame = Frame(history.times(), np.vstack([part.values for part in history.frames()]), history.names)
    truth = truth_of(history, read_spans(Path(f"{path}.incidents.csv"), Reading().table))
    return frame, history.step, truth.scoring(truth.times >= labelled_from)

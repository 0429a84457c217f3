import csv
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from agent.cli import main
from agent.offline.inputs.loading import Reading, read_file
from agent.sources.table.options import TableOptions
from benchmarks.sample_history import FAULT_EVERY, FAULT_LENGTH, START, write_history

ROOT = Path(__file__).parents[2]
STEP, ROWS = 300, 4032


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in this process, in the test's folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        result = Result(main(list(map(str, arguments))), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run


@pytest.fixture
def read(tmp_path):
    """The names, times and values of a file with this content. Times without a zone are UTC."""

    def run(content, **options):
        path = tmp_path / "in.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return whole(read_file(path, Reading(TableOptions(**{"timezone": "UTC"} | options))))

    return run


def whole(history):
    return history.names, history.times(), np.concatenate([frame.values for frame in history.frames()])


def rows_of(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="session")
def shared():
    if not (folder := ROOT.parent / "shared").is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Two weeks of a made-up server, and its incidents."""
    folder = tmp_path_factory.mktemp("server")
    write_history(folder / "history.csv", ROWS, STEP)
    starts = range(START + FAULT_EVERY, START + ROWS * STEP, FAULT_EVERY)
    (folder / "incidents.csv").write_text(
        "start,end\n" + "".join(f"{s},{s + FAULT_LENGTH}\n" for s in starts)
    )
    return folder / "history.csv", folder / "incidents.csv"

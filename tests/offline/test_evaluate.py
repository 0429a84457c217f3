import importlib
import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from agent.offline.evaluate.scoring import Tally, by_incident, by_sample
from agent.offline.inputs.labels import Truth
from benchmarks.sample_history import NAMES
from tests.offline.conftest import rows_of

MINUTES = np.arange(1000)


def within(spans):
    return np.any([(first <= MINUTES) & (last >= MINUTES) for first, last in spans], axis=0)


def truth(*spans):
    return Truth(MINUTES * 60.0, within(spans), MINUTES >= 0, np.array(spans) * 60.0, timed=True)


@pytest.mark.parametrize(
    ("flagged", "tally", "delay"),
    [
        ([(105, 106)], Tally(1, 0, 0), 300),
        ([(90, 100)], Tally(1, 0, 0), 0),
        ([(130, 131)], Tally(1, 0, 0), 1800),
        ([(131, 132)], Tally(0, 1, 1), None),
        ([(100, 101), (110, 111)], Tally(1, 1, 0), 0),
        ([(0, 999)], Tally(1, 15, 0), 0),
    ],
    ids=["late", "early", "in grace", "after grace", "flapping", "always up"],
)
def test_pages(flagged, tally, delay):
    paging = by_incident(truth((100, 120)), within(flagged))
    assert (paging.tally, paging.to_json()["median_delay_seconds"]) == (tally, delay)


def test_there_is_no_point_adjustment():
    assert by_sample(truth((100, 119)), within([(105, 105)])) == Tally(1, 0, 19)


def test_a_column_and_a_file_of_labels_agree_with_scikit_learn(cli, server):
    spans, rows = np.loadtxt(server[1], delimiter=",", skiprows=1), rows_of(server[0])
    labels = [any(start <= int(row["timestamp"]) <= end for start, end in spans) for row in rows]
    lines = zip(server[0].read_text().splitlines(), ["broken", *labels], strict=True)
    Path("labelled.csv").write_text("".join(f"{line},{label}\n" for line, label in lines))

    result = cli("evaluate", server[0], "--labels", server[1], "--json").json
    assert cli("evaluate", "labelled.csv", "--label-column", "Broken", "--json").json == result
    cli("replay", server[0], "--output", "out.csv")
    for name, column in ("verdict", "anomaly"), ("moving_average", "moving_average"):
        flags = [row[column] == "1" for row in rows_of("out.csv")]
        ours = result["detectors"][name]["samples"]
        theirs = precision_recall_fscore_support(labels, flags, average="binary")[:3]
        assert (ours["precision"], ours["recall"], ours["f1"]) == pytest.approx(theirs)


def test_errors_are_listed_with_their_features(cli, server):
    header, first, *others = server[1].read_text().splitlines()
    Path("wrong.csv").write_text("\n".join([header, *others, "2024-01-03 00:00,2024-01-03 00:30"]))
    options = [server[0], "--labels", "wrong.csv", "--timezone", "UTC"]
    rule = cli("evaluate", *options, "--json").json["detectors"]["three_sigma"]
    alarms = {alarm["start"]: alarm["features"][0] for alarm in rule["false_alarms"]}
    assert alarms[float(first.split(",")[0])] == NAMES[1]
    assert [(miss["start"], bool(miss["features"])) for miss in rule["missed"]] == [(1704240000, True)]
    assert (
        "Missed by three_sigma:\n  2024-01-03 00:00:00 for 30m"
        in cli("evaluate", *options, "--rule", "three_sigma").out
    )


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("from,when\n1,2\n", "l.csv:1: needs a column named end"),
        ("start,end\n1,2\n9,3\n", "l.csv:3: this incident ends before"),
        ("start,end\n1,\n", "l.csv:2: '' is not a time"),
    ],
)
def test_bad_labels(cli, server, labels, cause):
    Path("l.csv").write_text(labels)
    assert cause in cli("evaluate", server[0], "--labels", "l.csv", status=1).err


def test_incident_counts_agree_with_an_independent_scorer(cli, shared, monkeypatch):
    monkeypatch.syspath_prepend(shared / "judge")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    paging, product = map(importlib.import_module, ("paging", "product"))
    data, labels = shared / "data/asd/omi-1.csv.gz", shared / "data/asd/omi-1.incidents.csv"
    start = json.loads(data.with_name("index.json").read_text())["omi-1"]["labelled_from"]
    detectors = cli("evaluate", data, "--labels", labels, "--labelled-from", start, "--json").json[
        "detectors"
    ]
    cli("replay", data, "--output", "out.csv")
    rows, spans = rows_of("out.csv"), np.loadtxt(labels, int, delimiter=",", skiprows=1, usecols=(0, 1))
    times = np.array([int(row["timestamp"]) for row in rows])
    server = paging.Server("", times, None, start, spans, [set()] * len(spans))
    for name, figures in detectors.items():
        flags = np.array([row["anomaly" if name == "verdict" else name] == "1" for row in rows])
        counts, ours = paging.tally(server, product.Verdicts(flags, [])), figures["incidents"]
        assert [ours["caught"], ours["false"], ours["caught"] + ours["missed"]] == counts[:3].tolist()
        assert ours["false_pages_per_day"] == pytest.approx(paging.figures(counts)["false_pages_per_day"])

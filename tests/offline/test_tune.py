import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.stats import norm
from sklearn.metrics import precision_recall_curve

from agent.frame import Frame
from agent.offline.inputs.history import History
from agent.offline.inputs.labels import truth_of
from agent.offline.inputs.spool import Spool
from agent.offline.training import with_rule
from agent.offline.tune.splitting import Part, split
from agent.offline.tune.thresholds import Knob, gaps
from agent.pipeline import Pipeline, PipelineSettings
from tests.agents import running_agent
from tests.offline.conftest import ROOT, rows_of


@pytest.mark.parametrize(
    ("number", "best", "epsilon", "f1", "below"),
    [(1, 0.875, 8.99e-05, 0.875, 6), (2, 0.75, 1.377229e-18, 0.615385, 117)],
)
def test_the_courses_exercise(cli, shared, number, best, epsilon, f1, below):
    train, validation = (shared / f"data/ex8/set{number}-{part}.csv" for part in ("train", "validation"))

    def f1_with(*options):
        return cli("evaluate", validation, "--config", "c.yaml", "--json", *options).json["detectors"][
            "gaussian"
        ]["samples"]["f1"]

    Path("c.yaml").write_text(
        cli("tune", "--train", train, "--validation", validation, "--save-state", "s").out
    )
    assert f"{best:.3f}" in Path("c.yaml").read_text()
    assert f1_with("--initial-state", "s") == best

    Path("c.yaml").write_text(f"rules: {{gaussian: {{epsilon: {epsilon}}}}}")
    assert f1_with("--train", train) == pytest.approx(f1, abs=1e-6)
    cli("replay", train, "--train", train, "--config", "c.yaml", "--output", "out.csv")
    assert sum(int(row["gaussian"]) for row in rows_of("out.csv")) == below


@pytest.mark.parametrize(("seed", "scale"), [(0, 1), (1, 1e-3), (2, 1e60)])
def test_no_epsilon_does_better(cli, seed, scale):
    rng, labels = np.random.default_rng(seed), np.arange(300) < 30
    train, validation = (
        scale * rng.normal(size=(300, 6)),
        scale * rng.normal(size=(300, 6)) * (1 + labels[:, None]),
    )
    np.savetxt("t.csv", train, delimiter=",", header="a,b,c,d,e,f", comments="")
    np.savetxt(
        "v.csv", np.column_stack([validation, labels]), delimiter=",", header="a,b,c,d,e,f,label", comments=""
    )
    precision, recall, _ = precision_recall_curve(
        labels, -norm.logpdf(validation, train.mean(0), train.std(0)).sum(1)
    )
    result = cli("tune", "t.csv", "--validation", "v.csv", "--json").json
    assert result["validation"]["samples"]["f1"] == pytest.approx(
        max(2 * precision * recall / (precision + recall + 1e-99))
    )
    assert ("log_epsilon" in result["threshold"]) == (scale > 1)


@pytest.mark.parametrize("sustain", [0, 1, 5])
@pytest.mark.parametrize(
    "rule", ["moving_average", "three_sigma", "gaussian", "multivariate_gaussian", "record"]
)
def test_levels_foretell_the_flags_at_any_threshold(rule, sustain):
    values = np.random.default_rng(0).standard_t(2, (500, 3))
    values[440:470, 1] += np.geomspace(10, 1e4, 30)
    values[::37, 0] = np.nan
    frame = Frame(np.arange(500.0), values, ("a", "b", "c"))
    settings = with_rule(PipelineSettings(), rule, sustain=sustain, enabled=True)
    knob, pipeline = Knob.of(rule, settings), Pipeline(settings, 1)
    levels = knob.levels(map(pipeline.process, [frame[:402], frame[402:403], frame[403:]]), settings, 1)
    choices = gaps(levels)[:-1]
    assert len(choices)
    for low, high in choices[:40:10]:
        turned = knob.turned(settings, knob.keys(settings, low, high))
        np.testing.assert_array_equal(Pipeline(turned, 1).process(frame).rules[rule].flag, levels > low)


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--frozen"],
        ["--rule", "gaussian"],
        ["--rule", "moving_average", "--by", "incident", "--no-frozen"],
        ["--rule", "knn"],
    ],
    ids=" ".join,
)
def test_the_config_gives_the_promised_figures(cli, server, options):
    Path("mine.yaml").write_text(
        "features: {memory_used_ratio: {transform: sqrt}}\nlearning: {flagged: skip}"
    )
    labelled = [server[0], "--labels", server[1], "--json"]
    result = cli("tune", *labelled, "--config", "mine.yaml", "--save-state", "s", *options).json
    Path("tuned.yaml").write_text(result["config"])
    assert result["validation"]["incidents"]["caught"] > 0
    for part in result["validation"], result["test"]:
        span = [
            "--start",
            result["validation"]["start"],
            "--labelled-from",
            part["start"],
            "--end",
            part["end"],
        ]
        again = cli("evaluate", *labelled, *span, "--config", "tuned.yaml", "--initial-state", "s").json
        for kind in "samples", "incidents":
            assert again["detectors"][result["rule"]][kind] == part[kind]


@pytest.mark.parametrize("rule", ["verdict", "three_sigma"])
def test_a_budget_is_kept_and_used(cli, server, rule):
    strict, lax = (
        cli("tune", server[0], "--rule", rule, "--pages-per-week", n, "--json").json["validation"]
        for n in (6, 30)
    )
    assert strict["pages_per_week"] <= 6 < lax["pages_per_week"] <= 30
    assert "samples" not in lax


@pytest.mark.parametrize("timed", [True, False])
def test_the_split(timed):
    rows = np.arange(110.0)
    labels = rows % 11 == 5
    spool = Spool([Frame(rows, np.column_stack([rows, labels]), ("x", "label"))])
    history = History("", spool, ("x",), "label", timed, 1)
    parts = split(Part(history, truth_of(history, None)), seed=0)
    training = parts.training.normal_rows().times()
    validation, test = (part.truth.times[part.truth.scored] for part in (parts.validation, parts.test))
    assert len({*training, *validation, *test}) == len(training) + len(validation) + len(test)
    assert [labels[part.astype(int)].sum() for part in (training, validation, test)] == (
        [0, 2, 2] if timed else [0, 5, 5]
    )
    assert [len(training), len(validation), len(test)] == ([60, 22, 22] if timed else [60, 25, 25])
    assert (training.max() < validation.min() < validation.max() < test.min()) == timed


def test_without_an_anomaly_to_find_there_is_no_advice(cli, server):
    Path("none.csv").write_text("start,end\n")
    assert "holds no labelled anomaly" in cli("tune", server[0], "--labels", "none.csv", status=1).err


def test_the_agent_runs_on_what_tune_gives(cli, server, tmp_path):
    tuned = cli("tune", server[0], "--labels", server[1], "--rule", "gaussian", "--save-state", "s").out
    epsilon = yaml.safe_load(tuned)["rules"]["gaussian"]["epsilon"]
    with running_agent(tmp_path / "agent", tuned, "--initial-state", tmp_path / "s") as agent:
        metrics = agent.wait_for('hostsigma_rule_ready{rule="gaussian"}')
    assert metrics['hostsigma_rule_log_epsilon{rule="gaussian"}'] == pytest.approx(np.log(epsilon))


def test_the_guide(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tuning.md").read_text(), re.S)
    (tmp_path / "benchmarks").symlink_to(ROOT / "benchmarks")
    script = f'python() {{ "{sys.executable}" "$@"; }}\nhostsigma() {{ python -m agent "$@"; }}\n' + "".join(
        blocks
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TZ": "UTC"}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    promised = re.findall(r"^# test +(.*)", (tmp_path / "demo/epsilon.yaml").read_text(), re.M)
    found = re.findall(r"^gaussian +(.*)", done.stdout, re.M)[-2:]
    assert [line.split() for line in found] == [line.split() for line in promised] != []


def test_a_file_that_is_split_keeps_its_column_of_labels(cli, tmp_path):
    values = np.random.default_rng(0).normal(10, 1, 3000)
    labels = np.arange(3000) % 500 >= 495
    rows = (f"{1_700_000_000 + 60 * n},{values[n] + 80 * labels[n]},{labels[n]:d}\n" for n in range(3000))
    (tmp_path / "labelled.csv").write_text("time,x,label\n" + "".join(rows))
    result = cli("tune", "labelled.csv", "--rule", "three_sigma", "--json").json
    assert result["goal"] == "the best F1 by sample"


@pytest.mark.parametrize("spikes", [0, 1e4])
def test_without_labels_a_calm_or_wild_week_gives_a_usable_sensitivity(cli, tmp_path, spikes):
    values = np.random.default_rng(0).normal(10, 1, (2016, 3)) + spikes * (np.arange(2016) == 1400)[:, None]
    rows = (f"{1_700_000_000 + 300 * n},{a},{b},{c}\n" for n, (a, b, c) in enumerate(values))
    (tmp_path / "week.csv").write_text("time,a,b,c\n" + "".join(rows))
    assert 0.3 <= cli("tune", "week.csv", "--json").json["threshold"]["sensitivity"] <= 4

"""Each released state format has folders in states/, which every later version must open whole.

format-1-incident was saved by 0.1.0 in the middle of a critical incident, of a routine job and of a run. Its
verdicts.csv.gz is what that version's `replay` then made of samples.csv.gz.
"""

import csv
import gzip
import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from agent.config.reader import load
from agent.config.settings import Config
from agent.errors import UserError
from agent.learning.context import LearningSettings
from agent.pipeline import Pipeline, State
from agent.store import migrations
from agent.store.state_file import HEADER, StateError, load_state, save_state
from tests.agents import hostsigma
from tests.rules.hosts import RULES, frame, noise, only, pipeline

STATES = Path(__file__).with_name("states")
INCIDENT = STATES / "format-1-incident"


def adopted(folder, state):
    running = Pipeline(load(folder / "config.yaml", Config), state.step, state)
    running.drop_muted(tuple(state.features), 0)  # Builds the stages, and judges nothing.
    return running.state()


def edited(source, target, change):
    """A copy of a state file whose list of arrays was changed. A new name holds zeros."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        header = json.loads(old.read(HEADER))
        header["arrays"] = change(header["arrays"])
        new.writestr(HEADER, json.dumps(header))
        np.save(zeros := io.BytesIO(), np.zeros(1))
        for name in (f"{key}.npy" for key in header["arrays"]):
            new.writestr(name, old.read(name) if name in old.namelist() else zeros.getvalue())
    return target


def replay(state):
    inputs = INCIDENT / "samples.csv.gz", "--config", INCIDENT / "config.yaml"
    return hostsigma("replay", *inputs, "--initial-state", state, "--output", "-")


@pytest.mark.parametrize("folder", sorted(STATES.glob("format-*")), ids=lambda folder: folder.name)
def test_a_released_state_is_adopted_whole(folder):
    saved = load_state(folder / "state.zip")
    again = adopted(folder, saved)
    assert again.incidents == saved.incidents != ()
    for name, array in saved.arrays.items():
        np.testing.assert_array_equal(again.arrays[name], array, name)


def test_a_replay_goes_on_from_a_released_state_as_that_release_did():
    ours = list(csv.DictReader(io.StringIO(replay(INCIDENT / "state.zip").stdout)))
    with gzip.open(INCIDENT / "verdicts.csv.gz", "rt") as file:
        theirs = list(csv.DictReader(file))
    # What was critical then was only a large surprise.
    assert (theirs[0]["critical"], ours[0]["warning"]) == ("1", "1")
    for our, their in zip(ours, theirs, strict=True):
        assert float(our.pop("score")) == pytest.approx(float(their.pop("score")), rel=1e-4, abs=1e-9)
        assert our == their | {"critical": "0", "warning": our["warning"]}


def test_the_keys_are_those_of_the_format():
    """If this fails for a released format, add a migration. A new rule or view needs only its lines there."""
    running = pipeline(rules=only(*RULES), learning=LearningSettings(flagged="mean"))
    running.process(frame(noise(3, 2)))
    assert sorted(running.state().arrays) == (STATES / f"keys-{migrations.FORMAT}.txt").read_text().split()


def test_no_key_can_be_lost_unnoticed():
    saved = adopted(INCIDENT, load_state(INCIDENT / "state.zip"))
    for key in saved.arrays:
        rest = {name: array for name, array in saved.arrays.items() if name != key}
        with pytest.raises(UserError, match=f"{key} is missing"):
            adopted(INCIDENT, replace(saved, arrays=rest))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda keys: [*keys, "verdict.mood"], "verdict.mood is unknown"),
        (lambda keys: [*keys, "verdict.surprise.views.each.old/held"], "each.old/held is unknown"),
        (lambda keys: [*keys, "panel.watches.knn.mood"], "rules.each.knn/mood is unknown"),
        (lambda keys: [k for k in keys if k != "verdict.tracker.anchor"], "anchor is missing"),
        (lambda keys: [k for k in keys if k != "verdict.surprise.facts"], "facts is missing"),
    ],
)
def test_a_key_that_no_migration_accounts_for_is_named_with_its_file(tmp_path, change, cause):
    done = replay(edited(INCIDENT / "state.zip", tmp_path / "odd.zip", change))
    assert (done.returncode, done.stdout) == (1, "")
    assert "odd.zip: " in done.stderr
    assert cause in done.stderr


def test_a_part_that_the_config_adds_or_changes_starts_afresh_and_the_rest_stays():
    rows, first = frame(noise(300, 2)), pipeline(rules=only("moving_average", "gaussian"))
    first.process(rows[:299])
    rules = only("moving_average", "three_sigma")
    rules = replace(rules, moving_average=replace(rules.moving_average, kind="holt"))
    judgement = pipeline(state=first.state(), rules=rules).process(rows[299:])
    assert all(np.isnan(result.evidence.score[0]) for result in judgement.rules.values())
    assert judgement.verdict.score[0] == first.process(rows[299:]).verdict.score[0]


def test_migrations_run_in_order_from_the_file_s_own_format(monkeypatch):
    chain = [lambda header, arrays, n=n: (header, arrays | {len(arrays): n}) for n in (1, 2, 3)]
    monkeypatch.setattr(migrations, "MIGRATIONS", chain)
    assert migrations.migrated({"format": 2}, {})[1] == {0: 2, 1: 3}


@pytest.mark.parametrize("number", [0, migrations.FORMAT + 1, "1"])
def test_an_unknown_format_is_refused(tmp_path, monkeypatch, number):
    with monkeypatch.context() as patch:
        patch.setattr("agent.store.state_file.FORMAT", number)
        save_state(tmp_path / "state.zip", State(1))
    with pytest.raises(StateError, match=f"it has format {number}"):
        load_state(tmp_path / "state.zip")

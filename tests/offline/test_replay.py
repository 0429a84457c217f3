import gzip
import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from selenium.webdriver import Keys

from agent.offline.inputs.loading import Reading, read_file
from agent.pipeline import Pipeline, PipelineSettings
from agent.store.state_file import load_state
from benchmarks.sample_history import NAMES, write_history
from tests.agents import HOSTSIGMA
from tests.offline.conftest import ROWS, STEP, rows_of
from tests.pages.looking import assert_fit_for_use
from tests.programs import chromium


def test_the_output_is_what_the_pipeline_says(cli, server):
    told = cli("replay", server[0], "--output", "out.csv").out
    rows, history = rows_of("out.csv"), read_file(server[0], Reading())
    pipeline = Pipeline(PipelineSettings(), STEP)
    (judgement,) = map(pipeline.process, history.frames())

    assert list(rows[0]) == [
        "timestamp",
        "anomaly",
        "critical",
        "score",
        "top_features",
        *judgement.rules,
        "warning",
    ]
    assert [row["timestamp"] for row in rows] == [row["timestamp"] for row in rows_of(server[0])]
    flags = {"anomaly": judgement.verdict.anomaly} | {
        name: rule.flag for name, rule in judgement.rules.items()
    }
    for name, expected in flags.items():
        assert [row[name] for row in rows] == [str(int(flag)) for flag in expected]
    assert rows[0]["score"] == ""
    assert all(row["top_features"] for row in rows if row["anomaly"] == "1")
    assert len(pipeline.incidents) > 0
    assert f"{len(pipeline.incidents)} incident(s)" in told
    assert all(incident.explain() in told for incident in pipeline.incidents)


def test_newest_first_through_pipes_gives_the_same(cli, server):
    cli("replay", server[0], "--output", "out.csv")
    header, *rows = server[0].read_bytes().splitlines(keepends=True)
    reverse = gzip.compress(b"".join([header, *rows[::-1]]))
    done = subprocess.run([*HOSTSIGMA, "replay", "-", "--output", "-"], input=reverse, capture_output=True)
    assert done.stdout == Path("out.csv").read_bytes()
    assert b"newest first" in done.stderr


def test_reading_five_times_the_rows_takes_no_more_memory(tmp_path):
    def peak(rows):
        write_history(path := tmp_path / "in.csv", rows)
        tracemalloc.start()
        try:
            assert sum(map(len, read_file(path, Reading()).frames())) == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(60_000) < 1.2 * peak(12_000)


def test_a_saved_state_holds_every_row_and_needs_no_warm_up(cli, server):
    Path("c.yaml").write_text("learning: {half_life: null}")
    cli("replay", server[0], "--config", "c.yaml", "--save-state", "a.state")
    pipeline = Pipeline(PipelineSettings(), STEP, load_state(Path("a.state")))
    (frame,) = read_file(server[0], Reading()).frames()
    pipeline.paused = True
    pipeline.process(frame[:1])
    np.testing.assert_allclose(pipeline.estimates()[0][: len(NAMES)], frame.values.mean(0), rtol=1e-9)

    cli(
        "replay",
        server[0],
        "--initial-state",
        "a.state",
        "--frozen",
        "--output",
        "o.csv",
        "--save-state",
        "b.state",
    )
    assert rows_of("o.csv")[1]["score"]  # After a jump in time, the first row has nothing to differ from.
    assert load_state(Path("b.state")).arrays["rules.moments.count"].max() == ROWS


def test_an_incident_that_history_left_open_is_not_inherited(cli, server):
    start = int(rows_of(server[1])[1]["start"])
    assert "still open" in cli("replay", server[0], "--end", start + 3 * STEP, "--save-state", "s").out
    cli("replay", server[0], "--start", start + 7200, "--initial-state", "s", "--output", "out.csv")
    assert rows_of("out.csv")[0]["anomaly"] == "0"


def test_a_state_that_does_not_fit_is_refused(cli, server):
    cli("replay", server[0], "--save-state", "s")
    start = ["replay", server[0], "--initial-state", "s"]
    assert "step of 300s" in cli(*start, "--step", "1m", "--frozen", status=1).err
    assert "memory_used_ratio" in cli(*start, "--ignore", "memory*", "--frozen", status=1).err
    assert "memory_used_ratio" in cli(*start, "--ignore", "memory*").err
    assert "--initial-state" in cli("replay", server[0], "--frozen", status=1).err


HOSTILE = "=<img src=x>\x1b[2J"


@pytest.fixture
def hostile(server, tmp_path):
    header, body = server[0].read_text().split("\n", 1)
    (path := tmp_path / "hostile.csv").write_text(
        header.replace("disk_latency_seconds", HOSTILE) + "\n" + body
    )
    return path


def test_a_columns_name_stays_text(cli, hostile):
    told = cli("replay", hostile, "--output", "out.csv").out + cli("inspect", hostile).out
    assert "=<img" in told
    assert "\x1b" not in told
    starts = {row["top_features"][:2] for row in rows_of("out.csv")}
    assert "'=" in starts
    assert "=<" not in starts


def test_the_pages_are_whole_without_scripts(cli, hostile, tmp_path):
    told = cli("replay", hostile, "--report", "replay.html").out
    advice = cli("inspect", hostile, "--report", "inspect.html").out.partition("# For the config:")[2]
    with chromium() as browser:

        def texts(selector):
            return [element.text for element in browser.find_elements("css selector", selector)]

        for name, marks in {
            "inspect": [".bar", ".chosen"],
            "replay": [".curve", ".band", ".episode"],
        }.items():
            browser.get((tmp_path / f"{name}.html").as_uri())
            assert "=<img src=x>" in texts("body")[0]
            assert not texts("img, script, link")
            for mark in marks:
                assert browser.find_element("css selector", mark).size["width"] > 0
            assert_fit_for_use(browser)
            assert name == "replay" or advice.strip() in texts("pre")[0] != ""

        tiers = [["anomaly", "warning", "critical"].index(text) for text in texts(".listing .pill")]
        assert tiers == sorted(tiers, reverse=True)
        assert f"{len(tiers)} incident(s)" in told
        worst = browser.find_element("css selector", ".story")
        assert texts(".listing a")[0].startswith(worst.get_attribute("id").replace("incident-", "#"))
        assert worst.find_element("tag name", "h3").text in texts(".listing li")[0]
        worst.find_element("tag name", "summary").send_keys(Keys.ENTER)
        assert len([cell for cell in texts(".story td") if cell]) > 30

"""Clocks that were set back, rates beyond the limit, closed streams and control characters."""

import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml

from tests.agents import HOSTSIGMA, hostsigma

START = 1_700_000_000
HOSTILE = "a\x1b[2J\x9b\N{RIGHT-TO-LEFT OVERRIDE}"


def table(*stretches):
    """Each row's value is the number of its stretch."""
    rows = [f"{START + time},{number}\n" for number, times in enumerate(stretches) for time in times]
    return "timestamp,x\n" + "".join(rows)


@pytest.mark.parametrize(
    ("stretches", "kept"),
    [
        ([np.r_[0:400], np.r_[100.25:180]], [400, 0]),
        ([np.r_[0:400], np.r_[390.5:500]], [400, 101]),  # The clock catches up.
        ([np.r_[0:200, 230:400], np.r_[100.5:300]], [370, 0]),  # A freeze is no room for the second pass.
        ([np.r_[0:400], np.r_[300.5:500], np.r_[450.25:480]], [400, 101, 0]),
        ([np.r_[900:990], np.r_[0:400], np.r_[100.5:200]], [90, 400, 0]),  # Joined in the wrong order too.
        ([np.r_[400:800], np.r_[0:400]], [400, 400]),
        ([np.r_[0:200, 230:400], np.r_[200:230]], [370, 30]),  # Rows that came late.
    ],
)
def test_a_stretch_is_never_woven_with_a_second_pass_through_it(read, capsys, stretches, kept):
    _, _, values = read(table(*stretches))
    assert np.bincount(values[:, 0].astype(int), minlength=len(kept)).tolist() == kept
    skipped = sum(map(len, stretches)) - sum(kept)
    assert (f"skipped {skipped} row(s) that go through" in capsys.readouterr().err) == bool(skipped)


def test_newest_first_the_second_pass_is_skipped_too(read):
    header, *rows = table(np.r_[0:400], np.r_[100.25:180]).splitlines()
    assert read("\n".join([header, *rows[::-1]]))[2].tolist() == [[0]] * 400


def test_a_file_for_training_has_the_same_limit_on_its_rate(cli):
    Path("fast.csv").write_text(table(np.r_[0:60] * 2e-5))
    Path("slow.csv").write_text(table(range(60)))
    assert "fast.csv: rows of 1 column" in cli("replay", "slow.csv", "--train", "fast.csv", status=1).err


def test_shuffled_rows_are_all_kept(read):
    assert len(read(table(np.random.default_rng(0).permutation(500)))[1]) == 500


@pytest.mark.parametrize(("step", "columns"), [(2e-5, 25), (0.002, 400)])
def test_a_rate_beyond_the_limit_is_refused_in_little_memory(tmp_path, step, columns):
    header = ",".join(["timestamp", *(f"c{column}" for column in range(columns))])
    rows = [f"{START + row * step:.6f}" + f",{row % 7}" * columns for row in range(60)]
    (path := tmp_path / "fast.csv").write_text("\n".join([header, *rows]))
    done = hostsigma("replay", path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, [2**29] * 2))
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "20,000 values a second" in done.stderr


@pytest.mark.parametrize(
    ("redirection", "code", "error"),
    [
        ("<&-", 1, "hostsigma: standard input is closed\n"),
        (">&-", 0, ""),
        ("2>&-", 0, ""),
        (">/dev/full", 1, "hostsigma: No space left on device\n"),
    ],
)
def test_a_closed_or_full_stream_gives_no_traceback(redirection, code, error):
    command = ["sh", "-c", f'"$@" replay - {redirection}', "sh", *HOSTSIGMA]
    done = subprocess.run(command, input=table(range(50)), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (code, error)


def test_control_characters_in_an_error_are_escaped(cli):
    Path("config.yaml").write_text(yaml.safe_dump({f"{HOSTILE}\nb": 1}))
    Path("in.csv").write_text(f"timestamp,{HOSTILE}\n{START},1 GiB\n{START + 1},2 ms\n")
    for result in cli("check-config", "config.yaml", status=78), cli("replay", "in.csv", status=1):
        assert r"a\x1b[2" in result.err
        assert result.err.removesuffix("\n").isprintable()


def test_a_printed_config_is_escaped_and_reads_back(cli):
    Path("config.yaml").write_text(yaml.safe_dump({"derived": {HOSTILE[-1]: "cpu_busy_ratio"}}))
    printed = cli("check-config", "config.yaml").out
    assert printed.replace("\n", "").isprintable()
    assert HOSTILE[-1] in yaml.safe_load(printed)["derived"]

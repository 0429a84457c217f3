"""An output never destroys an input, a state or a recording, and never replaces a link or a device."""

import gzip
import os
import stat
import subprocess
from pathlib import Path

import pytest

from agent.store.state_file import load_state
from tests.agents import HOSTSIGMA, hostsigma

TABLE = "time,x\n" + "".join(f"{1700000000 + 60 * row},{row % 7}\n" for row in range(50))
RECORDING = "timestamp,cpu_busy_ratio,cpu_user_ratio\n1700000000.0,0.5,0.25\n"
WRITERS = [
    ("replay", "--output"),
    ("replay", "--report"),
    ("replay", "--save-state"),
    ("inspect", "--report"),
]
each_writer = pytest.mark.parametrize(("command", "option"), WRITERS)


@pytest.fixture(autouse=True)
def table(cli):
    Path("in.csv").write_text(TABLE)
    return Path("in.csv")


@each_writer
@pytest.mark.parametrize("link", [Path.hardlink_to, Path.symlink_to])
def test_the_input_is_known_under_another_name(cli, table, command, option, link):
    link(Path("other"), table)
    assert "would overwrite other" in cli(command, table, option, "other", status=1).err
    assert table.read_text() == TABLE


@each_writer
@pytest.mark.parametrize("through", ["a redirection", "a pipe"])
def test_the_input_is_known_as_standard_input(table, command, option, through):
    with table.open() as file:
        source = {"stdin": file} if through == "a redirection" else {"input": TABLE}
        done = hostsigma(command, "-", option, table, **source)
    assert (done.returncode, "would overwrite" in done.stderr, table.read_text()) == (1, True, TABLE)


@pytest.mark.parametrize("inputs", ["<(cat in.csv)", "/dev/stdin <in.csv", "other.csv --train <(cat in.csv)"])
def test_the_input_is_known_under_a_descriptors_name(table, inputs):
    Path("other.csv").write_text(TABLE)
    command = ["bash", "-c", f'"$@" replay {inputs} --output in.csv', "bash", *HOSTSIGMA]
    assert "would overwrite" in subprocess.run(command, capture_output=True, text=True).stderr
    assert table.read_text() == TABLE


@each_writer
def test_an_earlier_output_is_replaced_and_keeps_its_mode(cli, table, command, option):
    cli(command, table, option, "out")
    Path("out").chmod(0o640)
    assert hostsigma(command, "-", option, "out", input=TABLE).returncode == 0
    assert stat.S_IMODE(Path("out").stat().st_mode) == 0o640
    assert {path.name for path in Path().iterdir()} == {"in.csv", "out"}


@each_writer
def test_a_recording_and_an_agents_state_are_spared(cli, table, command, option):
    Path("samples").write_text(RECORDING)
    Path("packed").write_bytes(gzip.compress(RECORDING.encode()))
    Path("state.zip").symlink_to("elsewhere")
    for name in ("state.zip", "state.relearned-1.zip"):
        cli("replay", table, "--save-state", name)
    Path("control.sock").touch()
    for path in map(Path, ("samples", "packed", "state.zip", "state.relearned-1.zip")):
        before = path.read_bytes()
        assert "would overwrite" in cli(command, table, option, path, status=1).err
        assert path.read_bytes() == before


def test_only_a_state_replaces_a_state(cli, table):
    cli("replay", table, "--save-state", "learned")
    assert "is a state" in cli("replay", table, "--output", "learned", status=1).err
    cli("replay", table, "--initial-state", "learned", "--save-state", "learned")
    assert load_state(Path("learned")).step == 60


@each_writer
def test_a_link_and_a_pipe_are_written_through(cli, table, command, option):
    cli(command, table, option, "plain")
    Path("link").symlink_to("target")
    cli(command, table, option, "link")
    os.mkfifo("pipe")
    with subprocess.Popen(["timeout", "20", "cp", "pipe", "piped"]):
        cli(command, table, option, "pipe")
    assert Path("link").is_symlink()
    assert Path("pipe").is_fifo()
    assert len({Path(name).stat().st_size for name in ("plain", "target", "piped")}) == 1


def test_a_device_stays_one(cli, table):
    try:
        os.mknod("null", stat.S_IFCHR | 0o666, Path(os.devnull).stat().st_rdev)
        Path("null").write_text("")
    except PermissionError:
        pytest.skip("needs the right to make devices")
    cli("replay", table, "--save-state", "null", "--output", "null")
    assert Path("null").is_char_device()


def test_a_run_that_is_interrupted_leaves_the_earlier_output(cli, table, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    Path("out.csv").write_text("earlier")
    monkeypatch.setattr("agent.offline.replay.narration.Narrator.add", interrupt)
    cli("replay", table, "--output", "out.csv", status=130)
    assert {path.read_text() for path in Path().iterdir()} == {TABLE, "earlier"}

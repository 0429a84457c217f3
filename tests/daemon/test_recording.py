import csv
import json
import os
import random
import subprocess

import numpy as np
import pytest

from agent.daemon.storage.recorder import Recorder
from agent.errors import UserError
from agent.frame import Frame
from agent.store.state_file import load_state
from tests.agents import hostsigma
from tests.programs import need

CPU = "cpu_busy_ratio"


def test_a_replay_of_the_recording_gives_the_live_verdicts(stage):
    recording, chance, live = stage.folder / "samples.csv", random.Random(0), {}
    with stage.agent("--record", recording) as agent:
        for share in [0.25] * 10 + [0.9] * 2 + [0.25] * 10:
            stage.use_memory(share + chance.uniform(0, 0.02))
            metrics = stage.advance(40)
            live[metrics["hostsigma_last_sample_timestamp_seconds"]] = [
                metrics[f"hostsigma_anomaly{part}"] for part in ("", "_critical", "_score")
            ]
        agent.stop()
    output, state = stage.folder / "verdicts.csv", stage.folder / "replayed.zip"
    config = stage.folder / "config.yaml"
    done = hostsigma("replay", recording, "--config", config, "--output", output, "--save-state", state)
    assert done.returncode == 0, done.stderr
    rows = {float(row["timestamp"]): row for row in csv.DictReader(output.read_text().splitlines())}
    assert len(rows) == metrics["hostsigma_samples_total"]
    replayed = [
        [float(rows[time][key] or "nan") for key in ("anomaly", "critical", "score")] for time in live
    ]
    np.testing.assert_allclose(replayed, list(live.values()), rtol=1e-3, atol=1e-4)
    (incident,) = load_state(agent.state_dir / "state.zip").incidents
    assert incident.start == min(time for time, row in rows.items() if row["anomaly"] == "1")

    with stage.agent("--initial-state", state) as agent:
        assert json.loads(agent.command("status", "--json").stdout)["status"] == "normal"


def record(path, *rows, limit=10**6):
    recorder = Recorder(path, limit)
    for time, cells in rows:
        recorder.add(Frame(np.array([float(time)]), np.array([list(cells.values())], float), tuple(cells)))
        recorder.finish()
    return path.read_text()


def test_columns_come_and_go_and_values_are_exact(tmp_path):
    rows = [(1, {CPU: 0.1 + 0.2}), (2, {CPU: np.nan, '/a,"b":x': 1e-30}), (3, {CPU: 0})]
    expected = f'timestamp,{CPU},"/a,""b"":x"\n1.0,0.30000000000000004,\n2.0,,1e-30\n3.0,0.0,\n'
    assert record(tmp_path / "samples.csv", *rows) == expected


def test_a_restart_continues_the_recording_without_its_torn_line(tmp_path):
    path = tmp_path / "samples.csv"
    path.write_text(record(path, (1, {CPU: 0.5})) + "2.0,0.12")
    assert record(path, (3, {CPU: 1})) == f"timestamp,{CPU}\n1.0,0.5\n3.0,1.0\n"


def test_the_size_is_bounded_and_the_newest_rows_are_kept(tmp_path):
    rows = [(time, {CPU: 0.5, f"device{time // 20}": 1}) for time in range(500)]
    record(tmp_path / "samples.csv", *rows, limit=2000)
    older, newer = sorted(tmp_path.iterdir())
    assert older.stat().st_size + newer.stat().st_size <= 2000
    tables = [list(csv.DictReader(path.read_text().splitlines(), restval=None)) for path in (older, newer)]
    times = [float(row["timestamp"]) for table in tables for row in table]
    assert times == list(range(500 - len(times), 500))
    assert all(row[f"device{int(float(row['timestamp'])) // 20}"] == "1.0" for row in tables[0] + tables[1])


def test_a_header_that_a_full_disk_cut_short_is_written_again(tmp_path):
    (path := tmp_path / "samples.csv").write_text("timestamp,cpu_bu")
    assert record(path, (3, {CPU: 1})) == f"timestamp,{CPU}\n3.0,1.0\n"


def test_a_link_stays_one_when_the_recording_moves_on(tmp_path):
    (link := tmp_path / "link.csv").symlink_to("real.csv")
    record(link, *[(time, {CPU: 0.5}) for time in range(200)], limit=1000)
    assert link.is_symlink()
    assert link.read_text().endswith("199.0,0.5\n")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root to mount")
@pytest.mark.parametrize(("fault", "cure"), [("ro", "rw"), ("nr_inodes=1", "nr_inodes=9")])
def test_monitoring_starts_where_nothing_can_be_recorded(stage, fault, cure):
    if os.system(f"{need('unshare')} --mount true"):
        pytest.skip("needs a mount namespace")
    (disk := stage.folder / "disk").mkdir()
    launcher = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs -o {fault} none $0; exec "$@"', disk]
    with stage.agent("--record", disk / "samples.csv", launcher=launcher) as agent:
        assert stage.advance(20)["hostsigma_samples_total"] == 21
        agent.wait_for("hostsigma_recording_successful", 0)
        assert "! Samples are missing from the recording." in agent.command("status").stdout
        assert agent.log.count("samples are missing") == 1
        inside = [need("nsenter"), "--mount", f"--target={agent.process.pid}"]
        subprocess.run([*inside, "mount", "-o", f"remount,{cure}", disk], check=True)
        stage.advance(20)
        agent.wait_for("hostsigma_recording_successful", 1)


@pytest.mark.parametrize("name", ["notes.csv", "notes.1.csv"])
def test_another_file_is_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("timestamp,price\n1,2\n")
    with pytest.raises(UserError, match="is not a recording"):
        Recorder(tmp_path / "notes.csv", 1000)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["timestamp,price\n1,2\n"]

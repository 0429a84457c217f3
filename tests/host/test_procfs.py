import time
from pathlib import Path

import psutil

from agent.sources.host.procfs import ProcFile


def test_a_file_that_stays_open_is_read_afresh():
    uptime = ProcFile(Path("/proc/uptime"))
    before = float(uptime.read().split()[0])
    time.sleep(0.05)
    assert float(uptime.read().split()[0]) > before


def test_a_table_of_many_pages_is_read_whole_each_time():
    table = ProcFile(Path("/proc/self/smaps"))
    for _ in range(2):
        content = table.read()
        assert len(content) > 65536
        assert content.count(b"[stack]") == 1


def test_a_file_may_come_change_and_go_and_is_closed_in_the_end(tmp_path):
    def is_open():
        return any(entry.path == str(path) for entry in psutil.Process().open_files())

    file = ProcFile(path := tmp_path / "counters")
    for content in (b"first", b"second"):
        path.unlink(missing_ok=True)
        assert file.read_if_offered() == b""
        path.write_bytes(content)
        assert file.read() == content
    assert is_open()
    del file
    assert not is_open()

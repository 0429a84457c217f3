"""The agent in a container, with the host's /proc mounted elsewhere.

Checked against proc(5), and in real namespaces: `self` is the container even in the host's /proc.
"""

import json
import subprocess
import sys

import pytest

from tests.programs import need

# The first process of a new PID namespace is the host's init. Its child is the container.
SCENE = """
set -e
mount -t tmpfs -o size=100k /dev/data data && head -c 50k /dev/zero >data/file
mount -t tmpfs -o size=100k /dev/image image && head -c 100k /dev/zero >image/file
mount -o remount,ro image
unshare --mount sh -ec '
    mount --rbind /proc host-proc
    eval "$1"
    umount data image
    mount -t tmpfs -o size=100k /dev/own data && head -c 100k /dev/zero >data/file
    shift
    exec "$@"' container "$@"
exit $?
"""
AGENT = """
import json, pathlib, sys, threading
sys.path[:0] = json.loads(sys.argv[1])
from agent.sources.host.sampler import HostSampler
from agent.sources.host.settings import DeviceSettings, SamplingSettings
procfs = pathlib.Path("host-proc").absolute()
sampler = HostSampler(SamplingSettings(procfs=procfs, filesystems=DeviceSettings(separate=True)))
sampler.sample()
for thread in threading.enumerate():
    if thread.name == "statvfs":
        thread.join()
print(json.dumps([dict(zip(*sampler.sample())), sampler.collector_success]))
"""
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


@pytest.fixture
def contained(tmp_path):
    """How full the agent finds the scene's mounts, and what it logs."""
    host = [need("unshare"), "--map-root-user", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.run([*host, need("setpriv"), "true"], capture_output=True).returncode:
        pytest.skip("this user may not make namespaces")
    for name in ("data", "image", "host-proc", "volume"):
        (tmp_path / name).mkdir()

    def run(preparation, launcher):
        agent = [*launcher, sys.executable, "-c", AGENT, json.dumps(sys.path)]
        command = [*host, "sh", "-c", SCENE, "host", preparation, *agent]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        row, success = json.loads(done.stdout)
        assert all(success.values())
        names = {f"{folder}:filesystem_used_ratio": folder.name for folder in tmp_path.iterdir()}
        return {names[name]: value for name, value in row.items() if name in names}, done.stderr

    return run


@pytest.mark.parametrize(
    ("preparation", "launcher"),
    [("", []), ("mount --bind -o ro data volume", UNPRIVILEGED)],
    ids=["may trace init", "has a read-only bind"],
)
def test_the_hosts_mounts_are_watched_under_the_hosts_names(contained, preparation, launcher):
    assert contained(preparation, launcher) == ({"data": pytest.approx(0.52)}, "")


def test_a_mount_out_of_reach_is_told_and_nothing_stands_in_for_it(contained, tmp_path):
    used, log = contained("", UNPRIVILEGED)
    assert used == {}
    assert f"{tmp_path}/data' is not watched" in log

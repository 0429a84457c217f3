"""The service's whole life under a real systemd. `make test-systemd` runs this; the tests go in order."""

import json
import os
import shlex
import shutil
import subprocess
import time

import psutil
import pytest

from agent import __version__
from agent.incidents.incident import Incident
from tests.programs import wait_until
from tests.service.checkout import copy_checkout, copy_python, pip
from tests.service.sandbox import Sandbox

CONFIG = "/etc/hostsigma/config.yaml"
QUICK = "sampling: {interval: 100ms}\nlearning: {warmup: 15s}\n"
FROM_CHECKOUT = "PIP_NO_INDEX=1 PIP_FIND_LINKS=/opt/dependencies /opt/checkout/systemd/install.sh"
FROM_WHEELS = "bash /opt/install.sh --wheels /opt/wheels"
FLEET_WEB = 'web: {listen: "127.0.0.1:19975"}\n'  # By then the agent has moved to the fleet's usual port.
RELOADED = "hostsigma_config_last_reload_successful"


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    script = shutil.which(os.environ.get("SYSTEMD_SANDBOX", "systemd-sandbox"))
    assert script, "set SYSTEMD_SANDBOX to the script that boots a systemd; see docs/service.md"
    box = Sandbox(script, tmp_path_factory.mktemp("service") / f"hostsigma-{os.getpid()}")
    if image := os.environ.get("SYSTEMD_IMAGE"):
        subprocess.run(["cp", "-a", image, box.root], check=True)
    else:
        box.control("build")
    box.control("start")
    try:
        opt = box.root / "opt"
        copy_checkout(opt / "checkout")
        shutil.copy(opt / "checkout/systemd/install.sh", opt)
        copy_python(opt / "python")
        (box.root / "usr/local/bin/python3").symlink_to("/opt/python/bin/python3")
        pip("wheel", "--no-deps", "--wheel-dir", opt / "wheels", opt / "checkout")
        [wheel] = (opt / "wheels").iterdir()
        pip("download", "--only-binary=:all:", "--dest", opt / "wheels", f"{wheel}[models]", "hatchling")
        shutil.copytree(opt / "wheels", opt / "dependencies", ignore=shutil.ignore_patterns(wheel.name))
        yield box
    finally:
        box.control("stop")
        shutil.rmtree(box.root)


def status(box):
    return json.loads(box.attempt("hostsigma status --json").stdout)


def assert_resumed(box):
    """At once, as the warm-up would take 15 s."""
    found = box.metrics()
    assert found["hostsigma_ready"] == found["hostsigma_state_last_load_successful"] == 1


def version(box):
    return status(box)["version"]


def leftovers(box):
    places = "/opt/hostsigma /usr/local/bin/hostsigma /etc/systemd/system/{,*/}hostsigma* /etc/hostsigma"
    return box.attempt(f"ls -d {places} /var/lib/{{,private/}}hostsigma").stdout.split()


def test_a_failed_first_install_leaves_no_service(box):
    failed = box.attempt("bash /opt/install.sh --wheels /opt/dependencies")
    assert (failed.returncode, "holds no wheel of hostsigma" in failed.stderr) == (1, True)
    assert leftovers(box) == []


def test_install_from_a_checkout(box):
    assert box.run(f"umask 077; {FROM_CHECKOUT}").startswith("installed")
    assert box.run("systemctl is-enabled hostsigma") == "enabled"
    assert box.run(f"ps -o uid= {box.show('MainPID')}") != "0"
    box.run("systemd-analyze verify --recursive-errors=no hostsigma.service")
    box.run("systemd-analyze security --threshold=20 hostsigma.service")

    box.wait_for('hostsigma_collector_success{collector="filesystems"}')
    wait_until(lambda: box.metrics()["hostsigma_samples_total"] > 3, "samples", pause=1)
    assert status(box)["problems"] == []
    values = {feature["name"]: feature["value"] for feature in status(box)["features"]}
    assert None not in (
        values["cpu_busy_ratio"],
        values["memory_used_ratio"],
        values["filesystem_used_ratio"],
    )


def test_the_unit_lets_the_agent_lock_its_memory(box):
    """A container cannot raise the limit above its own."""
    if box.run("ulimit -Hl unlimited 2>/dev/null && echo raised || true"):
        assert int(box.run(f"awk '/VmLck/ {{print $2}}' /proc/{box.show('MainPID')}/status")) > 0
    else:
        assert "memory is not locked" in box.journal()


def test_repeating_it_changes_nothing(box):
    pid = box.show("MainPID")
    assert box.run(FROM_CHECKOUT).startswith("unchanged")
    assert box.show("MainPID") == pid


def test_a_bad_config_stops_the_service_without_a_loop(box):
    box.write(CONFIG, "samplng: {}\n")
    assert box.attempt("systemctl restart hostsigma").returncode
    time.sleep(3)
    assert (box.show("ActiveState"), box.show("ExecMainStatus")) == ("failed", "78")
    assert "config.yaml:1: samplng" in box.journal()
    box.write(CONFIG, QUICK)
    box.run("systemctl restart hostsigma")
    box.wait_for("hostsigma_ready")


def test_a_bad_reload_fails_and_a_good_one_applies(box):
    pid = box.show("MainPID")
    box.write(CONFIG, f"{QUICK}rules: 5\n")
    assert box.attempt("systemctl reload hostsigma").returncode
    box.wait_for(RELOADED, 0)
    box.write(CONFIG, QUICK.replace("100ms", "2s"))
    assert box.attempt("systemctl reload hostsigma").returncode
    assert "sampling.interval: a change needs a restart" in box.journal()
    box.write(CONFIG, f"{QUICK}derived: {{five: memory_used_ratio * 0 + 5}}\n")
    box.run("systemctl reload hostsigma")
    box.wait_for('hostsigma_feature_value{feature="five"}', 5)
    assert (box.metrics()[RELOADED], box.show("MainPID")) == (1, pid)


def test_a_restart_keeps_the_state(box):
    box.run("systemctl restart hostsigma")
    assert_resumed(box)


@pytest.mark.parametrize("deleted", ["hostsigma/*", "hostsigma", "private/hostsigma"])
def test_a_deleted_state_folder_comes_back_with_what_was_learned(box, deleted):
    answers = {"format": 1, "expected": [Incident(7, 0, 0, False, (), (), end=60).to_json()]}
    box.run(f"echo {shlex.quote(json.dumps(answers))} >/var/lib/hostsigma/expected.json")
    box.run("chown --reference=/var/lib/hostsigma/ /var/lib/hostsigma/expected.json")
    box.run("systemctl restart hostsigma; hostsigma maintenance 10m")
    box.run(f"rm -rf /var/lib/{deleted}")
    is_back = "test -s /var/lib/hostsigma/state.zip && systemctl reload hostsigma"
    wait_until(lambda: not box.attempt(is_back).returncode, "the folder", pause=0.5)
    assert_resumed(box)
    assert box.show("NFileDescriptorStore") == "0"
    box.run("systemctl restart hostsigma")
    assert status(box)["status"] == "maintenance"
    box.run("hostsigma maintenance off; hostsigma incident 7 --undo")


def test_the_watchdog_restarts_a_stuck_agent(box):
    drop_in = "/etc/systemd/system/hostsigma.service.d/watchdog.conf"
    box.write(drop_in, "[Service]\nWatchdogSec=6\nLimitCORE=0\n")
    box.run("systemctl daemon-reload; systemctl restart hostsigma")
    pid = box.show("MainPID")
    time.sleep(9)
    assert box.show("MainPID") == pid
    box.run(f"kill -STOP {pid}")
    wait_until(lambda: box.show("MainPID") not in (pid, "0") and box.metrics(), "a new agent", pause=0.5)
    assert "Watchdog timeout" in box.journal()
    assert_resumed(box)
    box.run(f"rm {drop_in}; systemctl daemon-reload; systemctl restart hostsigma")


def test_commands_reach_the_service(box):
    box.run("hostsigma maintenance 10m")
    assert status(box)["status"] == "maintenance"
    as_nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups hostsigma"
    assert "try sudo" in box.attempt(f"{as_nobody} maintenance off").stderr
    assert "maintenance" in box.run(f"{as_nobody} status").lower()
    box.run("hostsigma maintenance off; hostsigma relearn")
    box.wait_for("hostsigma_ready", 0)
    box.wait_for("hostsigma_ready", 1)


def test_an_incident_names_another_users_process(box):
    """A tmpfs stands in for the host's memory, which whatever else runs on this machine moves too."""
    box.run("mount -t tmpfs -o size=10m tmpfs /mnt")
    stand_in = """
sampling: {interval: 100ms, filesystems: {include: /mnt}}
learning: {warmup: 15s}
derived: {memory_in_mnt_ratio: filesystem_used_ratio}
features: {"*": {mode: export}, memory_in_mnt_ratio: {mode: judge}}
"""
    box.write(CONFIG, stand_in)
    box.run("systemctl reload hostsigma")
    time.sleep(20)
    # So short a history would take the change in before the incident opens.
    box.write(CONFIG, stand_in.replace("warmup: 15s", "warmup: 15s, frozen: true"))
    box.run("systemctl reload hostsigma")
    size = psutil.virtual_memory().total // 16  # A smaller rise of the host's memory is blamed on nobody.
    hog = f"import time; held = b'x' * {size}; open('/mnt/file', 'wb').write(held[:2**23]); time.sleep(120)"
    box.run(f'systemd-run --unit hog python3 -c "{hog}"')

    def named():
        return [
            (p["name"], p["unit"]) for incident in status(box)["incidents"] for p in incident["processes"]
        ]

    try:
        wait_until(lambda: ("python3", "hog.service") in named(), "the hog's name", timeout=110, pause=2)
    finally:
        box.run("systemctl stop hog; umount /mnt")
        box.write(CONFIG, QUICK)


def test_an_upgrade_from_wheels_takes_new_choices_and_runs_a_model(box):
    assert box.run(f"{FROM_WHEELS} --models --listen 127.0.0.1:19974 --python /opt/python/bin/python3")
    box.address = "127.0.0.1:19974"
    assert_resumed(box)
    assert box.run(FROM_WHEELS).startswith("unchanged")
    box.write(CONFIG, f"{QUICK}rules: {{kmeans: {{enabled: true}}, lof: {{enabled: true}}}}\n")
    box.run("systemctl reload hostsigma")
    for rule in ("kmeans", "lof"):
        box.wait_for(f'hostsigma_rule_ready{{rule="{rule}"}}', timeout=180)


def test_an_upgrade_that_would_refuse_the_config_never_stops_the_agent(box):
    pid = box.show("MainPID")
    assert "does not accept" in box.attempt(f"{FROM_WHEELS} --no-models").stderr
    assert box.show("MainPID") == pid
    box.write(CONFIG, QUICK)


def test_a_python_that_only_root_can_run_is_refused(box):
    box.run("mkdir -m 700 /root/python; cp -a /opt/python/. /root/python")
    failed = box.attempt(f"{FROM_WHEELS} --no-models --python /root/python/bin/python3")
    assert (failed.returncode, "outside /root" in failed.stderr) == (1, True)


def test_an_upgrade_keeps_config_state_and_address(box):
    box.run("""echo '__version__ = "99.0"' > /opt/checkout/agent/__init__.py""")
    assert version(box) == __version__
    box.run(f"{FROM_CHECKOUT} --no-models")
    assert (version(box), box.run(f"cat {CONFIG}")) == ("99.0", QUICK.strip())
    assert_resumed(box)


def test_a_failed_upgrade_brings_back_the_old_version_and_its_state(box):
    spoils_the_state_after_starting = """
def run(arguments):
    import time
    from agent.runtime.control import own_folder
    from agent.runtime.systemd import notify
    notify("READY=1")
    for file in filter(Path.is_file, own_folder().iterdir()):
        file.write_text("spoilt")
    time.sleep(1)
    return 1
"""
    with (box.root / "opt/checkout/agent/cli/run.py").open("a") as file:
        file.write(spoils_the_state_after_starting)
    failed = box.attempt(FROM_CHECKOUT)
    assert (failed.returncode, "previous version is running again" in failed.stderr) == (1, True)
    assert_resumed(box)
    assert len(box.run("ls -d /opt/hostsigma/release.*").split()) == 1


def test_a_secret_comes_as_a_credential(box):
    box.run("echo a-token-for-this-test | install -m 600 /dev/stdin /etc/hostsigma/token")
    drop_in = "[Service]\nLoadCredential=token:/etc/hostsigma/token\n"
    box.write("/etc/systemd/system/hostsigma.service.d/token.conf", drop_in)
    box.write(CONFIG, f"{QUICK}web:\n  bearer_token_file: $CREDENTIALS_DIRECTORY/token\n")
    box.run("systemctl daemon-reload; systemctl restart hostsigma; systemctl reload hostsigma")
    scrape = f"curl --silent --fail http://{box.address}/metrics"
    assert box.attempt(scrape).returncode
    box.run(f"{scrape} --oauth2-bearer a-token-for-this-test")
    box.write(CONFIG, QUICK)
    box.run("systemctl restart hostsigma")


def test_the_fleets_unit_starts_and_reloads(box):
    box.write(config := "/etc/hostsigma/fleet.yaml", f"fleet: {{judge_hosts: true}}\n{FLEET_WEB}")
    box.run(f"hostsigma example fleet-unit > {(unit := '/etc/systemd/system/hostsigma-fleet.service')}")
    box.run("systemctl daemon-reload; systemctl start hostsigma-fleet; systemctl reload hostsigma-fleet")
    box.write(config, f"fleet: {{judge_hosts: true, interval: 2m}}\n{FLEET_WEB}")
    box.run("test -d /var/lib/hostsigma-fleet/hosts")
    assert box.attempt("systemctl reload hostsigma-fleet").returncode
    box.run(f"systemctl stop hostsigma-fleet; rm {unit} {config}")


def test_removal_keeps_config_and_state_until_purged(box):
    box.run("bash /opt/install.sh --remove; bash /opt/install.sh --remove")
    assert not box.metrics()
    kept = {"/etc/hostsigma", "/etc/systemd/system/hostsigma.service.d"}
    assert set(leftovers(box)) == kept | {"/var/lib/hostsigma", "/var/lib/private/hostsigma"}
    box.run(FROM_WHEELS)
    box.address = Sandbox.address
    assert_resumed(box)
    box.run("bash /opt/install.sh --remove --purge")
    assert leftovers(box) == []

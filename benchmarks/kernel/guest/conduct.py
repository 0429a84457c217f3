"""Plays the scenarios of plan.json in order, and notes their times in events.json."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from scenarios import SCENARIOS, TIERS, Scenario
from watch import Watch, get

EVENTS = Path("events.json")
AFTERMATH = 60  # How long a full disk stays full, and a fault that has paged goes on under --quick.
SETTLING = 600  # After a reboot the agent heeds no surprise for this long, so what follows is the test.
plan = json.loads(Path("plan.json").read_text())
events = json.loads(EVENTS.read_text()) if EVENTS.exists() else []
watch = Watch(daemon=True)


def note(**fields: object) -> None:
    events[-1].update({key: round(v, 1) if isinstance(v, float) else v for key, v in fields.items()})
    with EVENTS.open("w") as file:
        json.dump(events, file, indent=1)
        file.flush()
        os.fsync(file.fileno())


def begin(name: str) -> None:
    print(time.strftime("%H:%M:%S"), name)
    events.append({"name": name, "start": None, "end": None, "crash": None})
    note(start=time.time())


def shell(command: str, seconds: float = 0) -> subprocess.Popen:
    with Path("commands.log").open("a") as log:
        environment = os.environ | {"LENGTH": str(round(seconds)), "DEBIAN_FRONTEND": "noninteractive"}
        return subprocess.Popen(["bash", "-exc", command], stdout=log, stderr=log, env=environment)


def wait(seconds: float, until: Callable[[], object]) -> bool:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        if until():
            return True
        time.sleep(1)
    return False


def play(scenario: Scenario) -> None:
    seconds = plan.get(scenario.group, 0)
    command = shell(scenario.command, seconds)
    if scenario.group == "reset":
        note(crash=time.time() + seconds)  # Beforehand, as noting it syncs the disk.
        time.sleep(events[-1]["crash"] - time.time())
        Path("/proc/sysrq-trigger").write_text("b")
    if scenario.group in ("sustained", "sudden"):
        # What must never page has to run its course.
        may_end_early = plan["quick"] and "critical" in scenario.tiers
        if wait(seconds, lambda: may_end_early and TIERS[watch.tier] in scenario.tiers):
            time.sleep(AFTERMATH)
    else:
        command.wait()
    if scenario.group == "exhaustion":
        note(crash=time.time())
        time.sleep(AFTERMATH if scenario.undo else 0)
    has_failed = bool(command.poll())
    note(end=time.time())
    if shell(scenario.undo).wait() or has_failed:
        note(failed=True)


def last_record() -> dict[str, object]:
    """What the command and the page have of the newest incident."""

    def told(*arguments: str) -> str:
        return subprocess.run(["hostsigma", "incident", *arguments], capture_output=True, text=True).stdout

    number = str(json.loads(told("--json"))["incidents"][0]["number"])
    outputs = {"text": told(number), "csv": told(number, "--csv", "-"), "page": get(f"/incidents/{number}")}
    return outputs | {"story": json.loads(told(number, "--json"))}


def calm() -> None:
    time.sleep(plan["calm"])
    wait(plan["patience"], lambda: TIERS[watch.tier] in ("none", "anomaly"))
    note(calm_end=time.time())


watch.start()
if events:  # Back from a reboot.
    shell("systemctl start hostsigma").wait()
    note(end=time.time())
    time.sleep(AFTERMATH if events[-1]["crash"] else SETTLING)
    if events[-1]["crash"]:
        note(record=last_record())
    calm()
else:
    begin("quiet")
    time.sleep(plan["quiet"])
    note(end=time.time(), calm_end=time.time())
for name in plan["scenarios"][len(events) - 1 :]:
    begin(name)
    play(SCENARIOS[name])
    calm()
shell("""grep -E 'Vm|Rss' /proc/$(systemctl show --value -p MainPID hostsigma)/status >memory.txt
    systemctl stop hostsigma; journalctl --output short-unix >journal.txt""").wait()
shutil.copy("/var/lib/hostsigma/samples.csv", ".")

"""The installed service on a real kernel, beside a small shop, through harmless events and harmful ones.

    sudo VM_SANDBOX=/path/to/script .venv/bin/python benchmarks/kernel/drill.py OUTPUT [SCENARIO | GROUP]...

Each run installs the checkout afresh. It prints a row for each event, and exits with 1 on a miss. What the
agent served as it raised a tier is then shown to Chromium and Prometheus, which must be installed. OUTPUT
keeps the recording (samples.csv), the events' times (events.json), the polls and the machine's journal.

VM_SANDBOX names a script that is not part of this repository, and takes these arguments:

    build ROOT PACKAGE...  put a Debian with systemd, python3-venv, iproute2 and those packages in the folder
                           ROOT, leaving every package's file in /var/cache/apt/archives
    run ROOT JOB OPTION... boot a copy of ROOT with those options of qemu's, run JOB/run in /job as root and
                           safe from the OOM killer, again after a reboot, and then copy /job back to JOB and
                           exit with its status

The machine has 1 GiB of memory, no swap, 2 GiB free on / and a spare /dev/vdb of 1 GiB. Its eth0 and eth1 are
wired to each other alone. The agent gets a copy of this Python, and the rest runs on its own 3.11.
To save the build, set VM_IMAGE to a folder that it has filled.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2]))

from recordings import keep
from report import report
from scenarios import SCENARIOS

from tests.service.checkout import copy_python

HERE = Path(__file__).parent
PACKAGES = ("nginx-light", "sqlite3", "dmsetup", "nftables", "mdadm")
CGROUP_V1 = (
    "-append",
    "root=/dev/vda console=ttyS0 quiet net.ifnames=0 systemd.unified_cgroup_hierarchy=0",
)
SECOND_SILENCE = "dead-service"  # After the first a young host takes it for usual, so run it apart.
RESULTS = ("samples.csv", "events.json", "polls.jsonl", "journal.txt", "commands.log", "memory.txt")
MINUTES = {
    "quiet": (12, "before the first event"),
    "exhaustion": (10, "until memory or the disk should run out"),
    "reset": (10, "until the machine is reset without a sync"),
    "sustained": (8, "for each fault that must last to count"),
    "sudden": (2, "for each fault that counts at once"),
    "calm": (1.5, "after each event"),
    "patience": (9, "of further calm, at most, while a warning is still up"),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add, groups = parser.add_argument, {scenario.group: None for scenario in SCENARIOS.values()}
    add("output", type=Path)
    add("chosen", nargs="*", metavar="SCENARIO", help=f"{', '.join(SCENARIOS)}\nor: {', '.join(groups)}")
    add("--checkout", type=Path, default=HERE.parents[1], help="what to install (default: this one)")
    add("--quick", action="store_true", help="end a sustained fault a minute after it reaches its tier")
    add("--cgroup-v1", action="store_true", help="boot without cgroup v2 controllers")
    add("--keep", type=Path, metavar="FOLDER", help="save short recordings there, for tests")
    add("--report-only", action="store_true", help="read an earlier run's OUTPUT")
    for name, (default, text) in MINUTES.items():
        add(f"--{name}", type=float, default=default, metavar="MINUTES", help=f"{text} (default: {default})")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.chosen) - {*SCENARIOS, *groups}:
        parser.error(f"no such scenario: {', '.join(sorted(unknown))}")
    return arguments


def fill_job(job: Path, arguments: argparse.Namespace) -> None:
    shutil.copytree(HERE / "guest", job)
    shutil.copy(HERE / "scenarios.py", job)
    copy_python(job / "python")
    shutil.copy(arguments.checkout / "systemd/install.sh", job)
    pip, wheels = [sys.executable, "-m", "pip", "--quiet"], job / "wheels"
    subprocess.run([*pip, "wheel", "--no-deps", "-w", wheels, arguments.checkout.resolve()], check=True)
    subprocess.run([*pip, "download", "--only-binary=:all:", "--dest", wheels, *wheels.iterdir()], check=True)
    words = arguments.chosen or [name for name in SCENARIOS if name != SECOND_SILENCE]
    names = [name for word in words for name, s in SCENARIOS.items() if word in (name, s.group)]
    plan = {"scenarios": list(dict.fromkeys(names)), "quick": arguments.quick}
    (job / "plan.json").write_text(json.dumps(plan | {key: 60 * vars(arguments)[key] for key in MINUTES}))


def run_machine(arguments: argparse.Namespace) -> None:
    sandbox = shutil.which(os.environ.get("VM_SANDBOX", "vm-sandbox"))
    if not sandbox:
        sys.exit("set VM_SANDBOX to the script that boots a virtual machine; see --help")
    arguments.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        job, root = Path(folder, "job"), Path(os.environ.get("VM_IMAGE") or Path(folder, "root"))
        fill_job(job, arguments)
        if not root.exists():
            subprocess.run([sandbox, "build", root, *PACKAGES], check=True, stdout=subprocess.DEVNULL)
        status = subprocess.call([sandbox, "run", root, job, *(CGROUP_V1 if arguments.cgroup_v1 else ())])
        for name in RESULTS:
            (arguments.output / name).unlink(missing_ok=True)
            if (job / name).exists():
                shutil.copy(job / name, arguments.output)
    if status:
        sys.exit(f"the job in the virtual machine ended with status {status}")


def main() -> int:
    arguments = parse_arguments()
    if not arguments.report_only:
        run_machine(arguments)
    if arguments.keep:
        keep(arguments.output, arguments.keep)
    return int(not report(arguments.output))


if __name__ == "__main__":
    sys.exit(main())

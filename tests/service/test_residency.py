"""Each case runs in a process of its own, as a lock would outlast the test."""

import json
import resource
import subprocess
import sys

import pytest

from tests.service.checkout import CHECKOUT

SCRIPT = """
import json, logging, mmap, re, resource, threading
from pathlib import Path
from agent.runtime import residency

def kibibytes(name):
    return int(re.search(name + r":\\s+(\\d+)", Path("/proc/self/status").read_text())[1])

logging.basicConfig(level="INFO")
{before}
resident = kibibytes("VmRSS")
is_locked = residency.stay_resident()
unused, done = mmap.mmap(-1, 2**26, mmap.MAP_PRIVATE), threading.Event()
growth = kibibytes("VmRSS") - resident
for _ in range(8):
    threading.Thread(target=done.wait, daemon=True).start()
print(json.dumps([is_locked, kibibytes("VmLck"), growth]))
"""
UNLIMITED = "resource.getrlimit = lambda _: (resource.RLIM_INFINITY,) * 2"


def attempt(before):
    command = [sys.executable, "-c", SCRIPT.format(before=before)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, cwd=CHECKOUT)
    assert done.returncode == 0, done.stderr
    return *json.loads(done.stdout), done.stderr


def may_lock_any_amount():
    script = "import ctypes, sys; sys.exit(ctypes.CDLL(None).mlockall(7))"
    return subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_locking_covers_later_memory_and_loads_nothing():
    if not may_lock_any_amount():
        pytest.skip("needs root, or ulimit -l unlimited")
    is_locked, locked, growth, log = attempt(UNLIMITED)
    assert (is_locked, locked > 2**16, growth < 1024, log) == (True, True, True, "")


def test_under_a_limit_nothing_is_locked_and_threads_still_start():
    hard = resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]
    limit = 2**23 if hard == resource.RLIM_INFINITY else hard
    is_locked, locked, _, log = attempt(f"resource.setrlimit(resource.RLIMIT_MEMLOCK, ({limit}, {limit}))")
    assert (is_locked, locked, "ulimit -l" in log) == (False, 0, True)


def test_a_kernel_that_refuses_is_survived():
    is_locked, locked, _, log = attempt(f"{UNLIMITED}; residency.LOCK_AS_USED = 1 << 20")
    assert (is_locked, locked, "Invalid argument" in log) == (False, 0, True)


def test_the_unit_lifts_the_limit():
    assert "\nLimitMEMLOCK=infinity\n" in (CHECKOUT / "systemd/hostsigma.service").read_text()


def test_what_only_the_imports_used_is_given_back_and_still_works():
    later = "lambda: logging.info(hashlib.sha1(b'').hexdigest())"
    _, _, growth, log = attempt(f"import atexit, hashlib, ssl; atexit.register({later})")
    assert growth < -1024
    assert "da39a3ee" in log

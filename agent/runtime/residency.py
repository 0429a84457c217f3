"""Stay in memory. A host that runs short evicts the agent's code, which then stands still when it matters."""

import ctypes
import logging
import mmap
import os
import platform
import re
import resource
from contextlib import suppress
from pathlib import Path

# MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT. The last locks a page only once it is used, so nothing grows.
LOCK_AS_USED = 0xE000 if platform.machine().startswith(("ppc", "sparc", "alpha")) else 0x7

# Imports run through 6 MiB of these libraries, of which the agent then needs little or nothing.
BYSTANDERS = rb"crypto|ssl|stdc\+\+|gfortran|quadmath|zstd|lzma|bz2"
# In smaps: a read-only part of one, and how much of it the loader has changed.
PART = rb"(?m)^(\w+)-(\w+) r-[-x]p .*/lib(?:%b)[-.].*\n(?:[A-Z].*\n)*?Anonymous: +(\d+) kB" % BYSTANDERS

log = logging.getLogger(__name__)


def stay_resident() -> bool:
    """Whether the memory is locked. Child processes are not."""
    _let_go_of_bystanders()
    # A limit counts address space, used or not, and once it is reached no thread or array can be made.
    if resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] != resource.RLIM_INFINITY:
        cause = "ulimit -l is not unlimited"
    elif ctypes.CDLL(None, use_errno=True).mlockall(LOCK_AS_USED):
        cause = os.strerror(ctypes.get_errno())
    else:
        return True
    log.info("memory is not locked (%s), so sampling may pause when the host runs out of it", cause)
    return False


def _let_go_of_bystanders() -> None:
    """Or they would be locked too. A page that is used again, as by TLS, comes back from the file."""
    with suppress(OSError):
        for start, end, changed in re.findall(PART, Path("/proc/self/smaps").read_bytes()):
            if not int(changed):
                address, size = int(start, 16), int(end, 16) - int(start, 16)
                ctypes.CDLL(None).madvise(ctypes.c_void_p(address), ctypes.c_size_t(size), mmap.MADV_DONTNEED)

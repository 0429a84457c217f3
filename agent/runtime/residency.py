"""Stay in memory. A host that runs short evicts the agent's code, which then stands still when it matters."""

import ctypes
import logging
import os
import platform
import resource

# MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT. The last locks a page only once it is used, so nothing grows.
LOCK_AS_USED = 0xE000 if platform.machine().startswith(("ppc", "sparc", "alpha")) else 0x7

log = logging.getLogger(__name__)


def stay_resident() -> bool:
    """Whether the memory is locked. Child processes are not."""
    # A limit counts address space, used or not, and once it is reached no thread or array can be made.
    if resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] != resource.RLIM_INFINITY:
        cause = "ulimit -l is not unlimited"
    elif ctypes.CDLL(None, use_errno=True).mlockall(LOCK_AS_USED):
        cause = os.strerror(ctypes.get_errno())
    else:
        return True
    log.info("memory is not locked (%s), so sampling may pause when the host runs out of it", cause)
    return False

"""Hints for glibc's allocator. Another C library ignores them."""

import ctypes
from contextlib import suppress

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # From malloc.h.
KEPT_BYTES = 2**25


def share_one_heap() -> None:
    """glibc gives threads heaps of their own, which saves a Python process no time and costs it 1 MiB."""
    _set(M_ARENA_MAX, 1)


def keep_freed_memory() -> None:
    """On history the same large arrays come and go all the time, and each page from the kernel is a fault."""
    _set(M_TRIM_THRESHOLD, KEPT_BYTES)
    _set(M_MMAP_THRESHOLD, KEPT_BYTES // 2)


def give_back_freed_memory() -> None:
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def _set(option: int, value: int) -> None:
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(option, value)

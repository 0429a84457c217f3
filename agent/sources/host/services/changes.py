"""Which cgroups have gained or lost children. It also tells of one that lived between two readings."""

from collections import defaultdict
from contextlib import suppress

from inotify_simple import INotify, flags


class Changes:
    """Where inotify has no instance or watch to spare, every folder may have changed."""

    def __init__(self) -> None:
        self._inotify: INotify | None = None
        with suppress(OSError):
            self._inotify = INotify(nonblocking=True)
        self._folders: dict[int, str] = {}
        self._unchanged: set[str] = set()
        self.removed: dict[str, list[str]] = {}  # The children that each folder has lost.

    def refresh(self) -> None:
        self.removed = defaultdict(list)
        for event in self._inotify.read(timeout=0) if self._inotify else ():
            if event.mask & flags.Q_OVERFLOW:
                self._unchanged.clear()
            elif (folder := self._folders.get(event.wd)) is not None:
                self._unchanged.discard(folder)
                if event.mask & flags.DELETE and event.mask & flags.ISDIR:
                    self.removed[folder].append(event.name)

    def needs_listing(self, folder: str) -> bool:
        """If so, the caller must list it now."""
        if folder in self._unchanged:
            return False
        if self._inotify:
            with suppress(OSError):
                self._folders[self._inotify.add_watch(folder, flags.CREATE | flags.DELETE)] = folder
                self._unchanged.add(folder)
        return True

    def forget(self, folder: str) -> None:
        """A watch on a removed cgroup does not end by itself, and would pin it in the kernel."""
        self._unchanged.discard(folder)
        for watch in [watch for watch, watched in self._folders.items() if watched == folder]:
            del self._folders[watch]
            if self._inotify:
                with suppress(OSError):
                    self._inotify.rm_watch(watch)

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()

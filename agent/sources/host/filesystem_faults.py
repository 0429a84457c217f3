"""Filesystems that have errors, were made read-only, or have failed."""

from contextlib import suppress
from math import nan

from agent.sources.host.collector import Context, Reading
from agent.sources.host.devices import worst_of_each
from agent.sources.host.mounts import Mount, MountTable
from agent.sources.host.procfs import psutil_at, read_file

# These turn read-only after an error. Others, such as an image or a ZFS dataset, may be so by nature.
SELF_PROTECTING = {"ext2", "ext3", "ext4", "btrfs", "f2fs", "vfat"}


class FilesystemFaults:
    FEATURES = ("filesystem_errors", "filesystem_read_only", "filesystem_failed")
    APART_ABOVE = (0, 0, 0)

    def __init__(self, context: Context) -> None:
        self._settings, self._volumes = context.settings, context.volumes
        self._table = MountTable(context.settings)
        # What an upgrade makes writable for a moment, such as /usr, is meant to be read-only.
        self._began_writable: dict[tuple[str, str], bool] = {}

    def collect(self) -> Reading:
        mounts = self._table.watched()
        writable = {(mount.point, mount.source): not mount.is_read_only for mount in mounts}
        self._began_writable = {key: self._began_writable.get(key, now) for key, now in writable.items()}
        faults = {mount.point: self._faults(mount) for mount in mounts}
        return Reading(worst_of_each(faults.values(), len(self.FEATURES)), faults)

    def _faults(self, mount: Mount) -> tuple[float, float, float]:
        volume = self._volumes.get(mount.point)
        errors, has_stopped = self._ext4_errors(mount) if mount.fstype.startswith("ext") else (nan, False)
        began_writable = self._began_writable[mount.point, mount.source]
        has_failed = (
            (has_stopped and began_writable)
            or self._was_forced_read_only(mount)
            or bool(volume and volume.is_shut_down)
        )
        was_made_read_only = mount.is_read_only and began_writable
        return errors, float(was_made_read_only and not has_failed), float(has_failed)

    def _ext4_errors(self, mount: Mount) -> tuple[float, bool]:
        """The count stays until fsck. One that has stopped writing may still show `rw` in the mount table."""
        settings, name = self._settings, self._table.block_folder(mount).name
        with suppress(FileNotFoundError):
            if not (count := int(read_file(f"{settings.sysfs}/fs/ext4/{name}/errors_count"))):
                return 0, False
            last_error = int(read_file(f"{settings.sysfs}/fs/ext4/{name}/last_error_time"))
            stops_at_errors = b"errors=remount-ro" in read_file(f"{settings.procfs}/fs/ext4/{name}/options")
            return count, stops_at_errors and last_error >= psutil_at(settings.procfs).boot_time()
        return nan, False

    def _was_forced_read_only(self, mount: Mount) -> bool:
        """The kernel changes only the filesystem. Someone who remounts it changes a mount's flags too."""
        if not (mount.is_read_only and mount.fstype in SELF_PROTECTING):
            return False
        twins = [twin for twin in self._table.read_unsandboxed() if twin.device == mount.device]
        return bool(twins) and not any(twin.is_bound_read_only for twin in twins)

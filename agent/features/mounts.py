"""History has only the fullest mount, without its name. That is most likely the fullest one now."""

from collections.abc import Collection

import numpy as np

from agent.features.settings import split_name
from agent.frame import Frame

OF_THE_FULLEST = ("filesystem_used_ratio", "filesystem_inodes_used_ratio")


def learned_without_mounts(features: Collection[str]) -> list[str]:
    named = {split_name(name)[1] for name in features if ":" in name}
    return [name for name in OF_THE_FULLEST if name in features and name not in named]


def fullest_mounts(frame: Frame, features: Collection[str]) -> dict[str, str] | None:
    """Each of these features, by its name on the fullest mount. None until the mounts have answered."""
    firsts = frame.values[np.isfinite(frame.values).argmax(0), np.arange(len(frame.names))].tolist()
    mounts = [
        (value, name)
        for name, value in zip(frame.names, firsts, strict=True)
        if ":" in name and split_name(name)[1] in features
    ]
    by_fullness = sorted(mount for mount in mounts if np.isfinite(mount[0]))
    fullest = {split_name(name)[1]: name for _, name in by_fullness}
    return {name: feature for feature, name in fullest.items()} if fullest or not mounts else None

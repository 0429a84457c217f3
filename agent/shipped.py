"""The configs and units that come with hostsigma."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def shipped(path: str) -> Path:
    """Takes a path in the repository, such as `configs/textbook.yaml`. A wheel has it in the package."""
    packed = _PACKAGE / "data"
    return (packed if packed.is_dir() else _PACKAGE.parent) / path

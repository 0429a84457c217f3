import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def copy_checkout(target):
    """What a build needs."""
    for folder in ("agent", "configs", "systemd"):
        shutil.copytree(CHECKOUT / folder, target / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / file, target)


def copy_python(target):
    """Debian's own is too old. Like pyenv's, conda's and uv's, this one must have a folder to itself."""
    assert sys.base_prefix not in ("/usr", "/usr/local"), "use a Python from pyenv, conda or uv"
    shutil.copytree(sys.base_prefix, target, symlinks=True, ignore=shutil.ignore_patterns("site-packages"))


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True, timeout=600)

"""HTML, for the pages that are served and for those that are files. Scripts only add to what it says."""

from pathlib import Path

STATIC = Path(__file__).with_name("static")

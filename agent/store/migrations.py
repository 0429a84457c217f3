"""The chain that brings a state of any released format up to this one.

A migration works on plain data alone. It imports nothing that learns, so later changes cannot alter it.
"""

from collections.abc import Callable
from typing import Any

from agent.store import format_1

Header = dict[str, Any]
Arrays = dict[str, Any]
# The first takes format 1 to format 2, and so on. To add one is to raise the format.
MIGRATIONS: tuple[Callable[[Header, Arrays], tuple[Header, Arrays]], ...] = (format_1.upgrade,)
FORMAT = len(MIGRATIONS) + 1


def migrated(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    for migration in MIGRATIONS[header["format"] - 1 :]:
        try:
            header, arrays = migration(header, arrays)
        except KeyError as error:
            raise ValueError(f"{error.args[0]} is missing") from None
        except ValueError, IndexError, TypeError:
            raise ValueError(f"its arrays are not shaped as format {header['format']} has them") from None
    return header, arrays

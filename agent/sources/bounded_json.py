"""JSON from outside. Parsed, `[[],[],…]` takes twenty times its size, so its items are counted first."""

import json
from typing import Any

MAX_ITEMS = 1_000_000


class TooManyItemsError(ValueError):
    pass


def load_json(data: bytes | bytearray, **hooks: Any) -> Any:
    """Raises ValueError or RecursionError."""
    # Every item follows one of these marks. Those within strings count too, which errs on the safe side.
    if len(data) > MAX_ITEMS and sum(map(data.count, b",[{")) > MAX_ITEMS:
        raise TooManyItemsError
    return json.loads(data, **hooks)

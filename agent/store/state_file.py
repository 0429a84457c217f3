"""Learned state as one file: a zip of .npy arrays and a JSON header, with checksums and without pickle."""

import io
import json
import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from agent.accounting.ledger import Ledger
from agent.errors import SHORTAGES, UserError
from agent.pipeline import State
from agent.store.files import replacing
from agent.store.migrations import FORMAT, migrated
from agent.store.shapes import incidents_from, is_a

HEADER = "header.json"
LEDGER_SPANS, LEDGER_TABLE = "ledger/spans", "ledger/table"
MAX_UNPACKED_BYTES = 2**30


class StateError(UserError):
    """The file is there, but it is damaged, or newer than this program."""


def save_state(path: Path, state: State) -> None:
    header = {
        "format": FORMAT,
        "step": state.step,
        "features": dict(state.features),
        "incidents": [incident.to_json() for incident in state.incidents],
        "arrays": list(state.arrays),
        "origin": state.origin,
        "ledger": state.ledger and state.ledger.keys,
    }
    arrays = dict(state.arrays)
    if state.ledger:
        arrays |= {LEDGER_SPANS: state.ledger.spans, LEDGER_TABLE: state.ledger.table}
    content = io.BytesIO()  # A zip is written with seeks, which a device does not honour.
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(HEADER, json.dumps(header))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    with replacing(path) as file:
        file.write(content.getbuffer())


def is_state(start: bytes) -> bool:
    """By the first bytes of a file, which name a zip's first member."""
    return start.startswith(b"PK") and HEADER.encode() in start


def load_state(path: Path) -> State:
    """Raises OSError if the file cannot be read, and StateError if it cannot be understood."""
    with path.open("rb") as file:
        content = file.read(min(path.stat().st_size, MAX_UNPACKED_BYTES))
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return _unpack(archive)
    except SHORTAGES:
        raise
    except Exception as error:  # zipfile, zlib, json and numpy raise a dozen kinds between them.
        raise StateError(f"{path}: not a usable state file: {error}") from None


def _unpack(archive: zipfile.ZipFile) -> State:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise ValueError("it would unpack to more than 1 GiB")
    header = json.loads(archive.read(HEADER))
    if header["format"] not in range(1, FORMAT + 1):
        raise ValueError(f"it has format {header['format']}, and this version reads formats 1 to {FORMAT}")
    arrays = {name: _array(archive.read(f"{name}.npy")) for name in header["arrays"]}
    header, arrays = migrated(header, arrays)
    incidents = incidents_from(header["incidents"])
    step, features = header["step"], header["features"]
    if not (is_a(step, float) and step > 0 and is_a((*features, *features.values()), tuple[str, ...])):
        raise ValueError("its step or its features are malformed")
    ledger = None if header.get("ledger") is None else _ledger(header["ledger"], archive)
    return State(float(step), features, arrays, incidents, str(header.get("origin", "")), ledger)


def _ledger(keys: list[list[str]], archive: zipfile.ZipFile) -> Ledger:
    spans, table = (_array(archive.read(f"{name}.npy")) for name in (LEDGER_SPANS, LEDGER_TABLE))
    ledger = Ledger([(resource, service) for resource, service in keys], spans, table)
    if not (is_a(ledger.keys, tuple[tuple[str, ...], ...]) and ledger.is_sound()):
        raise ValueError("its ledger is malformed")
    return ledger


def _array(content: bytes) -> Any:
    """numpy would first allocate what the header claims, and a damaged one would look like a shortage."""
    member = io.BytesIO(content)
    np.lib.format.read_magic(member)
    shape, _, dtype = np.lib.format.read_array_header_1_0(member)
    if math.prod(shape) * dtype.itemsize > len(content):
        raise ValueError("an array is cut short")
    return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)

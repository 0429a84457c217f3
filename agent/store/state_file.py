"""Learned state as one file: a zip of .npy arrays and a JSON header, with checksums and without pickle."""

import json
import math
import zipfile
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import numpy as np

from agent.errors import UserError
from agent.incidents.incident import Incident
from agent.pipeline import State
from agent.store.files import replacing
from agent.store.migrations import FORMAT, migrated

HEADER = "header.json"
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
    }
    with (
        replacing(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(HEADER, json.dumps(header))
        for name, array in state.arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load_state(path: Path) -> State:
    """Raises OSError if the file cannot be opened, and StateError if it cannot be understood."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _unpack(archive)
        except Exception as error:  # zipfile, zlib, json and numpy raise a dozen kinds between them.
            raise StateError(f"{path}: not a usable state file: {error}") from None


def _unpack(archive: zipfile.ZipFile) -> State:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise ValueError("it would unpack to more than 1 GiB")
    header = json.loads(archive.read(HEADER))
    if header["format"] not in range(1, FORMAT + 1):
        raise ValueError(f"it has format {header['format']}, and this version reads formats 1 to {FORMAT}")
    arrays = {}
    for name in header["arrays"]:
        with archive.open(f"{name}.npy") as member:
            arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
            member.read()  # The checksum is verified only at the end.
    header, arrays = migrated(header, arrays)
    incidents = tuple(Incident.from_json(incident) for incident in header["incidents"])
    step, features = header["step"], header["features"]
    if not (_is_a(step, float) and step > 0 and _is_a((*features, *features.values()), tuple[str, ...])):
        raise ValueError("its step or its features are malformed")
    if not _is_a(incidents, tuple[Incident, ...]):
        raise ValueError("an incident is malformed")
    return State(float(step), features, arrays, incidents)


def _is_a(value: Any, hint: Any) -> bool:
    choices = get_args(hint)
    if is_dataclass(hint):
        return all(_is_a(getattr(value, name), part) for name, part in get_type_hints(hint).items())
    if get_origin(hint) is tuple:
        return all(_is_a(item, choices[0]) for item in value)
    if get_origin(hint) is Literal:
        return value in choices
    if choices:
        return any(_is_a(value, choice) for choice in choices)
    return isinstance(value, int | float) and math.isfinite(value) if hint is float else type(value) is hint

"""The incidents that the operator has called expected, as they stood then."""

import json
from collections.abc import Iterable
from pathlib import Path

from agent.errors import UserError
from agent.incidents.incident import Incident
from agent.store.files import replacing
from agent.store.shapes import incidents_from

ANSWERS_FILE, FORMAT = "expected.json", 1


def save_answers(path: Path, expected: Iterable[Incident]) -> None:
    document = {"format": FORMAT, "expected": [incident.to_json() for incident in expected]}
    with replacing(path) as file:
        file.write(json.dumps(document).encode())


def load_answers(path: Path) -> tuple[Incident, ...]:
    """Raises OSError if the file cannot be read, and UserError if it cannot be understood."""
    try:
        document = json.loads(path.read_bytes())
        if document["format"] != FORMAT:
            raise ValueError(f"it has format {document['format']}, and this version reads format {FORMAT}")
        return incidents_from(document["expected"])
    except FileNotFoundError, NotADirectoryError:
        return ()
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise UserError(f"{path}: not a usable list of answers: {error}") from None

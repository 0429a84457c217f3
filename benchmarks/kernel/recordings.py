"""Cuts a run's recording into short ones for tests: a file for each event, with the calm after it."""

import gzip
import json
from pathlib import Path

TIMES = ("start", "end", "crash")


def keep(output: Path, folder: Path) -> None:
    """Times become seconds from the event's start, so that any event can be played after the quiet one."""
    header, *lines = (output / "samples.csv").read_text().splitlines()
    rows = [line.split(",") for line in lines]
    index = folder / "events.json"
    kept = json.loads(index.read_text()) if index.exists() else {}
    folder.mkdir(parents=True, exist_ok=True)
    for event in json.loads((output / "events.json").read_text()):
        if "record" in event:  # A reset has cut its samples short.
            continue
        start = event["start"]
        short = [
            ",".join([f"{float(time) - start:.1f}", *(value and f"{float(value):.4g}" for value in values)])
            for time, *values in rows
            if start <= float(time) < event["calm_end"]
        ]
        text = "\n".join([header, *short, ""])
        (folder / f"{event['name']}.csv.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
        kept[event["name"]] = {key: event[key] and round(event[key] - start, 1) for key in TIMES}
    index.write_text(json.dumps(kept, indent=1) + "\n")

"""Judges a run: what the live agent said of each event, and how steadily it sampled."""

import json
from itertools import pairwise
from pathlib import Path

from scenarios import HARMLESS, SCENARIOS, TIERS

ROW = "{:13} {:20} {:9} {:>8} {:>9} {:>6}  {}"


def report(output: Path) -> bool:
    """Whether every event reached a tier that fits it."""
    events = json.loads((output / "events.json").read_text())
    polls = [json.loads(line) for line in (output / "polls.jsonl").read_text().splitlines()]
    times = [float(line.partition(",")[0]) for line in (output / "samples.csv").read_text().splitlines()[1:]]
    print(ROW.format("event", "expected", "reached", "after s", "to crash", "gap s", "result"))
    held = [_row(event, polls, times) for event in events]
    print(f"{sum(held)} of {len(held)} hold")
    return all(held)


def _row(event: dict, polls: list[dict], times: list[float]) -> bool:
    start, crash = event["start"], event["crash"]
    expected = SCENARIOS[event["name"]].tiers if event["name"] in SCENARIOS else HARMLESS
    seen = [poll for poll in polls if start <= poll["time"] < event["calm_end"]]
    first = max(seen, key=lambda poll: poll["tier"], default={"time": start, "tier": 0, "explanation": ""})
    before = [poll["tier"] for poll in polls if poll["time"] < start][-1:]
    in_time = [p for p in seen if TIERS[p["tier"]] in expected and p["time"] < (crash or event["end"])]
    misses = {
        "its commands failed": event.get("failed"),
        "the agent never answered": not seen,
        "a warning was up before it began": before and TIERS[before[0]] not in HARMLESS,
        "wrong tier": TIERS[first["tier"]] not in expected,
        "too late": expected != HARMLESS and not in_time,
    }
    miss = next((cause for cause, applies in misses.items() if applies), None)
    gaps = [b - a for a, b in pairwise(times) if start < b <= event["calm_end"]]
    print(
        ROW.format(
            event["name"],
            " or ".join(expected),
            TIERS[first["tier"]],
            f"{first['time'] - start:.0f}" if first["tier"] else "",
            f"{crash - first['time']:.0f}" if first["tier"] and crash else "",
            f"{max(gaps):.1f}" if gaps else "",
            f"MISS: {miss}" if miss else "ok",
        )
    )
    if first["explanation"]:
        print(f"    {first['explanation']}")
    return not miss

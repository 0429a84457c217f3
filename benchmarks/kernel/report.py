"""Judges a run: what the live agent said of each event, and how steadily it sampled."""

import json
import re
import sys
from itertools import pairwise
from pathlib import Path

from scenarios import HARMLESS, NOBODY, SCENARIOS, TIERS

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.witnesses import alert_text, verdict_on_page

LOG_DELAY = 2
ROW = "{:14} {:20} {:9} {:>8} {:>9} {:>6}  {}"


def report(output: Path) -> bool:
    """Whether every event reached a tier that fits it."""
    events = json.loads((output / "events.json").read_text())
    polls = [json.loads(line) for line in _lines(output / "polls.jsonl")]
    times = [float(line.partition(",")[0]) for line in _lines(output / "samples.csv")[1:]]
    print(ROW.format("event", "expected", "reached", "after s", "to crash", "gap s", "result"))
    journal = (output / "journal.txt").read_text(errors="replace").splitlines()
    held = [_row(event, polls, times, journal) for event in events]
    print(f"{sum(held)} of {len(held)} hold")
    return all(held)


def _lines(path: Path) -> list[str]:
    """A reset leaves zeros in the place of what had not reached the disk."""
    return [line for line in path.read_text().splitlines() if "\0" not in line]


def _misnamed(culprit: str, poll: dict, journal: list[str], start: float) -> dict[str, bool]:
    """For each output as of that poll, whether the first unit in it is another."""
    news = [line for line in journal if " hostsigma[" in line and ": incident " in line]
    told = [line for line in news if start <= float(line.split()[0]) <= poll["time"] + LOG_DELAY]
    outputs = {
        "the log": told[-1] if told else "",
        "status": poll["status"].partition("\n\n")[0],
        "the page": verdict_on_page(poll["page"]),
        "the alert": alert_text(poll["metrics"]),
    }
    return {
        f"not named first in {name}": [*re.findall(r"[\w@-]+\.(?:service|scope|slice)", text), NOBODY][0]
        != culprit
        for name, text in outputs.items()
    }


def _forgotten(record: dict, crash: float, culprit: str | None) -> dict[str, bool]:
    """After a reset."""
    times = [float(line.partition(",")[0]) for line in record["csv"].splitlines()[1:]]
    lost = crash - max((time for time in times if time <= crash), default=0)
    print(f"    the record ends {lost:.0f} s before the reset")
    return {
        "over a minute is lost": lost > 60,
        "the reset is not told": not all(
            "without a shutdown" in record[output] for output in ("text", "page")
        ),
        "no curve is drawn": not (record["story"]["curves"] and 'class="curve" d="M' in record["page"]),
        "the record names another": record["story"]["culprit"] != culprit,
        "the culprit is not told": not all((culprit or "") in record[output] for output in ("text", "page")),
    }


def _row(event: dict, polls: list[dict], times: list[float], journal: list[str]) -> bool:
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
    if event["name"] in SCENARIOS and (culprit := SCENARIOS[event["name"]].culprit) is not None and in_time:
        misses |= _misnamed(culprit, first, journal, start)
        others = {poll["culprit"] for poll in in_time} - {None}
        misses["a bystander came first for a while"] = any(
            not culprit or culprit not in other for other in others
        )
    if "record" in event:
        misses |= _forgotten(event["record"], crash, SCENARIOS[event["name"]].culprit)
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

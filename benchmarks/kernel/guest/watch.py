"""Polls the agent as a scraper would, and notes each answer in polls.jsonl."""

import json
import re
import subprocess
import threading
import time
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

PERIOD = 5
FLAGS = ("anomaly", "anomaly_warning", "anomaly_critical")


def get(path: str) -> str:
    with urlopen(f"http://127.0.0.1:19973{path}", timeout=60) as reply:
        return reply.read().decode()


def _poll() -> dict:
    metrics = get("/metrics")
    now = round(time.time(), 1)
    raised = [tier for tier, flag in enumerate(FLAGS, 1) if re.search(rf"\nhostsigma_{flag} 1", metrics)]
    incidents = json.loads(get("/api/status"))["incidents"] if raised else []
    explanation = incidents[0]["explanation"] if incidents else ""
    culprit = incidents[0]["culprit"] if incidents else None
    return {"time": now, "tier": max(raised, default=0), "explanation": explanation, "culprit": culprit}


def _outputs() -> dict:
    """All that someone who is told now would see."""
    outputs = {"metrics": get("/metrics"), "page": get("/")}
    return outputs | {
        "status": subprocess.run(["hostsigma", "status"], capture_output=True, text=True).stdout
    }


class Watch(threading.Thread):
    tier = 0  # An index into TIERS.

    def run(self) -> None:
        with Path("polls.jsonl").open("a", buffering=1) as file:
            while True:
                try:
                    poll = _poll()
                    if poll["tier"] > max(self.tier, 1):
                        poll |= _outputs()
                except (OSError, HTTPException):
                    pass  # The agent is starting, or starved: the recording shows the gap.
                else:
                    self.tier = poll["tier"]
                    file.write(json.dumps(poll) + "\n")
                time.sleep(PERIOD)

"""The verdict on labelled servers: by sensitivity, without each part, and with constants from other servers.

`python benchmarks/quality.py DATA`, where DATA is as servers.py says. Prints the tables of docs/verdict.md.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import servers
from ablations import VIEW_NAMES, WITHOUT, changed

from agent.offline.evaluate.scoring import Tally, by_incident
from agent.pipeline import Pipeline, PipelineSettings
from agent.rules.catalog import RulesSettings
from agent.verdict.settings import VerdictSettings

NO_RULES = RulesSettings(
    **{name: replace(rule, enabled=False) for name, rule in vars(RulesSettings()).items()}
)
DRAWS = 14


def drawn(seed: int) -> dict:
    """The main constants, each moved at random by about a sixth."""
    rng = np.random.default_rng(seed)
    names = [f"views.{name}.{name.title()}.reach_sigmas" for name in VIEW_NAMES]
    names += ["evidence.STEEPNESS", "evidence.SIZE_WEIGHT", "scorer.NOISY_THRESHOLD", "scorer.HEADROOM"]
    names += ["views.stack.INCIDENT_CLIP", "spread.RESTLESS_HALF_LIFE"]
    return {
        f"surprise.{name}": resolve_name(f"agent.verdict.surprise.{name}") * rng.lognormal(0, 0.15)
        for name in names
    }


TRIALS = {
    **{f"sensitivity {level}": (level, {}) for level in (0.5, 0.7, 1, 1.4, 2)},
    **{f"without {part}": (1, changes) for part, changes in WITHOUT.items()},
    **{f"draw {seed}": (1, drawn(seed)) for seed in range(DRAWS)},
}


def on_server(server: tuple[Path, float]) -> list[list[float]]:
    """For each trial: incidents caught, false pages, incidents missed, and days."""
    frame, step, truth = servers.load(*server)
    counts = []
    for sensitivity, changes in TRIALS.values():
        with changed(changes):
            settings = PipelineSettings("UTC", rules=NO_RULES, verdict=VerdictSettings(sensitivity))
            paging = by_incident(truth, Pipeline(settings, step).process(frame).verdict.anomaly)
        counts.append([*vars(paging.tally).values(), paging.days])
    return counts


def row(title: str, counts: np.ndarray) -> str:
    tally = Tally(*counts[:3])
    return f"| {title} | {tally.f1:.3f} | {tally.recall:.0%} | {tally.false / counts[3]:.2f} |"


def main(data: Path) -> None:
    with ProcessPoolExecutor() as pool:
        counts = np.array(list(pool.map(on_server, servers.listed(data))))
    print("| Trial | F1 | Caught | False pages a day |\n|---|---|---|---|")
    for title, total in zip(TRIALS, counts.sum(0), strict=True):
        print(row(title, total))
    draws = counts[:, -DRAWS:]
    best = [np.argmax([Tally(*others[:3]).f1 for others in draws.sum(0) - own]) for own in draws]
    print(row("each server with the draw that suits the others", draws[np.arange(len(draws)), best].sum(0)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""For every rule: incident F1 on labelled servers, CPU and memory; and the verdict's F1 with each model.

DATA is as servers.py says. Prints the docs' table.
"""

import argparse
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
import psutil
import servers

from agent.frame import Frame, Samples
from agent.offline.evaluate.scoring import Tally, by_incident
from agent.pipeline import Pipeline, PipelineSettings
from agent.rules.catalog import RulesSettings
from agent.rules.models.adapter import ModelSettings
from agent.rules.models.fitted import Fitted
from agent.rules.rule import Evidence
from agent.rules.runner import RuleRunner
from agent.schema import DAY

RULES = vars(RulesSettings())
MODELS = {name for name, rule in RULES.items() if isinstance(rule, ModelSettings)}
ALONE = "no rule"
LIVE_FEATURES, LIVE_WARMUP, LIVE_BLOCK, LIVE_CALLS = 33, 3000, 5, 64
TIMED_ROWS = 10_080  # A week at one a minute.
COLUMNS = (
    "Rule",
    "F1",
    "Caught",
    "False pages a day",
    "History, µs a row",
    "Live, ms/s",
    "MiB",
    "In the verdict",
    "Choose it for",
)
USES = {
    "moving_average": "a sudden change in a feature that drifts",
    "three_sigma": "a band for each feature that anyone can read",
    "gaussian": "several features, each somewhat off",
    "multivariate_gaussian": "a broken linear relation",
    "record": "a single series",
    "lof": "modes of unlike spread",
    "knn": "several modes, with little to tune",
    "kmeans": "several modes, cheaply",
    "one_class_svm": "fewer flags, if their size is of no interest",
    "isolation_forest": "only faults that show in many features",
    "pca": "many redundant features",
    "autoencoder": "curved relations",
}
spent: list[float] = []  # CPU seconds of each call of a rule.


def timed(method):
    def wrapper(watch, *arguments):
        start = time.process_time()
        result = method(watch, *arguments)
        spent.append(time.process_time() - start)
        return result

    return wrapper


RuleRunner.judge = timed(RuleRunner.judge)


def with_only(names: list[str], weight: float = 0) -> PipelineSettings:
    rules = {key: replace(rule, enabled=key in names, verdict_weight=weight) for key, rule in RULES.items()}
    return PipelineSettings(timezone="UTC", rules=RulesSettings(**rules))


class Ahead:
    """Stands in for a fitted model, and scores a day in one call: the same scores, far cheaper."""

    def __init__(self, fitted: Fitted, everything: Samples) -> None:
        self.fitted, self.everything, self.first, self.end = fitted, everything, 0, 0

    def judge(self, samples: Samples) -> Evidence:
        times = self.everything.times
        first = np.searchsorted(times, samples.times[0])
        if first + len(samples) > self.end:
            self.first, self.end = first, np.searchsorted(times, samples.times[-1] + DAY)
            self.evidence = self.fitted.judge(self.everything[self.first : self.end])
        rows = slice(first - self.first, first - self.first + len(samples))
        return Evidence(self.evidence.score[rows], self.evidence.feature_scores[rows])


def on_server(server: tuple[Path, float], names: list[str], weight: float) -> Counter:
    """Counts under (rule, whose flag, what). The rules that are no models share one pass, at no weight."""
    frame, step, truth = servers.load(*server)
    passes = {ALONE: with_only([name for name in names if name not in MODELS])}
    passes |= {name: with_only([name], weight) for name in names if name in MODELS}
    figures = Counter(days=float(np.ptp(truth.times[truth.scored])) / DAY)
    with np.errstate(all="ignore"):
        everything = Pipeline(passes[ALONE], step).features_for(frame.names).prepare(frame, frame.times)

    def fit(_, job, deliver):
        deliver(Ahead(job(), everything))

    for title, settings in passes.items():
        judgement = Pipeline(settings, step, fitter=fit).process(frame)
        flags = {(name, "own"): result.flag for name, result in judgement.rules.items()}
        for key, flag in (flags | {(title, "verdict"): judgement.verdict.anomaly}).items():
            figures.update({(*key, what): n for what, n in vars(by_incident(truth, flag).tally).items()})
    print(server[0].name, file=sys.stderr)
    return figures


def history_cost(frame: Frame, step: float, name: str) -> float:
    """Microseconds of CPU a row, fits included, as `replay` runs the rule."""
    for rows in (400, TIMED_ROWS):  # The first fits import their estimators.
        spent.clear()
        Pipeline(with_only([name]), step).process(frame[:rows])
    return 1e6 * sum(spent) / len(frame[:TIMED_ROWS])


def live_cost(name: str) -> tuple[float, float]:
    """Milliseconds of CPU for each second of noise sampled at 1 s, between fits, and resident MiB."""
    rows = LIVE_WARMUP + LIVE_CALLS * LIVE_BLOCK
    values = np.random.default_rng(0).normal(10, 1, (rows, LIVE_FEATURES))
    frame = Frame(1.7e9 + np.arange(rows), values, tuple(f"x{i}" for i in range(LIVE_FEATURES)))
    pipeline = Pipeline(with_only([name]), 1)
    for start in range(0, LIVE_WARMUP, 100):  # One large block would leave its memory behind.
        pipeline.process(frame[start : start + 100])
    spent.clear()
    for start in range(LIVE_WARMUP, rows, LIVE_BLOCK):
        time.sleep(0.05)  # Lets the caches go cold, as they do in the daemon.
        judgement = pipeline.process_lazily(frame[start : start + LIVE_BLOCK])
        if start % 15 == 0:
            judgement.run_rules()  # As a scrape every 15 s does.
    return 1000 * sum(spent) / (LIVE_CALLS * LIVE_BLOCK), psutil.Process().memory_info().rss / 2**20


def print_table(total: Counter, past: dict[str, float], live: dict[str, tuple[float, float]]) -> None:
    def tally(name: str, whose: str) -> Tally:
        return Tally(*(total[name, whose, what] for what in ("caught", "false", "missed")))

    print("|", " | ".join(COLUMNS), "|")
    print("|---" * len(COLUMNS) + "|")
    for name, microseconds in past.items():
        own, (milliseconds, mebibytes) = tally(name, "own"), live[name]
        added, change = mebibytes - live[ALONE][1], tally(name, "verdict").f1 - tally(ALONE, "verdict").f1
        quality = f"{own.f1:.2f} | {own.recall:.0%} | {own.false / total['days']:.2f}"
        cost = f"{microseconds:.0f} | {milliseconds:.2f} | {f'{added:+.0f}' if added >= 3 else 'under 3'}"
        counted = f"{change:+.2f}".replace("-", "−") if name in MODELS else ""
        print(f"| `{name}` | {quality} | {cost} | {counted} | {USES[name]} |")
    print(f"\nWith no model counted in it, the verdict's F1 is {tally(ALONE, 'verdict').f1:.2f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument("--rules", nargs="+", choices=RULES, default=list(RULES))
    parser.add_argument("--servers", nargs="+", metavar="NAME", help="only these")
    parser.add_argument("--weight", type=float, default=1, help="the verdict_weight to try (default: 1)")
    parser.add_argument("--jobs", type=int, default=1, help="processes to use (default: 1)")
    arguments = parser.parse_args()
    chosen = [s for s in servers.listed(arguments.data) if s[0].name in (arguments.servers or [s[0].name])]
    if not chosen:
        sys.exit("no such servers")

    names, total = arguments.rules, Counter()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for figures in pool.map(partial(on_server, names=names, weight=arguments.weight), chosen):
            total.update(figures)
    with ProcessPoolExecutor(arguments.jobs, get_context("spawn"), max_tasks_per_child=1) as pool:
        live = dict(zip([ALONE, *names], pool.map(live_cost, [ALONE, *names]), strict=True))
    frame, step, _ = servers.load(*chosen[0])
    print_table(total, {name: history_cost(frame, step, name) for name in names}, live)


if __name__ == "__main__":
    main()

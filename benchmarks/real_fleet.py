"""A real fleet in a real Prometheus: `trial` against `replay` of each host's file, and the peer comparison.

    python benchmarks/real_fleet.py FOLDER

FOLDER has NAME.csv.gz for each host, with the agent's features at 1 min on one clock. Its index.json gives
each host's `quiet` stretch, or null, and its `faults`, each with a `kind`, a `start` and an `end`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from agent.fleet.peers import Table, compare
from agent.fleet.queries import FleetQueries
from agent.fleet.settings import FleetConfig, FleetSettings
from agent.fleet.tracker import PeerTracker
from agent.offline.inputs.loading import Reading, read_file
from agent.offline.terminal import collected_notes
from agent.schema import DAY, MINUTE
from agent.sources.prometheus.client import PrometheusSettings
from tests.agents import HOSTSIGMA
from tests.offline.conftest import rows_of, whole
from tests.programs import backfill, prometheus

TIERS = ("anomaly", "warning", "critical")


def hostsigma(*arguments: object) -> None:
    subprocess.run([*HOSTSIGMA, *map(str, arguments)], check=True, capture_output=True)


def tiers_in(path: Path) -> dict[str, tuple[str, ...]]:
    return {row["timestamp"]: tuple(row[tier] for tier in TIERS) for row in rows_of(path)}


def against_replay(url: str, span: tuple[float, float], hosts: list[str], scratch: Path) -> str:
    options = "--preset", "hostsigma", "--start", span[0], "--end", span[1]
    hostsigma("trial", url, *options, "--output", scratch / "trial")
    rows = Counter()
    for host in hosts:
        ours, theirs = (tiers_in(scratch / command / f"{host}.csv") for command in ("trial", "replay"))
        own = Counter(
            "empty" if at not in ours else "same" if ours[at] == row else "other"
            for at, row in theirs.items()
        )
        rows.update(own, gappy=own["other"] if own["empty"] else 0)
    return (
        f"{rows['same']:,} rows have replay's tiers, {rows['empty']} no values, "
        f"and {rows['other']} others, {rows['gappy']} of them on a host that has rows without values"
    )


def peer_flags(url: str, span: tuple[float, float]) -> dict[tuple[str, float], float]:
    """The end of each, by its host and start. All hosts are one group, with the default settings."""
    settings = FleetSettings(PrometheusSettings(url), "hostsigma")
    queries, tracker, flags = FleetQueries(FleetConfig(settings)), PeerTracker(), {}
    times = np.arange(span[0], span[1] + 1, MINUTE) + 1
    tables = queries.take_history(times, None)
    hosts, values = np.array([host for _, host in tables]), np.stack(list(tables.values()), 1)
    for time, rows in zip(times.tolist(), values, strict=True):
        if (there := queries.is_reporting(rows)).any():
            table = Table(hosts[there].tolist(), rows[there])
            tracker.update(time, {"all": compare(queries.features, table, settings)}, settings)
            flags |= {(p.host, p.flagged_since): time for p in tracker.peers.values() if p.flagged}
    return flags


def peers(flags: dict[tuple[str, float], float], index: dict[str, dict]) -> str:
    def raised(host: str, start: float, end: float) -> int:
        return sum(name == host and start <= since < end + MINUTE for name, since in flags)

    quiet = {host: about["quiet"] for host, about in index.items() if about["quiet"]}
    days = sum(end - start for start, end in quiet.values()) / DAY
    faults = [(host, fault) for host, about in index.items() for fault in about["faults"]]
    found = Counter(fault["kind"] for host, fault in faults if raised(host, fault["start"], fault["end"]))
    false = sum(raised(host, *span) for host, span in quiet.items())
    return (
        f"{len(flags)} flags, {false} of them in {days:.0f} quiet days of a host; "
        f"{found.total()} of {len(faults)} faults flagged by their end: {dict(found)}"
    )


def main(folder: Path, scratch: Path) -> None:
    index, series = json.loads((folder / "index.json").read_text()), []
    (scratch / "replay").mkdir()
    for host in index:
        hostsigma("replay", folder / f"{host}.csv.gz", "--output", scratch / f"replay/{host}.csv")
        with collected_notes():
            names, times, values = whole(read_file(folder / f"{host}.csv.gz", Reading()))
        series += [
            ("hostsigma_feature_value", {"job": "fleet", "instance": host, "feature": name}, times, column)
            for name, column in zip(names, values.T, strict=True)
        ]
    span = min(times[0] for _, _, times, _ in series), max(times[-1] for _, _, times, _ in series)
    backfill(scratch, series)
    # A scrape marks a series that has gone. Loaded history has no such marks, so its last value lingers.
    for lingering in ("5m", "30s"):
        with prometheus(scratch, None, f"--query.lookback-delta={lingering}") as server:
            print(f"Values linger for {lingering}: {against_replay(server.url, span, list(index), scratch)}")
            if lingering == "30s":
                print(f"Peers: {peers(peer_flags(server.url, span), index)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    with tempfile.TemporaryDirectory() as place:
        main(parser.parse_args().folder, Path(place))

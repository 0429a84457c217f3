"""The hosts of a trial: those that a Prometheus knows, the files of a folder, or those of one table."""

import math
import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from agent.errors import UserError
from agent.offline.inputs.history import History
from agent.offline.inputs.loading import Reading, read_file, read_hosts, read_server
from agent.offline.terminal import tell
from agent.schema import HOUR
from agent.sources.prometheus.queries import Host, Queries
from agent.sources.prometheus.reply import Reply

if TYPE_CHECKING:
    from agent.sources.prometheus.client import Prometheus

MAX_HOSTS = 20_000
ROLL_CALLS = 300  # For queries of the user's own: about hourly over two weeks.


class Candidate(NamedTuple):
    name: str
    read: Callable[[], History]
    instance: str = ""  # As alerts would name it.


def in_files(path: Path, reading: Reading) -> list[Candidate]:
    """A folder's files, or the hosts of a single file."""
    if not path.is_dir():
        return [Candidate(host or _stem(path), read) for host, read in read_hosts(path, reading).items()]
    if not (files := sorted(filter(_may_be_a_host, path.iterdir()))):
        raise UserError(f"{path}: the folder has no files; it needs one for each host")
    names = list(map(_stem, files))
    uses = Counter(names)
    found = [
        Candidate(name if uses[name] == 1 else file.name, partial(read_file, file, reading))
        for name, file in zip(names, files, strict=True)
    ]
    return _within_limit(found)


def in_prometheus(server: Prometheus, queries: Queries, reading: Reading) -> list[Candidate]:
    hosts = _of_preset(server, queries, reading) if queries.preset else _of_queries(server, queries, reading)
    if not hosts:
        raise UserError(f"{server.url}: no host matches; check --preset, --selector and the time range")
    uses = Counter(host["instance"] for host in hosts)
    found = [
        Candidate(
            host["instance"] if uses[host["instance"]] == 1 else f"{host['instance']} of {host['job']}",
            partial(read_server, server, queries, reading, host),
            host["instance"],
        )
        for host in hosts
    ]
    return _within_limit(found)


def _stem(file: Path) -> str:
    return re.sub(r"(?i)(?<=.)(\.(csv|tsv|txt|json))?(\.gz)?$", "", file.name, count=1)


def _may_be_a_host(file: Path) -> bool:
    """Not an earlier trial's page."""
    return file.is_file() and file.name[0] != "." and file.suffix != ".html"


def _of_preset(server: Prometheus, queries: Queries, reading: Reading) -> list[Host]:
    def values(label: str, among: Host) -> list[str]:
        series = queries.series_of_preset(among)
        return _noted(server.label_values(label, series, reading.start, reading.end)).names

    jobs = [*values("job", {}), ""]  # The last is for series without one.
    return [{"instance": name, "job": job} for job in jobs for name in values("instance", {"job": job})]


def _of_queries(server: Prometheus, queries: Queries, reading: Reading) -> list[Host]:
    step = min(math.ceil((reading.end - reading.start + 1) / ROLL_CALLS), HOUR)
    names = {
        series.labels.get("instance")
        for query in queries.of_all_hosts().values()
        for page in server.query_range(
            f"count by (instance) ({query.text}\n)", reading.start, reading.end, step
        )
        for series in _noted(page).series
    }
    if names == {None}:
        raise UserError("each --query must keep the label `instance`, as with `sum by (instance) (...)`")
    return [{"instance": name} for name in sorted(filter(None, names))]


def _noted(reply: Reply) -> Reply:
    for warning in reply.warnings:
        tell(f"hosts may be left out, as Prometheus warns: {warning}")
    return reply


def _within_limit(found: list[Candidate]) -> list[Candidate]:
    if len(found) > MAX_HOSTS:
        raise UserError(f"there are {len(found):,} hosts, and a trial takes {MAX_HOSTS:,}; select fewer")
    return found

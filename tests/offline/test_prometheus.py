"""Against a real Prometheus."""

import numpy as np
import pytest

from agent.sources.prometheus.client import Prometheus, PrometheusSettings
from tests.offline.conftest import rows_of
from tests.programs import backfill, prometheus

START, POINTS = 1_700_000_000, 25_000
TIMES = START + 15 * np.arange(POINTS)
SHORT = TIMES[:40]
WEB, VM = {"instance": "web:9100", "job": "node"}, {"instance": "vm:9100", "job": "node"}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("prometheus"), np.arange(POINTS)
    series = [
        ("counted", {"part": "all"}, TIMES, numbers),
        ("counted", {"part": "late"}, TIMES[-99:], numbers[-99:]),
    ]
    switches = [("node_context_switches_total", host, SHORT, SHORT) for host in (WEB, VM)]
    backfill(folder, [*series, *switches])
    with prometheus(folder, None, "--query.max-samples=12000") as server:
        yield server.url


def test_pages_lose_and_double_no_point_even_when_the_server_wants_them_smaller(url):
    query = 'counted{part="all"} + counted{part="all"}'
    pages = list(Prometheus(PrometheusSettings(url)).query_range(query, START, TIMES[-1], 15))
    assert len(pages) > 3
    np.testing.assert_array_equal(np.concatenate([page.series[0].times for page in pages]), TIMES)
    np.testing.assert_array_equal(
        np.concatenate([page.series[0].values for page in pages]), 2 * np.arange(POINTS)
    )


def test_long_history_is_read_whole(cli, url):
    options = [url, "--query", "n=counted", "--start", START, "--end", TIMES[-1], "--step", "15s"]
    told = cli("replay", *options, "--output", "out.csv").err
    assert ([int(row["timestamp"]) for row in rows_of("out.csv")], told.count("\n")) == (TIMES.tolist(), 1)
    assert 'though they only rise: n{part="all"}' in told
    whole, late = (
        cli("inspect", *options, "--json").json["features"][f'n{{part="{p}"}}'] for p in ("all", "late")
    )
    assert (whole["min"], whole["max"], whole["missing_share"]) == (0, POINTS - 1, 0)
    assert (late["min"], late["missing_share"]) == (POINTS - 99, pytest.approx(1 - 99 / POINTS))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "choose one with --selector"),
        (["--query", "sum("], "parse error"),
        (["--query", "absent_metric"], "no series matched"),
    ],
)
def test_refusals(cli, url, options, cause):
    assert cause in cli("replay", url, "--start", START, "--end", SHORT[-1], *options, status=1).err


def test_a_step_finer_than_the_scrapes_is_told(cli, url):
    told = cli("inspect", url, "--query", "counted", "--start", START, "--end", SHORT[-1], "--step", "5s").err
    assert "finer than the scrapes" in told


def test_a_query_that_is_too_long_for_an_address_is_posted(url):
    query = f'counted{{part="all",other!="{"x" * 2**21}"}}'
    assert Prometheus(PrometheusSettings(url)).query(query, START).series[0].values == [0]

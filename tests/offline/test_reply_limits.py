"""Replies that are built to take memory, and real ones, under a cap of 600 MiB."""

import json
import resource
from functools import partial

import numpy as np
import pytest

from agent.errors import UserError
from agent.sources.prometheus.reply import parse_reply
from tests.agents import hostsigma
from tests.offline.test_client import SPAN, answering

capped = partial(hostsigma, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (600 * 2**20,) * 2))
RESULT = '{"status":"success","data":{"resultType":"matrix","result":[%s]}}'
POINTS = RESULT % '{"metric":{},"values":[%s]}'
FLOODS = {
    "lists": ("[%s]", "[]"),
    "objects": ("[%s]", "{}"),
    "lists as the result": (RESULT, "[]"),
    "lists as points": (POINTS, "[]"),
    "one endless point": (POINTS % "[%s]", "0.5"),
    "two points over and over": (POINTS, '[1,"1"],[2,"1"]'),
    "empty series": (RESULT, '{"metric":{},"values":[]}'),
    "tiny series": (RESULT, '{"metric":{},"values":[[1,"1"]]}'),
    "warnings": ('{"status":"success","\N{FIRE}":0,"warnings":[%s]}', '"ab"'),
}
REFUSALS = ("a reply may have", "not a reply from", "not valid JSON")


def flood(kind, size):
    around, item = FLOODS[kind]
    return around % (f"{item}," * (size // (len(item) + 1)) + item)


def matrix(series, points, shift=0):
    return json.loads(RESULT % "") | {
        "data": {
            "resultType": "matrix",
            "result": [
                {"metric": {"n": str(n)}, "values": [[60 * i + n * shift, str(i / 8)] for i in range(points)]}
                for n in range(series)
            ],
        }
    }


@pytest.mark.parametrize("kind", FLOODS)
def test_a_saved_flood_is_refused(tmp_path, kind):
    (path := tmp_path / "reply.json").write_text(flood(kind, 60_000_000))
    done = capped("replay", path)
    path.unlink()
    assert done.returncode == 1
    assert any(cause in done.stderr for cause in REFUSALS), done.stderr


@pytest.mark.parametrize("kind", ["lists", "objects", "lists as points", "tiny series"])
def test_a_flood_from_a_server_is_refused(kind):
    with answering(flood(kind, 30_000_000)) as (url, _):
        done = capped("inspect", url, *SPAN)
    assert done.returncode == 1
    assert any(cause in done.stderr for cause in REFUSALS), done.stderr


def test_a_flood_is_no_status():
    with answering(flood("lists as the result", 16_000_000).replace("[]", "[[]]", 200_000)) as (url, _):
        done = capped("status", "--url", url)
    assert (done.returncode, "not the status" in done.stderr) == (3, True)


def test_series_that_share_no_times_are_refused(cli, tmp_path):
    (tmp_path / "reply.json").write_text(json.dumps(matrix(1000, 51, shift=0.01)))
    assert "share too few of their times" in cli("inspect", "reply.json", status=1).err


@pytest.mark.parametrize("layout", [{"separators": (",", ":")}, {}, {"indent": 2}, {"sort_keys": True}])
def test_long_series_are_read_exactly_in_any_layout(layout):
    reply = matrix(2, 20_000)
    labels = reply["data"]["result"][0]["metric"] = {"values": '"values":[[1,"2"]]', "value": "]],[é"}
    found = parse_reply(json.dumps(reply, **layout).encode(), "reply").series
    assert [series.labels for series in found] == [labels, {"n": "1"}]
    for series in found:
        np.testing.assert_array_equal(series.times, 60 * np.arange(20_000))
        np.testing.assert_array_equal(series.values, np.arange(20_000) / 8)


@pytest.mark.parametrize(
    ("series", "limit"),
    [
        ({"metric": dict.fromkeys(map(str, range(1001)), ""), "value": [1, "2"]}, "1,000 labels"),
        (matrix(1, 101)["data"]["result"][0], "100 points"),
    ],
)
def test_a_limit_is_named(monkeypatch, series, limit):
    monkeypatch.setattr("agent.sources.prometheus.reply.MAX_POINTS", 100)
    with pytest.raises(UserError, match=f"may have {limit}"):
        parse_reply((RESULT % json.dumps(series)).encode(), "reply")


def test_a_fleets_worth_of_hosts_is_read():
    labels = {f"label_{number}": "a value of usual length" for number in range(30)}
    text = RESULT % ",".join([json.dumps({"metric": labels, "value": [1, "2"]})] * 20_000)
    assert len(parse_reply(text.encode(), "reply").series) == 20_000


@pytest.mark.parametrize("good", ['"1000.0"', '"n": "1"'])
def test_a_fault_is_named_by_its_line(good):
    text = json.dumps(matrix(2, 10_000), indent=1)
    line = text[: text.index(good)].count("\n") + 1
    with pytest.raises(UserError, match=f"reply:{line}: not valid JSON"):
        parse_reply(text.replace(good, "?").encode(), "reply")

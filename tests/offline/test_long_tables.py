"""Tables in which a column says which series or host a row belongs to, and tables in sections."""

import json
import random
import tracemalloc

import numpy as np
import pytest

from agent.errors import UserError
from agent.offline.inputs import table_file
from agent.offline.inputs.loading import Reading, read_file
from agent.sources.table import lines
from tests.offline.conftest import rows_of

START, MINUTES = 1_700_000_040, 150
TIMES = START + 60 * np.arange(MINUTES)
VALUES = np.random.default_rng(0).uniform(1, 9, (MINUTES, 4)).round(3)


def table(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [[header], *rows])


def long_rows(keys, lags=(0, 0, 0, 0)):
    return [
        (time + lags[n], *key, VALUES[row, n]) for row, time in enumerate(TIMES) for n, key in enumerate(keys)
    ]


def assert_wide(found, names, lag=0):
    assert sorted(found[0]) == sorted(names)
    np.testing.assert_array_equal(found[1], TIMES + lag)
    np.testing.assert_array_equal(found[2][:, list(map(found[0].index, names))], VALUES[:, : len(names)])


ORDERS = {
    "by time": lambda rows: rows,
    "newest first": lambda rows: rows[::-1],
    "by series": lambda rows: sorted(rows, key=lambda row: row[1:-1]),
    "shuffled": lambda rows: random.Random(0).sample(rows, len(rows)),
}
KINDS = {
    "a metric's name": ("time,metric,value", ["a", "b", "c"], ["a", "b", "c"]),
    "a single metric": ("time,Metric Name,Value", ["a"], ["a"]),
    "a device": ("time,disk,reads", ["sda", "sdb"], ["sda:reads", "sdb:reads"]),
    "any other name": ("time,queue,depth", ["mail", "jobs"], ["mail:depth", "jobs:depth"]),
    "small numbers": ("time,gpu,heat", ["0", "1"], ["gpu 0:heat", "gpu 1:heat"]),
    "numbers and their sum": ("time,cpu,n", ["all", "0", "1"], ["cpu all:n", "cpu 0:n", "cpu 1:n"]),
    "numbers": ("time,itemid,value", ["7", "8"], ["itemid 7", "itemid 8"]),
    "a number and a name": ("time,id,what,unit,value", ["7,a,B", "8,b,s", "9,c,B"], ["a", "b", "c"]),
    "two columns": ("time,field,port,value", ["in,e0", "out,e0", "in,e1"], ["e0:in", "e0:out", "e1:in"]),
    "an empty device": (
        "time,metric,device,value",
        ["load,", "io,sda", "io,sdb"],
        ["load", "sda:io", "sdb:io"],
    ),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_long_table_reads_like_the_wide_one(read, monkeypatch, kind, order):
    monkeypatch.setattr(lines, "CHUNK_CHARACTERS", 3000)
    header, keys, names = KINDS[kind]
    assert_wide(read(table(header, ORDERS[order](long_rows([[key] for key in keys])))), names)


@pytest.mark.parametrize("lags", [(1, 2, 3), (0, 20, 40), (58, 60, 62)])
def test_series_that_are_sampled_apart_share_a_row(read, lags):
    names, times, values = read(table("time,what,value", long_rows("abc", lags)))
    assert (names, set(np.diff(times[1:-1]))) == (("a", "b", "c"), {60})
    assert not np.isnan(values[1:-1]).any()
    for column, wanted, lag in zip(values.T, VALUES.T, lags, strict=False):
        np.testing.assert_array_equal(column[column == column], wanted)
        assert (times[column == column] >= TIMES + lag).all()  # No row knows the future.


def test_a_slower_series_loses_nothing_and_is_judged(read, cli):
    noise = np.random.default_rng(0).normal(0, 1, 3000)
    rows = [(START + 60 * n, "quick", 50 + noise[n]) for n in range(3000)]
    rows += [
        (START + 60 * n + 7, "slow", 50 + noise[-n] + 200 * (2500 <= n < 2600)) for n in range(0, 3000, 5)
    ]
    _, _, values = read(table("time,item,value", sorted(rows)))
    assert np.isfinite(values).sum(0).tolist() == [3000, 600]
    assert "slow 2" in cli("replay", "in.csv").out


def test_uneven_times_that_the_series_share_stay_as_they_are(read):
    times = START + np.random.default_rng(0).integers(1, 300, MINUTES).cumsum()
    rows = [(time, key, VALUES[row, n]) for row, time in enumerate(times) for n, key in enumerate("ab")]
    names, found, values = read(table("time,what,value", rows))
    assert (names, found.tolist(), values.tolist()) == (("a", "b"), times.tolist(), VALUES[:, :2].tolist())


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("status", lambda n, rng: "ok" if n % 50 < 40 else "warn"),
        ("top", lambda n, rng: rng.choice(["java", "nginx"])),
        ("name", lambda n, rng: rng.choice("abcdefghij")),
        ("device", lambda n, rng: rng.choice(["sda", "sdb", "sdc", "sdd"])),
        ("minute", lambda n, rng: f"m{n % 60}"),
        ("remark", lambda n, rng: f"run {n}"),
        ("device", lambda n, rng: "sda"),
        ("disk", lambda n, rng: "sda" if n < 90 else "sdb"),
        ("host", lambda n, rng: {7: "", 9: "Web"}.get(n, "web")),
    ],
)
def test_words_beside_a_wide_table_split_nothing(read, name, words):
    rng = random.Random(0)
    rows = [(time, words(n, rng), *VALUES[n, :2]) for n, time in enumerate(TIMES)]
    assert_wide(read(table(f"time,{name},a,b", rows)), ["a", "b"])


def test_options_overrule_what_is_found(read):
    rows = [(time, "xy"[n >= 100], VALUES[n, 0]) for n, time in enumerate(TIMES)]
    assert read(table("time,phase,a", rows), series_columns=("Phase",))[0] == ("x:a", "y:a")
    assert read(table("time,instance,a", long_rows("xy")), series_columns=("instance",))[0] == ("x:a", "y:a")
    assert read(table("time,device,a", long_rows("xy", (0, 30))), ignore=("device",))[0] == ("a",)
    assert_wide(read(table("time,device,a", long_rows("xy", (0, 30))), ignore=("y:*",)), ["x:a"])


def test_two_among_many_items_share_a_name(read):
    rows = [(time, item, f"n{min(item, 198)}", item) for time in TIMES[:20] for item in range(200)]
    assert read(table("time,itemid,name,value", rows))[2].tolist() == [list(range(200))] * 20


def test_unlike_sections_that_use_one_name_keep_both(read):
    first, second = (
        table(f"time,interval,retrans,{own}", [(time, 60, value, 0, 0) for time in TIMES])
        for own, value in (("a,b", 1), ("c,d", 2))
    )
    names, _, values = read(first + second)
    assert dict(zip(names, values[0], strict=True)) == {"retrans": 1, "retrans (2)": 2} | dict.fromkeys(
        "abcd", 0
    )


def test_one_column_holds_each_series_own_unit(read):
    rows = [(time, *cells) for time in TIMES for cells in (("cpu", "50%"), ("used", "2 kB"))]
    assert read(table("time,metric,value", rows))[2][0].tolist() == [0.5, 2000]


def test_a_far_slower_series_is_told_of(read, capsys):
    read(table("time,metric,value", [row for row in long_rows("ab") if row[1] == "a" or row[0] % 1200 == 0]))
    assert "too slow for this step to be judged well: b;" in capsys.readouterr().err


def test_a_time_is_labelled_if_any_of_its_rows_is(read, tmp_path):
    read(
        table(
            "time,metric,value,label", [(*row, int(row[:2] == (TIMES[9], "b"))) for row in long_rows("abc")]
        )
    )
    history = read_file(tmp_path / "in.csv", Reading())
    labels = np.concatenate([frame.values[:, 0] for frame in history.spool.frames((history.label,))])
    assert (history.names, labels.tolist()) == (("a", "b", "c"), (np.arange(MINUTES) == 9).tolist())


@pytest.mark.parametrize("lag", [0, 2])
def test_sections_are_joined_each_with_its_own_series(read, lag):
    first = table("time,load", zip(TIMES, VALUES[:, 0], strict=True))
    rows = [(time + lag, cpu, VALUES[row, 1 + cpu]) for row, time in enumerate(TIMES) for cpu in range(3)]
    names = ["load", "CPU 0:busy", "CPU 1:busy", "CPU 2:busy"]
    assert_wide(read(first + table("time,CPU,busy", rows)), names, lag)


def test_rows_that_each_fill_other_cells_of_a_time_are_one(read, capsys):
    rows = [
        row
        for time, (a, b) in zip(TIMES, VALUES[:, :2], strict=True)
        for row in [(time, a, ""), (time, "", b)]
    ]
    assert_wide(read(table("time,a,b", rows)), ["a", "b"])
    assert "repeat" not in capsys.readouterr().err


def test_joined_files_with_the_same_columns_in_another_order_are_not_blended(read):
    rows = [(time, *row) for time, row in zip(TIMES, VALUES[:, :2], strict=True)]
    with pytest.raises(UserError, match="repeat a time with other values"):
        read(table("time,a,b", rows) + table("time,b,a", rows))


@pytest.mark.parametrize(("column", "hosts"), [("Hostname", ["web-1", "db"]), ("machine_id", ["4", "5"])])
@pytest.mark.parametrize("order", ORDERS)
def test_several_hosts_are_refused_until_one_is_chosen(read, column, hosts, order):
    keys = [(host, metric) for host in hosts for metric in "ab"]
    content = table(f"time,{column},metric,value", ORDERS[order](long_rows(keys, (0, 0, 9, 9))))
    with pytest.raises(UserError, match=f"2 hosts in '{column}'.*{hosts[1]}.*--host"):
        read(content)
    with pytest.raises(UserError, match=f"no host is named 'mail'; there are .*{hosts[0]}"):
        read(content, host="mail")
    assert_wide(read(content, host=hosts[0].upper()), ["a", "b"])


def test_hosts_under_another_heading_and_without_times(read, cli):
    content = table("time,box,a", long_rows("xy"))
    with pytest.raises(UserError, match="give --host-column"):
        read(content, host="x")
    assert_wide(read(content, host="x", host_column="box"), ["a"])
    assert read(table("host,a", [row[1:] for row in long_rows("xy")]))[0] == ("a",)  # Independent rows.
    assert "several hosts, but no time column" in cli("replay", "in.csv", "--step", "1m", status=1).err


def test_a_trial_judges_each_host_as_replay_does(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(table_file, "GATHERED_CELLS", 500)
    monkeypatch.setattr(lines, "CHUNK_CHARACTERS", 3000)
    rows = [
        (START + 60 * n + lag, host, 0.5 + (host == "leaky") * max(0, n - 300) / 200)
        for n in range(400)
        for lag, host in enumerate(["calm", "leaky"])
    ]
    (tmp_path / "all.csv").write_text(table("time,server,Memory Used Ratio", rows))
    trial = json.loads(cli("trial", "all.csv", "--json", "--output", "out").out)
    assert {host["name"]: (host["rows"], host["pages"]) for host in trial["hosts"]} == {
        "calm": (400, 0),
        "leaky": (400, 1),
    }
    cli("replay", "all.csv", "--host", "leaky", "--output", "one.csv")
    assert rows_of("one.csv") == rows_of("out/leaky.csv")


def test_too_many_series_are_refused(read):
    with pytest.raises(UserError, match="over 10,000 columns"):
        read(table("time,metric,value", [(START, f"m{n}", 1) for n in range(10_001)]))
    with pytest.raises(UserError, match="'metric' has over 20,000 names"):
        read(table("time,metric,value", [(START, f"m{n}", 1) for n in range(20_001)]))


def test_memory_does_not_grow_with_a_long_tables_length(tmp_path):
    def peak(rows):
        (path := tmp_path / "in.csv").write_text(
            table("time,metric,value", ((START + n, key, n % 7) for key in "abcd" for n in range(rows)))
        )
        tracemalloc.start()
        try:
            assert len(read_file(path, Reading())) == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert 1.15 * peak(8_000) > peak(24_000)

import csv
import gzip
import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent.errors import UserError
from agent.offline.inputs.history import usual_step
from agent.offline.inputs.loading import Reading, read_file
from agent.sources.table import lines
from agent.sources.table.options import TableOptions
from tests.offline.conftest import whole

HEADER = "time,cpu,bytes\n"
BODY = ["2024-03-15 10:00:00,0.5,1200.5\n", "2024-03-15 10:01:00,,7\n", "2024-03-15 10:02:00,0.25,\n"]
CLEAN = HEADER + "".join(BODY)
TIMES, VALUES = [1710496800, 1710496860, 1710496920], [[0.5, 1200.5], [np.nan, 7], [0.25, np.nan]]
SEMICOLONS = CLEAN.replace(",", ";")
FORMS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n").rstrip(),
    "semicolons and tabs": SEMICOLONS.replace(";", ";\t"),
    "decimal commas": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "title": "sep=,\nMy server,,\nDate,2024-03-16,\n\n" + CLEAN,
    "row of units": HEADER + "UTC,ratio,B\n" + "".join(BODY),
    "empty rows": HEADER + ",,\n  \n".join(BODY) + "\n\n",
    "total": CLEAN + "Total,0.75,1207.5\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "cut-off last line": CLEAN + "2024-03-15 10:03:00,0.",
    "newest first": HEADER + "".join(BODY[::-1]),
    "unordered and repeated": HEADER + "".join(BODY[n] for n in (1, 0, 2, 0)),
    "undefined": CLEAN.replace(",,", ",undefined,"),
    "units": CLEAN.replace("0.5,", "50%,")
    .replace("0.25", "25.0%")
    .replace("1200.5", "1.2005 kB")
    .replace(",7", ",7 B"),
    "text column": "host," + HEADER + "".join(f'"web, ""one""\nof two",{row}' for row in BODY),
    "date and time apart": "Date," + CLEAN.replace("15 10", "15,10"),
    "joined, with other columns": HEADER + BODY[0] + BODY[1] + "cpu,time\n0.25,2024-03-15 10:02:00\n",
    "labels": CLEAN.replace("\n", ",false\n").replace("bytes,false", "bytes,Label"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_file(read, form):
    names, times, values = read(FORMS[form])
    assert (names, times.tolist()) == (("cpu", "bytes"), TIMES)
    np.testing.assert_allclose(values, VALUES)


def test_what_is_skipped_is_told(read, capsys):
    rows = [f"{1_700_000_000 + n},web,{'#REF!' if n == 4 else n}\n" for n in (1, 2, 4, 3, 3, 9, 10)]
    read("time,role,x\n" + "".join(rows) + "soon,web,1\n1,2\n")
    told = capsys.readouterr().err
    for fact in (
        "'role': it holds text",
        "'#REF!' on line 4",
        "line 9",
        "line 10",
        "1 row(s) that repeat",
        "goes back",
        "1 gap",
    ):
        assert fact in told


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        (HEADER, "no rows of data"),
        ("1,2\n3,4\n", "needs a header"),
        (",\ufeff\nx,1\ny,2\n", "needs a header"),
        ("time,host\n1,a\n2,b\n", "no column holds numbers"),
        ('time,x\n1,"1,234"\n', r"in.csv:2: '1,234' in 'x' .* --decimal"),
        ("time;x\n1;987\n2;1.234\n", r"in.csv:3: .* --decimal"),
        ("time,x\n1,5 MB\n2,5 ms\n", "in.csv:3: .* mix B and s"),
        ("time,x\n1,0.5\n2,50%\n", "mix % and bare numbers"),
        ("time,x\n01/02/2024,1\n", "in.csv:2: .* day-first"),
        ("time,x\n" + "1,0,5\n" * 9, "in.csv:2: cannot read 9 row"),
        ('time,x,note\n1,1,a\n2,2,"b\n3,3,c\n', "in.csv:3: a quote"),
        ("time,x\n" + "".join(f"{n // 2},{n}.5\n" for n in range(20)), "several series share"),
        ("time,x,label\n1,1,0\n2,2,maybe\n3,3,1\n", "in.csv:3: 'maybe'"),
        ("time,x\n1,2\n3," + "9" * 2**21, "in.csv:3: a line may have"),
        (",".join(f"c{n}" for n in range(10_001)) + "\n1\n", "10,000 columns at most"),
        ("time,caf\xe9\n1,2\n".encode("latin-1"), "not UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        ('{"status": "error", "error": "parse error"}', "Prometheus says: parse error"),
        ('{"status": "success", "a": ' + "[" * 100_000, "nested too deeply"),
        ('{"a": 1}', "not a reply"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_refusal_names_the_cause(read, content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)


@pytest.mark.parametrize(("mark", "value"), [("point", 1234), ("comma", 1.234)])
def test_the_decimal_option_settles_it(read, mark, value):
    assert read('time,x\n1,"1,234"\n', decimal=mark)[2].tolist() == [[value]]


CELLS = {"": np.nan, "1.5": 1.5, '"2"': 2, " 3": 3, "n/a": np.nan, "4 kB": 4000, "-5e-1": -0.5}


@settings(
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.lists(st.lists(st.sampled_from(list(CELLS)), min_size=2, max_size=2), max_size=20),
    st.integers(1, 99),
    st.randoms(),
)
def test_neither_chunks_nor_order_change_what_is_read(read, monkeypatch, rows, chunk, random):
    monkeypatch.setattr(lines, "CHUNK_CHARACTERS", chunk)
    rows = [["1.5", "1.5"], *rows]
    text = [f'{n},{a},{b},"x{"y" if n % 3 else chr(10)}z"\n' for n, (a, b) in enumerate(rows)]
    random.shuffle(text)
    _, times, values = read("time,a,b,note\n" + "".join(text))
    assert times.tolist() == list(range(len(rows)))
    np.testing.assert_array_equal(values, [[CELLS[cell] for cell in row] for row in rows])


@pytest.mark.parametrize("step", [0.05, 0.25, 1, 15, 90, 300, 86400])
def test_jitter_and_gaps_do_not_move_the_step(step):
    for seed in range(20):
        ticks = np.delete(np.arange(40), [3, 9]) + np.random.default_rng(seed).uniform(0, 0.02, 38)
        assert usual_step(1.7e9 + ticks * step) == step


def test_a_change_of_pace_is_told(read, capsys):
    read("time,x\n" + "".join(f"{time},1\n" for time in [*range(300), *range(300, 30000, 60)]))
    assert "rows come every 1m, but durations are counted at a step of 1s" in capsys.readouterr().err


def public(shared, name):
    return whole(read_file(shared / "data" / name, Reading(TableOptions(timezone="UTC"))))


def test_the_public_exports(shared):
    folder = shared / "data/exports"
    for name, separator, unit in ("bitbrains-week.csv", ";", 1), ("grafana-raw.csv", ",", 1000):
        table = np.loadtxt(folder / name, delimiter=separator, skiprows=1)
        _, times, values = public(shared, f"exports/{name}")
        np.testing.assert_array_equal(np.column_stack([times * unit, values]), table)

    names, times, values = public(shared, "exports/grafana-formatted.csv")
    assert (names[1], times[0], len(times)) == ("RAM Used", 1709653095, 61)
    np.testing.assert_allclose(values[0] / 2**30, [38.9, 1.27, 1.37, 36.2, 0])

    names, times, values = public(shared, "exports/query-range.json")
    first = json.loads((folder / "query-range.json").read_text())["data"]["result"][0]
    assert names[0] == 'go_goroutines{{instance="{instance}",job="{job}"}}'.format(**first["metric"])
    np.testing.assert_array_equal(np.column_stack([times, values[:, 0]]), np.array(first["values"], float))
    with pytest.raises(UserError, match="no series matched"):
        public(shared, "exports/query-range-empty.json")


def test_every_series_of_the_numenta_benchmark(shared):
    paths = sorted((shared / "data/nab").glob("*/*.csv.gz"))
    assert len(paths) == 58
    for path in paths:
        with gzip.open(path, "rt") as file:
            stamps, cells = zip(*list(csv.reader(file))[1:], strict=True)
        expected, firsts = np.unique(np.array(stamps, "datetime64[s]").astype(int), return_index=True)
        _, times, values = public(shared, path)
        np.testing.assert_array_equal(times, expected)
        np.testing.assert_array_equal(values[:, 0], np.array(cells, float)[firsts])


@pytest.mark.parametrize(("start", "expected"), [(0, [0, 0.5]), (1_700_000_000, [1.7e9, 1.7e9 + 500])])
def test_a_headings_unit_counts_unless_the_times_are_unix_times(read, start, expected):
    assert read(f"Time [ms],x\n{start},1\n{start + 500},2\n")[1].tolist() == expected

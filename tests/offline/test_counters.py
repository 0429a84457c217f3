import json

import numpy as np
import pytest

from tests.offline.conftest import rows_of

START, ROWS = 1_700_000_040, 600
TIMES = START + 60 * np.arange(ROWS)
NOISE = np.random.default_rng(0).uniform(0.95, 1.05, ROWS)
TOTALS = 1e6 + (6000 * NOISE).round().cumsum()


def table(**columns):
    rows = zip(TIMES, *columns.values(), strict=True)
    return "\n".join(",".join(map(str, row)) for row in [["time", *columns], *rows])


@pytest.mark.parametrize(
    "name", ["requests_total", "Requests Total", "wait_seconds_sum", "sum(x_total)", "rate_limited_total"]
)
def test_a_counter_is_read_as_its_rate(read, capsys, name):
    _, _, values = read(table(**{name: TOTALS}))
    np.testing.assert_array_equal(values[:, 0], [np.nan, *np.diff(TOTALS) / 60])
    assert f"judged as counters, by their rates a second: {name}" in capsys.readouterr().err


def test_a_count_is_a_counter_only_beside_its_sum(read):
    _, _, values = read(table(wait_sum=TOTALS, wait_count=TOTALS, file_count=TOTALS))
    assert (values[-1] < 200).tolist() == [True, True, False]


def test_a_rate_spans_missing_cells_and_skips_a_moments_zero(read):
    totals = 600.0 * np.arange(1, ROWS + 1)
    totals[[10, 11]], totals[50] = np.nan, 0
    rates = read(table(x_total=totals))[2][:, 0]
    assert (
        np.flatnonzero(rates != 10).tolist()
        == np.flatnonzero(np.isnan(rates)).tolist()
        == [0, 10, 11, 50, 51]
    )


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("memory_total", np.full(ROWS, 8e9)),
        ("swap_total", np.where(np.arange(ROWS) // 10 == 9, 0, 2e9)),
        ("used/capacity_total", TOTALS),
        ("cpu_total", 40 * NOISE),
        ("errors_total", np.random.default_rng(0).poisson(0.1, ROWS)),
        ("increase(x_total[1d])", TOTALS),
    ],
)
def test_a_level_that_is_named_like_a_counter_stays_one(read, name, levels):
    np.testing.assert_array_equal(read(table(**{name: levels}))[2][:, 0], levels)


def test_another_column_that_only_rises_stays_a_level_until_a_setting_says(read, cli, tmp_path, capsys):
    read(table(used=TOTALS, cpu=NOISE, uptime_seconds=TIMES - 1e9, b_total=TOTALS))
    assert "judged as levels, though they only rise: used;" in capsys.readouterr().err
    (tmp_path / "c.yaml").write_text("features: {used: {counter: true}, b_total: {counter: false}}")
    told = cli("replay", "in.csv", "--config", "c.yaml").err
    assert "by their rates a second: used\n" in told
    assert "levels" not in told


def test_a_file_for_training_is_read_as_the_input_is(cli, tmp_path):
    (tmp_path / "quiet.csv").write_text(table(errors_total=np.full(ROWS, 1000)))
    (tmp_path / "in.csv").write_text(table(errors_total=np.where(np.arange(ROWS) < 300, 1000, 0)))
    assert "0 incident(s)" in cli("replay", "in.csv", "--train", "quiet.csv").out


@pytest.mark.parametrize("form", ["table", "long table", "saved reply"])
def test_a_surge_is_an_incident_and_a_reset_is_none(cli, tmp_path, form):
    counts = 6000 * NOISE * np.where((np.arange(ROWS) >= 500) & (np.arange(ROWS) < 520), 10, 1)
    totals = np.concatenate([1e7 + counts[:300].cumsum(), counts[300:].cumsum()])
    points = [[int(time), str(total)] for time, total in zip(TIMES, totals, strict=True)]
    result = [{"metric": {"__name__": "hits_total", "job": "web"}, "values": points}]
    contents = {
        "table": table(hits_total=totals),
        "long table": table(name=["hits_total"] * ROWS, value=totals),
        "saved reply": json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}}),
    }
    (tmp_path / "in").write_text(contents[form])
    assert "1 incident(s)" in cli("replay", "in", "--output", "out.csv").out
    assert [row["anomaly"] for row in rows_of("out.csv")].index("1") in (500, 501, 502)

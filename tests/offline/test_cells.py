import math
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.sources.table.cells import UNITS, decimal_mark, readings
from agent.sources.table.times import LATEST, TimeError, TimeReader

seeded = settings(derandomize=True, deadline=None, max_examples=150)
MOMENT = datetime(2024, 3, 15, 15, 4, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "value", "unit"),
    [
        ("1.27 GiB", 1.27 * 2**30, "B"),
        ("512 MB", 512e6, "B"),
        ("7.71 kb/s", 7710, "b/s"),
        ("1.5 MiB/s", 1.5 * 2**20, "B/s"),
        ("0.3%", 0.003, "%"),
        ("250 \u00b5s", 250e-6, "s"),
        ("1.5 mins", 90, "s"),
        ("3.2 K", 3200, ""),
        ("1.10 Mil", 1.1e6, ""),
        ("2.5K req/s", 2500, "req/s"),
        ("12 kp/s", 12000, "p/s"),
        ("1,234.5", 1234.5, ""),
        ("1.234,5", 1234.5, ""),
        ("1\u00a0234,5", 1234.5, ""),
        ("−1,5e3", -1500, ""),
    ],
)
def test_a_cell_is_read_in_base_units(text, value, unit):
    values, found = readings(text)
    assert (list(values.values()), found) == ([pytest.approx(value)] * max(1, len(values)), unit)


@pytest.mark.parametrize("text", ["web1", "5xx", "10.0.0.1", "1,2,3", "#DIV/0!", ".", "12 34", "1" * 500])
def test_text_is_no_number(text):
    assert not readings(text)[0]


def test_only_a_cell_with_one_reading_proves_the_decimal_mark():
    assert [decimal_mark(cells) for cells in (["1,234"], ["1,234", "0,123"], ["1,234", "2.5"])] == [
        None,
        "comma",
        "point",
    ]


@seeded
@given(st.floats(-1e15, 1e15), st.sampled_from(sorted(UNITS)), st.booleans())
def test_what_a_spreadsheet_writes_is_read_back(number, unit, comma):
    text = f"{number:,.4f}".translate(str.maketrans(",.", ".,") if comma else {})
    values, _ = readings(f"{text} {unit}")
    assert values["comma" if comma else "point"] == pytest.approx(round(number, 4) * UNITS[unit][0])


@pytest.mark.parametrize(
    "text",
    [
        "1710515040",
        "1710515040000",
        "1710515040000000000",
        "1710515040,0",
        "2024-03-15T15:04:00Z",
        "2024-03-15T16:04:00.000000000+01:00",
        "2024-03-15 15:04",
        "2024-03-15 15:04:00 +0000 UTC",
        "2024/03/15 15:04:00",
        "15.03.2024 15:04",
        "15/03/2024 15:04",
        "3/15/24 3:04 PM",
        "15 Mar 2024 15:04:00",
        "Fri, 15 Mar 2024 15:04:00 GMT",
        "Mar 15, 2024 @ 15:04:00.000",
        "20240315150400",
        "1,710,515,040",
    ],
)
def test_spellings_of_a_time(text):
    assert TimeReader("UTC").read([text]).tolist() == [MOMENT]


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("03/04/2024 12:00", "month-first"),
        ("04/03/2024 12:00", "day-first"),
        ("45355.5", "excel"),
        ("24-03-04 12:00", "%y-%m-%d %H:%M"),
    ],
)
def test_an_ambiguous_time_is_refused_until_an_option_settles_it(text, form):
    with pytest.raises(TimeError, match="--time-format"):
        TimeReader("UTC").read([text])
    assert TimeReader("UTC", form).read([text])[0] == datetime(2024, 3, 4, 12, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("direction", [1, -1])
def test_the_hour_that_comes_twice_is_told_apart_by_order(direction):
    clock = ["01:00", "01:30", "02:00", "02:30", "02:00", "02:30", "03:00", "03:30"][::direction]
    times = TimeReader("Europe/Berlin").read([f"2024-10-27 {time}" for time in clock])
    assert set(times[1:] - times[:-1]) == {1800 * direction}


def test_a_time_that_never_came_shows_a_wrong_zone():
    with pytest.raises(TimeError, match="--timezone"):
        TimeReader("Europe/Berlin").read(["2024-03-31 02:30"])


@seeded
@given(st.text("0123456789.,:-+/ eETZ%kKMiBsaprm\u00b2\u0663\0", max_size=30))
def test_no_text_breaks_the_parsers(text):
    assert all(isinstance(value, float) for value in readings(text)[0].values())
    with suppress(TimeError):
        (time,) = TimeReader("America/New_York").read([text])
        assert math.isnan(time) or 0 <= time <= LATEST

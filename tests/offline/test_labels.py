from pathlib import Path

import pytest

from agent.errors import UserError
from agent.offline.inputs.labels import read_spans
from agent.sources.table.options import TableOptions

NOON = 1_710_504_000  # 2024-03-15 12:00 UTC.


def spans(tmp_path, text):
    (path := tmp_path / "labels.csv").write_text(text)
    return read_spans(path, TableOptions(timezone="UTC")).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "Incident Start (UTC);Incident End (UTC)\n15.03.2024 12:00;15.03.2024 13:00\n",
        "start time,start date,end date,end time\n12:00,2024-03-15,2024-03-15,13:00\n",
    ],
)
def test_columns_as_people_name_them(tmp_path, text):
    assert spans(tmp_path, text) == [[NOON, NOON + 3600]]


def test_an_incident_that_ends_on_a_day_takes_all_of_it(tmp_path):
    ((start, end),) = spans(tmp_path, "start,end\n2024-03-15,2024-03-15\n")
    assert (start, round(end)) == (NOON - 43200, NOON + 43200)


def test_two_candidates_for_the_start_are_refused(tmp_path):
    with pytest.raises(UserError, match="several columns may be the start"):
        spans(tmp_path, f"start,from,end\n{NOON},{NOON},{NOON}\n")


def test_a_column_that_marks_only_anomalies_has_normal_rows_too(cli):
    rows = (f"{NOON + 60 * n},{900 if n == 80 else 10 + n % 3},{1 if n == 80 else ''}\n" for n in range(100))
    Path("in.csv").write_text("time,x,label\n" + "".join(rows))
    assert "its empty cells count as 0" in cli("evaluate", "in.csv").err


def test_a_frozen_threshold_is_refused_without_its_state(cli, server):
    arguments = "tune", server[0], "--labels", server[1], "--rule", "gaussian"
    assert "--save-state" in cli(*arguments, "--frozen", status=1).err
    assert "frozen: true" not in cli(*arguments).out

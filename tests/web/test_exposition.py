import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from agent.web.exposition import Family, encode
from tests.programs import promtool

OPENMETRICS = "application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5"
FAMILIES = [
    Family(
        "a", "100% of it.", [math.nan, -math.inf, math.inf], ("x",), (('%s" nan\n',), ("\udcff",), ("#",))
    ),
    Family("b_total", "Counts.", [True]),
    Family("c", "Is empty.", [], ("x",), ()),
]
SAMPLES = [r'a{x="%s\" nan\n"} NaN', r'a{x="\\udcff"} -Inf', 'a{x="#"} +Inf', "b_total 1.0"]


@pytest.mark.parametrize(
    ("accept", "kind"), [("", "text/plain"), (OPENMETRICS, "application/openmetrics-text")]
)
def test_odd_labels_and_values_in_both_formats(accept, kind):
    response = encode(FAMILIES, accept)
    lines = response.body.decode().splitlines()
    assert response.content_type.startswith(kind)
    assert [line for line in lines if not line.startswith("#")] == SAMPLES
    assert (lines[-1] == "# EOF") == bool(accept)


def test_prometheus_reads_them():
    assert promtool("check", "metrics", stdin=encode(FAMILIES, "").body.decode()) == ""


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.dictionaries(st.text('ab%\\"\n é#', min_size=1), st.floats(allow_nan=False), min_size=1))
def test_what_is_written_is_read_back(values):
    text = encode([Family("a", "A.", list(values.values()), ("x",), tuple(zip(values)))], OPENMETRICS).body
    (family,) = text_string_to_metric_families(text.decode())
    assert {sample.labels["x"]: sample.value for sample in family.samples} == values

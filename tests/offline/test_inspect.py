from pathlib import Path

import numpy as np
import pytest
from scipy.stats import skew


@pytest.fixture
def columns(cli):
    rng = np.random.default_rng(0)
    a, b, c, d = rng.normal(size=(4, 3000))
    columns = {
        "bell": 10 + a,
        "signed": b,
        "lognormal": np.exp(1.5 * c),
        "with_zeros": np.maximum(np.exp(1.5 * d) - 0.2, 0),
        "fixed": np.full(3000, 7.0),
        "sum": 10 + a + 3 * b,
        "empty": np.full(3000, np.nan),
        "rare": np.arange(3000) % 500 == 0,
    }
    np.savetxt(
        "in.csv", np.transpose(list(columns.values())), delimiter=",", header=",".join(columns), comments=""
    )
    return columns


def test_findings(cli, columns):
    found = cli("inspect", "in.csv", "--json").json["features"]
    recommended = {name: feature["recommended"] for name, feature in found.items()}
    assert recommended.pop("with_zeros").startswith("log(x + ")
    assert recommended == dict.fromkeys(["bell", "signed", "sum", "rare"], "x") | {
        "lognormal": "log(x)",
        "fixed": None,
        "empty": None,
    }
    assert [name for name in found if found[name]["constant"]] == ["fixed"]
    assert {name: f["redundant_with"] for name, f in found.items() if f["redundant_with"]} == {
        "sum": ["signed", "bell"]
    }
    for formula, function in {"x": np.positive, "sqrt(x)": np.sqrt, "log(x)": np.log}.items():
        shape, values = found["lognormal"]["transforms"][formula], function(columns["lognormal"])
        assert shape["skew"] == pytest.approx(skew(values))
        assert shape["counts"] == np.histogram(values, 32)[0].tolist()


def test_advice_that_is_taken_is_not_given_again(cli, columns):
    Path("c.yaml").write_text(cli("inspect", "in.csv").out.partition("# For the config:")[2])
    assert "lognormal" in Path("c.yaml").read_text()
    assert "No transform needs changing" in cli("inspect", "in.csv", "--config", "c.yaml").out

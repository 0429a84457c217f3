from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from agent.errors import UserError
from agent.features.built_in import resolve
from agent.features.clock import LocalClock
from agent.features.featureset import FeatureSet
from agent.features.settings import FeatureSettings
from agent.features.transforms import Transforms
from tests.rules.hosts import frame, judge, pipeline

HOST = ("cpu_busy_ratio", "network_receive_bytes_per_second", "network_transmit_bytes_per_second")


def features_of(rows, names, **settings):
    result = pipeline(**settings).process(frame(rows, names=names)).frame
    return dict(zip(result.names, result.values.T, strict=True))


@pytest.mark.parametrize(
    ("keys", "formula"),
    [
        ({"transform": "none", "offset": 5}, lambda x: x),
        ({"transform": "log"}, np.log),
        ({"transform": "log", "offset": 2}, lambda x: np.log(x + 2)),
        ({"transform": "sqrt"}, np.sqrt),
        ({"transform": "power", "power": 0.25}, lambda x: x**0.25),
    ],
)
def test_a_transform_and_its_inverse(keys, formula):
    transforms = Transforms([resolve(name, {"x": FeatureSettings(**keys)}) for name in "xy"])
    raw = np.array([[0.5, 1], [3, 2], [1e9, 3]])
    np.testing.assert_allclose(transforms.apply(raw).T, [formula(raw[:, 0]), raw[:, 1]])
    np.testing.assert_allclose(transforms.invert(transforms.apply(raw)), raw)


def test_rules_judge_the_transformed_value():
    values = np.random.default_rng(0).lognormal(0, 2, (2000, 1))
    logged = judge(values, features={"*": FeatureSettings(transform="log", min_relative_deviation=0)})
    plain = judge(np.log(values), features={"*": FeatureSettings(min_relative_deviation=0)})
    np.testing.assert_allclose(*(j.rules["three_sigma"].evidence.score for j in (logged, plain)))
    np.testing.assert_array_equal(logged.frame.values, values)


def test_the_last_matching_pattern_wins_key_by_key():
    patterns = {
        "disk_*": FeatureSettings(direction="down", min_deviation=1),
        "*_seconds": FeatureSettings(min_deviation=2),
        "CPU [%]": FeatureSettings(mode="off"),
    }
    latency = resolve("disk_latency_seconds", patterns)
    assert (latency.direction, latency.min_deviation, latency.transform) == ("down", 2, "log")
    assert resolve("CPU [%]", patterns).mode == "off"
    assert resolve("other", patterns).direction == "both"


def test_a_feature_that_is_off_is_gone_but_can_still_be_derived_from():
    modes = {"a": FeatureSettings(mode="off"), "b": FeatureSettings(mode="export")}
    features = FeatureSet(("a", "b"), modes, {"sum": "a + b"})
    assert features.names == ("b", "sum")
    assert features.judged.tolist() == [False, True]
    with pytest.raises(UserError, match="there are 0 features"):
        FeatureSet(("a",), modes, {})


def test_an_idle_network_does_not_blow_up_the_ratios():
    features = features_of([[0.5, 0, 0], [0.5, 60, 0], [0.5, 5e6, 5e6], [0.5, np.nan, 0]], HOST)
    for name in ("cpu_per_network_ratio", "cpu_squared_per_network_ratio"):
        silent, one_packet, busy, unknown = features[name]
        assert silent == pytest.approx(one_packet, rel=0.01)
        assert busy < silent / 10
        assert np.isnan(unknown)


def test_what_arithmetic_cannot_give_is_missing():
    features = features_of(
        [[1, 0], [-1, 2], [np.inf, 1]], "ab", derived={"ratio": "a / b", "root": "sqrt(a)"}
    )
    np.testing.assert_array_equal(features["ratio"], [np.nan, -0.5, np.nan])
    np.testing.assert_array_equal(features["root"], [1, np.nan, np.nan])


def test_built_in_derived_features_can_be_removed_or_redefined():
    derived = {"half": "cpu_busy_ratio / 2", "cpu_per_network_ratio": "half", "lost": "half + absent"}
    features = FeatureSet(HOST, {}, {**derived, "cpu_squared_per_network_ratio": None})
    assert features.names == (*HOST, "half", "cpu_per_network_ratio")
    assert features.unmet == {"lost": "absent"}


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_local_time_through_a_year_of_clock_changes(zone):
    times = 1_700_000_000 + 1777.0 * np.arange(18_000)
    offsets = [datetime.fromtimestamp(time, ZoneInfo(zone)).utcoffset().total_seconds() for time in times]
    np.testing.assert_array_equal(LocalClock(zone).local(times), times + offsets)

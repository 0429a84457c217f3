import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from agent.features.settings import FeatureSettings
from agent.fleet import robust
from agent.fleet.peers import Table, compare, peer_features
from agent.fleet.settings import FleetConfig, FleetSettings
from tests.fleet.simulation import flags_raised, simulate


def compared(columns, **config):
    values = np.stack(list(columns.values()), -1)
    table = Table([str(row) for row in range(len(values))], values)
    return compare(peer_features(tuple(columns), FleetConfig(**config)), table, FleetSettings())


def moment(hosts, **options):
    return {name: values.mean(0) for name, values in simulate(hosts, 3, **options).items()}


def test_the_robust_fit_matches_numpy_on_the_clean_rows_whatever_a_fifth_of_them_do():
    rng = np.random.default_rng(0)
    values = rng.multivariate_normal([5, 9], [[1, 0.95], [0.95, 1]], 2000)
    values[:400] = [6.5, 7.5]  # Ordinary in each feature alone.
    mean, covariance = robust.mean_and_covariance(values, np.zeros(2))
    assert mean == pytest.approx(values[400:].mean(0), abs=0.02)
    assert covariance == pytest.approx(np.cov(values[400:].T), rel=0.03)


@pytest.mark.parametrize(("hosts", "form"), [(7, "too small"), (19, "independent"), (20, "multivariate")])
def test_the_form_goes_by_hosts_for_each_feature_that_varies(hosts, form):
    a, b = np.random.default_rng(0).normal(0, 1, (2, hosts))
    comparison = compared({"a": a, "b": b, "network_errors_per_second": np.zeros(hosts)})
    assert comparison.form == form
    assert np.isnan(comparison.score).all() == (form == "too small")


@pytest.mark.parametrize(("hosts", "bad"), [(30, 3), (200, 10), (200, 40)])
def test_equally_bad_hosts_do_not_hide_one_another(hosts, bad):
    raised, _ = flags_raised(simulate(hosts, 20, extra_cpu=0.6 * (np.arange(hosts) < bad)))
    assert {peer.host for peer in raised} == {f"host{i}" for i in range(bad)}
    assert all("cpu_busy_ratio" in {lead.feature for lead in peer.leads} for peer in raised)


def test_a_broken_relation_is_found_though_each_value_is_ordinary():
    columns = moment(200)
    order = columns["cpu_busy_ratio"].argsort()
    columns["cpu_busy_ratio"][order[5]] = columns["cpu_busy_ratio"][order[-8]] + 0.05
    assert columns["cpu_busy_ratio"].argmax() != order[5]
    sensitive = {"cpu_busy_ratio": FeatureSettings(min_deviation=0.1)}
    assert compared(columns, features=sensitive).score[order[5]] > 1


@pytest.mark.parametrize(
    ("left", "traffic", "flagged"), [(0.01, 1, {"host0"}), (0.2, 1, set()), (0, 1e-4, set())]
)
def test_a_host_that_has_lost_its_work_is_found_among_busy_peers_of_any_load(left, traffic, flagged):
    share = traffic * np.where(np.arange(20) == 0, left, 1)
    raised, _ = flags_raised(simulate(20, 20, load_spread=0.6, surge=share))
    assert {peer.host for peer in raised} == flagged
    assert all(peer.leads[0].feature == "network_transmit_bytes_per_second" for peer in raised)


def test_a_healthy_day_has_one_flag_at_most():
    raised, _ = flags_raised(simulate(200, 1440))
    assert len(raised) <= 1


def test_where_peers_agree_exactly_only_a_deviation_that_matters_counts():
    errors, steal = np.zeros((2, 20))
    errors[:2], steal[2] = [0.5, 3], 0.05
    columns = {"network_errors_per_second": errors, "cpu_steal_ratio": steal}
    assert np.flatnonzero(compared(columns).score > 1).tolist() == [1]
    muted = {"network_*": FeatureSettings(mode="export")}
    assert not compared(columns, features=muted).score.any()


def test_idle_hosts_are_no_outliers_by_their_ratios():
    columns = {name: np.full(20, 1e3) for name in simulate(1, 1) if "network" in name and "bytes" in name}
    assert not compared(columns | {"cpu_busy_ratio": np.array([0.05] + [0.002] * 19)}).score.any()


def test_hosts_are_judged_on_the_features_that_they_have():
    columns = moment(200, extra_cpu=0.6 * (np.arange(200) == 0))
    columns["memory_used_ratio"][:50] = np.nan
    columns["disk_busy_ratio"][5:] = np.nan
    for values in columns.values():
        values[1] = np.nan
    comparison = compared(columns)
    assert np.nanargmax(comparison.score) == 0
    assert comparison.score[0] > 1
    assert np.flatnonzero(np.isnan(comparison.score)).tolist() == [1]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(arrays(float, st.tuples(st.just(3), st.integers(1, 45)), elements=st.floats() | st.floats(0, 1)))
def test_any_numbers_give_scores_that_can_be_shown(values):
    comparison = compared(dict(zip(["cpu_busy_ratio", "disk_latency_seconds", "x"], values, strict=True)))
    assert not (comparison.score < 0).any()
    assert not (comparison.score > 1000.001).any()
    for row in np.flatnonzero(comparison.score > 1):
        worst = np.nanargmax(comparison.shares[row])
        assert np.isfinite([comparison.seen[row, worst], comparison.usual[worst]]).all()

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from agent.config.reader import load
from agent.config.settings import Config
from agent.errors import ConfigError
from agent.features.settings import FeatureSettings
from agent.pipeline import Pipeline, PipelineSettings
from agent.rules.catalog import RulesSettings
from agent.rules.models.adapter import ModelSettings
from agent.rules.models.fitted import held_out
from agent.rules.models.sample import TrainingSample
from tests.rules.hosts import DEFAULT_RULES, frame, judge, noise, only, pipeline

MODELS = {name: rule for name, rule in vars(RulesSettings()).items() if isinstance(rule, ModelSettings)}


def pca(train, rows):
    estimator = PCA(0.95, whiten=True).fit(train)
    whitened = estimator.transform(rows)
    return np.transpose(
        [np.linalg.norm(v, axis=1) for v in (whitened, rows - estimator.inverse_transform(whitened))]
    )


def autoencoder(train, rows):
    keys = {"activation": "tanh", "learning_rate_init": 0.01, "max_iter": 30, "random_state": 0}
    estimator = MLPRegressor(hidden_layer_sizes=(32, 2, 32), **keys).fit(train, train)
    return np.linalg.norm(rows - estimator.predict(rows), axis=1)


DIRECTLY = {
    "lof": lambda train, rows: -LocalOutlierFactor(novelty=True).fit(train).score_samples(rows),
    "knn": lambda train, rows: NearestNeighbors().fit(train).kneighbors(rows)[0].sum(1),
    "kmeans": lambda train, rows: KMeans(random_state=0).fit(train).transform(rows).min(1),
    "one_class_svm": lambda train, rows: -OneClassSVM(nu=0.05).fit(train).decision_function(rows),
    "isolation_forest": lambda train, rows: (
        -IsolationForest(n_estimators=50, random_state=0).fit(train).score_samples(rows)
    ),
    "pca": pca,
    "autoencoder": autoencoder,
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", MODELS)
def test_a_model_scores_as_scikit_learn_does(name):
    values = noise(520, 8) + 3 * noise(520, 1, seed=1)
    values[-10:, :2] += 8
    running = pipeline(rules=only(name), features={"*": FeatureSettings(min_relative_deviation=0)})
    running.process(frame(values)[:500])
    sample = running.state().arrays[f"rules.each.{name}/rule.history.sample"]
    ours = running.process(frame(values)[500:]).rules[name].evidence.score

    scaler, unseen = StandardScaler().fit(sample), held_out(len(sample))
    rows = scaler.transform(np.vstack([values[500:], sample[unseen]]))
    figures = DIRECTLY[name](scaler.transform(sample[~unseen]), rows).reshape(len(rows), -1)
    usual, threshold = np.quantile(figures[20:], [0.5, 0.998], axis=0)
    np.testing.assert_allclose(ours, ((figures[:20] - usual) / (threshold - usual)).max(1).clip(0), atol=1e-5)
    assert MODELS[name].name == name
    assert not MODELS[name].enabled


def two_modes(rows=2000):
    return noise(rows, 4) + 30 * (np.arange(rows)[:, None] // 35 % 2)


def test_a_point_between_two_modes_is_caught_by_neighbours_and_clusters_but_not_by_gaussians():
    values, models = two_modes(), ("lof", "knn", "kmeans", "one_class_svm")
    values[-10:] = 25
    rules = judge(values, rules=only(*models, *DEFAULT_RULES)).rules
    assert {name for name, result in rules.items() if result.flag[-10:].any()} == set(models)
    assert all(rules[name].flag[:-10].mean() < 0.01 for name in models)


def test_a_missing_value_does_not_put_a_row_between_the_modes():
    values = two_modes()
    values[-50:, 0] = np.nan
    assert not judge(values, rules=only("knn")).rules["knn"].flag[-50:].any()


def test_the_last_fit_stays_in_use_until_another_is_delivered():
    asked = []
    running = Pipeline(PipelineSettings(rules=only("knn")), 60, fitter=lambda *request: asked.append(request))
    rows = frame(noise(1200, 3))
    assert np.isnan(running.process(rows[:300]).rules["knn"].evidence.score).all()
    ((name, job, deliver),) = asked
    deliver(job())
    assert not np.isnan(running.process(rows[300:]).rules[name].evidence.score).any()
    assert len(asked) == 3


@pytest.mark.parametrize(("half_life", "share_of_last_quarter"), [(None, 0.25), (5000, 8 / 15)])
def test_the_history_is_bounded_and_favours_recent_rows(half_life, share_of_last_quarter):
    history = TrainingSample(1, 500, half_life, seed=0)
    for number, block in enumerate(np.arange(20_000.0).reshape(-1, 50, 1), 1):
        history.add(block)
        assert len(history.candidates) <= 500
        if number % 40 == 0:
            history.renew()
    assert len(history.sample) == 500
    assert (np.diff(history.sample[:, 0]) > 0).all()
    assert (history.sample >= 15_000).mean() == pytest.approx(share_of_last_quarter, abs=0.06)


def test_the_seed_decides_a_replay():
    scores = [
        judge(noise(300, 3), rules=only("isolation_forest", seed=seed))
        .rules["isolation_forest"]
        .evidence.score[-20:]
        for seed in (1, 1, 2)
    ]
    assert scores[0].tolist() == scores[1].tolist() != scores[2].tolist()


def test_scikit_learn_is_not_imported_unless_a_model_is_on():
    script = (
        "import sys, numpy; from agent.pipeline import *;"
        "Pipeline(PipelineSettings(), 60).process(Frame(numpy.arange(500.), numpy.ones((500, 1)), ('x',)));"
        "sys.exit('sklearn' in sys.modules or 'scipy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_model_without_the_extra_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    (config := tmp_path / "config.yaml").write_text("rules:\n  pca:\n    enabled: true\n")
    with pytest.raises(
        ConfigError, match=r":3: rules.pca.enabled: needs scikit-learn.*pip install '.\[models\]'"
    ):
        load(config, Config)
    assert replace(MODELS["pca"], variance=0.5).variance == 0.5

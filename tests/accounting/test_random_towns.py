import json
import math

import numpy as np
import pytest

from agent.schema import HOUR, MINUTE
from agent.store.state_file import load_state, save_state
from tests.accounting.town import MB, SENT, SRV, Town, ramp, step

SIZES = {"cpu": 12, "memory": 1200 * MB, "tasks": 6000, "reads": 2e8, "writes": 2e8, SRV: 9e6, "kills": 0.01}
EXTRAS = {"pressure_memory_ratio": 0.5, "pressure_io_ratio": 0.9, "stored": 3e6, SENT: -0.99e6}
EXTRAS |= {"a.service:service_memory_used_ratio": 1, "a.service:service_throttled_ratio": 1}


@pytest.mark.parametrize("seed", range(12))
def test_any_tangle_of_faults_gives_causes_that_can_be_told_and_saved(seed, tmp_path, caplog):
    chance = np.random.default_rng(seed)
    town = Town(interval=int(chance.choice([15, 60])), seed=seed)

    def course(size):
        start, length = chance.uniform(0, HOUR), chance.uniform(10, 40 * MINUTE)
        return ramp(start, length, size) if chance.random() < 0.5 else step(start, size, length)

    for resource in chance.choice(list(SIZES), 5):
        town.use(f"{chance.choice(list('abc'))}.service", **{str(resource): course(SIZES[resource])})
    for name in chance.choice(list(EXTRAS), 2, replace=False):
        town.host(**{str(name): course(EXTRAS[name])})
    unknown = str(chance.choice(["cpu_busy_ratio", "cpu_user_ratio", SENT]))
    town.host(**{unknown: lambda age: math.nan if 900 < age < 1500 else 0})
    causes = set()
    for minutes in range(20, 100, 20):
        incident = town.run(minutes * MINUTE)
        causes.update(incident.causes if incident else ())
        save_state(tmp_path / "state", town.monitor.state())
        town.age += chance.choice([0, 10 * MINUTE]).item()
        town.restart(load_state(tmp_path / "state"))
    assert causes
    assert "failed" not in caplog.text
    for cause in causes:
        json.dumps(vars(cause), allow_nan=False)
        assert 0 <= cause.share <= 1
        assert cause.amount >= 0
        assert "db.service grew" not in str(cause)

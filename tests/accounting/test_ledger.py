import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.accounting.ledger import FEATURE, MOST_SERVICES, ROWS, SPARE_COLUMNS, Ledger
from agent.accounting.stretch import find_stretch
from agent.schema import DAY, HOUR, MINUTE
from tests.accounting import town as towns
from tests.accounting.town import MB, Town, ramp

KEY = ("cpu", "a.service")


def test_old_rows_are_merged_and_lose_nothing_but_detail():
    ledger, rates = Ledger(), np.random.default_rng(0).random(2 * 5760)
    for number, rate in enumerate(rates, 1):
        ledger.add(15 * number, 15, {KEY: rate})
    ends, seconds, values = ledger.curve(KEY)
    assert len(ends) == ROWS
    assert seconds @ values == pytest.approx(15 * rates.sum(), rel=1e-4)
    assert (seconds <= np.maximum(15, (ends[-1] - ends) / 6))[1:].all()
    ledger.add(9 * DAY, 15, {KEY: 1})
    assert ledger.ends[0] >= DAY


def test_endless_small_services_do_not_crowd_out_a_large_one_or_a_feature():
    ledger = Ledger()
    for number in range(1, 3000):
        ledger.add(15 * number, 15, {KEY: 2 * (number < 500), ("cpu", f"{number}"): 0.1, (FEATURE, "x"): 0})
        assert len(ledger.keys) <= MOST_SERVICES + SPARE_COLUMNS + 1
    assert {KEY, (FEATURE, "x")} <= set(ledger.keys)
    assert ledger.is_sound()


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(MINUTE, 8 * HOUR), st.floats(0, 0.3), st.integers(0, 9))
def test_a_steady_rise_is_found_whole_from_its_last_tenth(length, rest, seed):
    ledger, noise, start = Ledger(), np.random.default_rng(seed), HOUR + length
    for time in np.arange(15, start + (1 + rest) * length + 30, 15):
        ledger.add(time, 15, {KEY: ramp(start, length, 1)(time) + 0.002 * noise.normal()})
    since, reached, *_ = find_stretch(ledger.curve(KEY), 0.9)
    assert (since, reached) == pytest.approx((start, start + length), abs=0.15 * length + 30)


def test_a_rise_is_found_whole_although_readings_were_skipped():
    ledger, time = Ledger(), 0
    for seconds in [*[15] * 40, 60, 60, 15, 15, 30, 15]:
        time += seconds
        ledger.add(time, seconds, {KEY: ramp(600, 195, 1)(time - seconds / 2)})
    assert find_stretch(ledger.curve(KEY), 0.7).since == 600


@pytest.mark.parametrize("hours", [-3, 3])
def test_a_clock_that_is_set_in_mid_leak_changes_no_figure(monkeypatch, hours):
    town = Town()
    town.use("worker.service", memory=ramp(20 * MINUTE, 10 * MINUTE, 2000 * MB))
    town.run(23 * MINUTE)
    monkeypatch.setattr(towns, "START", towns.START + hours * HOUR)
    cause = town.run(30 * MINUTE).causes[0]
    assert (cause.service, cause.seconds) == ("worker.service", pytest.approx(10 * MINUTE, rel=0.15))
    assert town.monitor.state().ledger.is_sound()

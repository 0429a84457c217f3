import numpy as np

from agent.fleet.peers import Table, compare, peer_features
from agent.fleet.poller import Snapshot
from agent.fleet.report import Health, families
from agent.fleet.settings import FleetConfig, FleetSettings
from agent.fleet.tracker import PeerTracker

SETTINGS = FleetSettings(sustain=180, hold=120, forget_after=300)
FEATURES = peer_features(("cpu_busy_ratio", "memory_used_ratio"), FleetConfig())
BAD, GOOD, NO_CPU, GONE = [0.9, 0.5], [0.2, 0.5], [np.nan, 0.5], None


def poll(tracker, hosts):
    table = Table(list(hosts), np.array(list(hosts.values())))
    tracker.update(0, {"web": compare(FEATURES, table, SETTINGS)}, SETTINGS)


def exported_flags(rows, peers=lambda _: 10):
    """One host's flag after each of its rows, or - where it has no series."""
    tracker, flags = PeerTracker(), ""
    for number, row in enumerate(rows):
        poll(tracker, {f"peer{i}": GOOD for i in range(peers(number))} | ({"it": row} if row else {}))
        family = next(families(Snapshot(1, (), tuple(tracker.ranked())), Health(0)))
        flag = dict(zip(family.series, family.values, strict=True)).get(("web", "it"))
        flags += "-" if flag is None else str(int(flag))
    return flags


def test_a_flag_takes_time_to_rise_and_to_clear():
    assert exported_flags([BAD, BAD, GOOD, BAD, BAD, BAD, GOOD, BAD, GOOD, GOOD]) == "0000011110"


def test_a_host_that_goes_keeps_its_flag_until_it_is_forgotten():
    assert exported_flags([BAD] * 3 + [GONE] * 6 + [GOOD]) == "00111111-0"
    assert exported_flags([GOOD, GONE]) == "0-"


def test_losing_the_feature_that_raised_a_flag_is_no_all_clear():
    assert exported_flags([BAD] * 3 + [NO_CPU] * 4 + [GOOD] * 2) == "001111110"


def test_a_group_that_shrinks_is_no_all_clear():
    assert exported_flags([BAD] * 9, peers=lambda number: 10 if number < 3 else 2) == "00111111-"


def test_hosts_that_come_and_go_leave_nothing_behind():
    tracker = PeerTracker()
    for number in range(50):
        poll(tracker, {f"{number}-{i}": GOOD for i in range(10)})
    assert len(tracker.peers) == 60
    assert [(group.hosts, group.missing_hosts) for group in tracker.groups] == [(10, 50)]

"""Records as bytes, the journal's ring, and the archive's cap."""

import random
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.errors import UserError
from agent.incidents.incident import Incident
from agent.incidents.story import Story
from agent.record.curves import HIGH, LOW, MEAN, Curves, join
from agent.store.archive import Archive, Filed, Summary
from agent.store.journal import JOURNAL_BYTES, PAGE, Entry, Journal
from agent.store.record_format import pack_curves, unpack_curves

SEEDS = st.integers(0, 2**32)
quickly = settings(max_examples=40, deadline=None, derandomize=True)


def random_curves(seed, names=("a", "b\n\udcff", "c")):
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, 200)
    table = rng.normal(size=(5, rows, len(names))) * 10.0 ** rng.integers(-20, 20, len(names))
    table[:, rng.random(table.shape[1:]) < 0.2] = np.nan
    table[[LOW, MEAN, HIGH]] = np.sort(table[:3], axis=0)
    seconds = rng.integers(1, 9000, rows) / 1000
    return Curves((1.8e9 + seconds.cumsum()).round(3), seconds, names, table.astype(np.float32))


@quickly
@given(SEEDS)
def test_packed_curves_keep_their_times_and_four_digits_and_pack_again_without_loss(seed):
    pieces = [random_curves(seed), random_curves(seed + 1, ("x",))]
    unpacked = unpack_curves(packed := pack_curves(pieces))
    for before, after in zip(pieces, unpacked, strict=True):
        assert (after.names, after.times.tolist()) == (before.names, before.times.tolist())
        np.testing.assert_allclose(after.table, before.table, rtol=2e-5)
    assert pack_curves(unpacked) == packed


@quickly
@given(SEEDS)
def test_thinning_keeps_the_extremes_and_any_cut_joins_again(seed):
    curves = random_curves(seed)
    thin, cut = curves.every(60), seed % (len(curves) + 1)
    for plane, extreme in ((LOW, np.fmin), (HIGH, np.fmax)):
        np.testing.assert_equal(
            *(extreme.reduce(each.table[plane], initial=np.nan) for each in (thin, curves))
        )
    assert thin.seconds.sum() == pytest.approx(curves.seconds.sum())
    np.testing.assert_equal(join([curves[cut:], curves, curves[:cut]]).only(curves.names).table, curves.table)


@pytest.mark.parametrize("seed", range(5))
def test_the_journal_keeps_the_newest_entries_in_order_across_restarts_and_torn_pages(tmp_path, seed):
    chance, path, written = random.Random(seed), tmp_path / "journal", []
    journal = Journal(path)
    for _ in range(12):
        entries = [
            Entry(chance.randbytes(chance.randrange(3 * PAGE))) for _ in range(chance.randrange(1, 40))
        ]
        journal.append(entries)
        written += entries
        kept = (journal := Journal(path)).read()
        assert kept[-60:] == written[-60:]
        assert path.stat().st_size == JOURNAL_BYTES
    data = bytearray(path.read_bytes())
    data[data.index(kept[-1].content)] ^= 1
    path.write_bytes(data)
    assert Journal(path).read() == kept[:-1]


def filed(number, kilobytes=100):
    is_grave = number % 10 == 0
    incident = Incident(number, 1.8e9, 2, is_grave, (), (), (), 1.8e9, "recovered", is_grave)
    return Filed(Story(incident, 1), zlib.compress(bytes(1000 * kilobytes), 0))


def size_of(folder):
    return sum(-(-path.stat().st_size // PAGE) * PAGE for path in folder.iterdir())


def test_under_the_cap_all_stay_listed_and_the_mildest_lose_their_curves_first(tmp_path):
    archive = Archive(tmp_path)
    for number in range(1, 101):
        archive.write(filed(number), 2e6)
        assert size_of(tmp_path) <= 2e6
    assert list(archive.summaries()) == list(range(1, 101))
    whole = [number for number in range(1, 101) if archive.read(number).curves == filed(number).curves]
    assert whole == [*range(10, 91, 10), *range(94, 101)]  # Sixteen fit beside the stories.
    assert archive.read(1).story == filed(1).story


def test_a_mild_incident_takes_no_room_from_grave_ones_nor_does_any_from_a_newer_versions(tmp_path):
    archive = Archive(tmp_path)
    archive.path_of(1).write_bytes(b'{"format": 2}\n')
    for number in (*range(10, 101, 10), 101):
        archive.write(filed(number), 1e6)
    assert [
        number for number in archive.numbers()[1:] if archive.read(number).curves != filed(number).curves
    ] == [10, 101]
    assert archive.numbers()[0] == 1


def test_stories_go_too_once_they_take_half_of_the_cap_or_are_too_many(tmp_path, monkeypatch):
    archive = Archive(tmp_path)
    for number in range(1, 101):
        archive.write(filed(number, 20), 2e5)
        assert size_of(tmp_path) <= 2e5
    assert {*range(10, 101, 10), 99} < set(archive.numbers()) < set(range(2, 101))
    monkeypatch.setattr("agent.store.archive.MOST_INCIDENTS", 3)
    archive.write(filed(101), 1e9)
    assert archive.numbers() == [90, 100, 101]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data.replace(b'"format": 1', b'"format": 2'), "it has format 2"),
        (lambda data: data[: data.index(b"\n") + 20], "cut short"),
        (lambda data: b"", "not a usable record"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_and_spoils_no_other(tmp_path, damage, cause):
    archive = Archive(tmp_path)
    for number in (1, 2):
        archive.write(filed(number), 1e9)
    archive.path_of(1).write_bytes(damage(archive.path_of(1).read_bytes()))
    with pytest.raises(UserError, match=rf"1\.rec: .*{cause}"):
        archive.read(1)
    assert archive.summaries()[2] == Summary.of(filed(2).story.incident)

import pytest

from tests.records.kept import KeptTown


@pytest.fixture
def town(tmp_path, monkeypatch):
    return KeptTown(tmp_path, monkeypatch)

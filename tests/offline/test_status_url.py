"""`status --url` against a stand-in, which need not be an agent."""

import json
import subprocess
import sys

import pytest

from tests.offline.test_client import answering
from tests.web.documents import STATUS_OF_0_1_0 as GOOD

FEATURE, INCIDENT = GOOD["features"][0], GOOD["incidents"][0]
MALFORMED = [
    {"status": "normal", "features": [], "incidents": []},
    [],
    None,
    GOOD | {"status": ["normal"]},
    GOOD | {"status": "critical", "incidents": []},
    GOOD | {"status": "maintenance", "maintenance_end": 1e18},
    GOOD | {"score": "low"},
    GOOD | {"score": float("nan")},
    GOOD | {"features": ""},
    GOOD | {"features": [FEATURE] * 20 + [7]},
    GOOD | {"features": [FEATURE | {"value": 10**400}]},
    GOOD | {"features": [FEATURE | {"name": "a" * 10_000}]},
    GOOD | {"incidents": [INCIDENT | {"start": None}]},
    GOOD | {"health": json.loads("[" * 100 + "]" * 100)},
]


@pytest.mark.parametrize("flags", [[], ["--json"]])
@pytest.mark.parametrize("document", MALFORMED)
def test_a_malformed_document_is_unknown(cli, document, flags):
    with answering(json.dumps(document)) as (url, _):
        result = cli("status", "--url", url, *flags, status=3)
    assert (result.out, result.err) == ("", f"hostsigma: {url}: not the status of a hostsigma agent\n")


@pytest.mark.parametrize(("word", "code"), {"normal": 0, "anomaly": 1, "critical": 2, "unknown": 3}.items())
def test_an_older_agent_is_understood(cli, word, code):
    with answering(json.dumps(document := GOOD | {"status": word})) as (url, _):
        assert f"web-1: {word}" in cli("status", "--url", url, status=code).out.lower()
        assert cli("status", "--url", url, "--json", status=code).json == document


def test_no_redirect_is_followed(cli):
    with (
        answering(json.dumps(GOOD)) as (target, seen),
        answering("", 302, [("Location", target)]) as (url, _),
    ):
        assert f"redirects to '{target}'" in cli("status", "--url", url, status=3).err
    assert seen == []


def test_only_http_is_spoken(cli, tmp_path):
    (tmp_path / "api").mkdir()
    (tmp_path / "api/status").write_text(json.dumps(GOOD))
    assert "unknown url type" in cli("status", "--url", tmp_path.as_uri(), status=3).err


def test_nothing_heavy_is_imported():
    with answering(json.dumps(GOOD)) as (url, _):
        command = [sys.executable, "-X", "importtime", "-m", "agent", "status", "--url", url]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "agent.sources.http_get" in imports
    assert "numpy" not in imports

"""The client against a stand-in on loopback, for what a plain Prometheus does not do."""

import json
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import trustme

from agent.errors import UserError
from agent.sources.prometheus import client
from agent.sources.prometheus.client import Prometheus, PrometheusSettings
from tests.programs import free_port, need
from tests.web.documents import STATUS_OF_0_1_0

SERIES = {"metric": {"__name__": "up"}, "values": [[60, "1"], [120, "NaN"], [180, "+Inf"], [240, "3"]]}
GOOD = json.dumps(
    {"status": "success", "warnings": ["partial\x1b"], "data": {"resultType": "matrix", "result": [SERIES]}}
)
SPAN = ["--query", "up", "--start", "60", "--end", "240", "--json"]


@contextmanager
def answering(body=GOOD, status=200, headers=(), context=None, release=None):
    """Gives the address, and a list that fills with each request's Authorization."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers["Authorization"])
            if release:
                release.wait(30)
            with suppress(OSError):
                self.send_response_only(status)
                for header in headers:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http{'s' * bool(context)}://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def test_warnings_are_shown_and_odd_values_are_missing(cli, monkeypatch):
    with answering() as (proxy, proxied), answering() as (url, _):
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "")
        result = cli("inspect", url, *SPAN)
    assert r"warns about up: partial\x1b" in result.err
    assert (result.json["features"]["up"]["missing_share"], proxied) == (0.5, [])


def test_credentials_go_over_verified_tls_only(cli):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    Path("secret").write_text("s3cret\n")
    with answering(context=context) as (url, seen):
        assert (
            "CERTIFICATE_VERIFY_FAILED"
            in cli("inspect", url, *SPAN, "--bearer-token-file", "secret", status=1).err
        )
        cli("inspect", url, *SPAN, "--ca-file", "ca.pem", "--bearer-token-file", "secret")
        cli("inspect", url, *SPAN, "--ca-file", "ca.pem", "--username", "me", "--password-file", "secret")
    assert seen == ["Bearer s3cret", "Basic bWU6czNjcmV0"]


def serving_as(issuer):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    issuer.issue_cert("127.0.0.1").configure_cert(context)
    return context


def test_an_intermediate_ca_vouches_for_its_own_servers_and_no_others(cli):
    root = trustme.CA()
    ours, sibling = root.create_child_ca(), root.create_child_ca()
    ours.cert_pem.write_to_path("ca.pem")
    for issuer, status in (ours, 0), (sibling, 1), (root, 1):
        with answering(context=serving_as(issuer)) as (url, _):
            told = cli("inspect", url, *SPAN, "--ca-file", "ca.pem", status=status).err
        assert ("CERTIFICATE_VERIFY_FAILED" in told) == bool(status)


def test_a_private_ca_need_not_state_its_key_usage(cli, monkeypatch):
    Path("bare.cnf").write_text("[req]\ndistinguished_name=req\n")
    options = "-config bare.cnf -subj /CN=private -addext basicConstraints=critical,CA:TRUE"
    options += " -addext subjectKeyIdentifier=hash -newkey rsa:2048 -nodes -keyout ca.key -out ca.pem"
    subprocess.run([need("openssl"), "req", "-x509", *options.split()], check=True, capture_output=True)
    context = serving_as(trustme.CA.from_pem(Path("ca.pem").read_bytes(), Path("ca.key").read_bytes()))
    with answering(context=context) as (url, _):
        assert "up" in cli("inspect", url, *SPAN, "--ca-file", "ca.pem").json["features"]
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    with answering(json.dumps(STATUS_OF_0_1_0), context=context) as (url, _):
        assert "web-1: normal" in cli("status", "--url", url).out


@pytest.mark.parametrize("is_partial", [False, True])
def test_a_partial_answer_is_noted(cli, is_partial):
    """Checked against VictoriaMetrics's query_range_response.qtpl."""
    body = json.dumps(json.loads(GOOD) | {"warnings": [], "infos": ["a hint"], "isPartial": is_partial})
    Path("saved.json").write_text(body)
    with answering(body) as (url, _):
        for told in cli("replay", url, *SPAN[:-1]).err, cli("replay", "saved.json").err:
            assert ("partial" in told, "a hint" in told) == (is_partial, True)


def test_a_remote_server_is_asked_through_the_proxy(cli, monkeypatch):
    with answering() as (proxy, proxied):
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "")
        cli("inspect", "http://prometheus.invalid", *SPAN)
    assert proxied == [None]


def test_credentials_follow_no_redirect_and_are_never_shown(cli):
    Path("secret").write_text("s3cret")
    with answering() as (target, seen), answering("", 302, [("Location", target)]) as (url, _):
        assert (
            f"redirects to '{target}'"
            in cli("inspect", url, *SPAN, "--bearer-token-file", "secret", status=1).err
        )
        Path("secret").write_text("s3cret\nmore")
        told = cli("inspect", target, *SPAN, "--bearer-token-file", "secret", status=1).err
        told += cli("inspect", target.replace("//", "//me:s3cret@"), *SPAN, status=1).err
    assert (seen, "s3cret" in told) == ([], False)


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (502, "<h1>Bad Gateway</h1>", "HTTP 502: '<h1>Bad Gateway"),
        (206, GOOD, "HTTP 206"),
        (401, "Unauthorized", "check the bearer token"),
        (200, "<html>", "not valid JSON"),
        (200, "[" * 100_000, "nested too deeply"),
        (200, GOOD.replace('"3"', '"three"'), "not a reply"),
        (200, " " * 2**21, "over 1 MiB"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_answer_gets_a_clear_error(monkeypatch, status, body, cause):
    monkeypatch.setattr(client, "MAX_REPLY_BYTES", 2**20)
    with answering(body, status) as (url, _), pytest.raises(UserError, match=cause):
        Prometheus(PrometheusSettings(url)).query("up")


@pytest.mark.parametrize(
    "refusal",
    [
        "exceeded maximum resolution of 11,000 points per timeseries",
        "rpc error: code = Code(422) desc = exceeded chunks limit: limit 30 exceeded",
        "the query exceeded the maximum number of chunks (limit: 30 chunks) (err-mimir-max-chunks-per-query)",
        "the total query time range exceeds the limit (err-mimir-max-total-query-length)",
    ],
)
def test_a_servers_limit_makes_the_pages_shorter(refusal):
    body = json.dumps({"status": "error", "error": refusal})
    with answering(body, 422) as (url, seen), pytest.raises(UserError, match=refusal[:10]):
        list(Prometheus(PrometheusSettings(url)).query_range("up", 1, 64, 1))
    assert len(seen) == 3  # For 64 points, 8 and 1.


def test_a_silent_or_absent_server():
    with answering(release=(release := threading.Event())) as (url, _):
        with pytest.raises(UserError, match=r"no whole answer within 0\.1s"):
            Prometheus(PrometheusSettings(url, timeout=0.1)).query("up")
        release.set()
    with pytest.raises(UserError, match="refused"):
        Prometheus(PrometheusSettings(f"http://127.0.0.1:{free_port()}")).query("up")

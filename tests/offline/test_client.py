"""The client against a stand-in on loopback, for what a plain Prometheus does not do."""

import json
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import trustme

from agent.errors import UserError
from agent.sources.prometheus import client
from agent.sources.prometheus.client import Prometheus, PrometheusSettings
from tests.programs import free_port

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


def test_a_silent_or_absent_server():
    with answering(release=(release := threading.Event())) as (url, _):
        with pytest.raises(UserError, match=r"no whole answer within 0\.1s"):
            Prometheus(PrometheusSettings(url, timeout=0.1)).query("up")
        release.set()
    with pytest.raises(UserError, match="refused"):
        Prometheus(PrometheusSettings(f"http://127.0.0.1:{free_port()}")).query("up")

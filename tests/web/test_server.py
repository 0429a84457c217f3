import base64
import gzip
import http.client
import os
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from urllib.parse import urlsplit

import bcrypt
import psutil
import pytest
import trustme

from agent.errors import ConfigError
from agent.web.access import Access
from agent.web.routes import Response, Route, health_routes
from agent.web.server import MAX_CONNECTIONS, Server
from agent.web.settings import ServerSettings, TlsSettings
from tests.agents import HOSTSIGMA, parse_metrics, running_agent
from tests.programs import need

BODY = b"x 1\n" * 1000
ROUTES = {
    "/": Route(lambda _: Response(b"page")),
    "/metrics": Route(lambda _: Response(BODY), "scrapers"),
    "/broken": Route(lambda _: 1 / 0),
    **health_routes(is_healthy=lambda: True, is_ready=lambda: False),
}
LOOPBACK = ServerSettings("127.0.0.1:0")


@contextmanager
def serving(**keys):
    with Server(replace(LOOPBACK, **keys), ROUTES) as server:
        yield server


def connect(server, context=None, source="127.0.0.1"):
    kind = http.client.HTTPSConnection if context else http.client.HTTPConnection
    options = {"context": context} if context else {}
    return kind(urlsplit(server.url).netloc, timeout=10, source_address=(source, 0), **options)


def ask(connection, path, method="GET", **headers):
    connection.request(method, path, headers={key.replace("_", "-"): text for key, text in headers.items()})
    response = connection.getresponse()
    return response.status, response.read()


def raw_status(server, request):
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 10) as line:
        line.sendall(request.encode())
        return int(line.recv(12)[9:])


def basic(credentials):
    return f"Basic {base64.b64encode(credentials.encode()).decode()}"


def hashed(password):
    return bcrypt.hashpw(password.encode(), bcrypt.gensalt(4)).decode().replace("$2b$", "$2y$")


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def tls(authority, tmp_path):
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "key.pem")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return TlsSettings(tmp_path / "cert.pem", tmp_path / "key.pem")


def client(authority, certificate=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(context)
    if certificate:
        certificate.configure_cert(context)
    return context


def test_one_connection_serves_many_requests():
    with serving() as server:
        connection = connect(server)
        assert ask(connection, "/metrics?x=1") == (200, BODY)
        first = connection.sock
        assert gzip.decompress(ask(connection, "/metrics", Accept_Encoding="gzip")[1]) == BODY
        assert ask(connection, "/metrics", "HEAD") == (200, b"")
        paths = {"/-/healthy": 200, "/-/ready": 503, "/other": 404, "/static/../x": 404, "/broken": 500}
        assert {path: ask(connection, path)[0] for path in paths} == paths
        assert connection.sock is first
        assert ask(connection, "/", "POST")[0] == 405


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (b"GET /" + b"a" * 20_000, b"431"),
        (b"GET / HTTP/1.1\r\n" + (b"A: " + b"a" * 999 + b"\r\n") * 20, b"431"),
        (b"GET / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", b"413"),
        (b"\x16\x03\x01 not http at all\r\n\r\n", b"400"),
    ],
    ids=["line", "headers", "body", "noise"],
)
def test_an_oversized_or_malformed_request_is_refused_without_waiting_for_its_end(request_bytes, status):
    with serving() as server, socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 10) as line:
        line.sendall(request_bytes)
        assert line.recv(12) == b"HTTP/1.1 " + status
        assert ask(connect(server), "/")[0] == 200


def test_without_authentication_the_page_is_for_this_host_only():
    with serving() as server:
        assert ask(connect(server), "/", Host="localhost:8080")[0] == 200
        paths = {"/": 403, "/metrics": 200, "/-/healthy": 200}
        assert {path: ask(connect(server), path, Host="rebound.example")[0] for path in paths} == paths


@pytest.mark.parametrize(
    "header",
    [
        *("X-Forwarded-For", "forwarded", "X-Forwarded-Proto", "X-Forwarded-Host", "Via", "X-Real-IP"),
        *("True-Client-IP", "CF-Ray", "X-Original-URI", "X-Envoy-External-Address", "Tailscale-User-Login"),
    ],
)
@pytest.mark.parametrize("value", ["127.0.0.1", ""])
def test_a_request_through_a_proxy_is_not_local(header, value):
    with serving() as server:
        paths = {"/": 403, "/metrics": 200, "/-/healthy": 200}
        assert {path: ask(connect(server), path, **{header: value})[0] for path in paths} == paths


def test_a_proxy_that_adds_no_header_is_known_by_its_version_or_its_name():
    with serving() as server:
        name, port = socket.gethostname(), urlsplit(server.url).port
        requests = {
            f"HTTP/1.0\r\nHost: 127.0.0.1:{port}": 403,
            "HTTP/1.1\r\nHost: 192.0.2.7": 403,
            "HTTP/1.1\r\nHost: localhost\r\nHost: public.example": 403,
            f"HTTP/1.1\r\nHost: {name}:8080": 200 if name == "localhost" else 403,
            f"HTTP/1.1\r\nHost: {name}:{port}": 200,
            "HTTP/1.1\r\nHost: [::1]:80\r\nReferer: x\r\nOrigin: x\r\nSec-Fetch-Site: none": 200,
            "HTTP/1.1\r\nHost: localhost\r\nA : b\r\nX-Forwarded-For: 192.0.2.7": 400,
            "HTTP/1.1\r\nHost: localhost\r\nA: b\r\r\nX-Forwarded-For: 192.0.2.7": 400,
        }
        assert {text: raw_status(server, f"GET / {text}\r\n\r\n") for text in requests} == requests


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root to make a network namespace")
def test_on_every_interface_another_address_gets_only_metrics_and_health(tmp_path):
    if os.system(f"{need('unshare')} --net true"):
        pytest.skip("needs a network namespace")
    ip = need("ip")
    script = f'{ip} link set lo up && {ip} address add 192.0.2.1/32 dev lo && exec "$@"'
    launcher = ["unshare", "--net", "sh", "-c", script, "sh", *HOSTSIGMA]
    with running_agent(tmp_path, {}, listen=":80", launcher=launcher) as agent:

        def status_of(host, path):
            script = f"import http.client as h; c = h.HTTPConnection({host!r}); c.request('GET', {path!r})"
            inside = [need("nsenter"), "--net", f"--target={agent.process.pid}", sys.executable, "-c"]
            return int(subprocess.check_output([*inside, f"{script}; print(c.getresponse().status)"]))

        paths = {"/metrics": 200, "/-/ready": 200, "/": 403, "/api/status": 403, "/api/history": 403}
        paths |= dict.fromkeys(
            ["/title", "/incidents", "/incidents/1", "/incidents/1.csv", "/api/incidents/1"], 403
        )
        assert {path: status_of("192.0.2.1", path) for path in paths} == paths
        assert status_of("127.0.0.1", "/api/status") == 200


def test_passwords_and_tokens(tmp_path):
    (tmp_path / "token").write_text("t0ken\n")
    with serving(basic_auth_users={"ops": hashed("pä:ss")}, bearer_token_file=tmp_path / "token") as server:
        connection = connect(server)
        for good in (basic("ops:pä:ss"), basic("ops:pä:ss"), "bearer t0ken", basic("anyone:t0ken")):
            assert ask(connection, "/", Authorization=good, Host="any.example")[0] == 200
        wrong = [basic("ops:"), basic("eve:pä:ss"), basic("ops:" + "x" * 999), basic("ops:pä:ss\0x")]
        for bad in (*wrong, "", "Bearer", "Bearer t0ke", "Bearer é", "Basic é", "Basic a", "t0ken"):
            assert ask(connection, "/metrics", Authorization=bad)[0] == 401, bad
        assert ask(connection, "/-/healthy")[0] == 200
        assert ask(connection, "/", Authorization="Bearer t0ken", X_Forwarded_For="192.0.2.7")[0] == 200


def test_client_certificates_and_their_withdrawal(authority, tls, tmp_path):
    verifying = {"client_ca_file": tmp_path / "ca.pem", "client_auth_type": "RequireAndVerifyClientCert"}
    strict = replace(tls, **verifying, client_allowed_sans=("prometheus.example",))
    with serving(tls_server_config=tls) as server:
        earlier = connect(server, client(authority))
        assert ask(earlier, "/metrics")[0] == 200
        server.admit_by(server.access_for(replace(LOOPBACK, tls_server_config=strict)))
        known, other = (
            client(authority, authority.issue_cert(f"{x}.example")) for x in ("prometheus", "other")
        )
        assert ask(connect(server, known), "/", Host="any.example")[0] == 200
        assert ask(connect(server, other), "/metrics")[0] == 403
        forged = client(authority, trustme.CA().issue_cert("prometheus.example"))
        for refused in (
            earlier,
            connect(server),
            connect(server, client(authority)),
            connect(server, forged),
        ):
            with pytest.raises((OSError, http.client.HTTPException)):
                ask(refused, "/metrics")


def test_an_intermediate_ca_admits_its_own_clients_and_no_others(authority, tls, tmp_path):
    ours, sibling = authority.create_child_ca(), authority.create_child_ca()
    ours.cert_pem.write_to_path(path := tmp_path / "clients.pem")
    tls = replace(tls, client_ca_file=path, client_auth_type="RequireAndVerifyClientCert")
    with serving(tls_server_config=tls) as server:
        assert ask(connect(server, client(authority, ours.issue_cert("a.example"))), "/")[0] == 200
        for issuer in (sibling, authority):
            certificate = issuer.issue_cert("a.example")
            certificate.cert_chain_pems.append(ours.cert_pem)
            with pytest.raises((OSError, http.client.HTTPException)):
                ask(connect(server, client(authority, certificate)), "/metrics")


def test_a_reload_drops_no_protection(tls, tmp_path):
    (token := tmp_path / "token").write_text("t0ken")
    verifying = replace(
        tls, client_ca_file=tmp_path / "ca.pem", client_auth_type="RequireAndVerifyClientCert"
    )
    named = replace(verifying, client_allowed_sans=("a.example",))
    for before, after, lost in [
        ({"basic_auth_users": {"ops": hashed("pass")}}, {}, "password or token"),
        ({"bearer_token_file": token, "tls_server_config": tls}, {"tls_server_config": tls}, "or token"),
        ({"bearer_token_file": token, "tls_server_config": tls}, {"bearer_token_file": token}, "TLS"),
        ({"tls_server_config": verifying}, {"tls_server_config": tls}, "client certificate"),
        ({"tls_server_config": named}, {"tls_server_config": verifying}, "client_allowed_sans"),
        ({"tls_server_config": replace(tls, min_version="TLS13")}, {"tls_server_config": tls}, "TLS13"),
    ]:
        with serving(**before) as server, pytest.raises(ConfigError, match=f"{lost}; that needs a restart"):
            server.access_for(replace(LOOPBACK, **after))


def test_a_reload_withdraws_a_password_or_a_token(tmp_path):
    (token := tmp_path / "token").write_text("t0ken")
    credentials = (basic("ops:old"), "Bearer t0ken", basic("ops:new"))
    with serving(basic_auth_users={"ops": hashed("old")}, bearer_token_file=token) as server:
        connection = connect(server)
        assert [ask(connection, "/", Authorization=one)[0] for one in credentials] == [200, 200, 401]
        server.admit_by(server.access_for(replace(LOOPBACK, basic_auth_users={"ops": hashed("new")})))
        assert [ask(connection, "/", Authorization=one)[0] for one in credentials] == [401, 401, 200]


def test_a_half_written_config_leaves_the_agent_locked(tmp_path):
    (tmp_path / "token").write_text("t0ken")
    whole = "sampling: {interval: 50ms}\nweb:\n  bearer_token_file: token\n"
    with running_agent(tmp_path, whole) as agent:
        for text in (whole.partition("web")[0], whole.partition("  bearer")[0], ""):
            agent.reload(text)
            assert ask(connect(agent), "/metrics")[0] == 401
        assert "never drops the need for a password or token" in agent.log


def test_a_host_that_is_out_of_threads_is_still_scraped(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    with serving() as server, ExitStack() as held:
        monkeypatch.setattr(threading.Thread, "start", refuse)
        for _ in range(20):
            held.enter_context(socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 10))
            assert ask(connect(server), "/metrics") == (200, BODY)


def test_bad_files_are_named(authority, tls, tmp_path):
    authority.issue_cert("other").private_key_pem.write_to_path(tmp_path / "other.pem")
    (tmp_path / "empty").touch()
    for keys, cause in [
        ({"tls_server_config": replace(tls, key_file=tmp_path / "other.pem")}, "not the certificate's"),
        ({"tls_server_config": replace(tls, key_file=tmp_path / "empty")}, "empty: not PEM"),
        ({"tls_server_config": replace(tls, cert_file=tmp_path / "absent")}, "absent and .*No such file"),
        ({"bearer_token_file": tmp_path / "empty"}, "must hold one word"),
    ]:
        with pytest.raises(ConfigError, match=cause):
            Access(replace(LOOPBACK, **keys))


@pytest.mark.parametrize("secure", [False, True])
def test_200_idle_and_slow_connections_harm_nothing(authority, tls, tmp_path, secure):
    files = {"cert_file": str(tls.cert_file), "key_file": str(tls.key_file)}
    config = {"web": {"tls_server_config": files if secure else None}}
    context = client(authority) if secure else None
    with running_agent(tmp_path, config) as agent, ExitStack() as held:
        process, prometheus = psutil.Process(agent.process.pid), connect(agent, context, source="127.0.0.2")
        ask(prometheus, "/metrics")
        threads, descriptors = process.num_threads(), process.num_fds()
        for number in range(200):
            line = held.enter_context(socket.create_connection(("127.0.0.1", urlsplit(agent.url).port), 10))
            with suppress(OSError):
                if secure and number % 3 == 0:
                    line = held.enter_context(context.wrap_socket(line, server_hostname="127.0.0.1"))
                line.sendall(b"GET /metrics HTTP/1.1\r\nA: " if number % 3 == 0 else b"\x16" * (number % 2))
        assert ask(connect(agent, context), "/metrics")[0] == 200
        assert process.num_threads() <= threads + MAX_CONNECTIONS + 2
        assert process.num_fds() <= descriptors + MAX_CONNECTIONS + 2
        # The other client has kept its connection.
        assert parse_metrics(ask(prometheus, "/metrics")[1].decode())["hostsigma_missed_ticks_total"] == 0

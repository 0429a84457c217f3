"""Servers that never finish an answer, yet never fall silent."""

import socket
import threading
from contextlib import contextmanager, suppress

import pytest

from agent.cli import asking

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
DRIPS = {
    "handshake": ("https", b"\x16\x03\x03\x40\x00", b"\x02"),
    "status line": ("http", b"HTTP/1.1 200 ", b"O"),
    "header": ("http", OK + b"A: ", b"a"),
    "continue": ("http", b"", b"HTTP/1.1 100 Continue\r\n\r\n"),
    "body": ("http", OK + b"\r\n", b" "),
    "chunk size": ("http", CHUNKED, b"0"),
    "chunks": ("http", CHUNKED, b"1\r\n \r\n"),
    "trailers": ("http", CHUNKED + b"0\r\n", b"A: a\r\n"),
}
SPAN = ["--query", "up", "--start", "60", "--end", "240"]


@contextmanager
def dripping(scheme, start, drop):
    """Drips for 10 s, and fails the test unless the client has hung up by then."""
    hung_up = threading.Event()

    def drip():
        with listener.accept()[0] as line:
            line.recv(2**16)
            with suppress(OSError):
                line.sendall(start)
                for _ in range(500):
                    hung_up.wait(0.02)
                    line.sendall(drop)
                return
            hung_up.set()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=drip, daemon=True)).start()
        yield f"{scheme}://127.0.0.1:{listener.getsockname()[1]}"
        thread.join(30)
    assert hung_up.is_set()


@pytest.mark.parametrize("stage", DRIPS)
def test_the_timeout_covers_the_whole_answer(cli, stage):
    with dripping(*DRIPS[stage]) as url:
        assert "no whole answer within 0.5s" in cli("replay", url, *SPAN, "--timeout", "500ms", status=1).err


def test_status_has_a_timeout_too(cli, monkeypatch):
    monkeypatch.setattr(asking, "TIMEOUT_SECONDS", 0.5, raising=False)
    with dripping(*DRIPS["header"]) as url:
        assert "no whole answer within 0.5s" in cli("status", "--url", url, status=3).err


def test_the_timeout_covers_the_lookup_of_a_name(cli, monkeypatch):
    def look_up(*_):
        done.wait(10)
        raise socket.gaierror("the lookup was waited for")

    done = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    told = cli("replay", "http://localhost:1", *SPAN, "--timeout", "100ms", status=1).err
    done.set()
    assert "no whole answer within 0.1s" in told

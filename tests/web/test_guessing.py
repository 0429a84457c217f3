"""A crowd of wrong passwords. Hashes are held and counted rather than timed."""

import threading
from contextlib import ExitStack, closing
from dataclasses import replace
from types import SimpleNamespace

import bcrypt
import pytest

from tests.programs import wait_until
from tests.web.test_server import LOOPBACK, ask, basic, connect, hashed, serving

USERS = {"ops": hashed("right")}


@pytest.fixture
def hashing(monkeypatch):
    """The passwords that were hashed, in order. No hash ends while `may_end` is clear."""
    state, check = SimpleNamespace(passwords=[], may_end=threading.Event()), bcrypt.checkpw

    def held(password, stored):
        state.passwords.append(password.decode())
        state.may_end.wait(60)
        return check(password, stored)

    monkeypatch.setattr(bcrypt, "checkpw", held)
    state.may_end.set()
    earlier = set(threading.enumerate())
    yield state
    state.may_end.set()
    for thread in set(threading.enumerate()) - earlier:  # Or a last guess would be hashed in the next test.
        thread.join(60)


def send(held, server, password, source="127.0.0.1"):
    connection = held.enter_context(closing(connect(server, source=source)))
    connection.request("GET", "/metrics", headers={"Authorization": basic(f"ops:{password}")})
    return connection


def guess(held, server, hashing, count):
    hashing.may_end.clear()
    send(held, server, "first guess")
    wait_until(lambda: "first guess" in hashing.passwords)
    for number in range(count - 1):
        send(held, server, f"guess {number}")


def wait_until_queued(server, connection):
    waiting = server.connections._waiting
    wait_until(lambda: connection.sock.getsockname() in [line.getpeername() for line in list(waiting)])


def test_a_token_or_a_known_password_waits_for_no_hash(hashing, tmp_path):
    (token := tmp_path / "token").write_text("t0ken")
    keys = {"basic_auth_users": USERS, "bearer_token_file": token}
    with serving(**keys) as server, ExitStack() as held:
        assert send(held, server, "right").getresponse().status == 200
        server.admit_by(server.access_for(replace(LOOPBACK, **keys)))
        guess(held, server, hashing, 300)
        for credentials in ("Bearer t0ken", basic("ops:right")):
            assert ask(connect(server), "/metrics", Authorization=credentials)[0] == 200
        assert hashing.passwords == ["right", "first guess"]


@pytest.mark.parametrize(("source", "later_guesses"), [("127.0.0.1", 0), ("127.0.0.2", 100)])
def test_a_new_password_is_hashed_before_the_crowds(hashing, source, later_guesses):
    with serving(basic_auth_users=USERS) as server, ExitStack() as held:
        guess(held, server, hashing, 300)
        scrape = send(held, server, "right", source)
        for number in range(later_guesses):
            send(held, server, f"later guess {number}")
        assert ask(connect(server), "/-/healthy")[0] == 200
        wait_until_queued(server, scrape)
        hashing.may_end.set()
        assert scrape.getresponse().status == 200
        assert hashing.passwords[:2] == ["first guess", "right"]


def test_a_wrong_password_is_hashed_once(hashing):
    with serving(basic_auth_users=USERS) as server, ExitStack() as held:
        assert [send(held, server, "stale").getresponse().status for _ in range(3)] == [401] * 3
    assert hashing.passwords == ["stale"]

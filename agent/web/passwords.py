"""Checking passwords against their bcrypt hashes, which is slow by design."""

import hashlib
from collections import deque
from collections.abc import Mapping
from contextlib import AbstractContextManager

BCRYPT_BYTES = 72  # It ignores the rest of a password.
REMEMBERED_WRONG = 1024


class Passwords:
    """Answers are remembered, so that a client that repeats a password, right or wrong, costs one hash."""

    def __init__(self, users: Mapping[str, str]) -> None:
        self._users = {user.encode(): hashed.encode() for user, hashed in users.items()}
        self._right: set[bytes] = set()
        self._wrong: deque[bytes] = deque(maxlen=REMEMBERED_WRONG)

    def admits(self, user: bytes, password: bytes, turn: AbstractContextManager[None]) -> bool:
        """Hashes only within `turn`."""
        password = password[:BCRYPT_BYTES]
        digest = hashlib.sha256(user + b":" + password).digest()
        if self._users and not self._knows(digest):
            with turn:
                if not self._knows(digest):  # An earlier turn may have had the same one.
                    (self._right.add if self._matches(user, password) else self._wrong.append)(digest)
        return digest in self._right

    def _knows(self, digest: bytes) -> bool:
        return digest in self._right or digest in self._wrong

    def _matches(self, user: bytes, password: bytes) -> bool:
        import bcrypt

        # An unknown user takes as long as a known one.
        hashed = self._users.get(user) or next(iter(self._users.values()))
        return b"\0" not in password and bcrypt.checkpw(password, hashed) and user in self._users

"""Who may connect, and who may see more than the metrics."""

import base64
import hashlib
import hmac
import ipaddress
import socket
import ssl
import threading
from pathlib import Path
from urllib.parse import urlsplit

from agent.errors import ConfigError
from agent.web.settings import ServerSettings, TlsSettings

MAX_TOKEN_BYTES = 4096
BCRYPT_BYTES = 72  # It ignores the rest of a password.


class Access:
    """Reads the files that the settings name, so a fault in them shows before anything is served."""

    def __init__(self, settings: ServerSettings) -> None:
        self._tls = settings.tls_server_config
        self.tls_context = _tls_context(self._tls) if self._tls else None
        self._token = _read_token(settings.bearer_token_file) if settings.bearer_token_file else None
        self._users = {user.encode(): hashed.encode() for user, hashed in settings.basic_auth_users.items()}
        self.challenge = 'Basic realm="hostsigma"' if self._users or self._token else None
        self._verified: set[bytes] = set()
        self._hashing = threading.Lock()

    def admits_certificate(self, connection: ssl.SSLSocket) -> bool:
        if not (self._tls and self._tls.client_allowed_sans):
            return True
        names = (connection.getpeercert() or {}).get("subjectAltName", ())
        return any(name[1] in self._tls.client_allowed_sans for name in names)

    def admits(self, authorization: str) -> bool:
        if not self.challenge:
            return True
        scheme, _, credentials = authorization.strip().partition(" ")
        if scheme.lower() == "bearer":
            return self._is_token(credentials.strip().encode("latin-1"))
        try:
            user, _, password = base64.b64decode(credentials).partition(b":")
        except ValueError:
            return False
        # A browser cannot send a bearer token, so the token also serves as any user's password.
        return scheme.lower() == "basic" and (self._is_token(password) or self._is_password(user, password))

    def trusts(self, peer: str, host_header: str) -> bool:
        """Whether an admitted client may see the page, which names processes."""
        if self.challenge or (self._tls and self._tls.client_ca_file):
            return True
        try:
            host = urlsplit(f"//{host_header}").hostname or "localhost"
            # Any web site can point its own name at 127.0.0.1 and so read us through a local browser.
            if host not in ("localhost", socket.gethostname().lower()):
                ipaddress.ip_address(host)
            return ipaddress.ip_address(peer.removeprefix("::ffff:")).is_loopback
        except ValueError:
            return False

    def _is_token(self, token: bytes) -> bool:
        return self._token is not None and hmac.compare_digest(token, self._token)

    def _is_password(self, user: bytes, password: bytes) -> bool:
        if not self._users:
            return False
        import bcrypt

        password = password[:BCRYPT_BYTES]
        if (digest := hashlib.sha256(user + b":" + password).digest()) in self._verified:
            return True
        # Hashing is slow by design: guesses get one core at most, and do not queue for long.
        if not self._hashing.acquire(timeout=5):
            return False
        try:
            # An unknown user takes as long as a known one.
            hashed = self._users.get(user) or next(iter(self._users.values()))
            if bcrypt.checkpw(password, hashed) and user in self._users and b"\0" not in password:
                self._verified.add(digest)
        finally:
            self._hashing.release()
        return digest in self._verified


def _read_token(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            token = file.read(MAX_TOKEN_BYTES + 1).strip()
    except OSError as error:
        raise ConfigError(f"web.bearer_token_file: {path}: {error.strerror}") from None
    if not (0 < len(token) < MAX_TOKEN_BYTES and token.isascii() and len(token.split()) == 1):
        raise ConfigError(f"web.bearer_token_file: {path}: must hold one word of ASCII, under 4 KiB")
    return token


def _tls_context(tls: TlsSettings) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3 if tls.min_version == "TLS13" else ssl.TLSVersion.TLSv1_2
    files = f"{tls.cert_file} and {tls.key_file}"
    try:
        context.load_cert_chain(tls.cert_file, tls.key_file, password="")  # Never prompt for one.
        if tls.client_ca_file:
            files = str(tls.client_ca_file)
            context.load_verify_locations(tls.client_ca_file)
            context.verify_mode = ssl.CERT_REQUIRED
    except ssl.SSLError as error:
        mismatch = error.reason == "KEY_VALUES_MISMATCH"
        cause = "the key is not the certificate's" if mismatch else "not PEM, or locked with a passphrase"
        raise ConfigError(f"web.tls_server_config: {files}: {cause}") from None
    except OSError as error:
        raise ConfigError(f"web.tls_server_config: {files}: {error.strerror}") from None
    return context

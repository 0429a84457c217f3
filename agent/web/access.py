"""Who is admitted: by certificate, token or password."""

import base64
import hmac
import ssl
from contextlib import AbstractContextManager
from pathlib import Path

from agent.errors import ConfigError
from agent.web.passwords import Passwords
from agent.web.settings import ServerSettings, TlsSettings

MAX_TOKEN_BYTES = 4096


class Access:
    """Reads the files that the settings name, so a fault in them shows before anything is served."""

    def __init__(self, settings: ServerSettings, earlier: Access | None = None) -> None:
        self.settings, self._tls, users = settings, settings.tls_server_config, settings.basic_auth_users
        self.tls_context = _tls_context(self._tls) if self._tls else None
        self._token = _read_token(settings.bearer_token_file) if settings.bearer_token_file else None
        self._passwords: Passwords = (
            earlier._passwords if earlier and earlier.settings.basic_auth_users == users else Passwords(users)
        )
        self.challenge = 'Basic realm="hostsigma"' if users or self._token else None
        self.authenticates = bool(self.challenge or (self._tls and self._tls.client_ca_file))

    def admits_certificate(self, connection: ssl.SSLSocket) -> bool:
        if not (self._tls and self._tls.client_allowed_sans):
            return True
        names = (connection.getpeercert() or {}).get("subjectAltName", ())
        return any(name[1] in self._tls.client_allowed_sans for name in names)

    def admits(self, authorization: str, turn_to_hash: AbstractContextManager[None]) -> bool:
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
        return scheme.lower() == "basic" and (
            self._is_token(password) or self._passwords.admits(user, password, turn_to_hash)
        )

    def _is_token(self, token: bytes) -> bool:
        return self._token is not None and hmac.compare_digest(token, self._token)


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
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # The CA need not be a root.
    except ssl.SSLError as error:
        mismatch = error.reason == "KEY_VALUES_MISMATCH"
        cause = "the key is not the certificate's" if mismatch else "not PEM, or locked with a passphrase"
        raise ConfigError(f"web.tls_server_config: {files}: {cause}") from None
    except OSError as error:
        raise ConfigError(f"web.tls_server_config: {files}: {error.strerror}") from None
    return context

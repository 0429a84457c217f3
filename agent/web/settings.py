"""Where to listen and whom to admit. The keys for TLS and passwords are those of Prometheus's exporters."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from agent.schema import MINUTE, Duration, Secret, SettingError

DEFAULT_LISTEN = "127.0.0.1:19973"
_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]+(?:%\w+)?)\]|((?:[\w-]{1,63}\.?)*+)):([0-9]{1,5})", re.ASCII)
_BCRYPT = re.compile(r"\$2[aby]\$(0[4-9]|1[0-6])\$[./A-Za-z0-9]{21}[.Oeu][./A-Za-z0-9]{31}")


def split_address(text: str) -> tuple[str, int]:
    """An empty host means every interface. Raises ValueError."""
    if not (match := _ADDRESS.fullmatch(text.strip())) or int(match[3]) > 65535:
        raise ValueError("not HOST:PORT, such as 127.0.0.1:19973, [::1]:19973 or :19973")
    return match[1] or match[2], int(match[3])


@dataclass(frozen=True)
class TlsSettings:
    cert_file: Path
    key_file: Path
    client_ca_file: Path | None = None
    client_auth_type: Literal["NoClientCert", "RequireAndVerifyClientCert"] = "NoClientCert"
    client_allowed_sans: tuple[str, ...] = ()
    min_version: Literal["TLS12", "TLS13"] = "TLS12"

    def __post_init__(self) -> None:
        verifies = self.client_auth_type == "RequireAndVerifyClientCert"
        if verifies and not self.client_ca_file:
            raise SettingError("needs client_ca_file to verify clients against", "client_auth_type")
        for key in ("client_ca_file", "client_allowed_sans"):
            if getattr(self, key) and not verifies:
                raise SettingError(
                    "admits anyone without `client_auth_type: RequireAndVerifyClientCert`", key
                )


@dataclass(frozen=True)
class ServerSettings:
    listen: str = DEFAULT_LISTEN
    tls_server_config: TlsSettings | None = None
    basic_auth_users: Mapping[str, Secret] = field(default_factory=dict)
    bearer_token_file: Path | None = None

    def __post_init__(self) -> None:
        try:
            split_address(self.listen)
        except ValueError as error:
            raise SettingError(str(error), "listen") from None
        for user, hashed in self.basic_auth_users.items():
            if not _BCRYPT.fullmatch(hashed):
                cause = "not a bcrypt hash of cost 4 to 16; make one with `htpasswd -nBC 10 ''`"
                raise SettingError(cause, "basic_auth_users", user)

    def protections(self) -> list[str]:
        """Those that are on, by their names in a message."""
        tls = self.tls_server_config
        settings = {
            "the need for a password or token": self.basic_auth_users or self.bearer_token_file,
            "TLS": tls,
            "the need for a client certificate": tls and tls.client_ca_file,
            "client_allowed_sans": tls and tls.client_allowed_sans,
            "min_version: TLS13": tls and tls.min_version == "TLS13",
        }
        return [name for name, is_on in settings.items() if is_on]


@dataclass(frozen=True)
class WebSettings(ServerSettings):
    flag_hold: Duration = 2 * MINUTE  # The shortest time that a flag stays up, so that a scrape sees it.
    export_process_names: bool = False

"""Whether a request was made on this host. A proxy's requests come from loopback too, and were not."""

import ipaddress
import re
import socket
from email.message import Message
from urllib.parse import urlsplit

# Forwarded, X-Forwarded-For, X-Real-IP, X-Original-URI, Via and their kin, and the marks of single products.
_PROXY_HEADER = re.compile(
    r"forward|proxy|remote|original|client|[-_]ip$|^(via|cdn-loop|x-request-id|x-scheme)$"
    r"|^(cf|ngrok|tailscale|x-amzn|x-envoy|x-varnish)\b",
    re.IGNORECASE,
)


def is_local(peer: str, own_port: int, version: str, headers: Message) -> bool:
    # No browser speaks HTTP/1.0. A proxy may, and then need add no header: that is how nginx long did it.
    if version != "HTTP/1.1" or any(map(_PROXY_HEADER.search, headers.keys())):
        return False
    try:
        return ipaddress.ip_address(peer.removeprefix("::ffff:")).is_loopback and all(
            _names_this_server(host, own_port) for host in headers.get_all("Host", ())
        )
    except ValueError:
        return False


def _names_this_server(host_header: str, own_port: int) -> bool:
    """Any other name is a proxy's, or that of a web site which points it at 127.0.0.1 to read us."""
    parts = urlsplit(f"//{host_header}")
    # Strangers know this host's name too, but reach a proxy on it at another port.
    is_own_name = parts.hostname == socket.gethostname().lower() and (parts.port or 80) == own_port
    if is_own_name or parts.hostname == "localhost":
        return True
    address = ipaddress.ip_address(parts.hostname or "")
    return address.is_loopback or address.is_unspecified

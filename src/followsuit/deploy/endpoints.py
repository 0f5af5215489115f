"""Where a node listens and connects, and whom it trusts there."""

import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from followsuit.errors import ScenarioError
from followsuit.phrases import quote

FIRST_PORT = 7600
SECURE = ("tls/", "quic/")
PRIVATE_DOMAINS = ("internal", "local", "localhost", "home.arpa", "lan", "corp", "home", "test", "example")
"""Outside the public DNS, so that no public authority may issue a certificate for a name in them."""
TLS_CHECKS = ("enable_mtls", "verify_name_on_connect")


class Address(NamedTuple):
    host: str
    port: int


def loopback(port: int) -> str:
    return f"tcp/127.0.0.1:{port}"


def addresses(endpoints: Sequence[str], protocols: tuple[str, ...]) -> list[Address]:
    """The host and port of each endpoint that has one of these protocols."""
    found = []
    for endpoint in (endpoint for endpoint in endpoints if endpoint.startswith(protocols)):
        try:
            parts = urlsplit(endpoint.replace("/", "://", 1))
            host, port = parts.hostname, parts.port
        except ValueError:
            host = port = None
        if not host or port is None:
            cause = f"{quote(endpoint)} does not name a host and a port."
            raise ScenarioError("--listen or --connect", cause, "Write endpoints like tcp/127.0.0.1:7601.")
        found.append(Address(host, port))
    return list(dict.fromkeys(found))


@dataclass(frozen=True)
class Endpoints:
    """Where a node listens, and where its senders do.

    By default node i is on loopback, at `first_port` + i. With TLS there are no default endpoints.
    `config` is a Zenoh configuration file, as for TLS. Its endpoints and its scouting are not used.
    """

    listen: Sequence[str] = ()
    connect: Sequence[str] = ()
    config: str | PathLike[str] | None = None
    first_port: int = FIRST_PORT

    def settings(self, agent: int, senders: Sequence[int]) -> dict[str, Any]:
        """Zenoh's, by their paths."""
        listen, connect = _listed(self.listen), _listed(self.connect)
        senders = senders if agent else ()  # The leader hears over the links that others open to it.
        if secure := any(endpoint.startswith(SECURE) for endpoint in listen + connect):
            _require_own_authority(listen, connect, senders)
        else:
            listen = listen or [loopback(self.first_port + agent)]
            connect = connect or [loopback(self.first_port + k) for k in senders]
        return {
            "mode": "peer",
            "scouting/multicast/enabled": False,
            "scouting/gossip/enabled": False,
            "scouting/delay": 0,
            "listen/endpoints": listen,
            "connect/endpoints": connect,
            "connect/exit_on_failure": False,
            "connect/retry": {"period_init_ms": 50, "period_max_ms": 200, "period_increase_factor": 2},
            "transport/shared_memory/enabled": False,
            # In µs. Zenoh would hold up every tick by 1 ms while a link is dead.
            "transport/link/tx/queue/congestion_control/drop/wait_before_drop": 10,
            **{f"transport/link/tls/{check}": True for check in TLS_CHECKS if secure},
        }


def _listed(endpoints: Sequence[str]) -> list[str]:
    return [endpoints] if isinstance(endpoints, str) else list(endpoints)


def _require_own_authority(listen: list[str], connect: list[str], senders: Sequence[int]) -> None:
    """When it connects, Zenoh trusts the web's authorities beside ours, and has no setting against that.

    So it connects only to hosts that those may not certify, and always checks the certificate's name.
    """
    if senders and not connect:
        cause = "With TLS, a node does not look for its senders on loopback."
        raise ScenarioError("--connect", cause, "Name the endpoint of each sender.")
    for endpoint in listen + connect:
        if found := re.search(f"({'|'.join(TLS_CHECKS)})=(?!true)", endpoint):
            cause = f"{quote(endpoint)} turns off {found[1]}, which lets strangers in."
            raise ScenarioError("--listen or --connect", cause, "Remove that setting.")
    for host, _ in addresses(connect, SECURE):
        if _is_public(host):
            cause = (
                f"A public authority could issue a certificate for {quote(host)}, and Zenoh would trust it."
            )
            fix = "Use a private address or a name like arm1.internal, here and in the certificate."
            raise ScenarioError("--connect", cause, fix)


def _is_public(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        name = host.rstrip(".")
        return "." in name and not name.endswith(tuple(f".{domain}" for domain in PRIVATE_DOMAINS))

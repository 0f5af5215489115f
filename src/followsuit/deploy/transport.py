"""Messages between neighbours, over Zenoh."""

import json
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from followsuit.errors import ScenarioError
from followsuit.extras import require
from followsuit.files import read_text

FIRST_PORT = 7600
START = struct.Struct("<d")
"""What comes before each message: the Unix time at which t is zero, which also tells runs apart."""
QUEUED = 64


def loopback(port: int) -> str:
    return f"tcp/127.0.0.1:{port}"


@dataclass(frozen=True)
class Endpoints:
    """Where a node listens, and where its senders do. By default node i is on loopback, at `first_port` + i.

    `config` is a Zenoh configuration file, as for TLS. Its endpoints and its scouting are not used.
    """

    listen: Sequence[str] = ()
    connect: Sequence[str] = ()
    config: str | PathLike[str] | None = None
    first_port: int = FIRST_PORT

    def settings(self, agent: int, senders: Sequence[int]) -> dict[str, Any]:
        return {
            "mode": "peer",
            "scouting/multicast/enabled": False,
            "scouting/gossip/enabled": False,
            "scouting/delay": 0,
            "listen/endpoints": _listed(self.listen) or [loopback(self.first_port + agent)],
            "connect/endpoints": _listed(self.connect) or [loopback(self.first_port + k) for k in senders],
            "connect/exit_on_failure": False,
            "connect/retry": {"period_init_ms": 50, "period_max_ms": 200, "period_increase_factor": 2},
            "transport/shared_memory/enabled": False,
        }


def _listed(endpoints: Sequence[str]) -> list[str]:
    return [endpoints] if isinstance(endpoints, str) else list(endpoints)


class Transport:
    """Publishes on `followsuit/<agent>`, and subscribes to its senders' keys alone. Nothing blocks."""

    def __init__(self, agent: int, senders: Sequence[int], endpoints: Endpoints) -> None:
        zenoh, key = require("zenoh", "eclipse-zenoh"), "--zenoh-config"
        text = read_text(Path(endpoints.config), key) if endpoints.config else "{}"
        try:
            config, key = zenoh.Config.from_json5(text), "--listen or --connect"
            for name, value in endpoints.settings(agent, senders).items():
                config.insert_json5(name, json.dumps(value))
            self._session = zenoh.open(config)
        except zenoh.ZError as error:
            cause = f"Zenoh refused: {' '.join(str(error).split(' at /')[0].split())}."
            fix = (
                "Write endpoints like tcp/127.0.0.1:7601, use a free port, and check any configuration file."
            )
            raise ScenarioError(key, cause, fix) from None
        self._publisher = self._session.declare_publisher(
            f"followsuit/{agent}", congestion_control=zenoh.CongestionControl.DROP, express=True
        )
        self._subscribers = {
            sender: self._session.declare_subscriber(
                f"followsuit/{sender}", zenoh.handlers.RingChannel(QUEUED)
            )
            for sender in senders
        }

    def send(self, start: float, message: bytes) -> None:
        self._publisher.put(START.pack(start) + message)

    def receive(self, sender: int) -> tuple[float, bytes] | None:
        """The oldest waiting message, with its start. One that is too short has the start NaN."""
        if (sample := self._subscribers[sender].try_recv()) is None:
            return None
        payload = sample.payload.to_bytes()
        start = START.unpack_from(payload)[0] if len(payload) >= START.size else float("nan")
        return start, payload[START.size :]

    def close(self) -> None:
        self._session.close()

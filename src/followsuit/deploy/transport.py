"""Messages between neighbours: over Zenoh, and again as datagrams. The copy that comes first counts."""

import json
import struct
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from followsuit.deploy.datagrams import KEY_BYTES, QUEUED, Datagrams, Seal
from followsuit.deploy.endpoints import Endpoints, addresses
from followsuit.errors import ScenarioError
from followsuit.extras import require
from followsuit.files import read_text

START = struct.Struct("<d")
"""What comes before each message: the Unix time at which t is zero, which also tells runs apart."""
ATTACHMENT = struct.Struct(f"<{KEY_BYTES}sQ")
"""The key of the sender's datagrams, and the message's serial number."""
STREAMS = ("tcp/", "tls/")


class Transport:
    """Publishes on `followsuit/<agent>`, and subscribes to its senders' keys alone. Nothing blocks."""

    def __init__(
        self, agent: int, senders: Sequence[int], receivers: Sequence[int], endpoints: Endpoints
    ) -> None:
        zenoh, key = require("zenoh", "eclipse-zenoh"), "--zenoh-config"
        text = read_text(Path(endpoints.config), key) if endpoints.config else "{}"
        settings = endpoints.settings(agent, senders)
        listen, connect = settings["listen/endpoints"], settings["connect/endpoints"]
        taken = addresses(listen, ("udp/", "quic/"))
        free = [address for address in addresses(listen, STREAMS) if address not in taken]
        fix = "Write endpoints like tcp/127.0.0.1:7601, use a free port, and check any configuration file."
        try:
            self._datagrams = Datagrams(agent, receivers, free, addresses(connect, STREAMS))
        except OSError as error:
            raise ScenarioError("--listen", f"The node cannot listen there: {error.strerror}.", fix) from None
        try:
            config, key = zenoh.Config.from_json5(text), "--listen or --connect"
            for name, value in settings.items():
                config.insert_json5(name, json.dumps(value))
            self._session = zenoh.open(config)
        except zenoh.ZError as error:
            self._datagrams.close()
            cause = f"Zenoh refused: {' '.join(str(error).split(' at /')[0].split())}."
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
        self._waiting = {sender: deque[bytes](maxlen=QUEUED) for sender in senders}

    def send(self, start: float, message: bytes) -> None:
        payload, own = START.pack(start) + message, self._datagrams.own
        self._datagrams.send(payload)
        self._publisher.put(payload, attachment=ATTACHMENT.pack(own.key, own.serial))

    def gather(self) -> None:
        """Takes in what has arrived, for `receive`."""
        seals = self._datagrams.seals
        for sender, subscriber in self._subscribers.items():
            while (sample := subscriber.try_recv()) is not None:
                attachment = b"" if sample.attachment is None else sample.attachment.to_bytes()
                if len(attachment) != ATTACHMENT.size:  # From a program that publishes by itself.
                    self._waiting[sender].append(sample.payload.to_bytes())
                    continue
                key, serial = ATTACHMENT.unpack(attachment)
                if sender not in seals or seals[sender].key != key:
                    seals[sender] = Seal(key)
                self._keep_if_new(sender, serial, sample.payload.to_bytes())
        for copy in self._datagrams.receive():
            self._keep_if_new(*copy)

    def _keep_if_new(self, sender: int, serial: int, payload: bytes) -> None:
        if serial > (seal := self._datagrams.seals[sender]).serial:
            seal.serial = serial
            self._waiting[sender].append(payload)

    def receive(self, sender: int) -> tuple[float, bytes] | None:
        """The oldest message that was gathered, with its start. One that is too short has the start NaN."""
        if not (waiting := self._waiting[sender]):
            return None
        payload = waiting.popleft()
        start = START.unpack_from(payload)[0] if len(payload) >= START.size else float("nan")
        return start, payload[START.size :]

    def close(self) -> None:
        self._datagrams.close()
        self._session.close()

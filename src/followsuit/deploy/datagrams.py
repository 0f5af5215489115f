"""A copy of each message by UDP, so that a silence ends when the outage does.

TCP and TLS hold back new messages until the lost ones have been sent again, and double their wait at each
try. A datagram waits for nothing. It is sealed by AES-GCM with a key that its sender makes when it starts
and passes over Zenoh, so datagrams are open only to those whom Zenoh's link admits.

A datagram is a `HEADER`, which is also the nonce, and then the sealed payload. A receiver asks for the copies
with an empty one, which holds its own number and the latest serial number that it has had.
"""

import logging
import os
import socket
import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from followsuit.deploy.endpoints import Address
from followsuit.extras import require

HEADER = struct.Struct("<IQ")
"""The number of the node that sends it, and a serial number."""
KEY_BYTES, LARGEST = 16, 65535
ASK_EVERY, WARN_AFTER = 0.1, 30
"""Seconds between requests, and how many go unanswered before a warning."""
QUEUED = 64


class Seal:
    """One sender's key, and the serial number of its latest message."""

    def __init__(self, key: bytes) -> None:
        self.key, self.serial = key, 0
        self._cipher = require("cryptography.hazmat.primitives.ciphers.aead", "cryptography").AESGCM(key)
        self._forged = require("cryptography.exceptions", "cryptography").InvalidTag

    def close(self, node: int, payload: bytes = b"") -> bytes:
        header = HEADER.pack(node, self.serial)
        return header + self._cipher.encrypt(header, payload, None)

    def open(self, datagram: bytes) -> bytes | None:
        try:
            return self._cipher.decrypt(datagram[: HEADER.size], datagram[HEADER.size :], None)
        except self._forged:
            return None


class Datagrams:
    """`send` and `receive` never block. A thread looks up hosts, and makes and takes the requests."""

    def __init__(
        self, agent: int, receivers: Sequence[int], listen: Sequence[Address], connect: Sequence[Address]
    ) -> None:
        self.agent, self.own = agent, Seal(os.urandom(KEY_BYTES))
        self.seals: dict[int, Seal] = {}
        """Of the senders that have been heard over Zenoh."""
        self._asked = dict.fromkeys(receivers, 0)
        self._targets: dict[int, tuple[socket.socket, Any]] = {}
        self._listening = [_socket(address, socket.socket.bind) for address in listen]
        self._unresolved, self._connected = list(connect), list[socket.socket]()
        self._unanswered: dict[int, int | None] = {}
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_in_touch, daemon=True)
        self._thread.start()

    def send(self, payload: bytes) -> None:
        self.own.serial += 1
        if self._targets:
            datagram = self.own.close(self.agent, payload)
            for port, address in self._targets.values():
                with suppress(OSError):
                    port.sendto(datagram, address)

    def receive(self) -> Iterator[tuple[int, int, bytes]]:
        """The sender, the serial number and the payload of each true datagram that is waiting."""
        for port in self._connected:
            for sender, serial, datagram, _ in _waiting(port):
                if (seal := self.seals.get(sender)) and (payload := seal.open(datagram)):
                    self._unanswered[sender] = None
                    yield sender, serial, payload

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        for port in self._listening + self._connected:
            port.close()

    def _keep_in_touch(self) -> None:
        serials: dict[int, int] = {}
        while True:
            for address in list(self._unresolved) if self.seals else ():
                with suppress(OSError):
                    self._connected = [*self._connected, _socket(address, socket.socket.connect)]
                    self._unresolved.remove(address)
            for sender, seal in list(self.seals.items()):
                self._ask(sender, seal, talking=serials.get(sender) != seal.serial)
                serials[sender] = seal.serial
            for port in self._listening:
                self._take_requests(port)
            if self._closed.wait(ASK_EVERY):
                return

    def _ask(self, sender: int, seal: Seal, talking: bool) -> None:
        """At every address, since only the sender knows which is its own."""
        for port in self._connected:
            with suppress(OSError):
                port.send(seal.close(self.agent))
        if talking and self._connected and (tries := self._unanswered.get(sender, 0)) is not None:
            self._unanswered[sender] = tries + 1
            if tries == WARN_AFTER:
                logging.getLogger("followsuit").warning(
                    f"Node {self.agent} gets no datagrams from node {sender}, so a short outage may stop it. "
                    "Let UDP through to the port that the sender listens on."
                )

    def _take_requests(self, port: socket.socket) -> None:
        for receiver, serial, datagram, address in _waiting(port):
            if serial > self._asked.get(receiver, serial) and self.own.open(datagram) == b"":
                self._asked[receiver] = serial
                self._targets = self._targets | {receiver: (port, address)}


def _socket(address: Address, attach: Any) -> socket.socket:
    family, kind, _, _, place = socket.getaddrinfo(*address, type=socket.SOCK_DGRAM)[0]
    port = socket.socket(family, kind)
    try:
        attach(port, place)
    except OSError:
        port.close()
        raise
    port.setblocking(False)
    return port


def _waiting(port: socket.socket) -> Iterator[tuple[int, int, bytes, Any]]:
    """Each one's header, bytes and source. Only so many, or a flood would hold up a tick."""
    for _ in range(QUEUED):
        try:
            datagram, address = port.recvfrom(LARGEST)
        except BlockingIOError:
            return
        except OSError:  # Word that an earlier datagram found nobody listening.
            continue
        if len(datagram) >= HEADER.size:
            node, serial = HEADER.unpack_from(datagram)
            yield node, serial, datagram, address

"""Zenoh between nodes, always on loopback."""

import itertools
import json
import os
import select
import socket
import threading
import time
from contextlib import closing, suppress

import psutil
import pytest
import trustme
import zenoh
from typer.testing import CliRunner

import followsuit as fs
from followsuit.cli.app import build_app
from followsuit.deploy.endpoints import Endpoints
from followsuit.deploy.live.processes import free_endpoints
from followsuit.deploy.transport import Transport


def gets_through(sender, receiver, patience):
    end = time.monotonic() + patience
    while time.monotonic() < end:
        sender.send(1.0, b"hello")
        receiver.gather()
        if arrived := receiver.receive(0):
            return arrived == (1.0, b"hello")
        time.sleep(0.01)
    return False


def sockets():
    return {(c.type.name, c.laddr.ip, c.laddr.port) for c in psutil.Process().net_connections("inet")}


def test_by_default_it_opens_one_port_on_loopback(tmp_path):
    port, before = int(free_endpoints(1)[0].rpartition(":")[2]), sockets()
    with closing(Transport(0, [], [1], Endpoints(first_port=port))):
        assert sockets() - before == {(kind, "127.0.0.1", port) for kind in ("SOCK_STREAM", "SOCK_DGRAM")}
        with pytest.raises(fs.ScenarioError, match="free port"):
            Transport(0, [], [1], Endpoints(first_port=port))
    settings = Endpoints(first_port=7600).settings(2, [0, 1])
    assert settings["connect/endpoints"] == ["tcp/127.0.0.1:7600", "tcp/127.0.0.1:7601"]
    assert not settings["scouting/multicast/enabled"] and not settings["scouting/gossip/enabled"]


def tls_settings(folder, name, trusted, issuer):
    """A Zenoh file as in docs/live.md. Without an issuer, the node has no certificate."""
    tls = {"root_ca_certificate": str(folder / "ca.pem"), "enable_mtls": bool(issuer)}
    trusted.cert_pem.write_to_path(folder / "ca.pem")
    if issuer:
        own = issuer.issue_cert("127.0.0.1")
        own.private_key_pem.write_to_path(folder / f"{name}.key")
        own.cert_chain_pems[0].write_to_path(folder / f"{name}.pem")
        for side in ("listen", "connect"):
            tls |= {
                f"{side}_private_key": f"{folder / name}.key",
                f"{side}_certificate": f"{folder / name}.pem",
            }
    (folder / f"{name}.json5").write_text(json.dumps({"transport": {"link": {"tls": tls}}}))
    return folder / f"{name}.json5"


def test_mutual_tls_admits_only_our_own_certificates(tmp_path):
    ours, theirs = trustme.CA(), trustme.CA()
    address, *others = free_endpoints(4)
    address = address.replace("tcp/", "tls/")

    def follower(name, issuer):
        endpoints = Endpoints([others.pop()], [address], tls_settings(tmp_path, name, ours, issuer))
        return closing(Transport(1, [0], [], endpoints))

    with (
        closing(
            Transport(0, [], [1], Endpoints([address], config=tls_settings(tmp_path, "a", ours, ours)))
        ) as leader,
        follower("stranger", theirs) as stranger,
        follower("member", ours) as member,
    ):
        assert gets_through(leader, member, patience=30)
        assert not gets_through(leader, stranger, patience=1)


def test_a_file_cannot_turn_off_the_checks_of_tls(tmp_path):
    ours, (address, own) = trustme.CA(), (e.replace("tcp/", "tls/") for e in free_endpoints(2))
    lax = tls_settings(tmp_path, "a", ours, ours)
    lax.write_text(lax.read_text().replace('"enable_mtls": true', '"enable_mtls": false'))
    nameless = zenoh.Config.from_file(tls_settings(tmp_path, "b", ours, None))
    for name, value in Endpoints([own], [address]).settings(1, [0]).items():
        if "/tls/" not in name and not name.startswith("listen"):
            nameless.insert_json5(name, json.dumps(value))
    nameless.insert_json5("listen/endpoints", "[]")
    with (
        closing(Transport(0, [], [1], Endpoints([address], config=lax))) as leader,
        zenoh.open(nameless) as peer,
    ):
        subscriber = peer.declare_subscriber("followsuit/0")
        for _ in range(50):
            leader.send(1.0, b"hello")
            time.sleep(0.01)
        assert subscriber.try_recv() is None


@pytest.mark.parametrize(
    "host",
    ["10.0.0.2", "192.168.1.7", "[fd00::1]", "arm1", "arm1.cell.internal", "Arm1.LOCAL", "arm1.example"],
)
def test_tls_takes_hosts_that_no_public_authority_may_certify(host):
    settings = Endpoints(connect=[f"tls/{host}:7600"]).settings(1, [0])
    assert settings["transport/link/tls/verify_name_on_connect"] and settings["listen/endpoints"] == []


@pytest.mark.parametrize(
    ("endpoints", "message"),
    [
        (Endpoints(connect="tls/arm1.example.org:7600"), "public authority"),
        (Endpoints(connect="quic/internal.example.com.:7600"), "public authority"),
        (Endpoints(connect="tls/arm1:7600#verify_name_on_connect=false"), "lets strangers in"),
        (Endpoints(listen="tls/arm1:7600"), "Name the endpoint of each sender"),
        (Endpoints(connect="tls/arm1"), "a host and a port"),
    ],
)
def test_tls_that_would_trust_others_is_refused(endpoints, message):
    """`settings` opens no socket."""
    with pytest.raises(fs.ScenarioError, match=message):
        endpoints.settings(1, [0])


class Relay:
    """Passes TCP and UDP on to a port of loopback. While it is `stalled`, TCP waits, as after an outage."""

    def __init__(self, endpoint):
        self.endpoint, self.stalled, self.closed, self.copies = free_endpoints(1)[0], False, False, []
        here, self.there = (("127.0.0.1", int(e.rpartition(":")[2])) for e in (self.endpoint, endpoint))
        self.server, self.udp = socket.create_server(here), socket.socket(type=socket.SOCK_DGRAM)
        self.udp.bind(here)
        self.thread = threading.Thread(target=self.run)
        self.thread.start()

    def run(self):
        partners, self.asker = {}, None
        while not self.closed:
            for ready in select.select(
                [self.server, self.udp, *(() if self.stalled else partners)], [], [], 0.01
            )[0]:
                with suppress(OSError):
                    if ready is self.server:
                        near, far = self.server.accept()[0], socket.create_connection(self.there)
                        partners |= {near: far, far: near}
                    elif ready is self.udp:
                        datagram, source = self.udp.recvfrom(65535)
                        if source == self.there:
                            self.copies.append(datagram)
                        else:
                            self.asker = source
                        self.udp.sendto(datagram, self.asker if source == self.there else self.there)
                    else:
                        partners[ready].sendall(ready.recv(65535))
        for each in (self.server, self.udp, *partners):
            each.close()

    def close(self):
        self.closed = True
        self.thread.join()


def until(condition, action):
    end = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < end
        action()
        time.sleep(0.005)


@pytest.mark.parametrize("protocol", ["tcp/", "tls/"])
def test_messages_pass_a_stalled_stream_once_each_and_sealed(tmp_path, protocol):
    authority, (first, second), heard, numbers = trustme.CA(), free_endpoints(2), [], itertools.count()

    def node(agent, listen, *connect):
        places = [endpoint.replace("tcp/", protocol) for endpoint in (listen, *connect)]
        config = tls_settings(tmp_path, str(agent), authority, authority) if protocol == "tls/" else None
        senders, receivers = ([0], []) if agent else ([], [1])
        return closing(Transport(agent, senders, receivers, Endpoints(places[:1], places[1:], config)))

    def listen():
        follower.gather()
        heard.extend(int(message.split()[1]) for _, message in iter(lambda: follower.receive(0), None))

    def talk():
        leader.send(1.0, b"secret %d" % next(numbers))
        listen()

    with (
        node(0, first) as leader,
        closing(Relay(first)) as relay,
        node(1, second, relay.endpoint) as follower,
    ):
        until(lambda: relay.copies, talk)
        relay.stalled, wanted = True, next(numbers) + 20
        until(lambda: heard[-1] > wanted, talk)

        # Neither a copy that is played again, nor one that was changed, nor the stream's backlog counts.
        forged = relay.copies[-1][:4] + (2**40).to_bytes(8, "little") + relay.copies[-1][12:]
        for datagram in (relay.copies[0], forged, b"", b"x" * 20):
            relay.udp.sendto(datagram, relay.asker)
        relay.stalled, wanted = False, next(numbers) + 20
        until(lambda: heard[-1] > wanted, talk)
    assert heard == sorted(set(heard)) and not any(b"secret" in copy for copy in relay.copies)


def test_a_sender_that_starts_again_is_heard():
    first, second = free_endpoints(2)
    with closing(Transport(1, [0], [], Endpoints([second], [first]))) as follower:
        for run in (1.0, 2.0):
            with closing(Transport(0, [], [1], Endpoints([first]))) as leader:
                until(
                    lambda run=run: (follower.gather(), follower.receive(0))[1] == (run, b"hello"),
                    lambda run=run: leader.send(run, b"hello"),
                )
                for _ in range(5000):  # Its next life starts from a lower serial number.
                    leader.send(0.0, b"")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--listen", "nonsense"], "Write endpoints like"),
        (["--zenoh-config", os.devnull + "/none"], "does not exist"),
        (["--start", "5"], "not a time near now"),
        (["--agent", "7"], "There is no agent 7"),
    ],
)
def test_the_node_command_refuses_bad_options(options, message):
    done = CliRunner().invoke(build_app(), ["node", "published-arms", "--agent", "0", *options])
    assert done.exit_code == 2 and message in done.output

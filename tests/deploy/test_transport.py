"""Zenoh between nodes, always on loopback."""

import json
import os
import threading
import time
from contextlib import closing

import numpy as np
import psutil
import pytest
import trustme
from node_loops import arms
from typer.testing import CliRunner

import followsuit as fs
from followsuit.cli.app import build_app
from followsuit.deploy import serving
from followsuit.deploy.live.processes import free_endpoints
from followsuit.deploy.transport import Endpoints, Transport


def gets_through(sender, receiver, patience):
    end = time.monotonic() + patience
    while time.monotonic() < end:
        sender.send(1.0, b"hello")
        if arrived := receiver.receive(0):
            return arrived == (1.0, b"hello")
        time.sleep(0.01)
    return False


def sockets():
    return {(c.type.name, c.laddr.ip, c.laddr.port) for c in psutil.Process().net_connections("inet")}


def test_by_default_it_opens_one_socket_on_loopback(tmp_path):
    port, before = int(free_endpoints(1)[0].rpartition(":")[2]), sockets()
    with closing(Transport(0, [], Endpoints(first_port=port))):
        assert sockets() - before == {("SOCK_STREAM", "127.0.0.1", port)}
        with pytest.raises(fs.ScenarioError, match="free port"):
            Transport(0, [], Endpoints(first_port=port))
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
        return closing(Transport(1, [0], endpoints))

    with (
        closing(
            Transport(0, [], Endpoints([address], config=tls_settings(tmp_path, "a", ours, ours)))
        ) as leader,
        follower("stranger", theirs) as stranger,
        follower("nameless", None) as nameless,
        follower("member", ours) as member,
    ):
        assert gets_through(leader, member, patience=30)
        assert not gets_through(leader, stranger, patience=1)
        assert nameless.receive(0) is None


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


class StillRobot:
    def __init__(self):
        self.commands = []

    def read(self):
        return np.array([0.0, 1.3, 0.0, 0.0])

    def write(self, command):
        self.commands.append(command)


def test_a_served_robot_takes_the_leaders_clock_and_is_braked_at_the_end(monkeypatch):
    monkeypatch.setattr(serving, "BRAKING_TIME", 0.2)
    scenario, (first, second) = arms(links={"expiry": 600.0}, controller__timeout=600.0), free_endpoints(2)
    leader, node, robot, over, times = (
        fs.node(scenario, 0),
        fs.node(scenario, 1),
        StillRobot(),
        threading.Event(),
        [],
    )
    options = {"endpoints": Endpoints([first]), "start": time.time() - 1000, "watch": lambda t: over.is_set()}
    # With a planner behind it, the leader skips the ticks that it is late for.
    thread = threading.Thread(target=fs.serve, args=(leader, StillRobot()), kwargs=options)
    thread.start()
    try:

        def heard(t):
            times.append(t)
            return node.counts["accepted"] > 20 or len(times) > 60_000

        counts = fs.serve(node, robot, endpoints=Endpoints([second], [first]), watch=heard)
    finally:
        over.set()
        thread.join()
    assert counts["accepted"] > 20 and times[0] < 1 and times[-1] > 1000
    assert node.reason == "it was asked to stop" and np.isfinite(robot.commands).all()

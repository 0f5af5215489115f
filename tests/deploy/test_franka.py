"""The Franka driver, against a mock of `pylibfranka`. `benchmarks/franka.py` runs the real client."""

import json
import sys
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from node_loops import arms
from typer.testing import CliRunner

import followsuit as fs
from followsuit.cli.app import build_app
from followsuit.deploy import pacing, serving
from followsuit.deploy.live.processes import free_endpoints
from followsuit.deploy.robots.simulated import SimulatedPlant
from followsuit.deploy.transport import Transport

START = [0.0, 0.6, 0.0, 0.8, 0.0, 0.4, 0.0]
FIT = {
    "graph": {"edges": [[0, 1], [1, 2]]},
    "agents": {"initial": [START, START]},
    "links": {"expiry": 600.0},
    "controller.output": "torque-without-gravity",
    "controller.torque_rate_limit": 1000.0,
    "simulation.sample_time": 0.001,
}


def cell(**changes):
    return fs.load("seven-joint-arms").set(FIT | changes)


class FrankaException(Exception):
    pass


class RealtimeException(RuntimeError):
    pass


class MockFranka:
    """It keeps the real one's rules, loses every 50th command, and takes every 7th after its next report."""

    def __init__(self, node):
        self.arm, self.taken, self.torques = SimulatedPlant(node), np.zeros(7), []
        self.earlier = self.taken
        self.starts, self.finished, self.awaiting, self.reflex_at = 0, False, False, None

    def connect(self, address, config):
        if config == "enforce":
            raise RealtimeException("libfranka: Running kernel does not have realtime capabilities.")
        if address != "robot":
            raise RuntimeError("libfranka: Connection timeout")
        return self

    def start_torque_control(self):
        self.starts += 1
        return self

    def readOnce(self):
        assert not self.awaiting and not self.finished
        if len(self.torques) == self.reflex_at:
            self.reflex_at = None
            raise RuntimeError('libfranka: Move command aborted: ["cartesian_reflex"]')
        self.awaiting, (q, dq) = True, self.arm.state[:14].reshape(2, 7).tolist()
        said = self.taken if len(self.torques) % 7 else self.earlier
        state = SimpleNamespace(q=q, dq=dq, theta=q, dtheta=dq, tau_J_d=said.astype("f").tolist())
        return state, SimpleNamespace(to_sec=lambda: 0.001 * bool(self.torques))

    def writeOnce(self, command):
        torque = np.array(command.tau_J)
        assert self.awaiting and np.abs(torque - self.taken).max() < 1 and (self.torques or not torque.any())
        self.awaiting, self.finished = False, command.motion_finished
        self.torques.append(torque)
        self.earlier, self.taken = self.taken, torque if len(self.torques) % 50 else self.taken
        self.arm.write(self.taken)


@pytest.fixture
def robot(monkeypatch):
    robot = MockFranka(fs.node(cell(), 1))
    library = SimpleNamespace(
        Robot=robot.connect,
        Torques=lambda torque: SimpleNamespace(tau_J=torque, motion_finished=False),
        RealtimeConfig=SimpleNamespace(kEnforce="enforce", kIgnore="ignore"),
        FrankaException=FrankaException,
        RealtimeException=RealtimeException,
    )
    monkeypatch.setitem(sys.modules, "pylibfranka", library)
    monkeypatch.setattr(serving, "BRAKING_TIME", 0.05)
    monkeypatch.setattr(pacing, "SLEW", 0.0)  # The mock's time is not the host's.
    return robot


def test_whatever_is_asked_the_torque_starts_at_zero_and_keeps_under_the_rate_limit(robot):
    with fs.Franka(fs.node(cell(), 1), "robot", realtime=False) as arm:
        for command in np.random.default_rng(0).uniform(-20, 20, (120, 7)):
            arm.wait()
            np.testing.assert_array_equal(arm.read(), robot.arm.state[:7])
            arm.write(command)
    assert robot.finished and np.abs(np.diff(robot.torques, axis=0)).max() > 0.99


def test_a_served_arm_answers_each_report_and_is_handed_back(robot):
    node, (own, other) = fs.node(cell(), 1), free_endpoints(2)
    with fs.Franka(node, "robot", realtime=False) as arm:
        assert not robot.starts
        fs.serve(node, arm, endpoints=fs.Endpoints([own], [other]), watch=lambda t: len(robot.torques) > 300)
    assert robot.starts == 1 and robot.finished and node.reason == "it was asked to stop"
    np.testing.assert_allclose(robot.arm.state[:7], START, atol=0.05)


def test_a_reflex_ends_the_node_and_stops_its_neighbour(robot):
    node, neighbour, (first, second, other) = fs.node(cell(), 1), fs.node(cell(), 2), free_endpoints(3)
    heard = []

    def listen():
        transport.gather()
        heard.extend(message for _, message in iter(lambda: transport.receive(1), None))

    def watch(t):
        listen()
        time.sleep(0.001)
        robot.reflex_at = len(robot.torques) if heard else None

    def told():
        listen()
        neighbour.step(np.frombuffer(heard[-1])[2], START, {1: heard[-1]})
        return neighbour.reason == "a neighbour had stopped"

    with closing(Transport(2, [1], [], fs.Endpoints([second], [first]))) as transport:
        with (
            pytest.raises(fs.ComputationError, match=r"cartesian_reflex.*Desk"),
            fs.Franka(node, "robot", realtime=False) as arm,
        ):
            fs.serve(node, arm, endpoints=fs.Endpoints([first], [other]), start=time.time(), watch=watch)
        assert any(told() or time.sleep(0.01) for _ in range(1000))
    assert robot.starts == 1 and not robot.finished


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"controller.output": "torque"}, "controller.output"),
        ({"controller.torque_rate_limit": 2000.0}, "controller.torque_rate_limit"),
        ({"simulation.sample_time": 0.002}, "simulation.sample_time"),
    ],
)
def test_a_scenario_that_does_not_fit_is_refused(robot, changes, key):
    with pytest.raises(fs.ScenarioError) as refusal:
        fs.Franka(fs.node(cell(**changes), 1), "robot", realtime=False)
    assert refusal.value.key == key


def test_other_arms_and_the_leader_are_refused(robot):
    for agent, message in enumerate(["no arm", "has 7 joints"]):
        with pytest.raises(fs.ScenarioError, match=message):
            fs.Franka(fs.node(arms(), agent), "robot", realtime=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--franka robot --no-realtime", None),
        ("--franka robot", "--no-realtime"),
        ("--franka other --no-realtime", "activate FCI"),
        ("--franka robot --no-realtime --speed 2", "keeps its own time"),
    ],
)
def test_the_node_command(robot, tmp_path, options, message):
    file, (own, other) = cell(**{"simulation.duration": 0.1}).save(tmp_path / "cell.toml"), free_endpoints(2)
    words = f"--agent 1 --json --listen {own} --connect {other} --start {time.time()} {options}"
    done = CliRunner().invoke(build_app(), ["node", str(file), *words.split()], catch_exceptions=False)
    if message:
        assert done.exit_code == 2 and message in json.loads(done.stdout)["error"]["message"]
    else:
        assert done.exit_code == 0 and robot.finished

"""`fs.serve` between a robot and a clock."""

import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from node_loops import arms

import followsuit as fs
from followsuit.deploy import pacing, serving
from followsuit.deploy.endpoints import Endpoints
from followsuit.deploy.live.processes import free_endpoints


@pytest.fixture(autouse=True)
def no_skipped_ticks(monkeypatch):
    """On a busy machine a node would skip ticks, and rightly stop for that."""
    monkeypatch.setattr(serving, "HostPace", lambda tick, speed, skips: pacing.HostPace(tick, speed, False))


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


def test_an_error_in_watch_brakes_the_robot_before_it_is_raised(monkeypatch):
    monkeypatch.setattr(serving, "BRAKING_TIME", 0.2)
    node, robot, (own, other) = (
        fs.node(arms([[0, 1]], agents__initial=[[0.0, 1.3]]), 1),
        StillRobot(),
        free_endpoints(2),
    )
    with pytest.raises(ZeroDivisionError):
        fs.serve(node, robot, endpoints=Endpoints([own], [other]), watch=lambda t: robot.commands and 1 / 0)
    assert node.reason == "it was asked to stop" and len(robot.commands) > 1


def test_a_robot_gets_no_command_before_its_first_finite_measurement(monkeypatch):
    monkeypatch.setattr(serving, "BRAKING_TIME", 0.0)
    node, robot, (own, other) = fs.node(arms(), 1), StillRobot(), free_endpoints(2)
    readings = [robot.read(), np.full(4, np.nan), None]
    robot.read = readings.pop
    fs.serve(node, robot, endpoints=Endpoints([own], [other]), watch=lambda t: not readings)
    assert len(robot.commands) == 1 and node.status == "starting"


@pytest.fixture
def windows(monkeypatch):
    """Clocks as on Windows before Python 3.13, where only `perf_counter` is fine. A reading takes 1 µs."""
    clock = SimpleNamespace(now=5.004, unix=1.7e9)

    def fine():
        clock.now += 1e-6
        return clock.now

    def sleep(seconds):
        clock.now += seconds

    coarse = SimpleNamespace(time=lambda: clock.unix + fine() // 0.015625 * 0.015625, sleep=sleep)
    monkeypatch.setattr(pacing, "time", coarse)
    monkeypatch.setattr(pacing, "perf_counter", fine)
    return clock


def test_coarse_clocks_neither_shift_nor_skip_ticks(windows):
    assert pacing.unix_offset() == pytest.approx(windows.unix, abs=1e-5)
    pace = pacing.HostPace(0.001, 1.0, skips=True)
    pace.count_from(5.0)
    for _ in range(100):
        assert pace.wait() == 0 and windows.now - 5.0 == pytest.approx(pace.t, abs=1e-5)
        assert not pace.advance()


def test_time_keeps_to_the_hosts_clock_when_a_robot_drifts_and_jitters(windows):
    random, reports = np.random.default_rng(0), iter(range(1, 10**6))

    class Slow:
        """By 100 parts in a million. One report in a hundred is lost."""

        def wait(self):
            lost = (k := next(reports)) % 100 == 0
            k = next(reports) if lost else k
            windows.now = 6.0 + k * 1.0001e-3 + random.uniform(-2e-4, 2e-4)
            return 0.001 * (1 + lost)

    pace, times, skipped, windows.now = pacing.RobotPace(0.001, 1.0, Slow()), [], [], 6.001
    pace.count_from(0.0)
    for _ in range(20_000):
        skipped.append(pace.wait())
        times.append(pace.t)
        pace.advance()
    assert sum(skipped) == 202 and pace.t - 0.001 == pytest.approx(windows.now, abs=2.5e-4)
    np.testing.assert_allclose(np.diff(times), 0.001 * (1 + np.array(skipped[1:])), atol=5e-6)


def test_no_thread_waits_on_standard_input_while_libraries_load():
    program = """
import os
from followsuit.deploy.live.worker import orders_from_input
orders = orders_from_input()
print(os.path.samestat(os.fstat(0), os.stat(os.devnull)), orders.get(), flush=True)
orders.get()
"""
    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdin.write(b"[1]\n")
        child.stdin.flush()
        assert child.stdout.readline().split() == [b"True", b"[1]"]
    assert child.returncode == 0

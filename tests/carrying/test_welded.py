"""Nodes carry an object on arms in MuJoCo, whose bases, drives and masses are not as they believe."""

from functools import cache

import numpy as np
import pytest
from mujoco_carrying import Carrying, ring

import followsuit as fs
from followsuit.laws.supervision import Status

PANDAS, MIXED = ("panda",) * 2, ("ur5_robot", "panda")


@cache
def wrong(names, sensor=True):
    return ring(names, drive=1.3, masses=1.2 if sensor else 1.05, sensor=sensor)


def codes(run):
    return [node.code for node in run.nodes[1:] if node.agent not in run.dead]


@pytest.mark.parametrize(
    ("names", "sensor", "most"),
    [(PANDAS, True, 10), (PANDAS, False, 15), (MIXED, True, 20), (PANDAS * 2, True, 20)],
)
def test_the_squeeze_stays_small(names, sensor, most):
    run = Carrying(wrong(names, sensor))
    squeeze, _, error = run.run(5)
    assert squeeze.max() < most
    assert error[1000:].max() < 0.002
    assert set(codes(run)) == {Status.TRACKING}


def test_the_simulator_predicts_the_squeeze_without_sharing():
    scenario = wrong(PANDAS).set({"controller.sharing": False})
    squeeze = Carrying(scenario).run(8)[0].max()
    assert squeeze > 25
    assert fs.simulate(scenario).metrics["squeeze"] == pytest.approx(squeeze, rel=0.2)


def test_too_much_squeeze_stops_all():
    run = Carrying(wrong(PANDAS).set({"controller.sharing": False, "controller.max_squeeze": 20.0}))
    positions = run.run(8)[1]
    assert Status.SQUEEZED in codes(run) and min(codes(run)) > Status.TRACKING
    assert np.ptp(positions[-500:], axis=0).max() < 0.001


FAULTS = {
    "the first node is killed": lambda run: run.dead.add(1),
    "the second node is killed": lambda run: run.dead.add(2),
    "the leader is lost": lambda run: run.dead.add(0),
    "a link is lost": lambda run: run.cut.add((1, 2)),
    "an operator stops one": lambda run: run.nodes[2].stop(),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("names", [PANDAS, MIXED], ids=["pandas", "mixed"])
def test_after_a_fault_they_stop_together_and_hold(names, fault):
    run = Carrying(wrong(names))
    run.run(3)
    path = run.scenario.system.leader.states(np.linspace(3, 3.5, 500))[:3].T
    FAULTS[fault](run)
    squeeze, positions, _ = run.run(2)
    assert squeeze.max() < 50
    assert min(codes(run)) > Status.TRACKING
    assert np.linalg.norm(path - positions[-1], axis=1).min() < 0.01
    assert np.ptp(positions[-500:], axis=0).max() < 0.001


def test_a_pause_and_a_reset_both_go_on_along_the_path():
    run = Carrying(wrong(PANDAS))
    leader, *arms = run.nodes
    run.run(2)
    leader.pause()
    paused, positions, _ = run.run(2)
    assert np.ptp(positions[-300:], axis=0).max() < 0.001
    leader.resume()
    resumed = run.run(1.5)[0]
    arms[0].stop()
    run.run(1)
    run.flying.clear()
    for arm in arms:
        arm.reset()
    rejoined, positions, _ = run.run(4)
    assert max(paused.max(), resumed.max(), rejoined.max()) < 20
    assert set(codes(run)) == {Status.TRACKING}
    wanted = run.scenario.system.leader.states(leader.signal("path_time"))[:3, 0]
    assert np.linalg.norm(positions[-1] - wanted) < 0.002


@pytest.mark.parametrize("names", [PANDAS, PANDAS * 2], ids=["two", "four"])
def test_they_follow_a_planner_and_stop_before_it_leaves_their_reach(names):
    def rising(t):
        """Its yaw jumps by a turn whenever it passes zero."""
        s = max(t - 0.5, 0)
        return [0, 0, 0.3 + 0.1 * (s - np.tanh(s)), 0, 0, 0.05 * np.sin(3 * s) ** 3 % (2 * np.pi)]

    run = Carrying(wrong(names))
    run.planner = rising
    assert np.linalg.norm(run.run(3)[1][-1] - rising(3)[:3]) < 0.002
    squeeze, positions, _ = run.run(4)
    assert Status.OUT_OF_REACH in codes(run) and min(codes(run)) > Status.TRACKING
    assert squeeze.max() < 50
    assert positions[-1, 2] > 0.6 and np.ptp(positions[-500:], axis=0).max() < 0.001


def test_they_do_not_go_after_a_planner_that_jumps():
    run = Carrying(wrong(PANDAS))
    run.planner = lambda t: [0, 0.05 * (t > 2), 0.3, 0, 0, 0]
    squeeze, positions, _ = run.run(3)
    assert Status.OUT_OF_REACH in codes(run)
    assert squeeze.max() < 10 and abs(positions[-1, 1]) < 0.002


def test_a_wrist_sensor_with_the_wrong_sign_stops_them():
    run = Carrying(wrong(PANDAS))
    right = run.plant.wrench
    run.plant.wrench = lambda arm: -right(arm) if arm else right(arm)
    squeeze, positions, _ = run.run(2)
    assert codes(run) == [Status.STARTING, Status.SQUEEZED]
    assert squeeze.max() < 50 and positions[-1, 2] > 0.29

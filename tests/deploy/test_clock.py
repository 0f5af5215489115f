"""The leader's clock: pauses, the speed override, rejoining after a stop, and ticks of the wrong length."""

import subprocess

import numpy as np
import pytest
from node_loops import Loop, arms, oscillators

import followsuit as fs
from followsuit.laws.supervision import Status

MOVING_OFFSETS = [["0", "0"], ["0.2 * sin(t)", "0"], ["0", "0.1 * cos(3 * t)"]]


def path_errors(loop):
    """Of each arm's angles, from where the path's own time puts it."""
    system, time = loop.scenario.system, loop.nodes[0].signal("path_time")
    _, states, _ = loop.run(loop.dt)
    targets = system.design(system.groups[0]).targets((time + loop.nodes[0].signal("path_time")) / 2)
    return np.abs(states[:, :2] - targets)


@pytest.mark.parametrize("changes", [{}, {"agents__offsets": MOVING_OFFSETS}])
def test_pause_resume_and_speed_act_on_all_arms_together(changes):
    loop = Loop(arms(**changes))
    leader = loop.nodes[0]
    loop.run(2.0)
    leader.pause()
    loop.run(2.0)
    assert leader.signal("path_time") == pytest.approx(2 + 1 / 3, abs=3e-3)
    assert np.abs(loop.run(0.1)[1][:, 2:]).max() < 1e-3
    leader.set_speed(0.25)
    leader.resume()
    for _ in range(10):
        loop.run(0.2)
        assert path_errors(loop).max() < 1e-3
    before = leader.signal("path_time")
    loop.run(0.4)
    assert leader.signal("path_time") - before == pytest.approx(0.1, abs=1e-4)
    assert loop.statuses == ["tracking"] * 3


@pytest.mark.parametrize("stopped", [0, 2])
def test_after_a_stop_arms_rejoin_slowly_from_where_the_path_paused(stopped):
    loop = Loop(arms())
    loop.run(2.0)
    loop.nodes[stopped].stop()
    loop.run(3.0)
    assert loop.statuses == ["stopped"] * 3
    paused = loop.nodes[0].signal("path_time")
    assert paused < 2.4
    for node in loop.nodes:
        node.reset()
    loop.messages.clear()
    assert np.abs(loop.run(1.9)[1][:, 2:]).max() < 0.3
    assert loop.nodes[0].signal("path_time") == pytest.approx(paused, abs=1e-3)
    loop.run(2.0)
    assert loop.nodes[0].signal("path_time") > paused + 1 and path_errors(loop).max() < 2e-3


def test_a_reset_leader_starts_a_new_run_if_the_time_does():
    leader = fs.node(arms(), 0)
    leader.set_speed(0.5)
    for t in (0.0, 4.0):
        leader.step(t)
    assert leader.signal("path_time") == pytest.approx(2.0)
    leader.reset()
    leader.step(0.0)
    assert leader.signal("path_time") == 0


def test_what_cannot_be_paused_says_so():
    planned = fs.node(arms(), 0)
    planned.step(0.0, np.zeros(4))
    for node, why in (
        (fs.node(arms(), 1), "node 0"),
        (planned, "planner"),
        (fs.node(oscillators("lqr"), 0), "clock"),
    ):
        with pytest.raises(fs.ScenarioError, match=why):
            node.pause()
    for speed in (1.5, -0.1, np.nan, "half"):
        with pytest.raises(fs.ScenarioError, match="0 to 1"):
            fs.node(arms(), 0).set_speed(speed)


DRIVER = """
#include <stdio.h>
#include "agent0.h"
int main(void) {
  static agent0_node node;
  double message[AGENT0_MESSAGE_BYTES / 8];
  agent0_init(&node);
  for (int tick = 0; tick < 900; tick++) {
    if (tick == 100) agent0_set_speed(&node, 0.5);
    if (tick == 300) agent0_pause(&node);
    if (tick == 500) agent0_reset(&node);
    if (tick == 700) agent0_resume(&node);
    agent0_step(&node, tick * 0.001, NULL, NULL, message);
  }
  return !fwrite(message, sizeof message, 1, stdout);
}
"""


def test_the_exported_leader_keeps_the_same_clock(tmp_path):
    fs.export(arms(), 0, tmp_path)
    (tmp_path / "driver.c").write_text(DRIVER)
    subprocess.run(["cc", "-Wall", "-Werror", "driver.c", "agent0.c", "-lm"], cwd=tmp_path, check=True)
    leader = fs.node(arms(), 0)
    orders = {100: lambda: leader.set_speed(0.5), 300: leader.pause, 500: leader.reset, 700: leader.resume}
    for tick in range(900):
        orders.get(tick, lambda: None)()
        message = leader.step(tick * 0.001)[1]
    assert leader.signal("path_time") < 0.7
    found = subprocess.check_output([tmp_path / "a.out"])
    np.testing.assert_allclose(np.frombuffer(found), np.frombuffer(message), atol=1e-12)


@pytest.mark.parametrize("drive", [None, {"rotor_inertia": [1.0, 0.4]}])
@pytest.mark.parametrize("tick", [0.008, 0.002, 0.0005])
def test_a_node_that_is_stepped_at_another_rate_stops_its_arm_gently(tick, drive):
    loop = Loop(arms(plant__drive=drive, simulation__sample_time=tick, sensors={"encoder_bits": 17}))
    loop.nodes[1] = fs.node(loop.scenario.set({"simulation.sample_time": 0.001}), 1)
    _, states, _ = loop.run(2.0)
    assert loop.nodes[1].code == Status.WRONG_TICK
    assert np.abs(states[0, 2:]).max() < 1 and np.abs(states[0, 2:, -1]).max() < 0.02


def test_jitter_and_one_stall_are_no_fault():
    node, rng = fs.node(arms(), 1), np.random.default_rng(0)
    for t in (np.arange(1000) + 200 * (np.arange(1000) > 500) + rng.uniform(-0.45, 0.45, 1000)) / 1000:
        node.step(t, [0.1, 1.2, 0.0, 0.0])
    assert node.status == "starting"

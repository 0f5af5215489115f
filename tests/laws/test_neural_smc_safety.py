"""Limits, faults and stops under `neural-smc`."""

import numpy as np
import pytest

import followsuit as fs
from followsuit.laws.neural_smc import Status

TICK = 0.001
RING = {"kind": "ring", "agents": 5, "pinned": [1]}
CHAIN = {"kind": "chain", "agents": 5, "pinned": [1]}
LIMITS = {
    "plant.position_limits": [[-1.0, 0.7], [-0.7, 1.0]],
    "plant.velocity_limit": 1.2,
    "plant.acceleration_limit": 4.0,
}


def field(changes):
    settings = {"duration": 8.0, "record_time": TICK, "record_signals": ["status", "reference"]}
    scenario = fs.load("arms-in-the-field").replace(graph=RING, simulation=settings)
    return scenario.set({"plant.payload": None, "agents.initial": [[0.0, 0.0]] * 5, **changes})


def pushed(torque, start, end):
    """Agent 3 meets a torque beyond its motor's."""
    disturbance = [f"{torque} * pulse(t, {start}, {end})", "0"]
    return {"agents.overrides": [{"agents": [3], "plant": {"disturbance": disturbance}}]}


def status(result, time=np.inf):
    return result.signals["status"][:, 0, result.time <= time][:, -1].tolist()


def still(result, since):
    """Whether each arm holds its place from then on."""
    return (np.ptp(result.states[:, :2, result.time >= since], axis=2).max(axis=1) < 1e-3).tolist()


def derivative(values, order):
    return np.abs(np.diff(values, order)).max() / TICK**order


@pytest.mark.parametrize("start", [4.0, 4.3, 4.75])
def test_a_silent_leader_makes_all_brake_smoothly_and_hold_for_good(start):
    result = fs.simulate(field({"links.outages": [{"start": start, "end": 6.0, "edges": [[0, 1]]}]}))
    assert status(result, start + 0.4) == [Status.TRACKING] * 5
    assert min(status(result, start + 0.6)) > Status.TRACKING
    assert all(still(result, 6.5))
    assert derivative(result.signals["reference"][..., result.time > start + 0.6], 2) <= 6
    assert "leader was silent" in result.notes[0]


def test_with_continue_they_rejoin_when_the_leader_is_back():
    changes = {"links.outages": [{"start": 2.0, "end": 4.0}], "controller.on_fault": "continue"}
    result = fs.simulate(field(changes))
    assert (status(result, 3.9), status(result)) == ([Status.LEADER_SILENT] * 5, [Status.TRACKING] * 5)
    assert result.metrics["rms_error"] < 1e-3


def test_arms_wait_in_place_for_a_leader_that_they_have_not_heard():
    result = fs.simulate(field({"links.outages": [{"start": 0.0, "end": 3.0}]}))
    assert (status(result, 2.9), status(result)) == ([Status.STARTING] * 5, [Status.TRACKING] * 5)
    assert np.abs(result.states[:, :2, result.time < 3]).max() < 0.02


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, [4, 4, 3, 4, 4]),
        ({"graph": CHAIN}, [1, 1, 3, 4, 4]),
        ({"controller.on_fault": "continue"}, [1, 1, 3, 1, 1]),
    ],
)
def test_a_large_error_stops_the_arm_and_those_that_the_stop_reaches(changes, expected):
    result = fs.simulate(field({**pushed(150, 4.0, 4.2), "controller.max_error": 0.1, **changes}))
    assert status(result) == expected
    assert still(result, 6.0) == [code > Status.TRACKING for code in expected]
    assert "Agent 3 stopped, from 4." in result.notes[0]


def test_an_arm_that_is_too_weak_for_a_load_that_it_does_not_know_is_stopped():
    load = {"disturbance": ["110", "0"], "viscous": 200.0}
    result = fs.simulate(field({"agents.overrides": [{"agents": [3], "plant": load}]}))
    assert status(result) == [4, 4, Status.SATURATED, 4, 4]
    assert (
        result.alerts[0].startswith("Agent 3 stopped, from 1.")
        and "too much for the motors" in result.alerts[0]
    )


def test_a_brief_overload_does_not_wind_the_learning_up():
    changes = {"controller.max_error": 3.0, "simulation.metrics_from": 6.0}
    result = fs.simulate(field({**pushed(150, 4.0, 4.2), **changes}))
    assert result.metrics["peak_error"] > 0.2
    assert result.metrics["settling_time"] < 4.2 + 1.5
    assert result.metrics["rms_error"] < 1e-3


@pytest.mark.parametrize("torque", [150, -190])
def test_a_push_is_not_taken_for_shaking(torque):
    for start in (3.0, 3.5, 4.25, 4.75):
        changes = {"controller.max_error": 3.0, "simulation.record_signals": ["gain_share"]}
        result = fs.simulate(field({**pushed(torque, start, start + 0.2), **changes}))
        assert result.signals["gain_share"].min() == 1


@pytest.mark.parametrize("gain", [10, 16])
def test_a_steady_shake_does_not_outlast_the_stop(gain):
    plant, leader = {"kind": "two-link", "torque_limit": [100.0, 50.0]}, {"trajectory": ["0.5", "0.3"]}
    arm = fs.Scenario(graph=[[0, 1]], plant=plant, leader=leader, controller="neural-smc")
    arm = arm.set({"simulation.duration": 4.0, "agents.spread": 0.05})
    result = fs.simulate(arm.perturb({"actuators.gain": gain}))
    assert status(result, 0.5) == [Status.SHAKING] and still(result, 3.5) == [True]


def test_check_says_which_arms_a_fault_could_not_reach():
    assert "A fault at any arm stops every arm." in field({}).check()
    assert "A fault at agent 4 could not reach agents 1, 2 and 3." in field({"graph": CHAIN}).check()


@pytest.mark.parametrize("seed", range(4))
def test_the_reference_keeps_its_limits_while_stale_samples_point_beyond_them(seed):
    rng = np.random.default_rng(seed)
    changes = {
        "agents.initial": rng.uniform(-0.7, 0.7, (5, 2)).tolist(),
        "links.outages": [{"start": rng.uniform(2, 4), "end": 7.0}],
        "controller.timeout": 10.0,
        "controller.horizon": 10.0,
    }
    reference = fs.simulate(field({**LIMITS, **changes})).signals["reference"]
    lower, upper = np.transpose(LIMITS["plant.position_limits"])[..., None]
    assert np.maximum(reference - upper, lower - reference).max() == pytest.approx(0, abs=1e-9)
    assert derivative(reference, 1) == pytest.approx(1.2, abs=1e-6)
    assert derivative(reference, 2) == pytest.approx(4.0, abs=1e-6)


def test_the_torque_and_its_rate_keep_their_limits():
    changes = {"controller.torque_rate_limit": [1000.0, 400.0], "controller.max_error": 3.0}
    result = fs.simulate(field({**changes, **pushed(150, 3.0, 3.1)}))
    assert np.abs(result.inputs[:, 0]).max() == 100
    assert derivative(result.inputs[:, 0], 1) <= 1000 + 1e-6
    assert derivative(result.inputs[:, 1], 1) <= 400 + 1e-6
    assert result.metrics["rms_error"] < 3e-3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"agents.initial[1]": [0.0, -0.8]},
            "agents.initial: Agent 2 starts with the position -0.8 at joint 2",
        ),
        ({"agents.initial": [[0.0, 0.0, 2.0, 0.0]] * 5}, "agents.initial.*velocity 2 at joint 1"),
        ({"agents.offsets[4]": [0.5, 0.0]}, "agents.offsets.*agent 5 would need the position 0.8 "),
        ({"agents.offsets": [["0", "0.2 * t"]] * 5}, "agents.offsets.*position.*joint 2"),
        ({"leader.trajectory": ["0", "0.2 * t"]}, "leader: At 8 s.*position 1.7 "),
        ({"leader.trajectory": ["0.1 * sin(13 * t)", "0"]}, "leader.*velocity -?1.3 .*velocity_limit"),
        ({"leader.trajectory": ["0.1 * sin(7 * t)", "0"]}, "leader.*acceleration -?4.9 "),
        ({"controller.bandwidth": 900.0}, "controller.bandwidth.*too fast"),
        ({"controller.max_error": [0.1] * 3}, "controller.max_error.*2 joints"),
    ],
)
def test_check_refuses_what_the_arm_cannot_do(changes, message):
    with pytest.raises(fs.ScenarioError, match=message):
        field(LIMITS).set(changes).check()

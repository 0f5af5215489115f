"""Identification against closed forms, Pinocchio and MuJoCo."""

import casadi as ca
import numpy as np
import pytest
from arm_logs import (
    TRUTH,
    arm_scenario,
    encoded,
    mujoco_log,
    pinocchio_torque,
    robot_scenario,
    robot_waves,
    two_link_log,
    two_link_torque,
    waves,
    worst_error,
)
from numpy.random import default_rng
from urdf_text import random_tree

import followsuit as fs
from followsuit.identification.terms import Terms
from followsuit.plants.urdf.assembly import urdf_arm

TIME = np.arange(0, 20, 0.002)
ELSEWHERE = np.linspace(0, 30, 300)


def rms(values):
    return np.sqrt(np.mean(values**2, axis=1))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rate", [50, 1000])
def test_the_two_link_arm_to_1_percent_from_exact_data_and_5_from_encoders(rate, seed):
    time, angles, torques = two_link_log(np.arange(0, 20, 1 / rate), seed)
    for seen, bound in ((angles, 0.01), (encoded(angles), 0.05)):
        found = fs.identify(arm_scenario(), (time, seen, torques))
        assert worst_error(found) < bound
        assert all(abs(e.value) < bound / 5 for name, e in found.parameters.items() if name not in TRUTH)
        assert (found.network, found.unrevealed, found.warnings) == (None, [], [])
        assert (found.error() < found.error("nominal") / 50).all()


def test_a_chattering_closed_loop_reveals_the_published_arm():
    scenario = fs.load("published-arms").set({"simulation.duration": 10.0, "simulation.record_time": 0.001})
    result, wrong = fs.simulate(scenario), scenario.set({"plant.masses": [2.0, 0.5]})
    truth = dict(zip(TRUTH, [2, 2, 1, 1, 3, 2], strict=False))
    for log, bound in (
        (result, 0.01),
        ((result.time, encoded(result.states[2, :2]), result.inputs[2]), 0.05),
    ):
        found = fs.identify(wrong, log, agent=3)
        assert {name: found.parameters[name].value for name in truth} == pytest.approx(truth, rel=bound)


def test_uneven_times_with_gaps_and_wrapped_angles():
    time = np.sort(default_rng(0).uniform(0, 30, 8000))
    time = time[(time % 7 > 0.8)]
    q, v, a = waves(time, middle=3.0)
    wrapped = encoded((q + np.pi) % (2 * np.pi) - np.pi)
    assert worst_error(fs.identify(arm_scenario(), (1.7e9 + time, wrapped, two_link_torque(q, v, a)))) < 0.05


def test_samples_that_come_in_bursts():
    time = np.add.outer(np.arange(0, 20, 0.02), np.arange(4) * 1e-4).ravel()
    assert worst_error(fs.identify(arm_scenario(), two_link_log(time))) < 0.01


def test_a_delay_between_the_columns_is_found():
    found = fs.identify(arm_scenario(), (*two_link_log(TIME)[:2], two_link_log(TIME + 0.006)[2]))
    assert found.delay == pytest.approx(0.006, rel=0.02)
    assert worst_error(found) < 0.01


def test_a_glitch_and_a_collision_do_not_spoil_the_fit():
    time, angles, torques = two_link_log(TIME)
    angles[0, 3000] += 0.3
    torques[:, 4000:4150] += 10
    found = fs.identify(arm_scenario(), (time, encoded(angles), torques))
    assert found.outliers and worst_error(found) < 0.01


def test_held_out_data_do_not_touch_the_model():
    time, angles, torques = two_link_log(TIME)
    found = fs.identify(arm_scenario(), (time, angles, torques))
    near = np.abs(time - found.time[found.held_out.any(axis=0), None]).min(axis=0) < found.window / 2 - 1e-6
    spoiled = fs.identify(arm_scenario(), (time, angles, torques + 5 * near))
    assert 0.2 < near.mean() < 0.3
    assert spoiled.table() == found.table()
    assert spoiled.error() == pytest.approx([5, 5], rel=0.01)
    assert "held-out error is over" in spoiled.warnings[0]


def test_the_network_learns_what_the_parameters_cannot():
    def torque(q, v, a):
        return two_link_torque(q, v, a) + 0.4 * np.sin(5 * q) + 0.5 * v * np.abs(v)

    motion, other = waves(TIME), waves(ELSEWHERE, seed=9, size=0.7)
    log = TIME, encoded(motion[0]), torque(*motion)
    found, rigid = fs.identify(arm_scenario(), log), fs.identify(arm_scenario(), log, network=False)
    assert (found.error() < found.error("rigid") / 4).all()
    assert (rms(found.torque(*other) - torque(*other)) < rms(rigid.torque(*other) - torque(*other)) / 3).all()
    assert (
        np.abs(found.network.nodes(np.full((4, 1), 30.0))[found.network.sharpness.any(axis=1)]).max() < 1e-9
    )


def test_noise_does_not_pass_for_excitation():
    q, v, a = (part[[0, 0]] for part in waves(TIME))
    noisy = encoded(q + default_rng(0).normal(0, 5e-5, q.shape))
    found = fs.identify(arm_scenario(), (TIME, noisy, two_link_torque(q, v, a)))
    assert found.unrevealed == ["shoulder Izz", "elbow Izz", "elbow armature"]
    assert found.parameters["elbow mx"].value == pytest.approx(TRUTH["elbow mx"], rel=0.01)


def test_a_joint_that_stands_still_is_named_and_keeps_its_friction():
    q, v, a = (part * [[1], [0]] for part in waves(TIME))
    found = fs.identify(arm_scenario(), (TIME, encoded(q), two_link_torque(q, v, a) + np.array([[0], [0.2]])))
    assert {"elbow viscous", "elbow coulomb"} <= set(found.unrevealed)
    assert found.parameters["elbow coulomb"].value == pytest.approx(0, abs=1e-9)
    assert "no steady motion of elbow" in found.warnings[0]


def test_standard_errors_match_the_scatter():
    (time, angles, torques), rng, misses = two_link_log(TIME[::5]), default_rng(0), []
    for _ in range(15):
        log = time, encoded(angles), torques + rng.normal(0, 0.3, torques.shape)
        found = fs.identify(arm_scenario(), log, network=False).parameters
        misses += [(found[name].value - value) / found[name].error for name, value in TRUTH.items()]
    assert 0.6 < np.sqrt(np.mean(np.square(misses))) < 1.4


@pytest.mark.parametrize("name", ["ur5_robot", "panda", "xarm7"])
def test_a_urdf_arm_predicts_pinocchio_on_another_motion(name):
    time, scenario = np.arange(0, 30, 0.005), robot_scenario(name)
    motion, other = robot_waves(name, time, 0), robot_waves(name, ELSEWHERE, 1)
    torques, wanted = pinocchio_torque(name, *motion), pinocchio_torque(name, *other)
    exact = fs.identify(scenario, (time, motion[0], torques))
    assert rms(exact.torque(*other) - wanted).max() < 2e-3
    noisy = fs.identify(scenario, (time, encoded(motion[0]), default_rng(0).normal(torques, 0.2)))
    assert rms(noisy.torque(*other) - wanted).max() < 0.05


@pytest.mark.parametrize("seed", range(4))
def test_trees_with_sliding_and_mimic_joints(seed, tmp_path):
    (tmp_path / "tree.urdf").write_text(text := random_tree(seed))
    arm = urdf_arm(text, None)
    scenario = arm_scenario({"kind": "urdf", "file": str(tmp_path / "tree.urdf")}, len(arm.joints))
    q, v, a = (ca.SX.sym(letter, len(arm.joints)) for letter in "qva")
    heavier = ca.Function("torque", [q, v, a], [1.3 * arm.inverse_dynamics(q, v, v, a, arm.constants())])
    motion = waves(TIME[::4], len(arm.joints), size=1.5)
    found = fs.identify(scenario, (TIME[::4], motion[0], heavier(*motion).full()))
    assert not found.unrevealed
    for estimate in found.parameters.values():
        assert estimate.value == pytest.approx(1.3 * estimate.nominal, rel=0.01, abs=5e-3)


def test_mujocos_rotors_and_friction_are_recovered():
    found = fs.identify(robot_scenario("ur5_robot"), mujoco_log("ur5_robot", 12, 0.1, 1.5, 0.8))
    for kind, value in {"armature": 0.1, "viscous": 1.5, "coulomb": 0.8}.items():
        for joint in ("elbow_joint", "wrist_1_joint", "wrist_2_joint"):
            assert found.parameters[f"{joint} {kind}"].value == pytest.approx(value, rel=0.02)
    assert found.delay == pytest.approx(0.0005, abs=1e-4)  # Half a tick, as each torque is held.


@pytest.mark.parametrize("sign", [1, -1])
def test_a_poor_log_still_gives_a_definite_inertia_and_no_negative_friction(sign):
    time = np.arange(0, 10, 0.005)
    motion = [0.2 * part[[0] * 7] for part in robot_waves("panda", time, 0)]
    torques = default_rng(0).normal(sign * pinocchio_torque("panda", *motion), 0.3)
    found = fs.identify(robot_scenario("panda"), (time, encoded(motion[0]), torques))
    terms = Terms(found.arm)
    assert len(found.unrevealed) > 15
    assert np.linalg.eigvalsh(terms.inertia @ terms.nominal).min() > 0
    assert (terms.nominal[terms.inertial :] >= 0).all()

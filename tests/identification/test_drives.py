"""The path that `identify` writes, and the drive that a log of it gives."""

import json
import shlex

import numpy as np
import pinocchio as pin
import pytest
from arm_logs import arm_scenario, encoded, two_link_log, waves
from mujoco_drives import DRIVES, MujocoPlant
from robots import robot_arm, robot_file
from typer.testing import CliRunner

import followsuit as fs
from followsuit.cli.app import build_app

POSE = np.array([0.2, -0.5, 0.3, -1.6, 0.4, 1.5, -0.3])


def robot(name, pose=POSE, **plant):
    joints = list(robot_arm(name).joints)
    return fs.Scenario(
        graph={"edges": [[0, 1]]},
        plant={"kind": "urdf", "file": str(robot_file(name)), "joints": joints, **plant},
        leader={"trajectory": pose[: len(joints)].tolist()},
    )


def motion(played, time):
    """q, q' and q'' of the leader."""
    leader = played.system.leader
    return *np.split(leader.states(time), 2), np.split(leader.states(time, 1), 2)[1]


def pinocchio_torque(model, q, v, a):
    data, padded = model.createData(), np.pad([q, v, a], ((0, 0), (0, model.nv - len(q)), (0, 0)))
    return np.array(
        [pin.rnea(model, data, *sample)[: len(q)].copy() for sample in padded.transpose(2, 0, 1)]
    ).T


@pytest.mark.parametrize("seed", range(6))
def test_the_path_keeps_within_every_limit_and_rests_at_both_ends(seed):
    rng, name = np.random.default_rng(seed), ["panda", "ur5_robot", "xarm7"][seed % 3]
    arm, model = robot_arm(name), pin.buildModelFromUrdf(str(robot_file(name)))
    (middle, half), n, reach = arm.limits.travel, len(arm.joints), rng.uniform(0.1, 2)
    start = middle + half * rng.uniform(-1.2, 1.2, n).clip(-1, 1)
    holding = np.abs(pinocchio_torque(model, start[:, None], *np.zeros((2, n, 1))))[:, 0]
    speed, acceleration, torque = (
        rng.uniform(0.2, 3, n),
        rng.uniform(0.5, 9, n),
        holding + rng.uniform(4, 30, n),
    )
    limits = {"velocity_limit": speed, "acceleration_limit": acceleration, "torque_limit": torque}
    played = fs.excite(
        robot(name, start, **{k: v.tolist() for k, v in limits.items()}), reach=reach, duration=20
    )
    q, v, a = motion(played, np.arange(0, 21, 0.007))
    assert (arm.limits.lower - 1e-9 <= q.T).all() and (arm.limits.upper + 1e-9 >= q.T).all()
    assert (np.abs(q.T - start) <= reach).all() and np.ptp(q, axis=1).min() > 0.01
    assert (np.abs(v.T) <= speed / 2).all() and (np.abs(a.T) <= acceleration / 2).all()
    assert (np.abs(pinocchio_torque(model, q, v, a).T) < torque).all()
    np.testing.assert_allclose([q.T[[0, -1]] - start, v.T[[0, -1]], a.T[[0, -1]]], 0, atol=1e-9)


def test_a_node_plays_the_path_as_it_is():
    played = fs.excite(robot("ur5_robot").replace(sensors={"encoder_bits": 20}))
    leader, node, q = fs.node(played, 0), fs.node(played, 1), POSE[:6]
    assert node.output == "reference"
    for t in np.arange(5000) * 0.001:
        q = node.step(t, q, {0: leader.step(t)[1]})[0]
    np.testing.assert_allclose(q, motion(played, [5.0])[0][:, 0], atol=1e-4)


@pytest.mark.parametrize("name", ["panda", "ur5_robot"])
def test_a_servo_on_the_path_reveals_its_drives(name):
    """The robot's own PD follows the path in MuJoCo, with springs, delay and lag. Its motors are logged."""
    scenario, drive, time = robot(name), DRIVES[name], np.arange(0, 15, 0.001)
    q, v, _ = motion(fs.excite(scenario, duration=15), time)
    joints, gain = scenario.get("plant.joints"), 40 * np.array(drive["rotor_inertia"])
    arm = MujocoPlant(
        robot_file(name), joints, drive | {"stiffness": 2e4}, q[:, 0], steps=2, delay=0.002, lag=0.001
    )
    (angles, torques), data = np.zeros((2, *q.shape)), arm.data
    for k in range(len(time)):
        angles[:, k] = encoded(arm.angles())
        feedback = 20 * (q[:, k] - angles[:, k]) + v[:, k] - data.qvel[arm.rotors]
        torques[:, k] = data.qfrc_bias[arm.links] + gain * feedback
        arm.write(torques[:, k])
    found = fs.identify(scenario, (time, angles, torques))
    for key, truth in drive.items():
        np.testing.assert_allclose(found.drive[key], truth, rtol=0.03, err_msg=key)
    assert found.inferred_rotors == tuple(joints[:2])


@pytest.mark.parametrize("name", ["panda", "ur5_robot"])
def test_heavier_links_and_a_gripper_do_not_pass_for_rotors(name):
    scenario, time, model = robot(name), np.arange(0, 30, 0.01), pin.buildModelFromUrdf(str(robot_file(name)))
    q, v, a = motion(fs.excite(scenario), time)
    for k in range(1, len(q) + 1):
        link = model.inertias[k]
        model.inertias[k] = pin.Inertia(1.15 * link.mass, link.lever, 1.15 * link.inertia)
    model.inertias[len(q)] += pin.Inertia(2.0, np.array([0.02, 0.1, 0.1]), 0.01 * np.eye(3))
    B, coulomb, viscous = (np.array(values)[:, None] for values in DRIVES[name].values())
    torque = pinocchio_torque(model, q, v, a) + B * a + viscous * v + coulomb * np.sign(v)
    found = fs.identify(scenario, (time, q, torque))
    np.testing.assert_allclose(found.drive["rotor_inertia"], B[:, 0], rtol=0.05)
    np.testing.assert_allclose(found.torque(q, v, a)[:, 1:], torque[:, 1:], atol=0.01)
    assert "no rotors" not in str(found.warnings)


def test_torques_from_behind_the_gears_get_a_warning():
    scenario, time = robot("ur5_robot"), np.arange(0, 30, 0.02)
    q, v, a = motion(fs.excite(scenario), time)
    torque = pinocchio_torque(pin.buildModelFromUrdf(str(robot_file("ur5_robot"))), q, v, a)
    assert "no rotors" in str(fs.identify(scenario, (time, q, torque)).warnings)


def test_wrong_masses_give_a_direct_arm_no_rotors():
    time, q, torque = two_link_log(np.arange(0, 20, 0.01))
    assert max(fs.identify(arm_scenario(), (time, q, torque)).drive["rotor_inertia"]) < 0.01
    geared = (time, q, torque + [[0.5], [0.2]] * waves(time)[2])
    assert fs.identify(arm_scenario(), geared).drive["rotor_inertia"] == pytest.approx([0.5, 0.2], abs=0.01)
    declared = arm_scenario().set({"plant.drive.rotor_inertia": 0})
    assert fs.identify(declared, geared).drive["rotor_inertia"][0] == 0


def test_an_identified_model_brings_its_own_drive():
    time, q, torque = two_link_log(np.arange(0, 20, 0.01))
    scenario = arm_scenario().set({"plant.drive": {"rotor_inertia": 0.7, "coulomb": 2.0, "stiffness": 1e4}})
    found = fs.identify(scenario, (time, q, torque + [[0.5], [0.2]] * waves(time)[2]))
    believing = scenario.set({"plant.model": found.table()})
    for changed in (believing, believing.perturb({"plant.drive.coulomb": 3.0})):
        assert changed.system.model_of(1).value("coulomb").tolist() == found.drive["coulomb"]
        assert changed.system.plant_of(1).value("rotor_inertia").tolist() == [0.7, 0.7] and not changed.notes
    both = scenario.set({"plant.identified": found.table()})
    assert both.system.plant_of(1).value("viscous").tolist() == found.drive["viscous"]
    assert both.notes == ("plant.drive replaces the identified model's rotor_inertia and coulomb.",)


def test_the_path_is_for_the_arm_and_the_place_of_one_agent():
    override = {"agents": [2], "plant": {"lengths": [0.5, 0.4], "velocity_limit": 0.3}}
    scenario = fs.Scenario(
        graph={"kind": "ring", "agents": 3},
        plant={"kind": "two-link", "base": [[0, 0, 0], [1, 0, 0], [2, 0, 0]]},
        leader={"trajectory": ["0.2 + t", "0.1"]},
        agents={"offsets": [[0, 0], ["cos(t)", 0.5], [0, 0]], "overrides": [override]},
        links={"delay": 0.1},
    )
    played = fs.excite(scenario, 2)
    arm, (q, v, _) = played.system.plant_of(1), motion(played, np.arange(0, 30, 0.1))
    assert (arm.value("origins")[1, 0], arm.value("base")[0, 3], played.system.links) == (0.5, 1, None)
    assert q[:, 0] == pytest.approx([1.2, 0.6]) and 0.1 < np.abs(v).max() < 0.15


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"reach": 0}, "reach"),
        ({}, {"duration": 5}, "12 to 600 seconds"),
        ({}, {"agent": 2}, "no agent 2"),
        ({"plant.torque_limit": [20.0, 50.0]}, {}, "'shoulder' needs 27.5 of its 20"),
    ],
)
def test_a_path_that_cannot_be_made_is_refused(changes, options, message):
    with pytest.raises(fs.ScenarioError, match=message):
        fs.excite(arm_scenario().set(changes), **options)


def test_from_the_path_to_an_identified_plant_on_the_command_line(tmp_path, monkeypatch):
    def followsuit(line):
        outcome = CliRunner().invoke(build_app(), shlex.split(line))
        assert outcome.exit_code == 0, outcome.output
        return outcome.stdout

    monkeypatch.chdir(tmp_path)
    drive = {"rotor_inertia": [0.8, 0.3], "viscous": [2.0, 1.0], "coulomb": [1.5, 0.5]}
    scenario = arm_scenario().set({"plant.drive": drive})
    scenario.save("arm.toml")
    followsuit("identify arm.toml --duration 12 --out path")
    table, played = scenario.set({"leader.file": "path/path.csv"}), fs.load("path/path.toml")
    np.testing.assert_allclose(*(motion(each, np.arange(13.0))[0] for each in (table, played)), atol=1e-6)
    followsuit("run path/path.toml --csv --no-report --out log")
    found = json.loads(followsuit("identify arm.toml log/result.csv --no-report --json --out fit"))
    np.testing.assert_allclose([found["drive"][key] for key in drive], list(drive.values()), rtol=0.05)
    advice = followsuit("identify arm.toml log/result.csv --no-report --out fit")
    settings = advice.split("To make it the arm:")[1].splitlines()[0]
    followsuit(f"run arm.toml {settings} --no-report --out again")
    plant = fs.load_result("again/result.npz").scenario.system.plant_of(1)
    assert plant.value("rotor_inertia").tolist() == found["drive"]["rotor_inertia"]

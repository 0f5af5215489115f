"""The simulated robots are the scenario's arm, with its drives, sensors and actuators."""

import mujoco
import numpy as np
import pinocchio
import pytest
from mujoco_drives import DRIVES
from robots import MOVING, robot_file

import followsuit as fs
from followsuit.deploy.robots.mujoco_arm import MujocoArm
from followsuit.deploy.robots.simulated import SimulatedPlant

POSE = [0.2, -0.5, 0.3, -1.6, 0.4, 1.5, -0.3]
SPRINGS = DRIVES["panda"] | {"stiffness": 5000.0}


def one_arm(plant, start, **tables):
    return fs.Scenario(
        graph={"edges": [[0, 1]]},
        plant=plant,
        leader={"trajectory": start},
        agents={"initial": [start]},
        **tables,
    )


def urdf(file, **keys):
    return {"kind": "urdf", "file": str(file), "drive": {"rotor_inertia": 0}, **keys}


def test_mujoco_keeps_an_inertia_that_no_solid_has(tmp_path):
    """Its compiler would make these three moments equal, since 0.01 + 0.02 < 0.5."""
    link = (
        '<link name="{}"><inertial><origin xyz="0.1 0.2 0" rpy="0.3 0.2 0.1"/><mass value="2"/>'
        '<inertia ixx="0.01" iyy="0.02" izz="0.5" ixy="0" ixz="0" iyz="0"/></inertial></link>'
    )
    joint = (
        '<joint name="{1}" type="{2}"><parent link="{0}"/><child link="{1}"/><axis xyz="0 0 1"/>'
        '<origin xyz="0.3 0 0.1" rpy="1 0 0"/><limit lower="-3" upper="3" effort="99" velocity="9"/></joint>'
    )
    chain = [("base", "a", "revolute"), ("a", "b", "prismatic"), ("b", "c", "revolute")]
    parts = "".join(link.format(step[1]) + joint.format(*step) for step in chain)
    (file := tmp_path / "odd.urdf").write_text(f'<robot name="odd"><link name="base"/>{parts}</robot>')
    robot = MujocoArm(fs.node(one_arm(urdf(file), POSE[:3]), 1, output="torque"))
    robot.data.qvel = [1.0, -0.5, 2.0]
    mujoco.mj_forward(robot.model, robot.data)
    model = pinocchio.buildModelFromUrdf(str(file))
    truth = pinocchio.aba(model, model.createData(), np.array(POSE[:3]), robot.data.qvel, np.zeros(3))
    np.testing.assert_allclose(robot.data.qacc, truth, atol=1e-9)


@pytest.mark.parametrize(
    "changes",
    [
        {"plant.drive": DRIVES["panda"], "actuators": {"lag": 0.02, "latency": 0.002}},
        {"plant.drive": SPRINGS, "actuators.lag": 0.02, "sensors": {"side": "link", "encoder_bits": 30}},
        {
            "plant.drive": SPRINGS,
            "plant.payload": {"mass": 2.0, "time": 0.05},
            "plant.disturbance": ["20 * sin(9 * t)", *["1 + dq2"] * 6],
        },
    ],
)
def test_both_stand_ins_move_an_arm_with_drives_alike(changes):
    plant = urdf(robot_file("panda"), joints=MOVING["panda"])
    scenario = one_arm(plant, POSE, simulation={"sample_time": 1e-4}).set(changes)
    node = fs.node(scenario, 1, output="torque-without-gravity")
    ours, theirs = SimulatedPlant(node), MujocoArm(node)
    for tick in range(2000):
        for robot in (ours, theirs):
            robot.write(np.full(7, 8.0 if tick < 1000 else -4.0))
    assert np.abs(ours.state[:7] - POSE).max() > 0.2
    gaps = np.abs(theirs.state - ours.state).reshape(-1, 2, 7).max(axis=(0, 2))
    assert gaps[0] < 2e-4 and gaps[1] < 1e-2
    side = 0 if changes.get("sensors") else len(ours.state) - 14
    np.testing.assert_allclose(theirs.read()[:7], theirs.state[side : side + 7], atol=1e-8)


def test_a_position_servo_with_springs_reads_what_it_was_sent():
    scenario = one_arm(
        {"kind": "two-link", "drive": {"rotor_inertia": 0.5, "stiffness": 1e4}},
        [0.0, 0.0],
        controller="neural-smc",
    )
    robot = SimulatedPlant(fs.node(scenario, 1, output="reference"), np.array([0.1, 0.2, 0, 0]))
    robot.write([0.101, 0.2])
    np.testing.assert_allclose(robot.read(), [0.101, 0.2, 1, 0], atol=1e-12)


def test_mujoco_takes_enough_steps_for_stiff_springs_on_a_light_wrist():
    scenario = fs.load("seven-joint-arms").set({"plant.drive": {"rotor_inertia": 0.3, "stiffness": 5e4}})
    node = fs.node(scenario, 2, output="torque-without-gravity")
    ours, theirs = SimulatedPlant(node), MujocoArm(node)
    for _ in range(200):
        for robot in (ours, theirs):
            robot.write(np.full(7, 3.0))
    np.testing.assert_allclose(theirs.state[:7], ours.state[:7], atol=5e-4)

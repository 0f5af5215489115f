"""Carrying in the simulator and as C: other arms, other paths, and the scenario of the first release."""

import subprocess
from pathlib import Path

import numpy as np
import pinocchio
import pytest
from mujoco_drives import DRIVES
from robots import robot_file
from scipy.spatial.transform import Rotation

import followsuit as fs

CARRY = fs.load("carry").set({"simulation.duration": 5.0})


def test_one_arm_with_no_mass_tracks_a_pose():
    pose = ["0.45 + 0.1 * sin(t)", "0.1 * cos(t)", "0.3", "3", "0.2 * sin(t)", "0.3 * t"]
    file = str(robot_file("ur5_robot"))
    scenario = fs.Scenario(
        graph=[[0, 1]],
        plant={"kind": "urdf", "file": file, "tool": "tool0", "drive": DRIVES["ur5_robot"]},
        object={"grips": [[0, 0, 0]]},
        leader={"pose": pose},
        controller="neural-smc",
        simulation={"duration": 4.0},
    )
    result, model = fs.simulate(scenario), pinocchio.buildModelFromUrdf(file)
    data = model.createData()
    pinocchio.framesForwardKinematics(model, data, result.states[0, :6, -1].copy())
    tool, turn = data.oMf[model.getFrameId("tool0")], Rotation.from_euler("xyz", [3, 0.2 * np.sin(4), 1.2])
    np.testing.assert_allclose(tool.translation, [0.45 + 0.1 * np.sin(4), 0.1 * np.cos(4), 0.3], atol=3e-4)
    np.testing.assert_allclose(tool.rotation, turn.as_matrix(), atol=2e-3)


def test_planar_arms_follow_the_part_of_the_pose_that_they_can():
    bases = [[-1.3, 0, 0], [1.3, 0, 0]]
    scenario = fs.Scenario(
        graph={"kind": "ring", "agents": 2, "pinned": [1]},
        plant={"kind": "two-link", "base": [bases[0], [1.302, 0, 0]], "model": {"base": bases}},
        object={"mass": 2.0, "grips": [[-0.4, 0, 0], [0.4, 0, 0]]},
        leader={"pose": ["0.2 * sin(t)", "1 + 0.1 * cos(t)", "0.3 * sin(t)", "0", "0", "0.1 * sin(t)"]},
        controller="neural-smc",
        simulation={"duration": 5.0},
    )
    result = fs.simulate(scenario)
    q1, q2 = result.states[:, :2, -1].T
    tools = np.array([-1.3, 1.302]) + np.exp(1j * q1) + np.exp(1j * (q1 + q2))
    grips = 0.2 * np.sin(5) + 1j * (1 + 0.1 * np.cos(5)) + np.array([-0.4, 0.4]) * np.exp(0.1j * np.sin(5))
    np.testing.assert_allclose(tools, grips, atol=0.002)
    assert result.metrics["squeeze"] < 5


def test_waypoints_end_at_their_last_pose_with_the_weight_in_the_given_shares(tmp_path):
    (tmp_path / "poses.csv").write_text(
        "time,x,y,z,yaw (deg)\n0,0,0,0.1,0\n3,0.05,0,0.25,10\n5,0.05,0,0.25,10\n"
    )
    scenario = CARRY.replace(leader={"file": str(tmp_path / "poses.csv")}).set({"object.shares": [2, 1, 1]})
    result = fs.simulate(scenario)
    expected = [0.05, 0, 0.25, 0, 0, np.radians(10)]
    np.testing.assert_allclose(result.signals["object_pose"][0, :, -1], expected, atol=0.002)
    np.testing.assert_allclose(
        -result.signals["grip_wrench"][:, 2, -1], 6 * 9.81 * np.array([2, 1, 1]) / 4, atol=2
    )


def test_an_outage_stops_them_on_the_path():
    result = fs.simulate(CARRY.set({"links.outages": [{"start": 3.0}]}))
    assert (result.signals["status"][:, 0, -1] > 1).all()
    assert result.metrics["squeeze"] < 10
    gaps = result.leader[:3].T - result.signals["object_pose"][0, :3, -1]
    assert np.linalg.norm(gaps, axis=1).min() < 0.002


def test_an_arm_exports_as_c(tmp_path):
    fs.export(CARRY, 2, tmp_path)
    assert "passed" in subprocess.check_output(["make", "-s", "CFLAGS=-O0", "test"], cwd=tmp_path, text=True)


def test_the_beam_of_the_first_release_keeps_its_length():
    scenario = fs.load(Path(__file__).parents[1] / "stored" / "carry-as-released.toml")
    result = fs.simulate(scenario)
    q1, q2 = np.moveaxis(result.states[:, :2, result.time > 2 * result.time[-1] / 3], 1, 0)
    bases = np.array(scenario.get("plant.base")) @ [1, 1j, 0]
    grips = bases[:, None] + np.exp(1j * q1) + np.exp(1j * (q1 + q2)) - [[-0.5], [0], [0.5]]
    drift = np.sqrt(np.mean(np.abs(grips - grips.mean(axis=0)) ** 2))
    assert drift < 1e-3
    assert result.metrics["tool_drift"] == pytest.approx(drift, rel=0.05)


def test_arms_with_soft_gears_and_wrong_masses_keep_the_object_on_its_path():
    result = fs.simulate(CARRY.set({"plant.drive.stiffness": 4000.0, "controller.mass_scale": 1.2}))
    assert not result.alerts
    assert result.metrics["squeeze"] < 20 and result.metrics["object_error"] < 0.004

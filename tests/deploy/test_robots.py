"""What a node hands to a robot, and the robots that stand in for real ones."""

import numpy as np
import pinocchio
import pytest
from mujoco_drives import DRIVES
from node_loops import RING, Loop, arms, oscillators
from robots import MOVING, robot_file

import followsuit as fs
from followsuit.deploy.robots.mujoco_arm import MujocoArm
from followsuit.deploy.robots.simulated import SimulatedPlant

MIDDLE = np.array([0.0, -0.3, 0.0, -1.8, 0.0, 1.8, 0.0])


def pandas(**controller):
    return fs.Scenario(
        graph={"edges": RING},
        plant={
            "kind": "urdf",
            "file": str(robot_file("panda")),
            "joints": MOVING["panda"],
            "drive": {"rotor_inertia": 0},
        },
        leader={"trajectory": [f"{angle} - 0.3 * cos(pi * t)" for angle in MIDDLE]},
        agents={"initial": (MIDDLE + np.random.default_rng(0).uniform(-0.3, 0.3, (3, 7))).tolist()},
        sensors={"encoder_bits": 17},
        controller={"kind": "neural-smc", "mass_scale": 1.3, **controller},
    )


@pytest.mark.parametrize("output", ["torque", "torque-without-gravity"])
def test_three_pandas_in_mujoco_track_with_a_heavy_model(output):
    loop = Loop(pandas(output=output), MujocoArm)
    loop.run(4.0)
    assert loop.errors(2.0).max() < 3e-3
    assert loop.statuses == ["tracking"] * 3


def test_a_urdf_arm_needs_its_output_named():
    scenario = pandas()
    assert fs.node(scenario, 0).output is None
    with pytest.raises(fs.ScenarioError, match=r"controller\.output.*torque-without-gravity"):
        fs.node(scenario, 1)
    with pytest.raises(fs.ScenarioError, match="pass output="):
        fs.node(scenario.replace(controller="none"), 1)


@pytest.mark.parametrize("untold", [{"plant.drive": {"coulomb": 1.0}}, {"plant.model.without": ["drive"]}])
def test_a_urdf_arm_takes_torques_only_if_its_controller_knows_the_rotors(untold):
    scenario = pandas().set(untold)
    for output in ("torque", "torque-without-gravity"):
        with pytest.raises(fs.ScenarioError, match=r"plant\.drive.*rotor_inertia.*followsuit identify"):
            fs.node(scenario, 1, output=output)
    assert fs.node(scenario, 1, output="reference").output == "reference"
    for key in ("plant.identified", "plant.model"):
        identified = scenario.set({"plant.model": None, key: fs.estimator(scenario).model().table()})
        assert fs.node(identified, 1, output="torque").output == "torque"


def test_the_gravity_that_is_left_out_is_the_urdfs():
    scenario, q = pandas(), MIDDLE + 0.2
    whole, less = (
        fs.node(scenario, 1, output=o).step(0.0, q)[0] for o in ("torque", "torque-without-gravity")
    )
    model = pinocchio.buildModelFromUrdf(str(robot_file("panda")))
    gravity = pinocchio.computeGeneralizedGravity(model, model.createData(), np.append(q, [0, 0]))
    np.testing.assert_allclose(whole - less, gravity[:7], atol=1e-9)


def test_a_reference_starts_at_the_arm_and_keeps_to_its_limits():
    loop = Loop(
        arms(controller__output="reference", plant__velocity_limit=1.0, plant__acceleration_limit=4.0)
    )
    times, _, positions = loop.run(3.0)
    np.testing.assert_allclose(positions[..., 0], loop.scenario.system.initial[:, :2], atol=1e-5)
    assert np.abs(np.diff(positions)).max() <= 1.0 * loop.dt * (1 + 1e-6)
    assert np.abs(np.diff(positions, 2)).max() <= 4.0 * loop.dt**2 * (1 + 1e-6)
    leader = loop.scenario.system.leader.states(times[-1:] + loop.dt)[:2, 0]
    np.testing.assert_allclose(positions[..., -1], [leader] * 3, atol=1e-5)
    _, states, positions = loop.run(1.0, lambda agent, t, x: x * np.nan if agent else x)
    assert np.isfinite(positions).all() and np.abs(states[:, 2:, -1]).max() < 1e-3


@pytest.mark.parametrize(
    ("scenario", "output", "message"),
    [
        (lambda: oscillators("lqr"), "reference", "is for arms"),
        (lambda: arms(controller="none"), "reference", "makes no reference"),
        (arms, "torques", "Did you mean 'torque'"),
    ],
)
def test_an_output_that_cannot_be_given_is_refused(scenario, output, message):
    with pytest.raises(fs.ScenarioError, match=message):
        fs.node(scenario(), 1, output=output)


@pytest.mark.parametrize(
    "changes",
    [
        {"plant.viscous": 0.3, "plant.disturbance": ["2 * sin(9 * t)", *["0.1"] * 6], "plant.gravity": 5.0},
        {"plant.payload": {"mass": 2.0, "time": 0.05}, "plant.base": [0, 0, 0, 0.5, 0.2, 0]},
        {"plant.joints": None, "leader.trajectory": [*MIDDLE, 0.01], "agents.initial": [[*MIDDLE, 0.01]] * 3},
    ],
)
def test_mujoco_and_the_simulator_move_an_arm_alike(changes):
    scenario = pandas().replace(controller="none", simulation={"sample_time": 1e-4}).set(changes)
    node = fs.node(scenario, 2, output="torque")
    ours, theirs = SimulatedPlant(node), MujocoArm(node)
    for _ in range(1500):
        ours.write(np.full(len(ours.input), 0.02))
        theirs.write(ours.input)
    assert np.abs(ours.state - scenario.system.initial[1]).max() > 1
    np.testing.assert_allclose(theirs.state[: len(ours.input)], ours.state[: len(ours.input)], atol=1e-3)


def test_mujoco_needs_an_arm():
    with pytest.raises(fs.ScenarioError, match="only for arms"):
        MujocoArm(fs.node(oscillators("lqr"), 1))


@pytest.mark.parametrize("options", [{}, {"model": "none"}])
def test_without_gravity_the_first_torque_is_zero_and_the_rate_is_under_its_limit(options):
    scenario = pandas(output="torque-without-gravity", torque_rate_limit=1000.0, **options)
    loop = Loop(scenario.set({"plant.drive": DRIVES["panda"]}), MujocoArm)
    _, _, torques = loop.run(3.0)
    assert not torques[..., 0].any()
    assert np.abs(np.diff(torques)).max() < 1000 * loop.dt
    assert loop.statuses == ["tracking"] * 3 and loop.errors(0.5)[:, :7].max() < 2e-2


def test_friction_is_left_to_a_robot_that_cancels_it():
    drive, moving = {"rotor_inertia": 0.5, "coulomb": 2.0, "viscous": 3.0}, [0.1, 1.2, 0.5, -0.5]

    def torque(cancels):
        changes = {
            "controller__output": "torque-without-gravity",
            "controller__robot_cancels_friction": cancels,
        }
        return fs.node(arms(plant__drive=drive, **changes), 1).step(0.0, moving)[0]

    np.testing.assert_allclose(torque(False) - torque(None), [3.5, -3.5], atol=0.1)

"""Rotors, gear friction and springs, against closed forms and against MuJoCo."""

import casadi as ca
import numpy as np
import pytest
from mujoco_drives import DRIVES, MujocoPlant
from robots import robot_arm, robot_file
from scipy.linalg import expm

import followsuit as fs
from followsuit.plants.urdf.assembly import urdf_arm

POSE = np.array([0.2, -0.5, 0.3, -1.6, 0.4, 1.5, -0.3])
LINK, ROTOR, STIFFNESS = 0.3, 0.5, 4000.0
DISC = f"""<robot name="disc"><link name="base"/>
<link name="disc"><inertial><mass value="2"/><inertia ixx="0.2" iyy="0.2" izz="{LINK}"/></inertial></link>
<joint name="spin" type="continuous"><parent link="base"/><child link="disc"/><axis xyz="0 0 1"/>
<dynamics damping="0.7" friction="0.1"/></joint></robot>"""


class Push(fs.Law):
    """A torque of `size` N m. It shows what it measures."""

    size = 2.0

    def control(self, agent):
        agent.show("seen", agent.x)
        return self.size


class Hold(fs.Law):
    """PD about POSE on the rotors, with gravity from the model, and a wave of torque."""

    def control(self, agent):
        n = len(agent.plant.joints)
        q, v = agent.x[:n], agent.x[n:]
        gravity = agent.plant.gravity_torque(ca.SX(POSE[:n]), agent.plant_parameters)
        return gravity + 60 * (POSE[:n] - q) - 4 * v + 15 * np.sin(9 * agent.t)


@pytest.fixture
def disc(tmp_path):
    (tmp_path / "disc.urdf").write_text(DISC)
    return fs.Scenario(
        graph={"edges": [[0, 1]]},
        plant={"kind": "urdf", "file": str(tmp_path / "disc.urdf")},
        leader={"trajectory": ["0"]},
        agents={"initial": [[0.0]]},
        controller=Push(),
        simulation={"duration": 0.5, "tolerance": 1e-9},
    )


def elastic(**changes):
    return {"rotor_inertia": ROTOR, "stiffness": STIFFNESS, "coulomb": 0.0, **changes}


def test_a_rigid_drive_adds_its_rotor_and_replaces_the_files_friction(disc):
    result = fs.simulate(disc.set({"plant.drive": {"rotor_inertia": ROTOR, "coulomb": 0.5}}))
    speed = (2.0 - 0.5) / 0.7 * (1 - np.exp(-0.7 * result.time / (LINK + ROTOR)))
    np.testing.assert_allclose(result.states[0, 1], speed, atol=1e-7)


def test_a_spring_rings_as_its_matrix_exponential_does(disc):
    result = fs.simulate(disc.set({"plant.drive": elastic(damping_ratio=0.05)}))
    spring = np.array([-STIFFNESS, -2 * 0.05 * np.sqrt(STIFFNESS * ROTOR)]) @ [
        [1, 0, -1, 0, 0],
        [0, 1, 0, -1, 0],
    ]
    A = np.zeros((5, 5))
    A[0, 1], A[1], A[2, 3], A[3] = 1, spring / LINK, 1, ([0, 0, 0, -0.7, 2.0] - spring) / ROTOR
    exact = np.array([expm(A * t)[:4, 4] for t in result.time[::20]]).T
    np.testing.assert_allclose(result.states[0, :, ::20], exact, atol=1e-6)
    assert result.state_labels == ["q1", "dq1", "motor1", "dmotor1"]
    np.testing.assert_array_equal(result.tracking_errors[0, 0], result.states[0, 0])


@pytest.mark.parametrize(("sensors", "rows"), [(None, [2, 3]), ({"side": "link"}, [0, 1])])
def test_the_law_sees_the_side_that_the_sensors_are_on(disc, sensors, rows):
    result = fs.simulate(disc.set({"plant.drive": elastic(), "sensors": sensors}))
    np.testing.assert_allclose(result.signals["seen"][0], result.states[0, rows], atol=1e-12)
    assert np.abs(result.states[0, 0] - result.states[0, 2]).max() > 1e-4


def test_friction_holds_the_rotor_while_the_link_swings(disc):
    changes = {"plant.drive": elastic(coulomb=50.0), "agents.initial": [[0.005, 0.0, 0.0, 0.0]]}
    link, _, rotor, _ = fs.simulate(disc.set(changes)).states[0]
    assert np.abs(rotor).max() < 1e-9 and link.min() < -0.004


@pytest.mark.parametrize(("name", "springs"), [("panda", 1e4), ("ur5_robot", 3e3), ("ur5_robot", None)])
def test_an_arm_with_drives_moves_as_mujocos_does(name, springs):
    joints = list(robot_arm(name).joints)
    n, drive = len(joints), DRIVES[name] | ({"stiffness": springs} if springs else {})
    scenario = fs.Scenario(
        graph={"edges": [[0, 1]]},
        plant={"kind": "urdf", "file": str(robot_file(name)), "joints": joints, "drive": drive},
        leader={"trajectory": POSE[:n].tolist()},
        agents={"initial": [POSE[:n].tolist()]},
        actuators={"latency": 0.003, "lag": 0.003},
        controller=Hold(),
        simulation={"duration": 0.5, "record_time": 0.001},
    )
    result = fs.simulate(scenario)
    theirs, seen = MujocoPlant(robot_file(name), joints, drive, POSE[:n], steps=100, lag=0.003), []
    for torque in result.inputs[0].T:
        seen.append([theirs.angles("link"), theirs.angles("motor")])
        theirs.write(torque)
    links, rotors = np.transpose(seen, (1, 2, 0))
    ours = result.states[0, :n], result.states[0, -2 * n : -n]
    assert np.ptp(links, axis=1).min() > 0.02
    np.testing.assert_allclose(ours, (links, rotors), atol=5e-5)
    np.testing.assert_allclose(ours[1] - ours[0], rotors - links, atol=2e-6)


def test_an_arm_starts_with_its_springs_bearing_its_weight():
    scenario = fs.Scenario(
        graph={"edges": [[0, 1], [0, 2]]},
        plant={"kind": "two-link", "gravity": 10.0, "drive": elastic(), "payload": {"mass": 1.0}},
        leader={"trajectory": ["0", "0"]},
        agents={"spread": 0.0},
    ).set({"plant.base": [[0, 0, 0, 0, 0, 0], [0, 0, 0, np.pi, 0, 0]]})
    sag = np.array([50.0, 20.0]) / STIFFNESS
    np.testing.assert_allclose(scenario.system.initial[:, 4:6], [sag, -sag])


def test_the_controller_believes_a_rigid_arm_with_the_drive_that_it_is_told(disc):
    told = disc.set({"plant.drive": elastic(), "plant.coulomb": 0.25}).system
    assert told.model_of(1).states == ("q1", "dq1")
    assert [arm.value("coulomb")[0] for arm in (told.plant_of(1), told.model_of(1))] == [0.25, 0]
    assert told.model_of(1).value("stiffness") == STIFFNESS
    model = {"drive": {"rotor_inertia": 0.1}, "without": ["drive.stiffness"]}
    other = disc.set({"plant.drive": elastic(), "plant.model": model}).system
    assert [arm.value("rotor_inertia")[0] for arm in (other.plant_of(1), other.model_of(1))] == [ROTOR, 0.1]
    assert "stiffness" not in other.model_of(1).parameters


def test_an_output_may_be_a_rotor_and_an_arm_from_python_may_have_a_drive(disc):
    plant = {"object": urdf_arm(DISC), "drive": elastic(), "outputs": {"y": "motor1"}}
    own, filed = fs.simulate(disc.replace(plant=plant)), fs.simulate(disc.set({"plant.drive": elastic()}))
    np.testing.assert_allclose(own.outputs[0, 0], filed.states[0, 2], atol=1e-8)


def test_rigid_and_elastic_arms_share_a_network(disc):
    override = {"agents": [2], "plant": {"drive": elastic()}}
    changes = {"graph.edges": [[0, 1], [1, 2]], "agents": {"spread": 0.0, "overrides": [override]}}
    mixed, alone = (fs.simulate(disc.set(each)) for each in (changes, {"plant.drive": elastic()}))
    np.testing.assert_allclose(mixed.states[1], alone.states[0], atol=1e-7)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"plant.drive": {"stiffness": 1e4}}, r"plant\.drive\.rotor_inertia.*'spin' has a spring"),
        ({"plant.drive": {"rotor_inertia": [1, 2]}}, r"plant\.drive\.rotor_inertia.*2 entries"),
        ({"plant.drive": {"armature": 1}}, r"plant\.drive\.armature"),
        ({"plant.drive": {"coulomb": -1}}, r"plant\.drive\.coulomb"),
        ({"plant.model.drive.viscous": [1, 2]}, r"plant\.model\.drive\.viscous"),
        ({"sensors.side": "gear"}, r"sensors\.side.*motor"),
    ],
)
def test_a_drive_that_cannot_be_is_refused(disc, changes, message):
    with pytest.raises(fs.ScenarioError, match=message):
        disc.set(changes)

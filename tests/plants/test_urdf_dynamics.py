"""URDF arms against Pinocchio."""

import xml.etree.ElementTree as ET

import casadi as ca
import numpy as np
import pinocchio as pin
import pytest
from arm_numbers import evaluate, rate, rigid
from robots import MOVING, robot_file
from urdf_text import joint, link, random_tree, robot

from followsuit.plants.urdf.assembly import urdf_arm

FIXED_BASE = [
    "allegro_left_hand",
    "allegro_right_hand",
    "baxter",
    "double_pendulum",
    "double_pendulum_continuous",
    "double_pendulum_simple",
    "finger_edu",
    "kinova",
    "panda",
    "panda_collision",
    "so100",
    "so101",
    "talos_left_arm",
    "TwoDofs",
    "ur10_joint_limited_robot",
    "ur10_robot",
    "ur3_gripper",
    "ur3_joint_limited_robot",
    "ur3_robot",
    "ur5_gripper",
    "ur5_joint_limited_robot",
    "ur5_robot",
    "xarm7",
    "z1",
]


def oracle(text, names, q, v, tool=None):
    """D, C, G and the tool's place, from Pinocchio's model of all joints projected onto the named ones."""
    model = pin.buildModelFromXML(text)
    data = model.createData()
    A, b = np.zeros((model.nv, len(names))), np.zeros(model.nv)
    for column, name in enumerate(names):
        A[model.joints[model.getJointId(name)].idx_v, column] = 1
    for element in ET.fromstring(text).findall("joint[mimic]"):
        if element.get("type") != "fixed":
            mimic = element.find("mimic").attrib
            row, source = (model.idx_vs[model.getJointId(n)] for n in (element.get("name"), mimic["joint"]))
            A[row], b[row] = float(mimic.get("multiplier", 1)) * A[source], float(mimic.get("offset", 0))
    full = pin.integrate(model, pin.neutral(model), A @ q + b)
    D = pin.crba(model, data, full)
    D = np.triu(D) + np.triu(D, 1).T
    C = pin.computeCoriolisMatrix(model, data, full, A @ v).copy()
    G = pin.computeGeneralizedGravity(model, data, full).copy()
    pin.framesForwardKinematics(model, data, full)
    place = data.oMf[model.getFrameId(tool, pin.BODY)].translation if tool else None
    return A.T @ D @ A, A.T @ C @ A, A.T @ G, place


def assert_agrees(text, joints=None, tool=None):
    arm = urdf_arm(text, joints, tool=tool)
    for q, v, u in np.random.default_rng(0).uniform(-2, 2, (2, 3, len(arm.joints))):
        D, C, G, place = oracle(text, arm.joints, q, v, tool)
        for ours, truth in zip(rigid(arm, q, v), (D, C, G), strict=True):
            np.testing.assert_allclose(np.reshape(ours, truth.shape), truth, rtol=0, atol=1e-9)
        friction = arm.value("viscous") * v + arm.value("coulomb") * np.sign(v)
        acceleration = rate(arm, np.append(q, v), u)[len(arm.joints) :]
        np.testing.assert_allclose(D @ acceleration + C @ v + G + friction, u, atol=1e-7)
        if tool:
            np.testing.assert_allclose(
                evaluate(arm.tool_position(ca.SX(q), arm.constants())), place, atol=1e-9
            )


@pytest.mark.parametrize("name", FIXED_BASE)
def test_every_fixed_base_arm_agrees(name):
    assert_agrees(robot_file(name).read_text())


def test_locked_and_reordered_joints_agree():
    assert_agrees(
        robot_file("panda").read_text(), ["panda_joint6", "panda_joint2", "panda_joint4"], "panda_hand"
    )


@pytest.mark.parametrize("seed", range(15))
def test_random_trees_of_every_kind_of_joint_agree(seed):
    assert_agrees(random_tree(seed), tool="link7")


def test_a_mimic_joint_with_multiplier_minus_one_keeps_the_forearm_level():
    mimic = '<mimic joint="shoulder" multiplier="-1"/><dynamics damping="2" friction="0.5"/>'
    text = robot(
        joint("shoulder", "base", "upper", inner='<dynamics damping="1" friction="0.25"/>'),
        joint("elbow", "upper", "fore", xyz="1 0 0", inner=mimic),
        link("upper", 0),
        link("fore", 3, xyz="7 0 0"),
    )
    arm = urdf_arm(text)
    D, _, G = rigid(arm, [0.3], [0.0])
    assert (D[0], G[0]) == pytest.approx((3, -3 * 9.81 * np.cos(0.3)))
    assert (arm.value("viscous")[0], arm.value("coulomb")[0]) == (3, 0.75)


def test_a_continuous_joint_is_one_angle_with_a_revolute_joints_dynamics():
    endless, limited = (
        urdf_arm(robot(joint("j", "base", "rod", kind), link("rod", 2, xyz="1 0 0")))
        for kind in ("continuous", "revolute")
    )
    np.testing.assert_array_equal(rate(endless, [7.0, 1.0], [0.5]), rate(limited, [7.0, 1.0], [0.5]))
    assert (endless.limits.upper[0], limited.limits.upper[0]) == (np.inf, 3)


def test_a_tool_on_a_fixed_joint_weighs_as_much_as_a_payload_there():
    parts = joint("j", "base", "rod"), joint("flange", "rod", "tool", "fixed", xyz="1 0 0"), link("rod", 1)
    bare, loaded = (urdf_arm(robot(*parts, link("tool", mass, xyz="0 0 0"))) for mass in (0, 2))
    assert abs(rigid(loaded, [0.0], [0.0])[2] - rigid(bare, [0.0], [0.0])[2]) == pytest.approx([19.62])
    np.testing.assert_allclose(rate(bare.with_payload(2), [0.4, 1], [1]), rate(loaded, [0.4, 1], [1]))


@pytest.mark.parametrize("seed", range(3))
def test_the_rate_of_D_less_twice_C_is_skew_and_the_regressor_gives_the_torque(seed):
    arm = urdf_arm(random_tree(seed))
    p, q = arm.constants(), ca.SX.sym("q", len(arm.joints))
    at, v, v_r, a_r = np.random.default_rng(seed).normal(size=(4, len(arm.joints)))
    D, C, G = arm.rigid(q, ca.SX(v), p)
    skew = ca.reshape(ca.jtimes(ca.vec(D), q, ca.SX(v)), D.shape) - 2 * C
    Y = arm.regressor(q, ca.SX(v), ca.SX(v_r), ca.SX(a_r), p)
    gap = Y @ arm.value("moments").ravel() - (D @ a_r + C @ v_r + G)
    for residual in ca.Function("residuals", [q], [skew + skew.T, gap])(at):
        np.testing.assert_allclose(residual, 0, atol=1e-10)


def test_the_pandas_forward_dynamics_stay_lean():
    arm = urdf_arm(robot_file("panda").read_text(), MOVING["panda"])
    x, u = ca.SX.sym("x", 14), ca.SX.sym("u", 7)
    assert ca.Function("f", [x, u], [ca.cse(arm.dynamics(ca.SX(0), x, u, arm.constants()))]).n_nodes() < 1500

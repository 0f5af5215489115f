"""The two-link arm against the paper's closed form, and what the controller may know of an arm."""

import casadi as ca
import numpy as np
import pytest
from arm_numbers import evaluate, rate, rigid

import followsuit as fs
from followsuit.errors import ScenarioError
from followsuit.plants.rigid.body import point_mass
from followsuit.plants.two_link import two_link
from followsuit.scenario.context import Context
from followsuit.scenario.tables.arm_tables import TwoLinkTable

X, U = np.array([0.4, -1.1, 0.7, -0.3]), np.array([2.0, -1.0])


def closed_form(masses, lengths, g, x):
    (m1, m2), (l1, l2), (q1, q2, v1, v2) = masses, lengths, x
    corner, k = m2 * l2**2, m2 * l1 * l2
    side = corner + k * np.cos(q2)
    D = np.array([[(m1 + m2) * l1**2 + corner + 2 * k * np.cos(q2), side], [side, corner]])
    C = k * np.sin(q2) * np.array([[-v2, -v1 - v2], [v1, 0]])
    G = m2 * g * l2 * np.cos(q1 + q2) + np.array([(m1 + m2) * g * l1 * np.cos(q1), 0])
    return D, C, G


def acceleration(masses, lengths, g, x, u):
    D, C, G = closed_form(masses, lengths, g, x)
    return np.linalg.solve(D, u - C @ x[2:] - G)


@pytest.mark.parametrize("seed", range(5))
def test_two_link_matches_the_closed_form(seed):
    rng = np.random.default_rng(seed)
    masses, lengths, x = rng.uniform(0.2, 3, 2), rng.uniform(0.2, 2, 2), rng.normal(size=4) * 2
    arm = two_link(masses, lengths, 10.0)
    for ours, truth in zip(rigid(arm, x[:2], x[2:]), closed_form(masses, lengths, 10.0, x), strict=True):
        np.testing.assert_allclose(ours, truth, atol=1e-12)
    np.testing.assert_allclose(rate(arm, x, U), [*x[2:], *acceleration(masses, lengths, 10.0, x, U)])


def test_friction_disturbance_and_payload_act_on_the_plant_but_not_on_the_model():
    plant = {
        "kind": "two-link",
        "gravity": 10.0,
        "viscous": [3.0, 2.0],
        "coulomb": 0.5,
        "disturbance": ["sin(t)", "2 * q1"],
        "payload": {"mass": 1.5, "time": 2.0},
    }
    system = fs.Scenario(graph=[(0, 1)], plant=plant, leader={"trajectory": [0, 0]}).system
    arm, model = system.plant_of(1), system.model_of(1)
    for t, tip in ((1.9, 1.0), (2.1, 2.5)):
        net = U - [3, 2] * X[2:] - 0.5 * np.sign(X[2:]) - [np.sin(t), 2 * X[0]]
        np.testing.assert_allclose(rate(arm, X, U, t)[2:], acceleration((1, tip), (1, 1), 10.0, X, net))
        known = rate(model, X, U, t)
        np.testing.assert_allclose(known[2:], acceleration((1, 1), (1, 1), 10.0, X, U))


def test_another_model_leaves_the_plant_alone():
    arm = two_link().with_model(moments=[point_mass(2.0, (1, 0, 0)), point_mass(3.0, (1, 0, 0))], damping=1.0)
    known = rate(arm.model, X, U)
    np.testing.assert_allclose(known[2:], acceleration((2, 3), (1, 1), 9.81, X, U - X[2:]))
    np.testing.assert_allclose(rate(arm, X, U), rate(two_link(), X, U))


def test_a_base_pose_moves_the_tool_and_turns_gravity():
    arms = TwoLinkTable(base=[[0, 0, 0], [5, 1, 0, 0, 0, np.pi / 2]]).build(Context(agents=2))
    arm = arms.select(np.array([1]))
    tool = evaluate(arm.tool(ca.SX([0, -np.pi / 2, 0, 0]), arm.constants()))
    np.testing.assert_allclose(tool, [6, 2, 0], atol=1e-12)
    turned = X + np.array([np.pi / 2, 0, 0, 0])
    np.testing.assert_allclose(rate(arm, X, U), rate(two_link(), turned, U))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("viscous", [1.0, 2.0, 3.0]),
        ("disturbance", ["t"]),
        ("disturbance", ["t", "q3"]),
        ("position_limits", [[-1, 1], [1, -1]]),
        ("torque_limit", [1.0]),
        ("base", [0, 0]),
        ("base", [[0, 0, 0]] * 3),
    ],
)
def test_a_bad_key_is_named(key, value):
    with pytest.raises(ScenarioError, match=f"plant.{key}"):
        TwoLinkTable(**{key: value}).build(Context(agents=2))

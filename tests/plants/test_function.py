import math
from functools import partial
from math import cos

import casadi as ca
import numpy as np
import pytest
from scipy import special

from followsuit import PerAgent, ScenarioError
from followsuit.plants.function import FunctionPlant

A, B = np.array([[0, 1.0], [-2, -3]]), np.array([[1, 0, 2.0], [0, 1, 3]])


def unpacked(x, u):
    angle, speed = x
    return np.array([speed, -np.sin(angle) + u[0]])


def filled_in(t, x, u):
    rate = np.zeros(2)
    rate[0] = math.sin(x[1]) * cos(t)
    rate[1] += math.atan2(x[0], 2) - u[1] + u[0]
    return rate


def inertia(q):
    return np.array([[2 + np.cos(q), 0.3], [0.1, 1]], dtype=float)


def solved(x, u):
    return np.linalg.solve(inertia(x[0]), u - x) + np.linalg.inv(inertia(x[1])) @ x


def branching(x, u):
    if x[0] > 0 and not x[1] >= 0.5:
        return [1, max(u[0], x[1])]
    return [min(x[0], -0.2), abs(x[1]) if u[0] < 0 else 0]


def in_place(x, u):
    rate = np.zeros_like(x)
    rate += x**2
    rate[1:] *= u
    x[0] = 0
    return rate


class Callable:
    def __call__(self, t, x, u):
        return -x * t + u[0]


FUNCTIONS = {
    "unpacked": (unpacked, 1),
    "filled_in": (filled_in, 2),
    "solved": (solved, 2),
    "branching": (branching, 1),
    "in_place": (in_place, 1),
    "object": (Callable(), 1),
    "partial": (partial(lambda gain, x, u: gain * x + u[0], 2.0), 1),
    "matrices": (lambda x, u: A @ x + B @ u, 3),
    "dot": (lambda x, u: A.dot(x) + np.dot(B, u) + x @ x, 3),
    "whole vectors": (lambda x, u: -np.sign(x) + np.clip(u, -0.5, 0.5) + np.where(x > 0, x, x**2), 2),
    "scalars": (lambda x, u: [np.sign(x[0]) + np.clip(u[0], 0, None), np.where(x[1] <= 0, 1, x[0])], 1),
    "made arrays": (
        lambda x, u: np.clip(np.array([x[1], u[0]]), -0.3, 0.3) + np.tanh(np.array([x[0], 1.0])),
        1,
    ),
    "stacked": (lambda x, u: np.concatenate([x[1:], u]) + np.hstack([x[0], 2]) / np.linalg.norm(x), 1),
    "reductions": (lambda x, u: [np.sum(x**2) + x.mean(), np.max(x) + np.prod(x) * u[0]], 1),
    "masks": (lambda t, x, u: ((x > 0) & (t < 0.5)) * np.maximum(x, u[0]) + ~(x < 0.2) + x % 0.3, 1),
    "cross": (lambda x, u: np.cross(np.append(x, 1), u.reshape(3))[:2], 3),
    "column": (lambda x, u: A @ x.reshape(2, 1) + u[0], 1),
    "flat B": (lambda x, u: A @ x + np.array([0, 1]) * u, 1),
    "second input": (lambda x, u: np.array([np.radians(x[0]), u[1]]).astype(float), 2),
    "constant": (lambda x, u, gain=2: [gain, 0], 1),
}


@pytest.mark.parametrize(("function", "inputs"), FUNCTIONS.values(), ids=FUNCTIONS)
def test_the_trace_equals_the_function(function, inputs):
    plant, generator = FunctionPlant(function, states=2), np.random.default_rng(0)
    assert len(plant.inputs) == inputs
    for _ in range(20):
        t, x, u = generator.random(), generator.uniform(-1, 1, 2), generator.uniform(-1, 1, inputs)
        traced = ca.evalf(plant.dynamics(ca.SX(t), ca.SX(x), ca.SX(u), {})).full().ravel()
        plain = function(x, u) if plant.arguments == 2 else function(t, x, u)
        np.testing.assert_allclose(traced, np.ravel(plain), atol=1e-13)
    plant.compare_near(generator.uniform(-1, 1, (3, 2)))


def test_sign_stays_one_operation_for_the_integrator_to_find():
    plant = FunctionPlant(lambda x, u: -np.sign(x), states=1)
    assert "sign" in str(plant.dynamics(ca.SX(0), ca.SX.sym("x"), ca.SX(0), {}))


def test_nothing_is_evaluated_at_zero():
    def logarithm(t, x, u, p):
        assert not isinstance(x[0], float) or (round(x[0], 1), p["a"]) in {(2, 3), (5, 4)}
        return [p["a"] * math.log(x[0]) + u[0]]

    FunctionPlant(logarithm, 1, 1, {"a": PerAgent([3.0, 4.0])}).compare_near(np.array([[2.0], [5.0]]))


def endless(x, u):
    while x[0] > 0:
        x = x - 1
    return x


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, u: [float(x[0]), 0], r"plain number on line \d+ of test_function.py"),
        (lambda x, u: [special.gamma(x[0]), 0], "TypeError on line.*gamma"),
        (endless, "over 256 ways"),
        (lambda x, u: [x[0]], "returns 1 value for 2 states"),
        (lambda x, u: None, "returns nothing"),
        (lambda x, u: [x[2], u[0]], "IndexError"),
        (lambda t, x, u, p: [u[1], p["mass"]], "KeyError.*mass"),
        (lambda x, u: x + u.sum(), "how many inputs"),
        (lambda t, x: -x, r"takes \(t, x\)"),
        (lambda x, u, t: -x, r"f\(t, x, u\)"),
        (lambda x: x, r"f\(x, u\)"),
    ],
)
def test_what_cannot_be_traced_says_where_and_what_to_change(function, message):
    with pytest.raises(ScenarioError, match=message):
        FunctionPlant(function, states=2)


def test_a_function_that_differs_from_its_trace_is_refused():
    plant = FunctionPlant(lambda x, u: -x + u + isinstance(x[0], float), states=1)
    with pytest.raises(ScenarioError, match="tests of type"):
        plant.compare_near(np.ones((1, 1)))

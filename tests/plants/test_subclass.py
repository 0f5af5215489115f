"""A user's subclass of `fs.Plant`, and the mistakes that a newcomer makes in one."""

import warnings

import numpy as np
import pytest

import followsuit as fs


def plant(dynamics=lambda self, t, x, u, p: [x[1], u[0]], **attributes):
    labels = {"states": ("x", "v"), "inputs": ("force",)} | attributes
    return type("Cart", (fs.Plant,), {"dynamics": dynamics} | {k: v for k, v in labels.items() if v})


def run(plant, leader=None):
    leader, agents = leader or {"state": [1, 0]}, {"initial": [[1, 0], [1, 0]]}
    return fs.simulate(fs.Scenario(graph=[(0, 1), (1, 2)], plant=plant, leader=leader, agents=agents))


def test_numpy_and_a_list_give_the_closed_form_with_no_warning():
    def spring(self, t, x, u, p):
        return [x[1], u[0] - p["k"] * np.arcsinh(np.sinh(x[0]))]

    with warnings.catch_warnings(action="error"):
        result = run(plant(spring, parameters={"k": fs.PerAgent([1, 4])}, inputs="u")())
    np.testing.assert_allclose(result.states[:, 0], np.cos(np.outer([1, 2], result.time)), atol=1e-4)


@pytest.mark.parametrize("leader", [{"state": [1, 0]}, {"trajectory": ["t", "1"]}])
@pytest.mark.parametrize(
    ("given", "words"),
    [
        (plant(), r"Cart is a class.*Cart\(\)"),
        (plant(states=None)(), r"Cart\.states must be a tuple of names"),
        (plant(inputs="force")(), r"Cart\.inputs must be a tuple of names.*comma"),
        (plant(lambda self, t, x, u, p: [x[1]])(), "gives 1 value for 2 states"),
        (plant(lambda self, t, x, u, p: [x[1], u[0] / p["m"]], parameters={"m": [1, 2]})(), "PerAgent"),
        (plant(lambda self, t, x, u, p: [*x])(), "Cart.dynamics loops over a column"),
        (plant(lambda self, t, x, u, p: [x[1], max(u[0], 0)])(), "Cart.dynamics branches on a symbol"),
        (plant(lambda self, t, x, u, p: None)(), "Return a column or a list"),
    ],
)
def test_a_mistake_is_named(given, words, leader):
    with pytest.raises(fs.ScenarioError, match=words):
        run(given, leader)

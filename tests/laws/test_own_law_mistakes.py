"""What someone used to NumPy writes in a first law."""

import casadi as ca
import numpy as np
import pytest

import followsuit as fs


def carts(control):
    law = type("Mine", (fs.Law,), {"control": lambda self, agent: control(agent.error)})
    plant = np.array([[0, 1], [0, 0]]), np.array([[0], [1]])
    return fs.Scenario(graph=[(0, 1), (1, 2)], plant=plant, leader={"state": [0, 1]}, controller=law())


@pytest.mark.filterwarnings("error")
def test_numpy_functions_work_without_a_warning():
    result = fs.simulate(carts(lambda e: -np.array([[1, 2]]) @ np.tanh(e)))
    error = result.states[0] - [result.time, np.ones_like(result.time)]
    np.testing.assert_allclose(result.inputs[0, 0], -np.array([1, 2]) @ np.tanh(error), atol=1e-5)


@pytest.mark.parametrize(
    ("control", "fix"),
    [
        (lambda e: np.array([1, 2]) @ e, "write a row"),
        (sum, "vertsplit"),
        (lambda e: ca.expm(e[0]), "with numbers"),
        (lambda e: max(e[0], 1), "fmax"),
    ],
)
def test_a_mistake_names_its_fix(control, fix):
    with pytest.raises(fs.ScenarioError, match=f"Mine.control .*{fix}"):
        carts(control).check()


def test_any_other_error_is_the_users_own():
    with pytest.raises(TypeError, match="not callable"):
        carts(lambda e: e()).check()

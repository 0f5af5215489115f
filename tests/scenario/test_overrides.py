import numpy as np
import pytest
from scipy.linalg import expm
from small import small

import followsuit as fs
from followsuit.parameters import rows

TWO_INPUTS = {"inputs": ["u", "w"], "dynamics": ["v + c * w", "-k * q + b * u"], "parameters": {"c": 0.5}}


def overridden(*overrides, **changes):
    return small({"agents.overrides": list(overrides), **changes})


def test_agents_that_differ_only_in_parameters_share_a_group():
    first = {"agents": [3, 1], "plant": {"parameters": {"k": [30, 10], "b": 7}}}
    (group,) = overridden(first, {"agents": [3], "plant": {"parameters": {"b": 8}}}).system.groups
    assert rows(group.plant.parameters["k"]).tolist() == [10, 1, 30]
    assert rows(group.plant.parameters["b"]).tolist() == [7, 2, 8]


def test_overrides_overlap_and_the_later_one_wins():
    groups = overridden(
        {"agents": [1, 2], "cost": {"Q": 5, "R": 2}},
        {"agents": [2, 3], "cost": {"R": 3}, "controller": {"kind": "lqr"}},
    ).system.groups
    found = {tuple(g.agents): (g.cost.Q[0, 0], g.cost.R[0, 0], type(g.law).__name__) for g in groups}
    assert found == {(0,): (5, 2, "Linear"), (1,): (5, 3, "Lqr"), (2,): (1, 3, "Lqr")}


def test_equal_overrides_share_a_group():
    groups = overridden({"agents": [1], "cost": {"R": 2}}, {"agents": [3], "cost": {"R": 2}}).system.groups
    assert [group.agents.tolist() for group in groups] == [[1], [0, 2]]


def test_a_mixed_fleet_matches_the_matrix_exponential():
    gains = np.array([[1.0, 2.0], [3.0, 0.0]])
    result = fs.simulate(overridden({"agents": [2], "plant": TWO_INPUTS, "controller": {"K": gains}}))
    A = np.kron(np.eye(4), [[0, 1], [-1, 0.0]])
    feedback = [np.outer([0, 1], [1, 2]), np.array([[0, 0.5], [2, 0]]) @ gains, np.outer([0, 6], [1, 2])]
    for i, BK in enumerate(feedback, start=1):
        A[2 * i : 2 * i + 2, 2 * i - 2 : 2 * i + 2] += np.hstack([BK, -BK])
    exact = expm(2 * A) @ [1, 0, 0, 0, 0.5, 0, 1, -1]
    np.testing.assert_allclose(result.states[..., -1].ravel(), exact[2:], atol=2e-5)
    assert result.inputs[1, 1].any() and not result.inputs[[0, 2], 1].any()


@pytest.mark.parametrize(
    ("override", "key", "message"),
    [
        ({"agents": [4]}, "agents", "no agent 4"),
        ({"agents": [1, 1]}, "agents", "twice"),
        ({"agents": [1], "cots": {}}, "cots", "Did you mean 'cost'"),
        ({"agents": [1], "cost": {"R": -1}}, "cost.R", "positive definite"),
        ({"agents": [1], "cost": 3}, "cost", "not a table"),
        ({"agents": [1], "controller": {"kind": "lrq"}}, "controller.kind", "Did you mean 'lqr'"),
        ({"agents": [1], "plant": {"parameters": {"kk": 1}}}, "plant.parameters.kk", "Did you mean 'k'"),
        (
            {"agents": [1], "plant": {"parameters": {"k": [1, 2]}}},
            "plant.parameters.k",
            "2 values for 1 agent",
        ),
        (
            {"agents": [1], "plant": {"kind": "linear", "A": 1, "B": 1, "states": ["x"]}},
            "plant",
            "plant.outputs",
        ),
    ],
)
def test_a_fault_names_its_override(override, key, message):
    with pytest.raises(fs.ScenarioError, match=message) as caught:
        overridden({"agents": [2]}, override)
    assert caught.value.key == f"agents.overrides[1].{key}"


def test_a_shared_weight_that_does_not_fit_names_the_agents():
    with pytest.raises(fs.ScenarioError, match=r"cost\.R, for agent 2: It is a list of 1"):
        overridden({"agents": [2], "plant": TWO_INPUTS}, **{"cost.R": [1.0]})


def test_too_many_kinds_of_agent_are_refused():
    many = {"graph": {"kind": "ring", "agents": 200}, "plant.parameters.b": 1, "agents.initial": None}
    with pytest.raises(fs.ScenarioError, match="over 100 kinds"):
        overridden(*({"agents": [k], "cost": {"R": k}} for k in range(1, 201)), **many)

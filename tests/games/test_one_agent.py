"""Policy iteration, offline and online, against values that are known."""

import numpy as np
import pytest
from games.problems import equations, four_states, policy_error, quadratic_value, quartic_value

import followsuit as fs

FAR_START = {"kind": "fadp", "start": {"gain": 3}}


@pytest.mark.parametrize(
    ("problem", "states", "most"),
    [(quadratic_value, 2, 1e-4), (quartic_value, 2, 2e-3), (four_states, 4, 1e-2)],
)
def test_policy_iteration_finds_the_optimal_policy(problem, states, most):
    scenario, optimal = problem(controller=FAR_START)
    policy = fs.learn(scenario)
    assert policy.training.method == "policy iteration"
    assert policy_error(policy, optimal, states) < most


def test_the_critic_is_the_value_function():
    x = np.random.default_rng(0).uniform(-1, 1, (2, 500))
    q = x[0] ** 2 + x[0] * x[1] + x[1] ** 2
    value = fs.learn(quartic_value()[0]).critic(1).value(x, x)
    np.testing.assert_allclose(value, q + q**2 / 4 + 0.3 * x[0] ** 3, atol=3e-3)


def test_far_outside_its_region_the_policy_is_the_validated_start():
    policy = fs.learn(quartic_value()[0])
    x = np.array([[0.0, 3, 6], [3, 0, 6]])
    u = policy.control(1, x, x)[0]
    assert u[2] == pytest.approx(2 * (u[0] + u[1]))
    assert policy.training.stages[0].settled >= 0.95


def test_a_start_of_rules_or_weights_is_taken():
    rule = {"direction": [0, 1], "translation": 0.5, "weight": 0.4}
    scenario, optimal = quadratic_value(
        controller={"kind": "fadp", "start": {"P": [[1, 0], [0, 2]], "rules": [rule]}}
    )
    policy = fs.learn(scenario)
    assert "IF (e_x2 - 0.5) is P(1.5)" in policy.rules(1).splitlines()[1]
    assert policy_error(policy, optimal, 2) < 1e-4
    assert policy_error(fs.learn(scenario, start=3 * np.eye(2)), optimal, 2) < 1e-4


def test_a_start_that_does_not_stabilise_is_refused():
    with pytest.raises(fs.LearningError, match="not admissible"):
        fs.learn(quadratic_value()[0], start=np.zeros((2, 2)))


def test_a_box_that_nothing_can_hold_fails_clearly():
    with pytest.raises(fs.LearningError, match=r"agents\.spread"):
        fs.learn(equations(["-x1 + x1^3", "-x2 + u"], agents={"spread": 2.0}))


def test_verify_finds_no_gap_and_gives_the_bounds():
    found = fs.verify(quadratic_value(controller=FAR_START)[0], ideal=np.diag([0.5, 1]), starts=32)
    assert found.cost[0] == pytest.approx(0.5, rel=0.01)  # The mean of V over the box.
    assert found.nash_gap[0] < 1e-3 and found.hj_residual[0] < 1e-6 and found.settled == 1
    assert found.bounds.weight_error[0] < 1e-3 < found.bounds.weights[0]
    assert found.error_bound[0] < found.bounds.error[0]
    assert 0 <= found.learning_rate_limit[0] <= 2


def test_the_bounds_of_a_scalar_agent_match_the_formulas():
    """x' = x + u has P = 1 + √2, and σ = 2 e de/dt = -2√2 e², whose fourth moment over [-1, 1] is 1/5."""
    scenario = fs.Scenario(graph=[[0, 1]], plant=([[1]], [[1]]), leader={"state": [0]}, controller="fadp")
    found = fs.verify(scenario.set({"agents.spread": 1.0}))
    q, most = 8 / 5, 8
    weights = np.sqrt(1 / (q - q / most / 2 * most))
    assert found.learning_rate_limit[0] == pytest.approx(2 * q / most, rel=0.01)
    assert found.bounds.weights[0] == pytest.approx(weights, rel=0.01)
    assert found.bounds.error[0] == pytest.approx(np.sqrt(1 / 2), rel=0.01)
    assert found.bounds.input[0] == pytest.approx(weights / np.sqrt(2), rel=0.01)


@pytest.mark.parametrize("problem", [quadratic_value, quartic_value])
def test_online_learning_is_within_one_percent_by_50_s(problem):
    scenario, optimal = problem(controller={**FAR_START, "online": True}, simulation={"duration": 50})
    assert policy_error(fs.learn(scenario), optimal, 2) < 0.01


def test_an_online_run_shows_its_weights_and_excitation():
    result = fs.simulate(
        quadratic_value(controller={**FAR_START, "online": True}, simulation={"duration": 50})[0]
    )
    np.testing.assert_allclose(result.signals["weights"][0, :4, 0], [1.5, 0, 0, 3], atol=1e-9)
    np.testing.assert_allclose(result.signals["weights"][0, :4, -1], [0.5, 0, 0, 1], atol=1e-3)
    assert result.signals["excitation"].max() > 0.1
    assert "passed validation" in result.record.notes[1]


def test_online_learning_reports_a_lack_of_excitation():
    controller = {**FAR_START, "online": True, "probing": {"amplitude": 0}}
    scenario = quadratic_value(controller=controller, simulation={"duration": 50})[0]
    notes = " ".join(fs.simulate(scenario).record.notes)
    assert "too little excitation" in notes and "converged" not in notes
    with pytest.raises(fs.LearningError, match="excitation"):
        fs.learn(scenario)

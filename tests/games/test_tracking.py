"""Formations that take an input to hold. benchmarks/learning.py has the quadrotors."""

import numpy as np
import pytest
from games.problems import equations, scalar_agents
from scipy.integrate import solve_ivp
from scipy.linalg import solve_continuous_are

import followsuit as fs
from followsuit.games.methods import finalists

CHAIN = {"kind": "chain", "agents": 2, "pinned": [1]}
PENDULUM = ["x2", "-sin(x1) + u"]


def beats_lqr(scenario, policy, ratio=1.0):
    found = fs.verify(scenario, policy, agents=[])
    assert found.feedforward and found.settled >= 0.95
    assert found.cost.sum() < ratio * found.baseline.cost.sum()
    return found


def mean_cost(scenario, controller):
    return fs.sweep(scenario.replace(controller=controller), 32).metrics["cost"].sum(axis=0).mean()


def test_unlike_scalar_agents_hold_offsets_from_a_decaying_leader():
    scenario = scalar_agents()
    policy = fs.learn(scenario)
    beats_lqr(scenario, policy, 0.8)
    assert any("beyond the feedforward" in line for line in policy.training.summary())
    assert mean_cost(scenario, policy) < mean_cost(scenario, "lqr")
    final = fs.simulate(scenario.replace(controller=policy)).states[:, 0, -1]
    np.testing.assert_allclose(final, [0.5, -0.5, 1.0, -1.0, 0.2], atol=1e-4)


@pytest.mark.parametrize("name", ["platoon", "unicycles"])
def test_bundled_formations_settle_for_less_than_under_lqr(name):
    scenario = fs.load(name).replace(controller="fadp")
    policy = fs.learn(scenario)
    beats_lqr(scenario, policy)
    learned, lqr = (fs.simulate(scenario.replace(controller=each)).metrics for each in (policy, "lqr"))
    assert learned["cost"].sum() < lqr["cost"].sum() and learned["settling_time"] < 10


@pytest.mark.parametrize("discount", [0.0, 0.8])
def test_the_cost_counts_the_input_beyond_the_feedforward(discount):
    """x' = -x + u is held at 2 by u = 2, and the rest is a scalar regulator."""
    scenario = equations(["-x1 + u"], controller={"kind": "fadp", "discount": discount})
    scenario = scenario.replace(leader={"trajectory": ["2"]}).set({"agents.initial": [[3.0]]})
    P = solve_continuous_are(-1 - discount / 2, 1, 1, 1).item()
    found = fs.verify(scenario)
    assert found.exact and found.cost[0] == pytest.approx(P / 3) and found.nash_gap[0] < 1e-9
    assert fs.simulate(scenario).inputs[0, 0, 0] == pytest.approx(2 - P)


def test_rollouts_cost_a_nonlinear_formation_as_scipy_does():
    """A pendulum is held at one radian by u = sin 1."""
    agents = {"spread": [1e-6, 0.5], "offsets": [[1.0, 0.0]]}
    scenario = equations(PENDULUM, agents=agents, controller="lqr", simulation={"duration": 20})
    B = np.array([[0.0], [1.0]])
    K = solve_continuous_are([[0, 1], [-np.cos(1), 0]], B, np.eye(2), 1)[1]

    def rate(t, y):
        v = -K @ y[:2]
        return y[1], np.sin(1) - np.sin(1 + y[0]) + v, y[:2] @ y[:2] + v**2

    speeds, weights = np.polynomial.legendre.leggauss(6)
    costs = [solve_ivp(rate, (0, 20), [0, speed / 2, 0], rtol=1e-8).y[2, -1] for speed in speeds]
    assert fs.verify(scenario, agents=[]).cost[0] == pytest.approx(weights @ costs / 2, rel=5e-3)


def test_a_recording_that_ends_in_motion_is_learned_as_its_formula_is(tmp_path):
    t = np.arange(0, 12.01, 0.02)
    rows = np.c_[t, np.sin(t), np.cos(t)]
    np.savetxt(tmp_path / "path.csv", rows, delimiter=",", header="time,x1,x2", comments="")
    scenario = equations(PENDULUM, graph=CHAIN, simulation={"duration": 12})
    recorded = scenario.replace(leader={"file": str(tmp_path / "path.csv")})
    found = beats_lqr(recorded, fs.learn(recorded))
    formula = fs.verify(scenario.replace(leader={"trajectory": ["sin(t)", "cos(t)"]}), agents=[])
    np.testing.assert_allclose(found.cost, formula.cost, rtol=0.03)


def test_moving_offsets_are_held():
    agents = {"spread": 0.5, "offsets": [["sin(t)", "cos(t)"], [1, 0]]}
    scenario = equations(PENDULUM, graph=CHAIN, agents=agents, simulation={"duration": 20})
    final = fs.simulate(scenario).states[..., -1]
    np.testing.assert_allclose(final, [[np.sin(20), np.cos(20)], [1, 0]], atol=1e-3)


def test_an_arm_under_gravity():
    leader = {"trajectory": ["0.5 * sin(t)", "0.5 + 0.3 * cos(t)"]}
    scenario = fs.Scenario(
        graph=[[0, 1]], plant={"kind": "two-link"}, leader=leader, controller="fadp", agents={"spread": 0.3}
    )
    policy = fs.learn(scenario)
    beats_lqr(scenario, policy, 0.9)
    assert mean_cost(scenario, policy) < 1.01 * mean_cost(scenario, "lqr")


def test_a_policy_that_makes_runs_dearer_is_passed_over(monkeypatch):
    monkeypatch.setattr(finalists, "WITH_FEEDFORWARD", 0.5)
    training = fs.learn(scalar_agents()).training
    assert training.stages[training.chosen].name == "lqr"


@pytest.mark.parametrize(
    ("offset", "limit", "message"),
    [([0, 1], 10, "No input keeps x1 of agent 1 on target"), ([1, 0], 0.3, r"needs u = 0\.84")],
)
def test_a_formation_that_no_input_holds_is_refused(offset, limit, message):
    scenario = equations(PENDULUM, agents={"spread": 1.0, "offsets": [offset]})
    with pytest.raises(fs.ScenarioError, match=message):
        fs.learn(scenario.set({"plant.input_limit": limit}))

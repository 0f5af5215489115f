"""The engine's rollouts and adjoints, on a network with all that can differ between agents."""

from dataclasses import replace

import casadi as ca
import numpy as np
import pytest
from games.problems import equations
from scipy.integrate import solve_ivp

import followsuit as fs
from followsuit.engine.batch import Batch
from followsuit.games.critics.critic import Critic
from followsuit.games.critics.feedback import Region
from followsuit.games.game import Game
from followsuit.games.learned_for import LearnedFor
from followsuit.games.rollouts.adjoint import Adjoint
from followsuit.games.rollouts.quick_tanh import with_quick_tanh
from followsuit.games.rollouts.time_grid import TimeGrid
from followsuit.games.training import Stage, Training

EDGES = [[0, 1, 1.5], [1, 2, 0.7], [2, 3, 1.2], [3, 1, 0.4], [1, 3, 0.3]]
OFFSETS = np.array([[0.0, 0], [1, 0], [-2, 0]])
Q, R = [np.eye(2), np.eye(2), np.diag([2.0, 0.5])], [np.eye(1), np.diag([1.0, 3]), 2 * np.eye(1)]
R_NEIGHBOUR, GRID = np.diag([0.2, 0.1]), replace(TimeGrid.over(2, 0.0025), emphasis=0.6)


def inputs(i, x):
    return (
        np.array([[0, 1], [1, np.sin(x[1])]])
        if i == 1
        else np.array([[0], [[1, 0, -0.5][i] * (2 + np.cos(x[0]))]])
    )


@pytest.fixture(scope="module")
def network():
    overrides = [
        {
            "agents": [2],
            "plant": {"inputs": ["u", "v"], "dynamics": ["x2 + v", "sin(t) - x2^3 + u + sin(x2) * v"]},
            "cost": {"R": [1, 3]},
        },
        {"agents": [3], "cost": {"Q": [2, 0.5], "R": 2}},
    ]
    scenario = equations(
        ["x2", "sin(t) - x2^3 + b * (2 + cos(x1)) * u"],
        leader=[0.5, 1.0],
        graph={"edges": EDGES},
        parameters={"b": [1, 1, -0.5]},
        agents={"spread": 1.0, "offsets": OFFSETS, "overrides": overrides},
        cost={"R_neighbour": [0.2, 0.1]},
        simulation={"duration": 2.0, "tolerance": 1e-9},
    )
    game, rng = Game(scenario.system), np.random.default_rng(0)
    rules = fs.FuzzyModel.covering([-2, -2], [2, 2], 2, [-0.5, 0.5])
    critic = Critic.quadratic([[1, 0.5], [0.5, 1]]).widened(4).with_state_rules(rules).with_error_rules(rules)
    region = Region(np.zeros(6), np.array([0, 0, 2, 2, 3, 3.0]), critic.P)
    feedbacks = [
        replace(blank, critic=critic.with_weights(rng.normal(critic.weights, 0.05)), region=region)
        for blank in game.feedbacks(None, "neighbours")
    ]
    training = Training(method="by hand", seed=0, seconds=0, stages=[Stage(name="given")], chosen=0)
    policy = fs.Policy(feedbacks, training, LearnedFor.of(game), scenario.system)
    return scenario, policy, game.rollouts(feedbacks), game.starts(8, 0)


def plain_costs(policy, t0, leader, x, emphasis):
    def rate(t, flat):
        x = flat[:8].reshape(4, 2)
        y, e = x - np.vstack([[0, 0], OFFSETS]), np.zeros((4, 2))
        for sender, receiver, weight in EDGES:
            e[receiver] += weight * (y[receiver] - y[sender])
        u = [policy.control(i, x[i], e[i], dict(enumerate(e)))[:, 0] for i in (1, 2, 3)]
        rates, costs = np.c_[x[:, 1], np.sin(t0 + t) - x[:, 1] ** 3], np.zeros(3)
        for i, own in enumerate(u):
            own = own[: len(R[i])]
            rates[i + 1] += inputs(i, x[i + 1]) @ own
            costs[i] = e[i + 1] @ Q[i] @ e[i + 1] + own @ R[i] @ own
            costs[i] += sum(u[j - 1] @ R_NEIGHBOUR @ u[j - 1] for j, k, _ in EDGES if j and k == i + 1)
        return np.r_[rates.ravel(), np.exp(emphasis * (t / 2) ** 2) * costs]

    return solve_ivp(rate, (0, 2), np.r_[leader, x.ravel(), 0, 0, 0], rtol=1e-7, atol=1e-9).y[8:, -1]


def test_rollout_costs_match_scipy(network):
    _, policy, rollouts, starts = network
    expected = plain_costs(policy, starts.t[3], starts.z[:, 3], starts.x[..., 3], GRID.emphasis)
    np.testing.assert_allclose(rollouts.outcome(starts, GRID, floor=0).cost[:, 3], expected, rtol=2e-5)


def test_the_law_in_the_simulator_is_the_same_policy(network):
    scenario, policy, *_ = network
    result = fs.simulate(scenario.replace(controller=policy.table()))
    expected = plain_costs(policy, 0, [0.5, 1], scenario.system.initial, 0)
    np.testing.assert_allclose(result.metrics["cost"], expected, rtol=1e-5)


@pytest.mark.parametrize("agent", range(3))
def test_the_costate_is_the_slope_of_the_cost(network, agent):
    *_, rollouts, starts = network
    outcome, history = rollouts.roll(starts, GRID)
    slopes = []
    for nudge in 1e-6 * np.eye(2):
        moved = replace(starts, x=starts.x + np.eye(3)[agent, :, None, None] * nudge[:, None])
        slopes.append((rollouts.roll(moved, GRID, 0)[0].cost - outcome.cost)[agent] / 1e-6)
    expected = [
        inputs(agent, x).T @ slope for x, slope in zip(starts.x[agent].T, np.transpose(slopes), strict=True)
    ]
    m = len(R[agent])
    found = Adjoint(rollouts, range(3)).gradients(history, GRID)[0, :m, agent]
    found -= 2 * R[agent] @ rollouts.recorded(history, "v")[agent, :m, 0]
    np.testing.assert_allclose(found.T, expected, atol=0.01 * np.abs(expected).max())


def test_the_value_has_the_gradient_that_the_policy_uses(network):
    _, policy, *_ = network
    x, e, critic = np.array([0.3, -0.4]), np.array([0.2, 0.5]), policy.critic(1)
    symmetric = critic.with_weights(critic.basis() @ critic.basis().T @ critic.weights)
    policy = replace(policy, feedbacks=[replace(each, critic=symmetric) for each in policy.feedbacks])
    slope = (symmetric.value(x, e[:, None] + 1e-7 * np.eye(2)) - symmetric.value(x, e)) / 1e-7
    expected = -1.9 / 2 * inputs(0, x).T @ slope
    np.testing.assert_allclose(policy.control(1, x, e, {3: [0, 0]})[:, 0], [expected[0], 0], atol=1e-6)
    assert symmetric.value(x, [0, 0]) == pytest.approx(0, abs=1e-15)


def test_control_says_what_is_missing(network):
    _, policy, *_ = network
    with pytest.raises(ValueError, match="local errors of agents 1 and 2"):
        policy.control(3, [0, 0], [0, 0], {1: [0, 0]})
    with pytest.raises(ValueError, match="no agent 0"):
        policy.control(0, [0, 0], [0, 0])
    with pytest.raises(ValueError, match=r"\(state, batch\)"):
        policy.control(1, np.zeros((5, 2)), np.zeros((5, 2)))


def test_adjoints_follow_only_short_cycles():
    scenario = fs.load("van-der-pol", {"plant.parameters.b": 1.0, "graph.agents": 40})
    game = Game(scenario.system)
    rollouts = game.rollouts(game.feedbacks(None))
    assert Adjoint(rollouts, range(40)).members.tolist() == list(range(40))


def test_the_quick_tanh_is_tanh():
    z, points = ca.SX.sym("z"), np.r_[np.linspace(-30, 30, 2001), 1e-200, np.inf, np.nan]
    quick = with_quick_tanh(ca.tanh(z))
    assert not quick.is_op(ca.OP_TANH)
    np.testing.assert_allclose(Batch([z], [quick])(points)[0][0], np.tanh(points), rtol=2e-9)


def test_validation_does_not_take_the_damping_of_rk4_for_settling():
    oscillator = equations(["x2", "-25 * x1 + u"], simulation={"duration": 30})
    with pytest.raises(fs.LearningError, match="not admissible"):
        fs.learn(oscillator.set({"controller.method": "costate"}), start=np.zeros((2, 2)))

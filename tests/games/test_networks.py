"""The costate fit on nonlinear networks. benchmarks/learning.py has more seeds and larger plants."""

import numpy as np
import pytest
from games.oracles import BEST_LINEAR, as_control, linear_control, van_der_pol_costs
from games.problems import NETWORKS, equations

import followsuit as fs

PAIR = {"edges": [[0, 1], [1, 2], [2, 1]]}


@pytest.fixture(scope="module")
def best_linear():
    return van_der_pol_costs(linear_control(BEST_LINEAR))[0].mean()


@pytest.mark.parametrize(("information", "ratio", "gap"), [("own", 0.85, 0.25), ("network", 0.70, 0.05)])
def test_van_der_pol(best_linear, information, ratio, gap):
    scenario = fs.load("van-der-pol", {"controller.information": information})
    policy = fs.learn(scenario)
    costs, errors = van_der_pol_costs(as_control(policy))
    assert costs.mean() <= ratio * best_linear
    assert (errors < 0.02).mean() >= 0.95
    found = fs.verify(scenario, policy, starts=32)
    assert not found.exact
    assert found.nash_gap.max() <= gap
    np.testing.assert_allclose(found.weight_ratio, 0.1)


def test_the_defaults_beat_lqr_and_settle_on_inverted_pendulums():
    scenario = NETWORKS["inverted pendulums"]()
    learned, lqr = (fs.verify(scenario.replace(controller=kind), agents=[]) for kind in ("fadp", "lqr"))
    assert learned.cost.sum() < 0.9 * lqr.cost.sum()
    assert learned.settled >= 0.95


def test_a_coordinator_improves_the_ring_online(best_linear):
    policy = fs.learn(fs.load("van-der-pol", {"controller.online": True, "simulation.duration": 200}))
    assert van_der_pol_costs(as_control(policy))[0].mean() < 0.9 * best_linear


def pair(**tables):
    return equations(
        ["x2", "(1 - x1^2) * x2 - x1 + (2 + cos(x1)) * u"], leader=[2.0, 0.0], graph=PAIR, **tables
    )


def test_learning_repeats_whatever_the_threads():
    first, second = (fs.learn(pair(), threads=threads) for threads in (1, 2))
    np.testing.assert_array_equal(first.critic(2).weights, second.critic(2).weights)


def test_an_actor_adds_weights_and_saves_no_cost():
    single, double = (fs.verify(pair(controller=kind), agents=[]) for kind in ("fadp", "actor-critic"))
    assert double.policy.weights == 1.5 * single.policy.weights
    assert 0.99 < double.cost.sum() / single.cost.sum() < 1.1


def test_the_papers_iteration_is_an_option_on_networks():
    controller = {"kind": "fadp", "method": "policy-iteration"}
    scenario = equations(["x2", "-sin(x1) - x2 / 2 + (2 + cos(x1)) * u"], graph=PAIR, controller=controller)
    stages = fs.learn(scenario.set({"agents.spread": 0.3})).training.stages
    assert stages[1].name == "policy iteration" and stages[1].settled >= 0.95
    assert stages[1].curve[-1] > 0.05  # No function of e_i solves the coupled equations.


def test_rules_pay_on_a_long_chain_that_is_pinned_at_one_end():
    """On the way to them the summed cost rises, as each vehicle passes a larger wave to the next."""
    scenario = equations(
        ["x2", "u - 5e-4 * (x2^2 - 400)"],
        leader=[0.0, 20.0],
        graph={"kind": "chain", "agents": 24, "pinned": [1]},
        agents={"spread": [2, 1]},
        simulation={"duration": 60},
    )
    training = fs.learn(scenario).training
    start, chosen = training.stages[0], training.stages[training.chosen]
    assert chosen.cost < 0.9 * start.cost and chosen.settled >= 0.95

import numpy as np
import pytest
from games.oracles import LinearNetwork
from games.problems import ALONE, RING, random_linear

import followsuit as fs

DOUBLE_INTEGRATOR = ([[0, 1], [0, 0]], [[0], [1]])


def linear(plant, graph=ALONE, **tables):
    tables = {"controller": "fadp", "agents": {"spread": 1.0}, **tables}
    return fs.Scenario(graph=graph, plant=plant, leader={"state": np.zeros(len(plant[0]))}, **tables)


@pytest.mark.parametrize("seed", range(12))
def test_no_agent_has_a_better_local_gain(seed):
    scenario = random_linear(seed)
    network = LinearNetwork(scenario)
    K = network.gains(fs.learn(scenario.set({"controller.method": "exact"})))
    assert max(network.local_gap(i, K) for i in range(network.agents)) < 1e-6


def test_an_equilibrium_that_costs_more_than_lqr_gives_way_to_it():
    scenario = random_linear(6)
    network, policy = LinearNetwork(scenario), fs.learn(scenario)
    exact = fs.learn(scenario.set({"controller.method": "exact"}))
    costs = [
        sum(network.own_cost(i, K, K[i]) for i in range(len(K))) for K in map(network.gains, (policy, exact))
    ]
    assert costs[0] < costs[1] and "the policy is lqr" in policy.training.notes[0]
    np.testing.assert_allclose(*(fs.simulate(scenario.replace(controller=c)).inputs for c in (policy, "lqr")))


@pytest.mark.parametrize("seed", [0, 3, 5])
def test_the_nash_gap_is_exact(seed):
    scenario = random_linear(seed)
    found, network = fs.verify(scenario), LinearNetwork(scenario)
    K = network.gains(found.policy)
    assert found.exact
    np.testing.assert_allclose(found.cost, [network.own_cost(i, K, K[i]) for i in range(len(K))], rtol=1e-7)
    np.testing.assert_allclose(found.nash_gap, [network.nash_gap(i, K) for i in range(len(K))], atol=1e-6)


def test_best_responses_by_rollout_find_the_exact_gap():
    scenario = linear(
        DOUBLE_INTEGRATOR, RING, cost={"R_neighbour": 0.1}, controller={"kind": "linear", "K": [1, 3]}
    )
    # A term too small to matter makes the plant nonlinear.
    plant = {
        "kind": "equations",
        "states": ["p", "v"],
        "inputs": ["u"],
        "dynamics": ["v", "u + 1e-9 * sin(p)"],
    }
    exact, estimate = fs.verify(scenario), fs.verify(scenario.replace(plant=plant), agents=[1, 3], starts=256)
    assert exact.exact and not estimate.exact
    np.testing.assert_allclose(estimate.cost, exact.cost, rtol=0.06)
    np.testing.assert_allclose(estimate.nash_gap[[0, 2]], exact.nash_gap[[0, 2]], atol=0.02)
    assert np.isnan(estimate.nash_gap[[1, 3, 4]]).all()


def test_hearing_the_neighbours_narrows_the_gap():
    own = linear(DOUBLE_INTEGRATOR, RING, cost={"R_neighbour": 0.1})
    more = own.set({"controller.information": "neighbours"})
    assert (fs.verify(more).nash_gap < fs.verify(own).nash_gap).all()


def test_carex_1_2_for_one_agent():
    Q = np.array([[9, 6], [6, 4]])
    policy = fs.learn(linear(([[4, 3], [-4.5, -3.5]], [[1], [-1]]), cost={"Q": Q}))
    np.testing.assert_allclose(policy.critic(1).P, (1 + np.sqrt(2)) * Q, rtol=1e-8)


def test_zero_state_weight_gives_the_stabilising_root():
    np.testing.assert_allclose(fs.learn(linear(([[1]], [[1]]), cost={"Q": 0})).critic(1).P, 2, rtol=1e-8)


def test_a_mode_that_cannot_be_stabilised_is_named():
    with pytest.raises(fs.ScenarioError, match=r"mode at 1 \(in x1\) cannot be stabilised"):
        fs.learn(linear((np.diag([1, -1]), [[0], [1]])))


def test_a_formation_is_reached_with_each_agents_own_cost():
    agents = {
        "spread": 1.0,
        "offsets": [[k, 0] for k in range(5)],
        "overrides": [{"agents": [2], "cost": {"R": 20}}],
    }
    scenario = linear(DOUBLE_INTEGRATOR, RING, agents=agents, simulation={"duration": 200})
    scenario = scenario.replace(leader={"state": [0, 1]})
    result, policy = fs.simulate(scenario), fs.learn(scenario)
    np.testing.assert_allclose(result.states[:, 0, -1], 200 + np.arange(5), atol=1e-3)
    efforts = [np.abs(policy.control(i, np.eye(2), np.eye(2))).sum() for i in range(1, 6)]
    assert np.argmin(efforts) == 1
    assert "exact iteration" in result.record.notes[0]


def test_an_unstable_loop_has_no_finite_cost():
    found = fs.verify(linear(([[1]], [[1]]), controller="none"))
    assert np.isinf(found.cost[0]) and np.isnan(found.nash_gap[0]) and found.settled == 0
    assert found.to_dict()["cost"] == [None]


def test_a_large_linear_network_is_learned_from_rollouts():
    scenario = linear(DOUBLE_INTEGRATOR, {"kind": "chain", "agents": 42, "pinned": list(range(1, 43, 3))})
    policy = fs.learn(scenario)
    assert policy.training.method == "costate fit"
    network = LinearNetwork(scenario)
    assert network.local_gap(4, network.gains(policy)) < 0.05


@pytest.mark.parametrize("seed", range(4))
def test_with_the_whole_network_heard_the_gains_are_those_of_solve_nash(seed):
    scenario = random_linear(seed).set({"controller.information": "network"})
    network, found = LinearNetwork(scenario), fs.verify(scenario)
    agents, cost = range(network.agents), network.cost
    R = [[cost.R if i == j else cost.R_neighbour * bool(network.H[i, j]) for j in agents] for i in agents]
    nash = fs.solve_nash(network.A, network.B, [C.T @ cost.Q @ C for C in network.C], R)
    errors = dict(enumerate(network.C, 1))
    for i, K in enumerate(nash.K, 1):
        u = found.policy.control(i, 0 * errors[i], errors[i], errors)
        np.testing.assert_allclose(-u, K, atol=1e-5 * np.abs(K).max())
    assert found.exact and found.nash_gap.max() < 1e-8


def test_each_hop_narrows_the_gap():
    ring = linear(DOUBLE_INTEGRATOR, RING, cost={"R_neighbour": 0.1})
    gaps = [fs.verify(ring.set({"controller.information": hops})).nash_gap.max() for hops in range(5)]
    assert (np.diff(gaps) < 0).all() and gaps[-1] < 1e-8

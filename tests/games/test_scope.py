"""What learning takes into account, when it stops, and what it refuses."""

import numpy as np
import pytest
from games.oracles import as_control, van_der_pol_costs
from games.problems import equations
from scipy.integrate import solve_ivp

import followsuit as fs

CHAIN = {"kind": "chain", "agents": 2, "pinned": [1]}
PENDULUM = ["x2", "-sin(x1) + u"]


def test_learning_under_a_limit_beats_clipping():
    free = fs.load("van-der-pol")
    policies = map(fs.learn, (free.set({"plant.input_limit": 0.75}), free))
    (costs, errors), (clipped, _) = (van_der_pol_costs(as_control(each, 0.75), 128) for each in policies)
    assert costs.mean() < 0.95 * clipped.mean() and (errors < 0.02).mean() >= 0.95


def test_verify_counts_the_clipped_input_and_responds_within_the_limit():
    """For x' = u with |u| ≤ 1/2, clipping u = -x is optimal."""
    scenario = equations(["u"], agents={"spread": 2.0}, controller={"kind": "linear", "K": 1})
    found = fs.verify(scenario.set({"plant.input_limit": 0.5}))
    x = np.linspace(0, 2, 4001)
    value = np.where(x < 0.5, x**2, 0.25 + 2 * (x**3 - 0.125) / 3 + (x - 0.5) / 2)
    assert found.cost[0] == pytest.approx(value.mean(), rel=0.01) and found.nash_gap[0] < 1e-3


def test_coupled_agents_are_learned_and_costed_with_their_coupling():
    coupling = {"edges": [[1, 2, 2.0]], "terms": {"pull": "weight * sin(other.x1 - x1)"}}
    scenario = equations(["x1 + u + pull"], graph=CHAIN, coupling=coupling, agents={"spread": 0.5})
    found = fs.verify(scenario, starts=16)

    def rate(t, flat):
        x = flat.reshape(3, -1)[:2]
        e = np.array([x[0], x[1] - x[0]])
        u = np.vstack([found.policy.control(i + 1, x[[i]], e[[i]]) for i in range(2)])
        return np.r_[(x + u + 2 * np.sin(x[::-1] - x)).ravel(), (e**2 + u**2).sum(axis=0)]

    points, weights = np.polynomial.legendre.leggauss(5)
    starts = np.r_[np.ravel(np.meshgrid(points / 2, points / 2)), np.zeros(25)]
    costs = solve_ivp(rate, (0, found.horizon), starts, rtol=1e-5).y[50:, -1]
    assert found.cost.sum() == pytest.approx(np.kron(weights, weights) @ costs / 4, rel=0.02)
    assert found.settled >= 0.95


def test_validation_uses_the_sampling_and_the_latency():
    scenario = equations(["x2", "4 * sin(x1) + u"], simulation={"duration": 20, "sample_time": 0.05})
    notes = fs.learn(scenario.set({"sensors.noise": 0.01})).training.notes
    assert any("sampling, links and noise" in note for note in notes)
    with pytest.raises(fs.LearningError, match="did pass on the exact model under continuous feedback"):
        fs.learn(scenario.set({"actuators.latency": 0.6}))


@pytest.mark.parametrize(
    ("leader", "links"),
    [({"trajectory": ["3 * (t > 5)", "0"]}, {"loss": 0.3}), ({"state": [0, 30]}, {"delay": 0.1})],
)
def test_errors_that_a_jump_or_a_delay_forces_do_not_fail_validation(leader, links):
    scenario = equations(
        ["x2", "u"], graph=CHAIN, links=links, simulation={"duration": 20, "sample_time": 0.02}
    )
    training = fs.learn(scenario.replace(leader=leader)).training
    assert training.stages[-1].name.endswith("simulated") and training.stages[-1].settled == 1


def test_a_spent_budget_gives_a_validated_policy():
    training = fs.learn(equations(PENDULUM, graph=CHAIN), budget=1e-3).training
    assert training.stages[training.chosen].settled >= 0.95
    assert not any(stage.curve for stage in training.stages) and "budget" in training.notes[-1]


@pytest.mark.parametrize("changes", [{}, {"plant.input_limit": 0.8}])
def test_ctrl_c_gives_the_best_policy_so_far(changes):
    def interrupt(stage, share):
        if "rules" in stage:
            raise KeyboardInterrupt

    policy = fs.learn(equations(PENDULUM, graph=CHAIN).set(changes), progress=interrupt)
    training = policy.training
    assert "interrupted" in training.notes[-1] and not policy.critic(1).has_rules
    assert training.stages[training.chosen].settled >= 0.95


@pytest.mark.parametrize(("rate", "start"), [("x1 + x1^2 + u", 0.5), ("10 * x1^2 - 0.1 + u", 0.1)])
def test_a_leader_that_runs_away_is_named(rate, start):
    scenario = equations([rate], leader=[start], graph=CHAIN, simulation={"duration": 30})
    with pytest.raises(fs.ScenarioError, match=r"leader .*grows without bound"):
        fs.learn(scenario)


UNUSUAL = {
    "several leaders": {
        "graph": CHAIN | {"pinned": None, "pinning": [[1, 0], [0, 1]]},
        "leader": {"state": [[0], [1]]},
    },
    "no leader": {"graph": {"edges": [[1, 2], [2, 1]]}, "leader": None},
    "weights are negative": {"graph": {"edges": [[0, 1], [1, 2, -1.0]]}},
    "distances": {
        "graph": {"kind": "distance", "agents": 2, "pinned": [1]},
        "nearby": {"position": ["x1"], "range": 5.0},
    },
    "switches": {
        "graph": {"phases": [{"duration": 1, "edges": [[0, 1]]}, {"duration": 1, "edges": [[1, 2]]}]}
    },
}


@pytest.mark.parametrize("what", UNUSUAL)
def test_other_graphs_are_refused_but_run_a_saved_policy(what):
    plain = equations(["u"], graph=CHAIN)
    scenario = plain.replace(**UNUSUAL[what])
    for call in (fs.learn, fs.verify, fs.simulate, lambda s: fs.verify(s.replace(controller="lqr"))):
        with pytest.raises(fs.ScenarioError, match=f"game is not defined where .*{what}"):
            call(scenario)
    assert fs.simulate(scenario.replace(controller=fs.learn(plain))).metrics["rms_error"] < 0.1

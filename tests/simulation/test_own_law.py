"""Laws that users write."""

import math

import casadi as ca
import networks
import numpy as np
import pytest
from networks import EDGES, LEADER, STARTS, A, B, K, coupling, linear, nodes
from scipy.integrate import solve_ivp

import followsuit as fs


def law(control):
    return type("Mine", (fs.Law,), {"control": lambda self, agent: control(agent)})()


class Adaptive(fs.Law):
    """u = -c K e + the neighbours' such inputs / 4, with c' = rate |e|²: two rounds of messages."""

    def __init__(self, rate):
        self.rate = rate

    def parameters(self, design):
        return {"rate": fs.PerAgent(self.rate * (1 + design.agents))}

    def control(self, agent):
        gain = agent.memory("gain", 0.5)
        agent.rate("gain", agent.parameters["rate"] * ca.sumsqr(agent.error))
        own = -gain * (K @ agent.error)
        return own + agent.neighbour_sum(own) / 4


@pytest.mark.parametrize("tick", [None, 1e-4])
def test_an_adaptive_law_with_two_rounds_against_scipy(tick):
    H = coupling(EDGES)

    def rate(t, y):
        x, gain = y[:12].reshape(6, 2), y[12:]
        own = -gain[:, None] * (H @ x) @ K.T
        u = own + (np.diag(np.diag(H)) - H) @ own / 4
        return np.r_[(x @ A.T + u @ B.T).ravel(), 0.1 * np.arange(6) * ((H @ x) ** 2).sum(axis=1)]

    result = fs.simulate(linear(simulation__sample_time=tick).replace(controller=Adaptive(0.1)))
    start = np.r_[LEADER, STARTS.ravel(), [0.5] * 6]
    exact = solve_ivp(rate, (0, 9), start, t_eval=result.time, rtol=1e-10, atol=1e-12).y
    np.testing.assert_allclose(nodes(result), exact[:12], atol=1e-3 if tick else 2e-5)
    np.testing.assert_allclose(result.signals["gain"][:, 0], exact[13:], atol=1e-3 if tick else 2e-5)


def test_a_law_that_changes_is_traced_again_when_it_is_given_again():
    gain = [1.0]
    own = law(lambda agent: -gain[0] * (K @ agent.error))
    fs.simulate(scenario := linear().replace(controller=own))
    gain[0] = 2.0
    scenario = scenario.replace(controller=own)
    np.testing.assert_allclose(
        fs.simulate(scenario).states, fs.simulate(linear(controller__K=2 * K)).states, atol=1e-9
    )


def test_a_law_that_switches_on_what_it_hears_is_sampled():
    scenario = linear().replace(controller=law(lambda agent: -5 * ca.sign(K @ agent.error)))
    np.testing.assert_array_equal(
        fs.simulate(scenario).states, fs.simulate(scenario.set({"simulation.sample_time": 0.001})).states
    )


@pytest.mark.parametrize("tick", networks.MODES)
def test_only_the_signals_asked_for_are_stored(tick):
    scenario = linear(simulation__sample_time=tick, simulation__record_signals=[]).replace(
        controller=Adaptive(0.1)
    )
    assert not fs.simulate(scenario).signals


@pytest.mark.parametrize(
    ("control", "words"),
    [
        (lambda agent: agent.error, "2 values for 1 input"),
        (lambda agent: math.sin(agent.error[0]), "casadi.sin"),
        (lambda agent: 1 if agent.error[0] > 0 else -1, "if_else"),
        (lambda agent: None, "Return the input"),
        (lambda agent: agent.rate("gain", 1), "agent.memory"),
        (lambda agent: agent.update("gain", agent.memory("gain")), "sampled = True"),
        (lambda agent: agent.leader()[0], "agents 2, 3 and 5"),
        (lambda agent: ca.SX.sym("z"), "symbol of its own"),
        (lambda agent: agent.disagreement(1, leader=lambda leader: agent.x[0]), "something of the agent's"),
    ],
)
def test_mistakes_get_their_own_message(control, words):
    with pytest.raises(fs.ScenarioError, match=words):
        fs.simulate(linear().replace(controller=law(control)))

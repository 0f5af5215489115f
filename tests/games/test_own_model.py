"""A policy keeps the model that it was learned on, whatever plant it is put on."""

import json
from pathlib import Path

import casadi as ca
import numpy as np
import pytest
from games.problems import equations, quadratic_value
from scipy.integrate import solve_ivp

import followsuit as fs
from followsuit.engine.c99 import FORMS
from followsuit.engine.instructions import Op
from followsuit.engine.listing import NAMES, from_listing, to_listing

PAIR = {"edges": [[0, 1], [1, 2], [2, 1]]}
STARTS = np.array([[0.5, -0.3], [-0.4, 0.6]])


def pendulums(b, **tables):
    return equations(
        ["x2", "2 * sin(x1) - x2 / 2 + b * (2 + cos(x1)) * u"],
        graph=PAIR,
        parameters={"b": b},
        agents={"spread": 1.0, "initial": STARTS},
        simulation={"duration": 1.5},
        **tables,
    )


@pytest.fixture(scope="module")
def policy():
    learned = fs.learn(pendulums(1.0))
    assert learned.critic(1).has_rules
    return learned


def scipy_cost(policy, b):
    """The weights are the policy's. Its g, with b = 1, and everything else are written out here."""

    def rate(t, flat):
        x = flat[:4].reshape(2, 2)
        e = np.array([2 * x[0] - x[1], x[1] - x[0]])
        g, u = 2 + np.cos(x[:, 0]), np.zeros(2)
        for i, (degree, feedback) in enumerate(zip((2, 1), policy.feedbacks, strict=True)):
            M, region = feedback.critic.P + feedback.critic.state_rules(x[i]).reshape(2, 2), feedback.region
            if region:
                sizes = np.where(region.half_widths > 0, region.half_widths, np.inf)
                out = np.clip(2 * (np.abs((np.r_[x[i], e[i]] - region.centre) / sizes).max() - 1), 0, 1)
                M = M + out**2 * (3 - 2 * out) * (region.fallback - M)
            u[i] = -degree * g[i] * M[1] @ e[i]
        rates = np.c_[x[:, 1], 2 * np.sin(x[:, 0]) - x[:, 1] / 2 + b * g * u]
        return np.r_[rates.ravel(), (e**2).sum() + u @ u]

    return solve_ivp(rate, (0, 1.5), np.r_[STARTS.ravel(), 0], rtol=1e-9, atol=1e-11).y[-1, -1]


def test_swept_costs_are_those_of_the_frozen_policy(policy):
    gains = [1.0, 0.4, -0.5]
    found = fs.sweep(pendulums(1.0), vary={"plant.parameters.b": gains}).metrics["cost"].sum(axis=0).ravel()
    np.testing.assert_allclose(found, [scipy_cost(policy, b) for b in gains], rtol=1e-3)
    assert found[2] > 10 * found[0]


def test_varying_the_model_learns_anew():
    scenario = equations(["x2", "b * u"], parameters={"b": 1.0}, simulation={"duration": 3})
    costs = (
        fs.sweep(scenario, vary={"plant.model.parameters.b": [1.0, -1.0]}).metrics["cost"].sum(axis=0).ravel()
    )
    assert costs[1] > 100 * costs[0]


def test_a_saved_policy_ignores_the_scenarios_model(policy, tmp_path):
    controller = {"kind": "fadp", "file": policy.save(tmp_path / "policy.json"), "strict": False}
    found = fs.simulate(pendulums(-0.5, controller=controller)).metrics["cost"].sum()
    assert found == pytest.approx(scipy_cost(policy, -0.5), rel=1e-3)
    opened = fs.load_policy(tmp_path / "policy.json", pendulums(-0.5), strict=False)
    np.testing.assert_array_equal(opened.control(1, [1, 0], [1, 1]), policy.control(1, [1, 0], [1, 1]))


def test_python_plants_are_carried_and_agents_keep_their_own_models():
    def rate(x, u):
        return np.array([x[1], 2 * u[0]])

    def other(x, u):
        return np.array([x[1], -3 * u[0]])

    plain = fs.Scenario(graph=PAIR, plant=rate, leader={"state": [0, 0]}, agents={"initial": STARTS})
    mixed = plain.set({"agents.overrides": [{"agents": [2], "plant": {"function": other}}]})
    policy = fs.learn(mixed)
    first, second = (
        fs.simulate(s.replace(controller=policy).set({"simulation.duration": 0.1})) for s in (mixed, plain)
    )
    np.testing.assert_allclose(first.inputs[..., 0], second.inputs[..., 0])


def test_a_file_of_version_1_runs_as_it_did():
    path = Path(__file__).parent.parent / "stored" / "policy-1.json"
    scenario = equations(["x2", "-sin(x1) - x2 / 2 + (2 + cos(x1)) * u"], leader=[2.0, 0.0], graph=PAIR)
    saved, policy = scenario.set({"controller.file": path}), fs.load_policy(path, scenario)
    for each in (saved, scenario.replace(controller=policy)):
        np.testing.assert_allclose(fs.simulate(each).metrics["cost"], [2.6140614, 2.3023110], rtol=1e-5)
    assert policy.control(2, [0.3, -0.2], [0.5, 0.1], {1: [0.2, 0.4]}) == pytest.approx(-0.8129579465)
    assert not any("settled" in note for note in saved.check())
    with pytest.raises(fs.ScenarioError, match="another plant"):
        saved.set({"plant.dynamics[0]": "2 * x2"}).check()


def test_online_learning_runs_on_the_true_plant():
    scenario = quadratic_value(controller={"kind": "fadp", "online": True}, simulation={"duration": 20})[0]
    with pytest.raises(fs.DivergenceError):
        fs.learn(scenario.perturb({"plant.dynamics[0]": "10 + x1^2"}))


def test_online_learning_sees_measurements_and_not_states():
    controller = {"kind": "fadp", "online": True, "probing": {"amplitude": 0}}
    still = {"agents": {"spread": 1.0, "initial": [[0, 0]]}, "simulation": {"duration": 5}}
    scenario = equations(["-x1", "-x2 + 1e-3 * u"], controller=controller, **still)
    result = fs.simulate(scenario.set({"sensors.noise": 0.5}))
    assert np.abs(result.states).max() < 1e-4 and result.signals["excitation"].max() > 0.1


def test_every_operation_survives_a_listing():
    x = ca.SX.sym("x", 2)
    assert set(FORMS) - set(Op) <= set(NAMES)
    values = ca.vertcat(ca.fmin(x[0], np.inf) * ca.sin(x[1]), ca.if_else(x[0] > 0, x[1] ** 2.5, -1), 3, x[1])
    again = from_listing(json.loads(json.dumps(to_listing(values, x), allow_nan=False)), x)
    np.testing.assert_array_equal(*(ca.Function("f", [x], [v])([0.3, 0.7]).full() for v in (values, again)))

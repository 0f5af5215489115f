"""Policies that are learned without the plant's equations, judged on the true plant."""

import numpy as np
import pytest
from plant_logs import CASES, logs_of, scenario_of

import followsuit as fs

DUFFING, AGENTS = CASES["duffing"], 2
SHORT = {"simulation": {"duration": 30.0}}


def cost(policy):
    true = scenario_of(DUFFING, AGENTS, {}, **SHORT).replace(controller=policy)
    return fs.sweep(true, 16).metrics["cost"].sum(axis=0).mean()


@pytest.fixture(scope="module")
def best():
    return cost(fs.learn(scenario_of(DUFFING, AGENTS, {}, **SHORT)))


def test_a_policy_from_noisy_logs_costs_what_one_from_the_true_model_does(best):
    unknown = scenario_of(DUFFING, AGENTS, **SHORT)
    known = unknown.set({"plant.model": fs.identify(unknown, logs_of(DUFFING, AGENTS)).table()})
    policy = fs.learn(known)
    assert cost(policy) == pytest.approx(best, rel=0.03)
    assert any("8 plants that the model's logs allow" in note for note in policy.training.notes)
    with pytest.raises(fs.ScenarioError, match="too little excitation: x1 keeps within"):
        fs.learn(known.set({"agents.spread": 20.0}))


def test_a_policy_that_fails_on_a_plausible_plant_is_refused():
    line = DUFFING._replace(rate=lambda x, u, b: x + b * u, dynamics=["x1 + b * u1"], leader=[0.0])
    unknown = scenario_of(line, 1, **SHORT)
    table = fs.identify(unknown, logs_of(line._replace(feedback=lambda x: -3 * x), 1)).table()
    fs.learn(unknown.set({"plant.model": table}))
    (part,) = table["plants"]
    part["draws"][0] = (np.array(part["weights"]) * [-1 if e[1] else 1 for e in part["entries"]]).tolist()
    with pytest.raises(fs.LearningError):
        fs.learn(unknown.set({"plant.model": table}))


def test_agents_with_no_model_fit_one_to_their_run(best):
    noisy = {"controller.online": True, "sensors.noise": 0.01, "simulation.sample_time": 0.01}
    scenario = scenario_of(DUFFING, AGENTS, **SHORT).set(noisy)
    assert "no equations" in " ".join(scenario.check())
    assert cost(fs.learn(scenario)) == pytest.approx(best, rel=0.1)


def test_a_refit_changes_only_what_comes_after_it():
    """The model has the wrong sign of the input, so the first law pushes the agent away."""
    line = DUFFING._replace(dynamics=["-0.7 * x1 - b * u1"], leader=[0.0])
    wrong = scenario_of(line, 1, {"dynamics": ["-0.7 * x1 + u1"]}, **SHORT)
    wrong = wrong.set(
        {"controller.online": True, "simulation.sample_time": 0.01, "simulation.record_time": 0.01}
    )
    result = fs.simulate(wrong)
    x, u, refits = result.states[0, 0], result.inputs[0, 0], result.signals["refits"][0, 0]
    assert refits[0] == 0 < refits[-1] and any("refitted" in note for note in result.notes)
    assert x[1:] == pytest.approx(x[:-1] + np.expm1(-0.007) * (x[:-1] + u[:-1] / 0.7), abs=1e-6)
    # Once the probing has ended, the gain is the Riccati equation's for the true plant.
    assert u[1850] / x[1850] == pytest.approx(np.hypot(0.7, 1) - 0.7, rel=0.02)

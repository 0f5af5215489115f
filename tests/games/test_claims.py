"""Linearity and a saved policy's validation are judged by the equations, and not by a few points."""

import numpy as np
import pytest

import followsuit as fs


def one_agent(rate, controller, **tables):
    plant = {"kind": "equations", "states": ["x", "v"], "inputs": ["u"], "dynamics": ["v", rate]}
    given = {"agents": {"spread": 1.0}, "simulation": {"duration": 20.0}} | tables
    return fs.Scenario(
        graph=[[0, 1]], plant=plant, leader={"state": [0.0, 0.0]}, controller=controller, **given
    )


GAIN = {"kind": "linear", "K": [[1.0, 1.0]]}


class Clipped(fs.Law):
    def control(self, agent):
        return -agent.error[0] - agent.error[1] + 1e6 * (agent.error[0] < -1e5)


@pytest.mark.parametrize(
    ("rate", "law", "exact"),
    [
        ("u", GAIN, True),
        ("u + 3 * step(x - 1)", GAIN, False),
        ("u - v * step(t - 50)", GAIN, False),
        ("u", Clipped(), False),
    ],
)
def test_only_what_is_linear_everywhere_is_verified_exactly(rate, law, exact):
    assert fs.verify(one_agent(rate, law), starts=8).exact == exact


def test_the_cost_of_a_plant_with_a_step_agrees_with_plain_integration():
    law = {"kind": "linear", "K": [[4.0, 3.0]]}
    found = fs.verify(one_agent("u + 3 * step(x - 1)", law, agents={"spread": 2.0}), starts=8).cost[0]
    x, v = np.meshgrid(*[np.linspace(-2, 2, 41)[:-1] + 0.05] * 2)
    cost, dt = 0.0, 2e-3
    for _ in range(4000):
        u = -4 * x - 3 * v
        cost, x, v = cost + dt * np.mean(x**2 + v**2 + u**2), x + dt * v, v + dt * (u + 3 * (x > 1))
    assert found == pytest.approx(cost, rel=0.03)
    assert fs.verify(one_agent("u", law, agents={"spread": 2.0})).cost[0] < 0.9 * cost


def test_an_input_that_saturates_far_away_is_not_affine():
    with pytest.raises(fs.ScenarioError, match="rate of v is not affine"):
        fs.learn(one_agent("clip(u, -1e4, 1e4)", "fadp"))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    scenario = one_agent("-x - v + 0.2 * x^3 + u", "fadp")
    return scenario.set(
        {"controller.file": fs.learn(scenario).save(tmp_path_factory.mktemp("own") / "policy.json")}
    )


def claims(scenario):
    return any("settled" in note for note in scenario.check())


def test_the_validation_is_repeated_for_the_same_problem_however_it_is_written(saved):
    assert (
        claims(saved)
        and claims(saved.set({"simulation.seed": 3}))
        and claims(saved.set({"agents.spread": 0.5}))
    )
    assert claims(saved.set({"plant.dynamics[1]": "u + (-x - v + x^3 * c)", "plant.parameters": {"c": 0.2}}))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"plant.dynamics[1]": "-x - v + 0.2 * x^3 + u + 3 * x * step(t - 5)"}, "another plant"),
        ({"plant.dynamics[1]": "-x - v + 0.2 * x^3 + u + exp(-1e3 * (x - 3)^2)"}, "another plant"),
        ({"plant.input_limit": 0.1}, "another plant"),
        ({"agents.initial": [[5.0, 0.0]]}, "outside its box"),
        ({"agents.spread": 20.0}, "outside its box"),
        ({"leader.state": [5.0, 0.0]}, "outside its box"),
    ],
)
def test_another_problem_is_refused_or_else_run_with_no_claim(saved, change, message):
    with pytest.raises(fs.ScenarioError, match=message):
        saved.set(change).check()
    assert not claims(saved.set(change | {"controller.strict": False}))


def test_strict_concerns_the_model_and_nothing_is_claimed_of_another_plant(saved):
    for other in (
        saved.perturb({"plant.dynamics[1]": "3 * x * step(t - 5) + u"}),
        saved.set({"plant.disturbance": ["0", "1"]}),
        saved.set({"actuators.latency": 0.5}),
    ):
        assert not claims(other) and "validated" in other.check()[-1]


def test_stable_poles_hold_from_any_start(tmp_path):
    scenario = one_agent("u", "fadp")
    far = scenario.set(
        {"controller.file": fs.learn(scenario).save(tmp_path / "p.json"), "agents.initial": [[1e3, 0]]}
    )
    assert "poles are stable" in far.check()[0]

"""The plant and the controller's model are two objects, whichever way the plant is given."""

import gc
import tomllib

import casadi as ca
import control
import numpy as np
import pytest

import followsuit as fs


class Cancel(fs.Law):
    """Makes its model move as x' = -x, so that its first input shows what it believes."""

    def control(self, agent):
        f, g = agent.affine()
        return (-agent.x - f) / g


class Lag(fs.Plant):
    states, inputs = ("x",), ("u",)

    def __init__(self, a=1.0, b=2.0):
        self.parameters = {"a": a, "b": b}

    def dynamics(self, t, x, u, p):
        return p["a"] * x + p["b"] * u


def function(t, x, u, p):
    return p["a"] * x + p["b"] * u


NUMBERS = {"a": 1.0, "b": 2.0}
EQUATIONS = {"kind": "equations", "states": ["x"], "inputs": ["u"], "dynamics": ["a * x + b * u"]}
PLANTS = {
    "equations": {**EQUATIONS, "parameters": NUMBERS},
    "linear": {"kind": "linear", "A": 1.0, "B": 2.0, "states": ["x"], "inputs": ["u"]},
    "function": {"function": function, "states": ["x"], "inputs": ["u"], "parameters": NUMBERS},
    "object": {"object": Lag()},
}
MODELS = {
    "dynamics": {"dynamics": ["x + 4 * u"]},
    "matrices": {"A": 1.0, "B": 4.0},
    "pair": (np.eye(1), [[4.0]]),
    "function": lambda x, u: x + 4 * u,
    "control": control.ss(1.0, 4.0, 1.0, 0.0),
    "object": Lag(b=4.0),
}


def network(plant, agents=2, **tables):
    usual = {"leader": {"trajectory": [0]}, "controller": Cancel(), "simulation": {"duration": 1.0}}
    starts = {"initial": [1.0] * agents, "overrides": tables.pop("overrides", [])}
    return fs.Scenario(graph={"kind": "star", "agents": agents}, plant=plant, agents=starts, **usual | tables)


def believed_and_true(scenario):
    """Each agent's b in its model and in truth, where a = 1: then u = -2x / believed."""
    result = fs.simulate(scenario)
    believed = -2 / result.inputs[:, 0, 0]
    return np.round([believed, (1 - np.log(result.states[:, 0, -1])) * believed / 2], 3).tolist()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("plant", PLANTS)
def test_any_plant_takes_any_model(plant, model):
    scenario = network({**PLANTS[plant], "model": MODELS[model]})
    assert believed_and_true(scenario) == [[4, 4], [2, 2]]


@pytest.mark.parametrize("plant", PLANTS)
def test_a_study_varies_the_truth_or_the_belief_alone(plant):
    scenario, key = network(PLANTS[plant]), "B" if plant == "linear" else "parameters.b"
    runs = fs.sweep(scenario, vary={f"plant.{key}": [3.0, -1.0], f"plant.model.{key}": [2.0, 5.0]})
    found = [[both[0] for both in believed_and_true(runs.scenario(run))] for run in range(4)]
    assert found == [[2, 3], [5, 3], [2, -1], [5, -1]]
    compared = fs.compare(scenario, {"reversed": {f"plant.{key}": -1.0}})
    assert believed_and_true(compared.results["reversed"].scenario) == [[2, 2], [-1, -1]]
    assert believed_and_true(scenario.set({f"plant.{key}": 3.0})) == [[3, 3], [3, 3]]


def test_a_study_may_swap_the_whole_plant():
    runs = fs.sweep(
        network(PLANTS["equations"]), vary={"plant": [lambda x, u: x + 3 * u, ([[1.0]], [[1.0]])]}
    )
    assert [believed_and_true(runs.scenario(run)) for run in (0, 1)] == [[[2, 2], [3, 3]], [[2, 2], [1, 1]]]


def test_overrides_keep_their_own_beliefs():
    overrides = [
        {"agents": [2], "plant": {"parameters": {"b": 3.0}}},
        {"agents": [3], "plant": {"model": {"parameters": {"b": 5.0}}}},
        {"agents": [4], "plant": {"dynamics": ["x + 2 * b * u"]}},
    ]
    scenario = network(PLANTS["equations"], 4, overrides=overrides)
    assert believed_and_true(scenario) == [[2, 3, 5, 4], [2, 3, 2, 4]]
    changes = {"plant.parameters.b": 1.0, "agents.overrides[0].plant.parameters.b": 6.0}
    perturbed = scenario.perturb(changes)
    assert believed_and_true(perturbed) == [[2, 3, 5, 4], [1, 6, 1, 2]]
    saved = fs.Scenario(**tomllib.loads(perturbed.replace(controller=None).to_toml()))
    assert believed_and_true(saved.replace(controller=Cancel())) == [[2, 3, 5, 4], [1, 6, 1, 2]]
    assert believed_and_true(scenario.set({"plant.model.parameters.b": 7.0}))[0] == [7, 7, 5, 14]


def test_a_key_of_the_model_starts_from_the_plants():
    arms = fs.load("published-arms")
    assert arms.get("plant.model.masses") == arms.get("plant.masses")
    heavier = arms.set({"plant.model.masses[1]": 3.0})
    assert heavier.get("plant.model.masses") == [arms.get("plant.masses[0]"), 3.0]
    drawn = fs.sweep(network(PLANTS["equations"]), 2, {"plant.model.parameters.b": fs.Within(0.1)})
    assert np.abs(drawn.values["plant.model.parameters.b"] - 2).max() <= 0.2


def test_a_limit_that_a_study_adds_is_not_told():
    system = network(PLANTS["equations"]).perturb({"plant.input_limit": 0.5}).system
    plant, model = system.plant_of(1), system.model_of(1)
    assert plant.input_limits(plant.constants()) and not model.input_limits(model.constants())


def test_a_design_holds_no_way_to_the_true_plant():
    class Spy(Cancel):
        def parameters(self, design):
            seen.append(design)
            return {}

        def control(self, agent):
            seen.append(agent)
            return super().control(agent)

    seen, plant = [], {**PLANTS["equations"], "model": {"parameters": {"a": 0.0}}, "disturbance": ["1"]}
    plant["parameters"] = {"a": 0.123456, "b": 2.0}
    fs.simulate(network(plant, leader={"state": [1.0]}, controller=Spy()))
    reached, known = list(seen), set()
    while reached:
        if id(thing := reached.pop()) not in known and not isinstance(thing, type | ca.SX):
            known.add(id(thing))
            assert not (isinstance(thing, float) and thing == 0.123456)
            assert not (isinstance(thing, fs.Plant) and thing.disturbance)
            closure = [cell.cell_contents for cell in getattr(thing, "__closure__", None) or ()]
            reached += closure if callable(thing) else gc.get_referents(thing)
    assert len(seen) == 2 and len(known) > 50


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ({"states": ["x", "v"], "dynamics": ["v", "u"]}, "states are x and v, and the plant's are x. Give"),
        ({"inputs": ["u", "w"], "dynamics": ["u + w"]}, "inputs are u and w"),
        ({"A": np.eye(2), "B": [1, 0]}, "states are x1 and x2"),
        ({"parameters": {"b": "two"}}, r"plant\.model\.parameters\.b"),
        ({"parameters": {"bb": 2.0}}, r"plant\.model\.parameters\.bb.*Did you mean 'b'"),
        ({"dynamic": ["u"]}, r"plant\.model\.dynamic.*dynamics"),
        ({"without": ["input_limt"]}, "input_limit"),
        (3.0, r"plant\.model.*not a plant"),
    ],
)
def test_a_model_that_does_not_fit_is_explained(model, words):
    with pytest.raises(fs.ScenarioError, match=words):
        network({**PLANTS["equations"], "model": model})

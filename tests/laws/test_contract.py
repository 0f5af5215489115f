"""What every law must satisfy."""

import numpy as np
import pytest

import followsuit as fs
from followsuit.laws.kinds import KINDS
from followsuit.plants import identity
from followsuit.simulation import setup
from followsuit.simulation.learner import learner_of

CHAIN = [[0, 1, 1.0], [1, 2, 0.5], [2, 3, 2.0], [1, 3, 0.3], [0, 2, 0.2], [0, 3, 0.1]]
STARTS = np.array([[0.3, -0.2], [-0.1, 0.25], [0.2, 0.1]])
OSCILLATOR = {
    "plant": {
        "kind": "equations",
        "states": ["x", "v"],
        "inputs": ["u"],
        "dynamics": ["v", "-sin(x) - v + u"],
    },
    "leader": {"state": [0.1, 0.0]},
}
ARM = {"plant": {"kind": "two-link"}, "leader": {"trajectory": ["0.2 * sin(t)", "0.1"]}}
OPTIONS = {"linear": {"K": [1.0, 2.0]}, "neural-smc": {"coupling": 0.3, "playout": 0.01}}


@pytest.fixture(scope="module", params=KINDS)
def scenario(request):
    scenario = fs.Scenario(
        graph={"edges": CHAIN},
        agents={"initial": STARTS.tolist(), "spread": 0.3},
        controller={"kind": request.param, **OPTIONS.get(request.param, {})},
        simulation={"duration": 1.0, "sample_time": 0.001},
        **(ARM if "smc" in request.param else OSCILLATOR),
    )
    return scenario.replace(controller=fs.learn(scenario)) if learner_of(scenario.system) else scenario


def test_repeats_exactly(scenario):
    np.testing.assert_array_equal(
        fs.simulate(scenario).states, fs.simulate(scenario.replace(name="again")).states
    )


def test_an_agent_feels_only_those_upstream(scenario):
    first = fs.simulate(scenario)
    moved = fs.simulate(scenario.set({"agents.initial": STARTS + np.array([[0], [0], [0.05]])}))
    np.testing.assert_array_equal(first.states[:2], moved.states[:2])
    assert (first.states[2] != moved.states[2]).any()


def test_renumbering_changes_nothing(scenario):
    if learner_of(scenario.system):
        pytest.skip("A learned policy belongs to the graph that it was learned on.")
    new = [0, 3, 1, 2]
    edges, order = [[new[j], new[i], weight] for j, i, weight in CHAIN], np.argsort(new[1:])
    renumbered = fs.simulate(scenario.set({"graph.edges": edges, "agents.initial": STARTS[order]}))
    np.testing.assert_allclose(renumbered.states, fs.simulate(scenario).states[order], atol=1e-9)


def test_numeric_options_do_not_enter_the_equations(scenario, monkeypatch):
    def key(scenario):
        monkeypatch.setattr(identity, "_traced", {})
        learner = learner_of(scenario.system)
        return (
            setup.Setup(learner.prepare(scenario.system, None) if learner else scenario.system)
            .cohorts[0]
            .equations.key
        )

    options = vars(scenario.system.groups[0].law).items()
    numbers = {name: value for name, value in options if value and np.asarray(value).dtype == float}
    assert key(
        scenario.set({f"controller.{name}": 0.9 * np.array(value) for name, value in numbers.items()})
    ) == key(scenario)

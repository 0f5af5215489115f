"""What every law must satisfy."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

import followsuit as fs
from followsuit.laws.kinds import KINDS
from followsuit.laws.sliding_mode import SlidingMode
from followsuit.plants import keys
from followsuit.simulation.learner import learner_of, prepared
from followsuit.simulation.setup import Setup

CHAIN = [[0, 1, 1.0], [1, 2, 0.5], [2, 3, 2.0], [1, 3, 0.3], [0, 2, 0.2], [0, 3, 0.1]]
STARTS = np.array([[0.3, -0.2], [-0.1, 0.25], [0.2, 0.1]])
OSCILLATOR = {
    "plant": {
        "kind": "equations",
        "states": ["x", "v"],
        "inputs": ["u"],
        "dynamics": ["v", "-sin(x) - v + b * u"],
        "parameters": {"b": 1.0},
    },
    "leader": {"state": [0.1, 0.0]},
}
ARM = {"plant": {"kind": "two-link"}, "leader": {"trajectory": ["0.2 * sin(t)", "0.1"]}}
DEAF = ("none", "neural-smc-published")
"""Laws that do not act on what their neighbours do."""
OPTIONS = {
    "linear": {"K": [1.0, 2.0]},
    "neural-smc": {"coupling": 0.3, "playout": 0.01},
    "pi": {"K": [1.0, 2.0], "Ki": [0.5, 0.1], "sharing": 0.3},
    "event-triggered": {"K": [1.0, 2.0], "threshold": 0.01},
    "headway": {"headway": 0.8},
}


@pytest.fixture(scope="module", params=KINDS)
def scenario(request):
    scenario = fs.Scenario(
        graph={"edges": CHAIN[:3] if request.param == "headway" else CHAIN},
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
    heard = fs.simulate(scenario.set({"agents.initial": STARTS + np.array([[0.05], [0], [0]])}))
    listens = scenario.get("controller.kind") not in DEAF
    assert (first.states[2] != heard.states[2]).any() == listens


def test_renumbering_changes_nothing(scenario):
    new = [0, 3, 1, 2]
    edges, order = (
        [[new[j], new[i], weight] for j, i, weight in scenario.system.graph.edges()],
        np.argsort(new[1:]),
    )
    renumbered = scenario.set({"graph.edges": edges, "agents.initial": STARTS[order]})
    if learner_of(scenario.system):
        policy = fs.learn(scenario)
        renumbered = renumbered.replace(
            controller=replace(policy, feedbacks=[policy.feedbacks[k] for k in order])
        )
    np.testing.assert_allclose(fs.simulate(renumbered).states, fs.simulate(scenario).states[order], atol=1e-9)


def test_the_first_input_does_not_depend_on_the_true_plant(scenario):
    arm = scenario.get("plant.kind") == "two-link"
    other = scenario.perturb({"plant.masses": [2.0, 0.5]} if arm else {"plant.parameters.b": -0.5})
    usual, surprised = (fs.simulate(each) for each in (scenario, other))
    np.testing.assert_array_equal(usual.inputs[..., 0], surprised.inputs[..., 0])
    assert (usual.states != surprised.states).any() == (scenario.get("controller.kind") != "none")


def takes_float(annotation):
    return annotation is float or any(map(takes_float, get_args(annotation)))


def test_numeric_options_do_not_enter_the_equations(scenario):
    """Each option in turn takes two values, even one whose default is None or zero."""
    law = scenario.system.groups[0].law
    for name, field in type(law).model_fields.items():
        if not takes_float(field.annotation):
            continue
        usual = getattr(law, name) or (20.0 if name == "bandwidth" else 0.5)
        usual = [usual] if name in ("coefficients", "translations") else usual
        values = ({f"controller.{name}": share * np.array(usual)} for share in (1.0, 0.9))
        first, second = (Setup(prepared(scenario.set(each).system, None)) for each in values)
        assert first.groups[0].equations is second.groups[0].equations, name


def test_a_law_that_reads_a_number_from_itself_is_never_stale(monkeypatch):
    monkeypatch.setattr(keys, "_traced", {})
    monkeypatch.setattr(SlidingMode, "control", lambda self, agent: -self.gain * agent.error[0])
    scenario = fs.Scenario(graph=[(0, 1)], agents={"initial": [[1.1, 0.0]]}, **OSCILLATOR)
    for gain in (1.0, 30.0, 1.0):
        result = fs.simulate(scenario.replace(controller={"kind": "sliding-mode", "gain": gain}))
        assert result.inputs[0, 0, 0] == pytest.approx(-gain)

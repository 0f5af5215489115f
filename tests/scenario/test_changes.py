import json
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from small import small

import followsuit as fs
from followsuit.laws.linear import Linear
from followsuit.options import Options


class Plain(fs.Law):
    gain = 1.0

    def control(self, agent):
        return -self.gain * agent.error[0]


@dataclass(frozen=True)
class Frozen(Plain):
    gain: float = 1.0


class Validated(Options, fs.Law):
    gain: float = 1.0
    control = Plain.control


def test_a_scenario_shares_nothing_with_its_caller():
    starts = [[1.0, 2.0]] * 3
    scenario = small().replace(agents={"initial": starts})
    starts[0][0] = scenario.to_dict()["tables"]["agents"]["initial"][0][0] = scenario.get("agents.initial")[
        0
    ][0] = 9
    scenario.set({"agents.initial[0][0]": 9})
    assert scenario.get("agents.initial[0]") == [1, 2]
    with pytest.raises(AttributeError, match="replace"):
        scenario.controller = Plain()


def test_get_gives_defaults_too():
    keys = "simulation.tolerance", "cost.R", "plant.parameters.b[2]", "controller.kind", "plant.kind"
    assert [small().get(key) for key in keys] == [1e-6, 1, 6, "linear", "equations"]
    with pytest.raises(fs.ScenarioError, match="Did you mean 'duration'"):
        small().get("simulation.duraton")


def test_a_new_kind_drops_only_the_keys_that_were_there_before():
    assert small({"controller.kind": "lqr"}).to_dict()["tables"]["controller"] == {"kind": "lqr"}
    with pytest.raises(fs.ScenarioError, match=r"controller\.K: This key is unknown"):
        small({"controller.K": 1, "controller.kind": "lqr"})


def test_another_source_starts_its_table_afresh():
    ring = small({"graph.agents": 3, "graph.pinned": [2], "graph.kind": "ring"})
    assert ring.set({"graph.kind": "grid"}).system.graph.pinning.tolist() == [0, 1, 0]
    assert ring.set({"graph.edges": [[0, 1], [1, 2], [2, 3]]}).system.graph.pinning.tolist() == [1, 0, 0]
    assert ring.set({"leader.trajectory": [5, 6]}).system.leader.start().tolist() == [5, 6]


@pytest.mark.parametrize(
    "key", ["", "cost..R", "plant.dynamics[2]", "plant.dynamics.a", "simulation.duration.x"]
)
def test_a_key_that_leads_nowhere_is_refused(key):
    with pytest.raises(fs.ScenarioError):
        small({key: 1})


@pytest.mark.parametrize("law", [Plain(), Frozen(), Validated()])
def test_set_reaches_into_a_python_law_without_changing_it(law):
    scenario = small().replace(controller=law)
    assert scenario.set({"controller.gain": 4}).system.groups[0].law.gain == 4
    assert scenario.get("controller.gain") == law.gain == 1
    with pytest.raises(fs.ScenarioError, match="Did you mean 'gain'"):
        scenario.set({"controller.gian": 4})


def test_changed_copies_rebuild_what_changed_and_share_the_rest():
    first = small()
    second = first.set({"plant.parameters.k": 5})
    assert second.system.graph is first.system.graph
    assert (first.system.leader.parameters["k"], second.system.leader.parameters["k"]) == (1, 5)
    with pytest.raises(fs.ScenarioError, match="3 values for 2 agents"):
        first.replace(graph=[[0, 1], [1, 2]])


def test_a_stored_scenario_outlives_its_files(tmp_path):
    edges = tmp_path / "edges.csv"
    edges.write_text("0,1\n1,2,0.5\n2,3\n")
    scenario = small().replace(graph=edges, controller=Linear(K=[3, 4])).set({"cost.Q": 2})
    edges.unlink()
    for copy in (
        fs.Scenario.from_dict(json.loads(json.dumps(scenario.to_dict()))),
        pickle.loads(pickle.dumps(scenario)),
        fs.load(scenario.save(tmp_path / "elsewhere" / "copy.toml")),
    ):
        assert copy.system.graph.weights.tolist() == [1, 0.5, 1]
        assert copy.system.groups[0].law == Linear(K=[3, 4])
    assert scenario.replace(graph=[[0, 1], [1, 2], [2, 3]]).files == {}


def test_a_file_is_read_again_only_when_it_is_named_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "edges.csv").write_text("0,1\n0,2\n0,3\n0,4\n0,5\n")
    scenario = fs.load("published-game", {"graph": {"file": "edges.csv"}})
    (tmp_path / "edges.csv").write_text("0,1\n1,2\n2,3\n3,4\n4,5\n")
    assert scenario.set({"graph.agents": 5}).system.graph.pinning.sum() == 5
    assert scenario.set({"graph.file": "edges.csv"}).system.graph.pinning.sum() == 1


def test_toml_keeps_every_digit_and_any_label(tmp_path):
    plant = {"kind": "linear", "A": np.eye(2) / 3, "B": [0, 1e-300], "states": ['"θ"\n', "a\\b"]}
    overrides = [{"agents": [k], "cost": {"Q": [k / 7, 1]}} for k in (1, 2, 3)]
    scenario = small({"plant": plant, "agents.overrides": overrides})
    assert fs.load(scenario.save(tmp_path / "scenario.toml")).to_dict() == scenario.to_dict()


@pytest.mark.parametrize(("table", "value"), [("controller", Plain()), ("plant", lambda x, u: -x + u[0])])
def test_python_code_is_only_named_and_can_be_put_back(table, value):
    stored = fs.Scenario.from_dict(json.loads(json.dumps(small().replace(**{table: value}).to_dict())))
    with pytest.raises(fs.ScenarioError, match=rf"replace\({table}="):
        _ = stored.system
    assert stored.replace(**{table: value}).system.graph.agents == 3

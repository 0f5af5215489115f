import json
import tomllib

import casadi as ca
import jsonschema
import numpy as np
import pytest
from small import TEXT, small

import followsuit as fs
from followsuit import examples
from followsuit.scenario.schema import json_schema

LINEAR = {"kind": "linear", "A": [[0, 1], [0, 0]], "B": [0, 1]}
ARM = {"plant": {"kind": "two-link"}, "leader": {"trajectory": ["sin(t)", 0.5]}, "controller": None}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "small.toml").write_text(TEXT)
    return tmp_path / "small.toml"


@pytest.mark.parametrize(
    ("changes", "key", "message"),
    [
        ({"simulation.duraton": 1}, "simulation.duraton", "Did you mean 'duration'"),
        ({"simulaton.duration": 1}, "simulaton", "Did you mean 'simulation'"),
        ({"controller.duration": 1}, "controller.duration", "Move it to [simulation]"),
        ({"controller.k": 1, "controller.K": None}, "controller.k", "Did you mean 'K'"),
        ({"controller.K": None}, "controller.K", "missing"),
        ({"controller.kind": "LQR"}, "controller.kind", "Did you mean 'lqr'"),
        ({"plant": {"A": 1, "B": 1}}, "plant.kind", "equations, linear"),
        ({"leader": None}, "leader", "Add [leader]"),
        ({"cost": 3}, "cost", "not a table"),
        ({"simulation.duration": -1}, "simulation.duration", "1e-09 or more"),
        ({"simulation.duration": np.inf}, "simulation.duration", "finite"),
        ({"simulation.duration": True}, "simulation.duration", "Use a number"),
        ({"simulation.duration": "long"}, "simulation.duration", "Use a number"),
        ({"graph.edges": [[0, 1], [2, 1], [3, 2]]}, "graph", "Agents 2 and 3 never hear"),
        ({"graph.edges[1]": [1, 1]}, "graph.edges", "itself"),
        ({"graph.edges[1][0]": "one"}, "graph.edges[1][0]", "Use a number"),
        ({"graph.kind": "ring", "graph.edges": [[0, 1]]}, "graph", "edges and kind together"),
        ({"graph": {"kind": "rign", "agents": 3}}, "graph.kind", "Did you mean 'ring'"),
        ({"graph": {"kind": "ring"}}, "graph.agents", "missing"),
        ({"graph": {"kind": "ring", "agents": 10**9}}, "graph.agents", "at most 1,000,000"),
        ({"graph": {"kind": "random", "agents": 10**6, "neighbours": 99}}, "graph.kind", "10,000,000"),
        ({"graph": {"kind": "ring", "agents": 3, "pinned": [4]}}, "graph.pinned", "no agent 4"),
        ({"graph": {"kind": "ring", "agents": 3, "pinned": []}}, "graph", "Agents 1, 2 and 3"),
        ({"graph": {"kind": "ring", "agents": 3, "columns": 2}}, "graph.columns", "grid"),
        ({"graph": {"file": "absent.csv"}}, "graph.file", "does not exist"),
        ({"plant.dynamics[1]": "-k * qq"}, "plant.dynamics[1]", "Did you mean 'q'"),
        ({"plant.dynamics": ["v"]}, "plant.dynamics", "1 expression for 2 states"),
        ({"plant.states": ["q", "t"]}, "plant.states", "already the time"),
        ({"plant.inputs": ["k"]}, "plant.parameters", "already in plant.inputs"),
        ({"plant.states": ["q", "q dot"]}, "plant.states", "cannot be a name"),
        ({"plant.parameters.b": [1, 2]}, "plant.parameters.b", "2 values for 3 agents"),
        ({"plant.parameters.b": "two"}, "plant.parameters.b", "a number or a list"),
        ({"plant.parameters.b[2]": np.nan}, "plant.parameters.b[2]", "finite"),
        ({"plant": {**LINEAR, "A": [[0, 1], [0]]}}, "plant.A", "differ in length"),
        ({"plant": {**LINEAR, "A": [[0, 1]]}}, "plant.A", "square"),
        ({"plant": {**LINEAR, "B": [[0, 1]]}}, "plant.B", "1 by 2, and A has 2 rows"),
        ({"leader.state": [1]}, "leader.state", "one each for q and v"),
        ({"leader.trajectory": ["t", "1"], "leader.state": [0, 1]}, "leader", "together"),
        ({"leader": {"trajectory": ["log(t)", "1"]}}, "leader.trajectory", "t = 0"),
        ({"leader": {"trajectory": ["q", "1"]}}, "leader.trajectory[0]", "'q' is unknown"),
        ({"leader.parameters.bb": 1}, "leader.parameters.bb", "Did you mean 'b'"),
        ({**ARM, "leader": {"state": [0, 0]}}, "leader.state", "gravity"),
        ({**ARM, "leader": {"trajectory": [0, 0, 0, 0]}}, "leader.trajectory", "q1 and q2"),
        ({**ARM, "plant.payload": {"mas": 1}}, "plant.payload.mas", "Did you mean 'mass'"),
        ({"agents.initial[2]": None}, "agents.initial", "2 rows for 3 agents"),
        ({"agents.offsets": [1, 2, 3]}, "agents.offsets", "Each row has 1 number"),
        ({"agents.spread": -1}, "agents.spread", "0 or more"),
        ({"agents.offsets": [["t", 0]]}, "agents.offsets", "Give 3 rows"),
        ({"agents.offsets": [["1 / t", 0]] * 3}, "agents.offsets", "agent 1 is not finite"),
        ({"agents.offsets": [[0, 0], [0, "tt"], [0, 0]]}, "agents.offsets[1][1]", "Did you mean 't'"),
        ({"graph": {"phases": [{"duration": 1, "edges": [[1, 0]]}]}}, "graph.phases[0].edges", "leader"),
        ({"links.outages": [{"start": 1, "edges": [[2, 1]]}]}, "links.outages[0].edges", "no edge [2, 1]"),
        ({"links.outages": [{"start": 1, "end": 0}]}, "links.outages[0]", "must end after"),
        ({"links.loss": 20}, "links.loss", "at most 1"),
        ({"sensors.encoder_bits": 12}, "sensors.encoder_bits", "Only arms"),
        ({"cost.Q": [[1, 2], [2, 1]]}, "cost.Q", "eigenvalue -1"),
        ({"cost.Q": [[1, 1], [0, 1]]}, "cost.Q", "not symmetric"),
        ({"cost.R": 0}, "cost.R", "positive definite"),
        ({"cost.R_neighbour": [1, 1]}, "cost.R_neighbour", "a row for each input"),
    ],
)
def test_a_fault_names_file_key_cause_and_fix(path, changes, key, message):
    with pytest.raises(fs.ScenarioError) as caught:
        fs.load(path, changes)
    error = caught.value
    assert (error.file, error.key) == (str(path), key)
    assert error.cause and error.fix
    assert message in str(error)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[graph\n", "line 1"),
        ("duration = 3\n" + TEXT, r"Put it under \[simulation\]"),
        ("a = " + "[" * 5000 + "]" * 5000, "nests"),
        ("[" + ".".join("a" * 2000) + "]", "nests"),
        ("a = " + "9" * 5000, "not valid TOML"),
        (TEXT.replace("2.0\n", "2026-01-01\n"), "Use a number"),
        ("", "missing"),
    ],
    ids=range(7),
)
def test_a_broken_file_is_bad_input(path, text, message):
    path.write_text(text)
    with pytest.raises(fs.ScenarioError, match=rf"small\.toml.*{message}"):
        fs.load(path)


def test_a_misspelt_name_suggests_a_file_or_an_example(path):
    with pytest.raises(fs.ScenarioError, match=r"Did you mean .*small\.toml"):
        fs.load(path.with_suffix(""))
    with pytest.raises(fs.ScenarioError, match="Did you mean published-arms"):
        fs.load("published-arm")


def test_a_file_saved_on_windows_reads_the_same(path):
    path.write_text(TEXT, encoding="utf-8-sig", newline="\r\n")
    assert fs.load(path).to_toml() == small().to_toml()


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ({"kind": "chain", "agents": 3}, [[1, 0, 0], [-1, 1, 0], [0, -1, 1]]),
        ({"kind": "ring", "agents": 3, "pinned": [3]}, [[1, 0, -1], [-1, 1, 0], [0, -1, 2]]),
        ({"kind": "star", "agents": 3}, [[1, 0, 0], [0, 1, 0], [0, 0, 1]]),
        ({"kind": "grid", "agents": 3, "pinning": [0, 2, 0]}, [[2, -1, -1], [-1, 3, 0], [-1, 0, 1]]),
        ({"kind": "random", "agents": 3}, [[3, -1, -1], [-1, 2, -1], [-1, -1, 2]]),
        ({"edges": [[1, 2, 2], [2, 3]], "pinned": [1]}, [[1, 0, 0], [-2, 2, 0], [0, -1, 1]]),
        (
            {"adjacency": [[0, 0, 0], [2, 0, 0], [0, 1, 0]], "pinned": [1]},
            [[1, 0, 0], [-2, 2, 0], [0, -1, 1]],
        ),
    ],
)
def test_graph_tables(table, expected):
    assert small({"graph": table}).system.graph.pinned_laplacian().toarray().tolist() == expected


@pytest.mark.parametrize(
    "text",
    [
        "sender,receiver,weight\n0,1,1\n1,2,0.5\n2,3,1\n",
        "0,1\n1,2,0.5\n2,3\n",
        "\ufeffOur rig\r\n\r\nWeight;To;From;Note\r\n;1;0;radio\r\n0,5;2;1;\r\n1;3;2;cable\r\n",
    ],
)
def test_a_graph_file_is_found_beside_the_scenario(path, text):
    (path.parent / "edges.csv").write_bytes(text.encode())
    graph = fs.load(path, {"graph": {"file": "edges.csv"}}).system.graph
    assert graph.edges() == [[0, 1, 1], [1, 2, 0.5], [2, 3, 1]]


@pytest.mark.parametrize("header", ["sender,receiver,wieght", "a,b,c", "sender,receiver,to"])
def test_unclear_columns_are_refused(path, header):
    (path.parent / "edges.csv").write_text(f"{header}\n0,1,2\n1,2,2\n2,3,2\n")
    with pytest.raises(fs.ScenarioError, match=r"graph\.file: edges\.csv has"):
        fs.load(path, {"graph": {"file": "edges.csv"}})


def test_phases_need_to_reach_every_agent_only_together():
    phases = [{"duration": 3, "edges": [[0, 1], [2, 3]]}, {"duration": 1, "edges": [[0, 1, 5], [1, 2]]}]
    system = small({"graph": {"phases": phases}}).system
    assert [(phase.duration, phase.graph.degree.tolist()) for phase in system.phases] == [
        (3, [1, 0, 1]),
        (1, [5, 1, 0]),
    ]
    assert system.graph.edges() == [[0, 1, 2], [1, 2, 0.25], [2, 3, 0.75]]


def test_check_refuses_a_window_that_starts_after_the_run():
    with pytest.raises(fs.ScenarioError, match=r"simulation\.metrics_from"):
        small({"simulation.metrics_from": 2}).check()


def test_equations_mean_what_they_say():
    plant = small({"plant.dynamics[0]": "v * t"}).system.groups[0].plant
    rate = plant.dynamics(ca.SX(2), ca.SX([3, 5]), ca.SX(7), {"k": ca.SX(11), "b": ca.SX(13)})
    assert ca.evalf(rate).nonzeros() == [10, 58]


def test_the_leader_takes_the_mean_of_a_parameter_unless_it_has_its_own():
    assert small().system.leader.parameters == {"k": 1, "b": 3}
    assert small({"leader.parameters.b": 5}).system.leader.parameters == {"k": 1, "b": 5}


def test_drawn_starts_fill_the_box_around_each_target_and_follow_the_seed():
    many = {"graph": {"kind": "ring", "agents": 500}, "plant.parameters.b": 1}
    scenario = small({**many, "agents": {"spread": [2, 0.1], "offsets": [[10, 0]] * 500}})
    starts = scenario.system.initial
    np.testing.assert_allclose([starts.min(0), starts.max(0)], [[9, -0.1], [13, 0.1]], rtol=0.02)
    assert np.array_equal(starts, scenario.set({"cost.Q": 2}).system.initial)
    assert not np.array_equal(starts, scenario.set({"simulation.seed": 1}).system.initial)


def test_arms_take_angles_alone():
    system = small({**ARM, "agents.offsets": [[0, 0], [1, 2], [3, 4]]}).system
    assert system.leader.start().tolist() == [0, 0.5, 1, 0]
    assert system.initial[2].tolist() == [1, -1, 0, 0]
    assert system.offsets[2].tolist() == [3, 4, 0, 0]
    drawn = small({**ARM, "agents": {"spread": 5}}).system.initial
    assert drawn[:, :2].all() and not drawn[:, 2:].any()
    limited = small({**ARM, "agents": {"spread": 5}, "plant.position_limits": [[-1, 1]] * 2}).system.initial
    assert np.array_equal(limited, drawn.clip(-1, 1)) and not np.array_equal(limited, drawn)


def test_the_schema_accepts_every_example_and_refuses_a_misspelt_key():
    validator = jsonschema.Draft202012Validator(json.loads(json.dumps(json_schema(), allow_nan=False)))
    validator.check_schema(validator.schema)
    for file in examples.paths().values():
        validator.validate(tomllib.loads(file.read_text(encoding="utf-8")))
    assert validator.is_valid(tomllib.loads(TEXT))
    for word in ("duration", "K", "dynamics", "linear"):
        assert not validator.is_valid(tomllib.loads(TEXT.replace(word, word + "x")))

"""Whatever is wrong with a scenario, the result is a `ScenarioError` that says what to do."""

import copy
import datetime
import random
import tomllib

import pytest
import tomli_w
from small import TEXT

import followsuit as fs
from followsuit import examples

VALUES = [
    *(0, 1, -1, 2, 2.5, 10**30, 10**400, 1e308, -1e308, 1e-320, float("nan"), float("inf"), True),
    *("", "x", "t", "ring", "linear", "\0", "a" * 300, datetime.date(2026, 1, 1)),
    *([], [[]], [[[]]], [1], [1, 2], [[1], [1, 2]], ["t", "t"], [{}], [[0, 1]], [[1e308, 1e308]] * 2),
    *({}, {"x": 1}, {"kind": []}, {"python": 1}, {"function": "f"}, {"parameters": 1}),
]
OTHER = """
graph = { adjacency = [[0, 1], [1, 0]], pinning = [1, 0] }
plant = { kind = "linear", A = [[0, 1], [0, 0]], B = [0, 1], states = ["a", "b"] }
leader = { trajectory = ["w * t", "w"], parameters = { w = 1 } }
cost = { Q = [[2, 1], [1, 2]], R = [1] }
[agents]
spread = [1, 2]
offsets = [[0, 0], [1, 0]]
overrides = [{ agents = [1], plant = { B = [1, 1] }, cost = { R = 2 }, controller = { kind = "lqr" } }]
"""
GRID = TEXT.replace(
    "edges = [[0, 1], [1, 2], [2, 3]]", 'kind = "grid"\nagents = 3\ncolumns = 2\npinned = [1]'
)
GRID += "[[agents.overrides]]\nagents = [2]\nplant.parameters.k = 2\n"
FIELD = """
graph.phases = [{ duration = 1, edges = [[0, 1]] }, { duration = 2, edges = [[1, 2, 0.5]] }]
plant = { kind = "two-link", payload = { mass = 1, time = 1 } }
leader = { file = "path.csv", smoothing = 0.5 }
agents = { offsets = [["sin(t)", 0], [1, "t"]] }
links = { rate = 100, outages = [{ start = 1, end = 2, edges = [[0, 1]] }] }
sensors = { encoder_bits = 12 }
"""


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text", [TEXT, OTHER, GRID, FIELD, examples.paths()["published-arms"].read_text()], ids=range(5)
)
def test_mutated_scenarios_load_or_are_refused(text, tmp_path):
    generator, path, refused = random.Random(0), tmp_path / "mutant.toml", 0
    (tmp_path / "path.csv").write_text("0,0,0\n1,1,2\n2,0,1\n")
    for _ in range(600):
        tables = tomllib.loads(text)
        for _ in range(generator.choice([1, 1, 2])):
            node, key = generator.choice(list(places(tables)))
            if generator.random() < 0.1:
                del node[key]
            else:
                node[key] = copy.deepcopy(generator.choice(VALUES))
        path.write_text(tomli_w.dumps(tables), encoding="utf-8")
        try:
            fs.load(path)
        except fs.ScenarioError as error:
            assert error.file == str(path) and error.key and error.cause and error.fix, tables
            refused += 1
    assert 300 < refused < 600

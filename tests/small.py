"""A small valid scenario for tests to vary."""

import tomllib

import followsuit as fs

TEXT = """
[graph]
edges = [[0, 1], [1, 2], [2, 3]]

[plant]
kind = "equations"
states = ["q", "v"]
inputs = ["u"]
dynamics = ["v", "-k * q + b * u"]
parameters = { k = 1.0, b = [1.0, 2.0, 6.0] }

[leader]
state = [1.0, 0.0]

[agents]
initial = [[0.0, 0.0], [0.5, 0.0], [1.0, -1.0]]

[controller]
kind = "linear"
K = [[1.0, 2.0]]

[simulation]
duration = 2.0
"""


def small(changes=None):
    return fs.Scenario(**tomllib.loads(TEXT)).set(changes or {})

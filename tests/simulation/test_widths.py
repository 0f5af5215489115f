"""A run has the same bits at every SIMD width, also where many agents share their steps and their sums."""

import numpy as np
import pytest

import followsuit as fs
from followsuit.engine.llvm.target import Target
from followsuit.simulation import simulation

CASES = {
    "arms-in-the-field": {"simulation.duration": 2},
    "van-der-pol": {
        "controller": {"kind": "lqr"},
        "graph.agents": 1005,
        "graph.pinned": list(range(3, 1006, 5)),
        "plant.parameters.b": [1.0, 1.5, -0.7, 0.5, -1.2] * 201,
        "simulation.duration": 2,
    },
}


@pytest.mark.parametrize("name", CASES)
def test_every_width_gives_the_same_run(monkeypatch, name):
    scenario, results = fs.load(name, CASES[name]), []
    for width in (2, 4, 8, 16):
        monkeypatch.setattr(Target, "host", lambda *_, width=width: Target(width))
        monkeypatch.setattr(simulation, "_loops", {})
        results.append(fs.simulate(scenario))
    for result in results[1:]:
        np.testing.assert_array_equal(result.states, results[0].states)
        np.testing.assert_equal(dict(result.metrics), dict(results[0].metrics))

"""Results do not depend on the units of the states or of time."""

import re

import networks
import numpy as np
import pytest
from networks import alone
from scipy.integrate import solve_ivp

import followsuit as fs
from followsuit.deploy.robots.simulated import SimulatedPlant
from followsuit.simulation.run import run

modes = pytest.mark.parametrize("tick", networks.MODES)


@modes
@pytest.mark.parametrize("size", [1e-9, 1e-6, 1, 1e9])
def test_an_oscillator_of_any_size(tick, size):
    result = fs.simulate(alone(["y", "u - 300^2 * x"], [size, 0], 10, {"state": [size, 0]}, sample_time=tick))
    ends = np.array([result.states[0, 0, -1], result.leader[0, -1]]) / size
    np.testing.assert_allclose(ends, np.cos(3000), atol=5e-3)


def test_a_simulated_robot_of_a_nanometre():
    scenario = alone(["y", "u - 300^2 * x"], [1e-9, 0], 1, sample_time=0.01)
    robot = SimulatedPlant(fs.node(scenario.set({"controller": {"kind": "linear", "K": [[1, 1]]}}), 1))
    for _ in range(100):
        robot.write(np.zeros(1))
    assert robot.state[0] == pytest.approx(1e-9 * np.cos(300), abs=1e-12)


# The rates of a, b and c, in their own units and in the time s.
PLANTS = {
    "van der pol": ["b", "(1 - a^2) * b - a + v", "a * b - c"],
    "friction": ["b", "v - 0.6 * sign(b) - a + 0.5 * sin(s)", "abs(b) - c"],
    "stop": ["b", "v - sin(a) - 300 * max(0, a - 0.4) - 0.2 * b * abs(b)", "(a > 0.4) - c"],
    "fast motor": ["b", "c - b", "1e6 * (v - c - 0.1 * b)"],
}


def network(plant, units, tick):
    """Three agents under feedback. One of a, b, c and s is as many of x, y, z and t as `units` says."""
    *sizes, T = units
    names = dict(zip("abcsv", ["(x / X)", "(y / Y)", "(z / Z)", "(t / T)", "u"], strict=True))
    rates = [re.sub(r"\b[abcsv]\b", lambda name: names[name[0]], rate) for rate in PLANTS[plant]]
    return fs.Scenario(
        graph={"edges": [[0, 1], [1, 2], [2, 3], [3, 1]]},
        plant={
            "kind": "equations",
            "states": ["x", "y", "z"],
            "inputs": ["u"],
            "dynamics": [f"{size} / T * ({rate})" for size, rate in zip("XYZ", rates, strict=True)],
            "parameters": dict(zip("XYZT", units, strict=True)),
        },
        leader={"state": np.multiply([0.3, 1, 0], sizes)},
        agents={"initial": np.multiply([[0, 0, 0], [-1, 0.5, 0], [0.2, 0, 1]], sizes)},
        controller={"kind": "linear", "K": [np.divide([1, 2, 0], sizes)]},
        simulation={"duration": 8 * T, "record_time": 0.1 * T} | ({"sample_time": tick * T} if tick else {}),
    )


@pytest.mark.parametrize(
    ("plant", "tick"),
    [(plant, tick) for plant in PLANTS for tick in networks.MODES if tick or "fast" not in plant],
)
def test_a_scenario_in_other_units(plant, tick):
    random, usual = np.random.default_rng(1), run(network(plant, np.ones(4), tick).system)
    for _ in range(10):
        units = np.append(10 ** random.uniform(-9, 9, 3), 10 ** random.uniform(-6, 2))
        record = run(network(plant, units, tick).system)
        np.testing.assert_allclose(
            record.states / units[:3, None], usual.states, atol=2e-4, err_msg=str(units)
        )
        np.testing.assert_allclose(
            record.leader / units[:3, None], usual.leader, atol=2e-4, err_msg=str(units)
        )


@modes
def test_a_state_that_is_only_rounding_errors_costs_few_steps(tick):
    noise = "sin(x)^2 + cos(x)^2 - 1"
    record = run(alone(["1 + u", noise, "y"], [0, 0, 0], 10, sample_time=tick).system)
    assert np.abs(record.states[0, 1:]).max() < 1e-13 and record.steps < 1500


def chain(dynamics, start, gains, agents, duration, leader, **settings):
    return alone(dynamics, start, duration, leader, **settings).replace(
        graph={"kind": "chain", "agents": agents},
        agents={"initial": [start] * agents},
        controller={"kind": "linear", "K": [gains]},
    )


@pytest.mark.parametrize("tolerance", [1e-6, 1e-9])
def test_a_network_leaves_rest_away_from_zero(tolerance):
    """At first the positions move by less than their last bits, so the inputs rise in jumps."""
    leader = {"trajectory": ["4 + cos(t)", "0"]}
    scenario = chain(["y", "u - 2 * y"], [5, 0], [1, 0], 6, 10, leader, tolerance=tolerance)

    def rate(t, state):
        x, y = state.reshape(2, 6)
        return np.append(y, -np.diff(x, prepend=4 + np.cos(t)) - 2 * y)

    record = run(scenario.system)
    exact = solve_ivp(rate, (0, 10), [5] * 6 + [0] * 6, rtol=1e-11, atol=1e-12).y[:, -1]
    np.testing.assert_allclose(record.states[..., -1].T.ravel(), exact, atol=10 * tolerance)
    assert record.steps < 1000


@modes
def test_a_chain_of_integrators_leaves_rest_accurately(tick):
    record = run(alone(["y", "z", "1e-9 * t^2 + u"], [0, 0, 0], 2, sample_time=tick).system)
    np.testing.assert_allclose(record.states[0, 0], 1e-9 * record.time**5 / 60, rtol=1e-4, atol=1e-20)
    assert record.steps < 3000


@modes
@pytest.mark.parametrize("size", [1e-9, 1, 1e9])
@pytest.mark.parametrize(
    ("root", "start", "power"), [("sqrt({})", 1, 0.5), ("{}^0.4", 1, 0.4), ("{}^(3/5)", -1, 0.6)]
)
def test_a_root_drains_to_zero_and_rests(tick, size, root, start, power):
    scenario = alone("u", start * size, 4, sample_time=tick)
    changes = {"plant.dynamics": [f"u - k * {root.format('(x / k)')}"], "plant.parameters": {"k": size}}
    record = run(scenario.set(changes).system)
    exact = start * np.maximum(1 - (1 - power) * record.time, 0) ** (1 / (1 - power))
    np.testing.assert_allclose(record.states[0, 0] / size, exact, atol=1e-5)
    assert record.time[-1] == 4 and record.steps < 1000


@modes
def test_a_root_leaves_rest_slowly_along_a_chain(tick):
    """The speed is about the input squared, so the plant is stiffer the less it has moved."""
    leader = {"trajectory": ["t^4 / 1000", "t^3 / 250"]}
    scenario = chain(["y", "u - sign(y) * sqrt(abs(y))"], [0, 0], [2, 3], 3, 10, leader, sample_time=tick)
    x, y = np.zeros((2, 3))
    for k in range(20_000):  # Euler's rule, whose chatter about zero is far below what is compared.
        t = k / 2000
        if not tick or k % round(2000 * tick) == 0:
            u = -np.diff(2 * x + 3 * y, prepend=2 * t**4 / 1000 + 3 * t**3 / 250)
        x, y = x + y / 2000, y + (u - np.sign(y) * np.sqrt(np.abs(y))) / 2000
    np.testing.assert_allclose(fs.simulate(scenario).states[..., -1].T, [x, y], rtol=1e-3)


def test_a_rate_jumps_while_its_state_is_still_zero():
    leader = {"trajectory": ["6 - cos(t)", "sin(t)", "0"]}
    result = fs.simulate(chain(["y", "u", "(x > 5) - z"], [5, 0, 0], [2, 3, 0], 3, 2, leader))
    np.testing.assert_allclose(result.states[:, 2, -1], 1 - np.exp(-2), atol=1e-6)


def test_an_even_root_of_a_negative_state_names_the_form_that_works():
    with pytest.raises(fs.DivergenceError, match=r"sign\(x\) \* abs\(x\)\^p"):
        fs.simulate(alone("u - x^0.5", -1, 4))

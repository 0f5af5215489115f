"""Switches, corners and pulses that lie between the points at which an integrator would look."""

import networks
import numpy as np
import pytest
from networks import alone
from scipy.integrate import quad

import followsuit as fs
from followsuit.deploy.robots.simulated import SimulatedPlant
from followsuit.simulation.ensemble import run_many
from followsuit.simulation.run import run

modes = pytest.mark.parametrize("tick", networks.MODES)
SQUARE_WAVE = "(sin(2 * pi * 100 * t) > 0) + u"


@modes
def test_a_square_wave_in_the_agent_and_the_leader(tick):
    result = fs.simulate(alone(SQUARE_WAVE, 0, 2, {"state": [0]}, sample_time=tick))
    assert [result.states[0, 0, -1], result.leader[0, -1]] == pytest.approx([1, 1], abs=1e-8)


def test_a_square_wave_in_a_simulated_robot():
    scenario = alone(SQUARE_WAVE, 0, 2, sample_time=0.01).set({"controller": {"kind": "linear", "K": 1.0}})
    robot = SimulatedPlant(fs.node(scenario, 1))
    for _ in range(200):
        robot.write(np.zeros(1))
    assert robot.state[0] == pytest.approx(1, abs=1e-8)


@pytest.mark.parametrize("tick", [None, 0.01, 0.05])
def test_a_rectified_sine(tick):
    x = fs.simulate(alone("-2 * x + max(0, sin(2 * pi * 60 * t)) + u", 0, 10, sample_time=tick)).states[0, 0]
    half = quad(lambda t: np.exp(2 * (t - 1 / 60)) * np.sin(120 * np.pi * t), 0, 1 / 120)[0]
    assert x[-1] == pytest.approx(half / -np.expm1(-2 / 60), rel=1e-4)
    assert np.sqrt(np.mean(x[-len(x) // 3 :] ** 2)) == pytest.approx(0.159, abs=2e-3)


@pytest.mark.parametrize("tick", [None, 1.0])
@pytest.mark.parametrize(
    ("bump", "area"), [("max(0, 1 - abs(x - c))", 1), ("exp(-((x - c) / 0.1)^2)", 0.1 * np.sqrt(np.pi))]
)
def test_a_car_meets_a_bump_wherever_it_is(tick, bump, area):
    car = alone(["y", "u"], [0, 20], 60, sample_time=tick)
    car = car.set({"plant.dynamics": ["y", f"u - 30 * {bump}"], "plant.parameters": {"c": 1.0}})
    places = np.random.default_rng(0).uniform(5, 1100, 12)
    cases = [{"plant.parameters.c": c, "simulation.duration": t} for c in places for t in (60.0, 6000.0)]
    speeds = [record.states[0, 1, -1] for record in run_many([car.set(case).system for case in cases])]
    np.testing.assert_allclose(speeds, np.sqrt(400 - 60 * area), rtol=2e-5)


@modes
@pytest.mark.parametrize(
    ("switch", "area"),
    [
        ("sign(mod(x + pi, 2 * pi) - pi)", 20 - 6 * np.pi),
        ("sign(atan2(sin(x), cos(x)))", 20 - 6 * np.pi),
        ("sign(atan(tan(x / 2)))", 20 - 6 * np.pi),
        ("where(mod(x, 2) > 1, 1, 0)", 10),
        ("sign((x > 3) + (x > 5) - 1.5) * sign(sign(x - 5) + 0.5)", 20),
    ],
)
def test_a_switch_on_a_wrapped_value(tick, switch, area):
    result = fs.simulate(alone(["1 + u", switch], [0, 0], 20, sample_time=tick))
    assert result.states[0, 1, -1] == pytest.approx(area, abs=1e-5)


@modes
@pytest.mark.parametrize(
    ("rate", "rest"),
    [("sign(mod(x + pi, 2 * pi) - pi)", np.pi), ("2.5 - floor(x)", 3), ("atan2(sin(x), cos(x))", np.pi)],
)
def test_sliding_where_a_value_wraps(tick, rate, rest):
    record = run(alone(f"{rate} + 0.3 * sin(t) + u", 1, 10, sample_time=tick).system)
    np.testing.assert_allclose(record.states[0, 0, record.time > 4], rest, atol=1e-6)
    assert record.steps < 1200


def test_a_pulse_train_beside_a_fast_mode():
    """The exponential rule takes it, as the count of steps shows."""
    pulses = "(sin(2 * pi * 100 * t) > 0.99) + exp(-((t - 1.2345) / 1e-4)^2)"
    record = run(alone(["1e8 * (cos(t) - x) + u", pulses], [1, 0], 2, sample_time=0.01).system)
    assert record.states[0, 1, -1] == pytest.approx(
        2 * np.arccos(0.99) / np.pi + 1e-4 * np.sqrt(np.pi), rel=1e-5
    )
    assert record.steps < 10_000


def test_a_large_network_does_not_stop_at_every_corner():
    graph, plant = {"kind": "star", "agents": 500}, ["y", "u - x - 0.01 * y * abs(y)"]
    scenario = alone(plant, [0, 0], 60).replace(graph=graph, agents={"spread": 1.0})
    assert run(scenario.system).steps < 1000


def test_a_state_that_runs_away_through_a_sine_ends_its_run():
    record = run(alone("3 * x + sin(x) + u", 1, 20).system)
    assert "without bound" in record.failure.message and record.steps < 200_000


def test_a_relay_on_what_an_agent_hears_still_runs():
    relay = alone("2 * (u > 0) - 1", 0, 2, {"trajectory": ["0.5 + 0.2 * sin(t)"]})
    record = run(relay.set({"controller": {"kind": "linear", "K": 1.0}}).system)
    assert record.states[0, 0, -1] == pytest.approx(0.5 + 0.2 * np.sin(2), abs=1e-4)

"""Stiff plants under sampled control: few steps, and the results of SciPy's Radau."""

from itertools import pairwise

import casadi as ca
import numpy as np
import pytest
from networks import alone
from robots import robot_arm, robot_file
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import followsuit as fs
from followsuit.deploy.robots.simulated import SimulatedPlant
from followsuit.engine.integration.exponential import BEND
from followsuit.engine.integration.linear import NODES, POLE, affordable, weights
from followsuit.simulation.ensemble import run_many
from followsuit.simulation.run import run
from followsuit.simulation.setup import Setup
from followsuit.simulation.simulation import Simulation


def radau(rate, start, times, inputs=None):
    """The states at `times`, with each column of `inputs` held until the next."""
    states = [np.array(start, dtype=float)]
    for k, span in enumerate(pairwise(times)):
        u = 0 if inputs is None else inputs[:, k]
        states.append(solve_ivp(rate, span, states[-1], "Radau", args=(u,), rtol=1e-9, atol=1e-9).y[:, -1])
    return np.array(states).T


def test_the_polynomial_damps_and_knows_its_error():
    def parts(z):
        s = 1 / (1 - POLE * z)
        terms = np.cumprod(s - np.c_[list(NODES)], axis=0)
        value = 1 + weights(1) @ terms
        return np.abs(value), np.abs(value - np.exp(z)), np.abs(terms[-1] * (0.5 + 4 * s)) / np.prod(NODES)

    assert parts(np.linspace(-18, 0, 500))[1].max() < 3e-6
    size, error, estimate = parts(np.outer(np.geomspace(0.01, 1e6, 500), [1j, 1j - 0.3, 1j - 1]).ravel())
    assert size.max() < 1.001 and (error < 2.1 * estimate + 1e-13).all()


def test_the_estimate_of_a_bend_is_near_its_closed_form():
    z = np.outer(np.geomspace(1e-3, 1e6, 500), [1j, 1j - 0.3, 1j - 1, -1])
    second = (np.expm1(z) / z - 1) / z
    ratio = np.abs(np.polyval([*BEND, 0], 1 / (1 - POLE * z)) / (4 * (second - 0.5) / z - second))
    assert ratio.min() > 0.7 and ratio.max() < 1.4
    np.testing.assert_allclose(ratio[[0, -1]], 1, atol=1e-3)


def test_only_large_dense_jacobians_are_left_out():
    assert affordable(ca.DM.ones(40, 40)) and not affordable(ca.DM.ones(50, 50))
    assert affordable(ca.DM(ca.Sparsity.banded(200, 3), 1))


def pole(rate, **settings):
    """The leader has the same plant, and starts elsewhere."""
    scenario = alone("u", 0, 2, {"state": [3]}, sample_time=0.01, **settings)
    return scenario.set({"plant.dynamics": ["-k * (x - cos(t)) + u"], "plant.parameters": {"k": rate}})


@pytest.mark.parametrize("k", [1e4, 1e6, 1e10])
def test_a_fast_pole_in_the_agent_and_the_leader(k):
    record = run(pole(k, record_time=0.0037).system)
    t = record.time
    slow = (k**2 * (np.cos(t) - np.exp(-k * t)) + k * np.sin(t)) / (k**2 + 1)
    np.testing.assert_allclose(record.states[0, 0], slow, atol=1e-6)
    np.testing.assert_allclose(record.leader[0], slow + 3 * np.exp(-k * t), atol=1e-6)
    assert record.steps < 1000


def test_a_stiffness_that_fades_does_not_freeze_the_state():
    record = run(alone("-1e8 * exp(-20 * t) * (x - cos(t)) + 1 + u", 1, 2, sample_time=0.1).system)
    exact = radau(lambda t, x, _: -1e8 * np.exp(-20 * t) * (x - np.cos(t)) + 1, [1], record.time)
    np.testing.assert_allclose(record.states[0], exact, atol=3e-6)
    assert record.steps < 1500


def test_a_slow_state_that_drags_a_fast_one_along_a_curve():
    """Its column of the Jacobian is not stiff, yet steps are long only while that is up to date."""
    plant = ["3 * cos(3 * t) + u", "-1e6 * (y + y**3 - sin(2 * x))"]
    record = run(alone(plant, [1, 0], 10, sample_time=0.01).system)
    x, y = record.states[0, :, 1:]
    np.testing.assert_allclose(y + y**3, np.sin(2 * x), atol=2e-5)
    assert record.steps < 9000


def test_a_pole_that_turns_unstable_still_diverges():
    with pytest.raises(fs.DivergenceError, match="without bound") as caught:
        fs.simulate(alone("1e6 * sign(t - 1) * (x - cos(t)) + u", 1, 2, sample_time=0.01))
    assert caught.value.time == pytest.approx(1, abs=1e-3)


def test_a_fast_spring_rings_on():
    """Its size is a thousand tolerances, which a method that damps all fast modes would lose."""
    spring = ["1e5 * y", "-1e5 * x - 1e5 * (t < 0.5) * y + 100 * (t > 0.609) + u"]
    record = run(alone(spring, [1, 0], 0.61, sample_time=0.01, record_time=0.01).system)
    np.testing.assert_allclose(
        record.states[0, :, -1], [1e-3 * (1 - np.cos(100)), 1e-3 * np.sin(100)], atol=3e-5
    )


def motor(inductance=1e-5, friction=2.0, agents=1, **settings):
    """Angle, speed and current, under a held voltage."""
    scenario = alone(
        ["u"] * 3, [1, 0, 0], 2, {"trajectory": ["sin(3 * t)", "0", "0"]}, sample_time=0.01, **settings
    )
    return scenario.set(
        {
            "graph": {"kind": "star", "agents": agents},
            "plant.dynamics": ["y", "50 * z - y - c * sign(y)", "(u - z - 0.05 * y) / L"],
            "plant.parameters": {"L": inductance, "c": friction},
            "agents.initial": [[1 - k / 7, 0, 0] for k in range(agents)],
            "controller": {"kind": "linear", "K": [[0.2, 0.03, 0]]},
        }
    )


def test_a_motor_against_its_exact_discretisation():
    record = run(motor(1e-6, 1e-300, record_time=0.01).system)
    step = expm(0.01 * np.array([[0, 1, 0, 0], [0, -1, 50, 0], [0, -5e4, -1e6, 1e6], [0, 0, 0, 0]]))[:3]
    exact = [record.states[0, :, 0]]
    for u in record.inputs[0, 0, :-1]:
        exact.append(step @ [*exact[-1], u])
    np.testing.assert_allclose(record.states[0], np.transpose(exact), atol=2e-6)
    assert record.steps < 2000


def test_sliding_beside_a_fast_mode():
    record = run(alone(["-sign(x) + y + u", "1e7 * (0.5 * sin(t) - y)"], [1, 0], 10, sample_time=0.01).system)
    t = record.time
    exact = np.where(t < 2, np.maximum(1.5 - t - 0.5 * np.cos(t), 0), 0)
    np.testing.assert_allclose(record.states[0, 0], exact, atol=2e-6)
    assert record.steps < 1600


def test_a_sweep_equals_its_lone_runs_whichever_are_stiff():
    systems = [motor(inductance, agents=3).system for inductance in (1e-6, 0.1, 1e-4, 3e-3)]
    for system, record in zip(systems, run_many(systems, threads=1), strict=True):
        lone = run(system)
        assert np.array_equal(record.states, lone.states) and record.steps == lone.steps < 3000
        assert (np.abs(lone.states[:, 1, 1:]) < 1e-9).any(), "Friction should hold it at times."


def test_threads_pauses_and_samples_within_ticks_change_nothing():
    plain = run(motor(agents=70).system, threads=1)
    simulation = Simulation([Setup(motor(agents=70, record_time=0.0037).system)], threads=2)
    for time in (0.001, 0.02, 1, np.inf):
        simulation.advance(time)
    assert np.array_equal(simulation.states, plain.states[..., -1])


def test_a_simulated_robot_with_a_fast_pole_compiles_before_it_moves(monkeypatch):
    robot = SimulatedPlant(fs.node(pole(1e10).set({"controller": {"kind": "linear", "K": 1.0}}), 1))
    monkeypatch.delattr("followsuit.engine.machine.link")
    for _ in range(100):
        robot.write(np.zeros(1))
    assert robot.state[0] == pytest.approx(np.cos(1), abs=1e-6)


def test_an_arm_with_strong_damping():
    arm, start = robot_arm("xarm7"), [0.1, 0.2, 0.3, 1.8, 0.2, 0.7, 0.1]
    scenario = fs.Scenario(
        graph={"edges": [[0, 1]]},
        plant={"kind": "urdf", "file": str(robot_file("xarm7"))},
        leader={"trajectory": [f"{angle} + 0.3 * sin(pi * t)" for angle in start]},
        agents={"initial": [start]},
        controller={"kind": "linear", "K": np.hstack([100 * np.eye(7), np.eye(7)]).tolist()},
        simulation={"duration": 2.0, "sample_time": 0.001, "record_time": 0.001},
    )
    record = run(scenario.system)
    x, u = ca.SX.sym("x", 14), ca.SX.sym("u", 7)
    rate = ca.Function("rate", [x, u], [arm.dynamics(ca.SX(0), x, u, arm.constants())])
    time, states, inputs = (
        part[..., 1000:1020] for part in (record.time, record.states[0], record.inputs[0])
    )
    exact = radau(lambda _, x, u: rate(x, u).nonzeros(), states[:, 0], time, inputs)
    np.testing.assert_allclose(states, exact, atol=1e-6)
    assert record.steps < 3000

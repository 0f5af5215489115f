"""The bundled problems on edges, each against a plain rewrite."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.optimize import lsq_linear
from scipy.spatial.distance import pdist

import followsuit as fs


def ring(agents):
    return np.roll(np.eye(agents), 1, axis=0) + np.roll(np.eye(agents), -1, axis=0)


def test_the_grid_equals_scipy():
    grid = fs.load("power-grid").set({"links.loss": 0, "simulation.duration": 6})
    inertia, droop, load = (np.array(v) for v in grid.get("plant.parameters").values())
    lines, pins, shares = (
        np.zeros((6, 6)),
        np.array([1, 0, 0, 1, 0, 0]),
        np.array(grid.get("controller.shares")),
    )
    for i, j, weight in grid.get("coupling.edges"):
        lines[int(i) - 1, int(j) - 1] = lines[int(j) - 1, int(i) - 1] = weight

    def rate(_, x, power):
        flow = (lines * np.sin(x[:6] - x[:6, None])).sum(axis=1)
        return np.concatenate([x[6:], (power + flow - droop * x[6:]) / inertia])

    x, z, sent = np.zeros(12), np.zeros(6), []
    for tick in range(300):
        sent.append((x[6:], z))
        heard, their_z = sent[max(tick // 5 * 5 - 5, 0)]
        change = -0.6 * ((2 + pins) * x[6:] - ring(6) @ heard) - (2 * z - ring(6) @ their_z)
        power = shares * z - load * (tick >= 100)
        x, z = solve_ivp(rate, (0, 0.02), x, args=(power,), rtol=1e-9, atol=1e-12).y[:, -1], z + 0.02 * change
    np.testing.assert_allclose(fs.simulate(grid).states[..., -1].T.ravel(), x, atol=1e-7)


def test_the_generators_share_the_load_by_their_ratings():
    result = fs.simulate(fs.load("power-grid").set({"simulation.duration": 150}))
    np.testing.assert_allclose(result.inputs[:, 0, -1], np.array([2, 1, 1, 4, 1, 3]) / 12 * 1.2, atol=1e-6)
    assert abs(result.outputs[..., -1]).max() < 1e-6


def test_the_platoon_equals_a_plain_loop():
    platoon = fs.load("headway").set({"simulation.duration": 15})
    lags = platoon.get("plant.parameters.lag")
    rates = [
        [[0, 1, 0, 0], [0, 0, 1, 0], [0, 0, -1 / lag, 1 / lag], [0] * 4] for lag in [np.mean(lags), *lags]
    ]
    steps, x, sent = expm(0.01 * np.array(rates)), np.zeros((9, 4)), []
    x[:, 0], x[:, 1] = -25 * np.arange(9), 25
    for tick in range(1500):
        x[0, 3] = -4 * (500 <= tick < 750)
        sent.append(np.append(x[0, 2], x[1:-1, 3]))
        (distance, closing), (_, speed, acceleration, u) = (x[:-1] - x[1:]).T[:2], x[1:].T
        change = 0.2 * (distance - 5 - 0.8 * speed) + 0.7 * (closing - 0.8 * acceleration) - u
        change += sent[max(tick - 5, 0)]
        x = np.einsum("aij,aj->ai", steps, x)
        x[1:, 3] += 0.01 * change / 0.8
    np.testing.assert_allclose(fs.simulate(platoon).states[..., -1], x[1:, :3], atol=1e-4)


@pytest.mark.parametrize(("headway", "radio"), [(0.8, True), (0.3, True), (0.8, False)])
def test_the_string_gain_equals_the_transfer_function(headway, radio):
    changes = {"controller.headway": headway, "controller.radio": radio, "plant.parameters.lag": 0.1}
    platoon = fs.load("headway").set(changes | {"simulation.sample_time": 0.001})
    s = 1j * np.logspace(-3, 2, 5000)
    loop = (0.2 + 0.7 * s) / (s**2 * (0.1 * s + 1))
    gain = abs((loop + radio * np.exp(-0.05 * s)) / ((headway * s + 1) * (1 + loop))).max()
    assert fs.margins(platoon).string_gain == pytest.approx(gain, rel=3e-3)


def test_events_equal_a_send_once_loop():
    scenario = fs.load("event-triggered").set({"links.loss": 0, "controller.threshold": 0.02137})
    x, b = np.ravel(scenario.get("agents.initial")), np.array(scenario.get("plant.parameters.b"))
    pins, said, when, messages = np.isin(np.arange(1, 11), [1, 4, 8]), x, np.full(10, -100), 0
    for tick in range(4000):
        moved = abs(x - said) > 0.02137  # No ties.
        speaks = moved | (tick - when >= 100)
        said, when, messages = np.where(moved, x, said), np.where(speaks, tick, when), messages + speaks.sum()
        x = x - 0.01 * b * 2 * ((2 + pins) * said - ring(10) @ said - pins * (tick > 1500))
    result = fs.simulate(scenario)
    np.testing.assert_allclose(result.states[:, 0, -1], x, atol=1e-12)
    assert result.metrics["messages"] == messages


def test_two_robots_pass_as_a_plain_filter_has_them():
    start, mass, dt = np.array([[-2.0, 0.1, 0, 0], [2.0, 0, 0, 0]]), np.array([[1.2], [0.8]]), 0.02
    changes = {
        "graph.agents": 2,
        "agents": {"initial": start, "offsets": start[::-1]},
        "simulation.duration": 6,
    }
    result = fs.simulate(fs.load("swap").set(changes | {"plant.parameters.mass": mass.ravel()}))
    (p, v), T = np.split(start, 2, axis=1), np.sqrt(1.3 / 2)
    longest, scale = 1.3 * dt / (T + 1.3**2 * dt), dt * (T + dt / 2)

    def safe(i, wanted):
        a, b, apart, w = T * v[i], T * v[1 - i], p[1 - i] - p[i], 1.3 * dt * v[i] + scale * wanted
        w *= min(1, longest / np.linalg.norm(w))
        if np.linalg.norm(apart) < 2.5:
            s, t = lsq_linear(np.column_stack([a, -b]), apart, (0, 1), "bvls", tol=1e-14).x
            gap = np.linalg.norm(n := apart + t * b - s * a)
            n /= gap
            room = 5 * dt * (gap - 0.5000005) / 2 + max(-n @ a, 0) - dt * n @ v[i]
            excess = n @ (w - 1.3 * dt * v[i]) - min(room / 1.3, room * 1.3)
            w -= max(excess, 0) * (n - [n[1], -n[0]])
        going, braking = w * min(1, longest / np.linalg.norm(w)) / scale, -1.3 * dt * v[i] / scale
        return braking + min(1, *((2 * np.sign(going) - braking) / going)) * going

    for _ in range(300):
        wanted = (start[::-1, :2] - p - 2 * v).clip(-2, 2)
        acceleration = np.array([safe(i, wanted[i]) for i in (0, 1)]) / mass
        p, v = p + dt * v + dt**2 / 2 * acceleration, v + dt * acceleration
    np.testing.assert_allclose(result.states[..., -1], np.hstack([p, v]), atol=1e-5)


def test_the_bundled_robots_arrive_without_touching():
    result = fs.simulate(fs.load("swap").set({"simulation.record_time": 0.005}))
    assert min(pdist(x[:2].T).min() for x in result.states.T) >= 0.5
    assert abs(result.tracking_errors[..., -1]).max() < 1e-3

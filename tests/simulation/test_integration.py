"""Stiff, discontinuous and diverging plants, with default settings."""

import networks
import numpy as np
import pytest
from networks import alone
from scipy.integrate import solve_ivp

import followsuit as fs
from followsuit.simulation.run import run

modes = pytest.mark.parametrize("tick", networks.MODES)


@modes
def test_sliding_ends_promptly_and_on_the_surface(tick):
    record = run(alone("-sign(x) + 0.5 * sin(t) + u", 1, 20, sample_time=tick).system)
    t = record.time
    exact = np.where(t < 2, np.maximum(1.5 - t - 0.5 * np.cos(t), 0), 0)
    np.testing.assert_allclose(record.states[0, 0], exact, atol=2e-6)
    assert record.steps < 2100


@modes
def test_sliding_ends_when_the_push_is_too_strong(tick):
    result = fs.simulate(alone("-sign(x) + t / 2 + u", 0, 4, sample_time=tick))
    np.testing.assert_allclose(result.states[0, 0], np.maximum(result.time - 2, 0) ** 2 / 4, atol=1e-5)


@modes
def test_sliding_on_a_curved_surface(tick):
    pull = "sign(x^2 + y^2 - 1)"
    record = run(alone([f"-y - x * {pull} + u", f"x - y * {pull}"], [2, 0], 10, sample_time=tick).system)
    turned = np.maximum(2 * np.exp(-record.time), 1) * np.exp(1j * record.time)
    np.testing.assert_allclose(record.states[0], [turned.real, turned.imag], atol=2e-5)
    assert record.steps < 2500


@modes
def test_a_branch_that_guards_a_root(tick):
    def tank(x, u):
        return [u[0] - np.sqrt(x[0]) if x[0] > 0 else u[0]]

    result = fs.simulate(alone("u", 1, 5, sample_time=tick).replace(plant=tank))
    np.testing.assert_allclose(result.states[0, 0], np.maximum(1 - result.time / 2, 0) ** 2, atol=2e-6)


@modes
def test_switches_that_share_a_surface(tick):
    record = run(alone("-sign(x) - (x > 0) + (x < 0) + 1.5 * sin(t) + u", 0, 10, sample_time=tick).system)
    assert np.abs(record.states).max() < 1e-9 and record.steps < 1100


@modes
def test_a_relay_oscillator_switches_on_time(tick):
    result = fs.simulate(alone(["y", "-sign(x) + u"], [0.5, 0], 20, sample_time=tick))
    phase = (result.time + 1) % 4 - 1
    exact = np.where(phase < 1, 1 - phase**2, (phase - 2) ** 2 - 1) / 2
    np.testing.assert_allclose(result.states[0, 0], exact, atol=1e-6)


@modes
def test_stiff_plant(tick):
    result = fs.simulate(alone("-5000 * (x - cos(t)) + u", 0, 2, sample_time=tick))
    t, k = result.time, 5000
    exact = (k**2 * (np.cos(t) - np.exp(-k * t)) + k * np.sin(t)) / (k**2 + 1)
    np.testing.assert_allclose(result.states[0, 0], exact, atol=3e-6)


@modes
@pytest.mark.parametrize("when", [7.5, 7.5037])
@pytest.mark.parametrize("form", ["(1 + sign(t - {})) / 2", "max(0, sign(t - {}))", "(t > {})"])
def test_a_step_on_and_off_the_grid(tick, when, form):
    result = fs.simulate(alone(f"-x + u + {form.format(when)}", 0, 10, sample_time=tick))
    np.testing.assert_allclose(result.states[0, 0], -np.expm1(-np.maximum(result.time - when, 0)), atol=1e-6)


@pytest.mark.parametrize("tick", [None, 0.01, 1.0])
@pytest.mark.parametrize(
    ("pulse", "area"),
    [
        ("(sign(t - 43.21) - sign(t - 43.31)) / 2", 0.1),
        ("max(0, sign(0.0005 - abs(t - 43.2135)))", 0.001),
        ("max(0, 1 - abs(t - 43.26) / 0.005)", 0.005),
        ("exp(-((t - 43.26) / 0.02)^2)", 0.02 * np.sqrt(np.pi)),
        ("floor(t / 33.3) / 100", 1.002),
    ],
)
def test_a_pulse_on_a_plant_at_rest(tick, pulse, area):
    result = fs.simulate(alone(f"u + {pulse}", 0, 100, sample_time=tick))
    assert result.states[0, 0, -1] == pytest.approx(area, abs=3e-6)


@modes
def test_a_blow_up_names_the_agent_and_the_time(tick):
    scenario = alone("x^2 + u", 1, 2, sample_time=tick).set(
        {"graph.edges": [[0, 1], [1, 2], [2, 3]], "agents.initial": [[0.1], [1.0], [0.9]]}
    )
    with pytest.raises(fs.DivergenceError, match=r"Agent 2 .* without bound") as caught:
        fs.simulate(scenario)
    result = caught.value.result
    assert caught.value.time == pytest.approx(1, abs=1e-3)
    assert 0.98 < result.time[-1] <= caught.value.time
    np.testing.assert_allclose(result.states[1, 0, :20], 1 / (1 - result.time[:20]), rtol=1e-5)
    assert all(np.isfinite(a).all() for a in (result.states, result.inputs, *result.metrics.values()))


@modes
@pytest.mark.parametrize("start", [0.5, -1])
def test_leaving_the_domain_is_told_apart(tick, start):
    scenario = alone("-1 + sqrt(x) / 1e9 + u", 1, 2, sample_time=tick).set(
        {"graph.edges": [[0, 1], [1, 2], [2, 1]], "agents.initial": [[5], [start]]}
    )
    record = run(scenario.set({"controller": {"kind": "linear", "K": 1e-9}}).system)
    assert (record.failure.agent, record.failure.time) == (2, pytest.approx(max(start, 0), abs=1e-3))
    assert "no number" in record.failure.message
    assert np.isfinite(record.states).all() and record.states[1, 0, 0] == start


@modes
@pytest.mark.parametrize("leader", [{"state": [1]}, {"trajectory": ["sqrt(1 - t)"]}])
def test_the_leader_can_be_the_one_that_fails(tick, leader):
    failure = run(alone("x^2 + u", 0, 2, leader, sample_time=tick).system).failure
    assert (failure.agent, failure.time) == (0, pytest.approx(1, abs=0.011))


@modes
@pytest.mark.parametrize("kind", ["none", "lqr"])
def test_nothing_evaluates_a_logarithm_at_zero(tick, kind):
    scenario = alone("-x * log(x) + u", 2, 3, {"state": [2]}, sample_time=tick).set({"controller.kind": kind})
    result = fs.simulate(scenario)
    np.testing.assert_allclose(result.states[0, 0], 2 ** np.exp(-result.time), atol=2e-6)


def stick_and_slip(start, friction, torque, times):
    """A two-link arm of unit masses and lengths in no gravity, by SciPy with an event for each change."""

    def parts(t, x, sides):
        c, s, v = np.cos(x[1]), np.sin(x[1]), x[2:]
        D = np.array([[3 + 2 * c, 1 + c], [1 + c, 1]])
        net = torque(t) - s * np.array([-v[1] * (2 * v[0] + v[1]), v[0] ** 2]) - friction * sides
        free, a = sides != 0, np.zeros(2)
        a[free] = np.linalg.solve(D[np.ix_(free, free)], net[free])
        return a, net - D @ a

    def event(joint):
        def margin(t, x, sides):
            return (
                sides[joint] * x[2 + joint] + 1e-12
                if sides[joint]
                else friction - abs(parts(t, x, sides)[1][joint])
            )

        margin.terminal, margin.direction = True, -1
        return margin

    t, x, sides, found, changes = 0.0, np.array(start), np.sign(start[2:]), [], 0
    while t < times[-1]:
        piece = solve_ivp(
            lambda t, x, sides: np.r_[x[2:], parts(t, x, sides)[0]],
            (t, times[-1]), x, "DOP853", args=(sides,), events=[event(0), event(1)],
            rtol=1e-11, atol=1e-12, max_step=0.01, dense_output=True,
        )  # fmt: skip
        t, x, changes = piece.t[-1], piece.y[:, -1], changes + 1
        found += [piece.sol(time) for time in times[len(found) :] if time <= t]
        x[2:][np.abs(x[2:]) < 1e-10] = 0
        for choice in np.ndindex(3, 3):
            sides = np.array(choice) - 1.0
            a, held = parts(t + 1e-9, x, sides)
            if np.where(
                x[2:], sides * x[2:] > 0, np.where(sides, sides * a > 0, np.abs(held) <= friction)
            ).all():
                break
    return np.array(found).T, changes


@pytest.mark.parametrize("tick", [None, 0.001])
def test_coulomb_friction_sticks_and_slips(tick):
    start = [0.3, 0.8, 1.0, -0.5]
    scenario = fs.Scenario(
        graph={"edges": [[0, 1]]},
        plant={
            "kind": "two-link",
            "gravity": 0.0,
            "coulomb": [2.0, 2.0],
            "disturbance": ["-3 * sin(2 * t)", "-2.5 * cos(3 * t)"],
        },
        leader={"trajectory": ["0", "0"]},
        agents={"initial": [start]},
        simulation={"duration": 8.0, "record_time": 0.05} | ({"sample_time": tick} if tick else {}),
    )
    record = run(scenario.system)
    exact, changes = stick_and_slip(
        start, 2.0, lambda t: np.array([3 * np.sin(2 * t), 2.5 * np.cos(3 * t)]), record.time
    )
    assert changes > 15 and (exact[2:] == 0).mean() > 0.2
    np.testing.assert_allclose(record.states[0], exact, atol=2e-5)
    assert record.steps < 1.03 * 8000

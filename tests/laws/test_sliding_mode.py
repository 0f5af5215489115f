"""The general surface against the closed forms that it promises."""

import numpy as np
import pytest
from scipy.linalg import expm

import followsuit as fs
from followsuit.laws.sliding_mode import require_hurwitz

EDGES = [[0, 1, 2.0], [1, 2, 0.5], [2, 3, 1.0], [3, 1, 1.5]]
PINNED_LAPLACIAN = np.array([[3.5, 0, -1.5], [-0.5, 0.5, 0], [0, -1, 1]])


def chain(order, initial, edges=EDGES, duration=2.0, tick=1e-4, **controller):
    """Nonlinear chains behind a leader at sin(t)."""
    states = [f"x{k + 1}" for k in range(order)]
    top = f"-x1 * cos(x{order}) + sin(3 * t) + b * (2 + sin(x1)) * u"
    plant = {"kind": "equations", "states": states, "inputs": ["u"], "dynamics": [*states[1:], top]}
    return fs.Scenario(
        graph={"edges": edges},
        plant=plant | {"parameters": {"b": [1.0, -2.0, 0.5][: len(initial)]}},
        leader={"trajectory": [f"sin(t + {k} * pi / 2)" for k in range(order)]},
        agents={"initial": np.array(initial).tolist()},
        controller={"kind": "sliding-mode", **controller},
        simulation={"duration": duration, "sample_time": tick, "record_time": 0.05},
    )


@pytest.mark.parametrize("order", [1, 2, 3, 5])
def test_the_surfaces_obey_first_order_consensus_whatever_the_order(order):
    initial = np.random.default_rng(order).uniform(-1, 1, (3, order))
    result = fs.simulate(chain(order, initial, bandwidth=2.0, gain=3.0, switching_gain=0.0))
    polynomial = (np.polynomial.Polynomial([1, 0.5]) ** (order - 1)).coef
    start = PINNED_LAPLACIAN @ (initial - np.sin(np.arange(order) * np.pi / 2)) @ polynomial
    rate = -3.0 * PINNED_LAPLACIAN / PINNED_LAPLACIAN.diagonal()
    expected = np.array([expm(rate * t) @ start for t in result.time]).T
    assert result.signals["surface"][:, 0] == pytest.approx(expected, abs=2e-3 * np.abs(start).max())


def test_on_the_surface_the_error_follows_its_polynomial():
    # e = exp(-t) - exp(-2t) solves e + 1.5 e' + 0.5 e'' = 0.
    result = fs.simulate(chain(3, [[0, 1 + 1, -3]], [[0, 1]], coefficients=[1.5, 0.5]))
    error = result.states[0, 0] - result.leader[0]
    assert error == pytest.approx(np.exp(-result.time) - np.exp(-2 * result.time), abs=1e-4)


def test_the_sign_term_reaches_the_surface_at_a_constant_rate():
    options = {"coefficients": [1.0, 0.25], "gain": 0.0, "switching_gain": 4.0, "boundary_layer": 0.0}
    result = fs.simulate(chain(3, [[1.2, 1, 0]], [[0, 1]], **options))
    assert result.signals["surface"][0, 0] == pytest.approx(np.maximum(1.2 - result.time, 0), abs=1e-3)


def test_unknown_drift_is_overcome_only_by_a_larger_switching_gain():
    scenario = chain(3, np.zeros((3, 3)), duration=15.0, tick=1e-3, model="input-gain", gain=2.0)
    strong, weak = (fs.simulate(scenario.set({"controller.switching_gain": size})) for size in (5.0, 0.2))
    assert strong.metrics["rms_error"] < 0.01 < 0.05 < weak.metrics["rms_error"]


@pytest.mark.parametrize(
    "tables",
    [
        {"graph": {"kind": "ring", "agents": 5, "pinned": [3]}},
        {"graph": {"kind": "chain", "agents": 30, "pinned": [1]}},
        {"graph": {"kind": "grid", "agents": 9, "pinned": [1]}},
        {"links": {"rate": 100.0, "delay": 0.01, "loss": 0.2}},
        {"actuators": {"latency": 0.02}},
    ],
)
def test_the_defaults_track_on_other_networks(tables):
    scenario = chain(3, np.zeros((3, 3)), duration=20.0, tick=1e-3)
    scenario = scenario.set({"plant.parameters.b": 1.0, "agents.initial": None}).replace(**tables)
    assert fs.simulate(scenario).metrics["rms_error"] < 0.02


def test_chains_of_unequal_order_with_mixed_inputs_and_shuffled_states():
    A, B = np.zeros((5, 5)), np.zeros((5, 2))
    A[3, 0] = A[0, 4] = A[2, 1] = 1  # x4 -> x1 -> x5, and x3 -> x2
    A[4], A[1, 2], B[[1, 4]] = [-1, 0.3, 0, -0.2, -1], -1, [[1, 2], [-1, 1]]
    scenario = fs.Scenario(
        graph={"edges": EDGES},
        plant=(A, B),
        leader={"state": [1.0, 0.0, 1.0, 0.5, 0.0]},
        controller={"kind": "sliding-mode", "coefficients": [[0.5], [1.0, 0.25]]},
        simulation={"duration": 12.0},
    )
    result = fs.simulate(scenario)
    e = result.local_errors
    expected = np.stack([e[:, 2] + 0.5 * e[:, 1], e[:, 3] + e[:, 0] + 0.25 * e[:, 4]], axis=1)
    assert result.signals["surface"] == pytest.approx(expected, abs=1e-9)
    assert result.metrics["rms_error"] < 1e-3


def test_an_arm_is_a_pair_of_chains():
    scenario = fs.load("published-arms").replace(controller={"kind": "sliding-mode", "switching_gain": 15.0})
    assert fs.simulate(scenario.set({"simulation.duration": 9.0})).metrics["rms_error"] < 5e-3


def test_the_bundled_platoon_keeps_its_gaps():
    result = fs.simulate(fs.load("platoon"))
    gaps = -np.diff(np.vstack([result.leader[0], result.states[:, 0]]), axis=0)
    assert gaps.min() > 8
    assert gaps[:, result.time > 15] == pytest.approx(10, abs=0.02)


def test_the_hurwitz_check_agrees_with_the_roots():
    rng, passed = np.random.default_rng(0), 0
    for _ in range(500):
        polynomial = np.append(1, rng.uniform(-0.2, 3, rng.integers(1, 7)))
        if np.roots(polynomial[::-1]).real.max() < 0:
            passed += require_hurwitz(polynomial) is polynomial
        else:
            with pytest.raises(fs.ScenarioError, match="not Hurwitz"):
                require_hurwitz(polynomial)
    assert passed > 100


@pytest.mark.parametrize(
    ("coefficients", "words"),
    [
        ([1.0, 1.0, 2.0], "not Hurwitz"),
        ([0.1, 3.0, 0.3], "a root at 0 ± 0.577i"),
        ([1.0, 1.0, 0.0], "last coefficient is zero"),
        ([1.0, 3.0, 3.0, 1.0], "without the leading 1"),
        ([], "of order 4"),
    ],
)
def test_bad_coefficients_are_refused(coefficients, words):
    with pytest.raises(fs.ScenarioError, match=words) as caught:
        chain(4, np.zeros((3, 4)), coefficients=coefficients).check()
    assert caught.value.key == "controller.coefficients"


@pytest.mark.parametrize(
    ("dynamics", "words"),
    [
        (["2 * x2", "x3", "u"], "rate of x1 has no input"),
        (["x2 + sign(x1)", "x3", "u"], "rate of x1 has no input"),
        (["x2 + t", "x3", "u"], "rate of x1 has no input"),
        (["x2", "b * x3", "u"], "rate of x2 has no input"),
        (["x2", "x3 + u", "u"], "x2 and x3 feel an input"),
        (["x2", "x1", "u"], "no chain leads from an input to x1 and x2"),
        (["x3", "x3", "u"], "no chain leads from an input to x1"),
        (["x2", "x3", "u + u^3"], "not affine"),
        (["x2", "x3", "(b + 2) * u"], "start of agent 2, g"),
    ],
)
def test_a_plant_of_another_form_is_refused(dynamics, words):
    with pytest.raises(fs.ScenarioError, match=words):
        chain(3, np.zeros((3, 3))).set({"plant.dynamics": dynamics}).check()


def test_check_says_when_the_leader_is_no_chain():
    scenario = chain(3, np.zeros((3, 3)))
    assert scenario.check() == ["On the surface, the error in x1 decays at 3/s."]
    assert "x2 is not the rate" in scenario.set({"leader.trajectory": ["sin(t)", "0", "0"]}).check()[1]

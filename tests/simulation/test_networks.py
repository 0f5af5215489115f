"""Linear networks against the matrix exponential, and the metrics against their definitions."""

import networks
import numpy as np
import pytest
from networks import EDGES, LEADER, STARTS, A, B, K, assert_same, closed_loop, coupling, linear, nodes
from scipy.integrate import simpson
from scipy.linalg import expm, solve_continuous_are

import followsuit as fs
from followsuit.engine.llvm.target import Target
from followsuit.simulation import simulation
from followsuit.simulation.ensemble import run_many
from followsuit.simulation.run import run
from followsuit.simulation.setup import Setup

START = np.r_[LEADER, STARTS.ravel()]
modes = pytest.mark.parametrize("tick", networks.MODES)


def held(tick, span, edges=EDGES):
    """The transition over `span` from a tick, with the input held."""
    flow = expm(span * np.block([[A, B], [np.zeros((1, 3))]]))
    return np.kron(np.eye(6), flow[:2, :2]) - np.kron(coupling(edges), flow[:2, 2:] @ K)


def exact(times, tick=None):
    if tick is None:
        return np.array([expm(closed_loop() * t) @ START for t in times]).T
    counts = (np.asarray(times) / tick + 1e-9).astype(int)
    whole = held(tick, tick)
    return np.array(
        [
            held(tick, t - k * tick) @ np.linalg.matrix_power(whole, k) @ START
            for t, k in zip(times, counts, strict=True)
        ]
    ).T


@modes
def test_matches_the_matrix_exponential(tick):
    result = fs.simulate(linear(simulation__sample_time=tick))
    assert (result.time[0], result.time[-1]) == (0, 9)
    np.testing.assert_allclose(nodes(result), exact(result.time, tick), atol=2e-5, rtol=0)
    np.testing.assert_allclose(
        result.inputs.reshape(5, -1), -np.kron(coupling(EDGES), K)[1:] @ nodes(result), atol=1e-12
    )


@pytest.mark.parametrize("target", [Target(1), Target(2), Target(4), Target(8)], ids=str)
@modes
def test_every_width(monkeypatch, target, tick):
    monkeypatch.setattr(Target, "host", lambda *_: target)
    monkeypatch.setattr(simulation, "_loops", {})
    result = fs.simulate(linear(simulation__sample_time=tick, simulation__record_time=1.0))
    np.testing.assert_allclose(nodes(result), exact(result.time, tick), atol=2e-5, rtol=0)


@pytest.mark.parametrize(("tick", "spacing"), [(0.1, 0.03), (0.07, 0.25), (0.2, 100), (None, 0.37)])
def test_samples_between_ticks_and_a_ragged_end(tick, spacing):
    scenario = linear(simulation__sample_time=tick, simulation__duration=2.345)
    result = fs.simulate(scenario.set({"simulation.record_time": spacing}))
    np.testing.assert_allclose(result.time, [*np.arange(0, 2.345, spacing), 2.345])
    np.testing.assert_allclose(nodes(result), exact(result.time, tick), atol=2e-5, rtol=0)
    np.testing.assert_equal(dict(result.metrics), dict(fs.simulate(scenario).metrics))


@modes
def test_metrics_follow_their_definitions(tick):
    offsets, Q = np.zeros((5, 2)), np.array([[2.0, 0.5], [0.5, 1.0]])
    scenario = linear(
        simulation__sample_time=tick,
        simulation__settling_band=0.1,
        cost={"Q": Q.tolist(), "R": 3, "R_neighbour": 0.5},
    )
    found = fs.simulate(
        scenario.set({"simulation.record_time": 3.0, "agents.offsets": offsets.tolist()})
    ).metrics
    t = np.linspace(0, 9, 901)
    x = exact(t, tick).reshape(6, 2, -1)
    e = np.einsum("ij,jst->ist", coupling(EDGES), x)[1:]
    u, error, late = -(K @ e)[:, 0], x[1:] - x[0], t >= 6 - 1e-9

    def mean(values):
        return values[late].mean() if tick else simpson(values[late], x=t[late]) / 3

    worst = np.abs(error).max(axis=(0, 1))
    effort = 0.01 * (u[:, :-1] ** 2).sum(axis=1) if tick else simpson(u**2, x=t)
    state_cost = (np.trapezoid if tick else simpson)(np.einsum("ist,sr,irt->it", e, Q, e), x=t)
    close = 1e-4 if tick else 5e-3
    assert found["rms_error"] == pytest.approx(np.sqrt(mean((error**2).mean(axis=(0, 1)))), rel=1e-4)
    assert found["sync_error"] == pytest.approx(np.sqrt(mean(error.var(axis=0).mean(axis=0))), rel=1e-4)
    assert found["input_variation"] == pytest.approx(np.abs(np.diff(u[:, late])).sum() / 15, rel=close)
    assert found["peak_input"] == pytest.approx(np.abs(u).max(), rel=close)
    assert found["settling_time"] == pytest.approx(
        t[np.flatnonzero(worst > 0.1)[-1] + 1], abs=0.0101 * (not tick) + 1e-9
    )
    inside = worst[np.argmax(worst <= 0.1) :]
    later = inside[np.argmax(np.diff(inside, append=np.inf) > 0) :]
    assert found["peak_error"] == pytest.approx(later.max(), rel=1e-4 if tick else 0.05)
    np.testing.assert_allclose(
        found["cost"], state_cost + 3 * effort + 0.5 * (coupling(EDGES)[1:, 1:] < 0) @ effort, rtol=2e-5
    )


def test_a_run_that_never_settles_has_no_settling_time():
    assert not {"settling_time", "peak_error"} & set(fs.simulate(linear(controller={"kind": "none"})).metrics)


def test_lqr_takes_each_agents_own_riccati_gain():
    result = fs.simulate(linear(controller={"kind": "lqr"}, cost={"Q": [3, 1], "R": 0.5}))
    for agent, degree in enumerate(np.diag(coupling(EDGES))[1:]):
        gain = degree * B.T @ solve_continuous_are(A, degree * B, np.diag([3, 1]), 0.5) / 0.5
        np.testing.assert_allclose(result.inputs[agent], -gain @ result.local_errors[agent], atol=1e-9)


def test_lqr_names_a_mode_that_it_cannot_stabilise():
    with pytest.raises(fs.ScenarioError, match="mode at 1 "):
        fs.simulate(linear(controller={"kind": "lqr"}, plant__A=[[1, 0], [0, -1]]))


@modes
def test_a_chain_renumbered_in_reverse(tick):
    forward = fs.simulate(
        linear(graph={"edges": [[i, i + 1] for i in range(5)]}, simulation__sample_time=tick)
    )
    edges = [[0, 5], *([i + 1, i] for i in range(1, 5))]
    backward = fs.simulate(
        linear(graph={"edges": edges}, agents__initial=STARTS[::-1], simulation__sample_time=tick)
    )
    np.testing.assert_array_equal(forward.states, backward.states[::-1])


@modes
def test_offsets_hold_a_formation(tick):
    offsets = np.c_[np.arange(5.0), np.zeros(5)]
    changes = {"plant__A": [[0, 1], [0, 0]], "simulation__duration": 60.0, "simulation__sample_time": tick}
    result = fs.simulate(linear(agents__offsets=offsets, **changes))
    np.testing.assert_allclose(result.states[..., -1] - result.leader[:, -1], offsets, atol=1e-4)
    assert result.metrics["rms_error"] < 1e-4


@modes
def test_agents_that_differ_in_inputs_and_laws(tick):
    two = {"agents": [2, 5], "plant": {"B": [[1, 0], [0, 2]]}, "controller": {"K": [[0.5, 0], [1, 1]]}}
    overrides = [
        two,
        {"agents": [3], "controller": {"kind": "none"}},
        {"agents": [4], "controller": {"K": [2, 2]}},
    ]
    result = fs.simulate(
        linear(agents__overrides=overrides, simulation__sample_time=tick and 1e-4, simulation__duration=2.0)
    )
    gains = [0 * B @ K, B @ K, [[0.5, 0], [2, 2]], 0 * B @ K, B @ [[2, 2]], [[0.5, 0], [2, 2]]]
    closed = np.kron(np.eye(6), A) - np.block(
        [[h * np.array(g) for h in row] for row, g in zip(coupling(EDGES), gains, strict=True)]
    )
    np.testing.assert_allclose(nodes(result)[:, -1], expm(2 * closed) @ START, atol=1e-3 if tick else 2e-5)
    assert result.inputs.shape[:2] == (5, 2) and not result.inputs[[0, 2, 3], 1].any()


@modes
def test_threads_change_nothing(tick):
    graph = {"kind": "random", "agents": 203, "pinned": list(range(1, 204, 3))}
    system = linear(simulation__sample_time=tick).replace(graph=graph, agents={"spread": 1.0}).system
    several = simulation.Simulation([Setup(system)], threads=3)
    several.advance()
    assert_same(several.record(), run(system, threads=1))


@modes
def test_runs_that_share_lanes_equal_runs_alone(tick):
    dynamics = ["y", "-x + b * x^3 - 0.2 * sign(y) + u + (t > 1.5)"]
    plant = {
        "kind": "equations",
        "states": ["x", "y"],
        "inputs": ["u"],
        "dynamics": dynamics,
        "parameters": {"b": 1},
    }
    base = linear(simulation__sample_time=tick, simulation__duration=3.0).replace(
        plant=plant, leader={"trajectory": ["sin(t)", "cos(t)"]}
    )
    changes = [{"plant.parameters.b": b} for b in (-1, -0.3, 40, 0.01)] + [{"simulation.duration": 2.123}]
    changes += [
        {"graph.edges": [[i, i + 1] for i in range(5)]},
        {"controller.K": [3, 1]},
        {"simulation.tolerance": 1e-4},
    ]
    systems = [base.set({"plant.parameters.b": -0.1} | change).system for change in changes]
    records = run_many(systems)
    assert [bool(record.failure) for record in records] == [k == 2 for k in range(8)]
    for system, record, brief in zip(systems, records, run_many(systems, samples=False), strict=True):
        assert_same(record, run(system))
        np.testing.assert_equal(dict(brief.metrics), dict(record.metrics))


def test_pausing_a_sampled_run_changes_nothing():
    system = linear(
        simulation__sample_time=0.01, links={"delay": 0.03, "loss": 0.3}, sensors={"noise": 0.01}
    ).system
    paused = simulation.Simulation([Setup(system)])
    for until in (0.0, 1.0, 1.005, 4.0, np.inf):
        paused.advance(until)
    assert_same(paused.record(), run(system))


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"simulation__record_time": 1e-9}, "simulation.record_time"),
        ({"simulation__sample_time": 1e-12}, "simulation.sample_time"),
        ({"simulation__metrics_from": 9.0}, "simulation.metrics_from"),
        ({"simulation__record_signals": ["weights"]}, "simulation.record_signals"),
        ({"controller__K": [1, 2, 3]}, "controller.K"),
    ],
)
def test_refusals_name_their_key(changes, key):
    with pytest.raises(fs.ScenarioError) as caught:
        fs.simulate(linear(**changes))
    assert caught.value.key == key

"""Switching graphs, poor links, sensors and actuators, against plain rewrites."""

import casadi as ca
import networks
import numpy as np
import pytest
from networks import EDGES, LEADER, STARTS, A, B, K, closed_loop, coupling, linear, nodes
from scipy.linalg import expm

import followsuit as fs
from followsuit.laws.relay import relay
from followsuit.simulation.ensemble import run_many
from followsuit.simulation.run import run

TICK = 0.01
FLOW = expm(TICK * np.block([[A, B], [np.zeros((1, 3))]]))[:2]
PHASES = [(0.7, [[0, 1, 1.0], [1, 2, 2.0], [4, 5, 1.0]]), (0.4, [[2, 3, 1.0], [3, 4, 1.5], [1, 2, 0.5]])]
SWITCHING = {"phases": [{"duration": duration, "edges": edges} for duration, edges in PHASES]}


def plain(
    ticks, every=1, delay=0, latency=0, extrapolate=False, cut=lambda t, edge: False, edges=lambda t: EDGES
):
    """The nodes' states at each tick, by a loop over edges."""
    x, commands, held = [np.vstack([LEADER, STARTS])], [], {}
    for k in range(ticks):
        e, t = np.zeros((6, 2)), k * TICK
        held = {edge: value for edge, value in held.items() if edge in [tuple(e[:2]) for e in edges(t)]}
        for j, i, weight in edges(t):
            if k >= delay and (k - delay) % every == 0 and not cut(t + 1e-9, [j, i]):
                value, slope = x[k - delay][j], 0
                if (j, i) in held and k - delay - held[j, i][0] < 50:
                    slope = extrapolate * (value - held[j, i][1]) / (k - delay - held[j, i][0])
                held[j, i] = k - delay, value, slope
            if (j, i) in held and k - delay - held[j, i][0] < 50:
                stamp, value, slope = held[j, i]
                e[i] += weight * (x[k][i] - value - (k - stamp) * slope)
        commands.append(-e @ K.T)
        x.append(np.hstack([x[k], commands[max(k - latency, 0)]]) @ FLOW.T)
    return np.reshape(x, (ticks + 1, -1)).T


def sampled(**changes):
    return linear(simulation__sample_time=TICK, simulation__duration=3.0, **changes)


def phase_edges(t):
    return PHASES[int((t + 1e-9) % 1.1 >= 0.7)][1]


@pytest.mark.parametrize(
    ("changes", "rewrite"),
    [
        ({"links": {}}, {}),
        ({"links": {"delay": 0.05, "extrapolate": True}}, {"delay": 5, "extrapolate": True}),
        ({"links": {"delay": 0.05}}, {"delay": 5}),
        (
            {"links": {"delay": 0.021, "rate": 25.0, "extrapolate": True}},
            {"delay": 3, "every": 4, "extrapolate": True},
        ),
        ({"links": {"delay": 0.021, "rate": 25.0}}, {"delay": 3, "every": 4}),
        ({"actuators": {"latency": 0.03}}, {"latency": 3}),
        (
            {"links": {"expiry": 0.495, "outages": [{"start": 1.0, "end": 2.2, "edges": [[0, 1], [3, 4]]}]}},
            {"cut": lambda t, edge: 1 <= t < 2.2 and edge in ([0, 1], [3, 4])},
        ),
        ({"graph": SWITCHING}, {"edges": phase_edges}),
        ({"graph": SWITCHING, "links": {"delay": 0.02}}, {"edges": phase_edges, "delay": 2}),
    ],
)
def test_against_a_loop_over_edges(changes, rewrite):
    np.testing.assert_allclose(nodes(fs.simulate(sampled(**changes))), plain(300, **rewrite), atol=1e-5)


@pytest.mark.parametrize("links", [None, {}])
def test_the_cost_on_a_switching_graph_weighs_each_tick_by_its_own_graph(links):
    phases = [{"duration": 0.06, "edges": edges} for _, edges in PHASES]
    settings = {"duration": 3.0, "sample_time": 0.02, "record_time": 0.001}
    result = fs.simulate(linear(graph={"phases": phases}, links=links, simulation=settings))
    x = nodes(result).reshape(6, 2, -1)
    exact = 0.001 * (result.inputs[:, 0, :-1] ** 2).sum(axis=1)
    for k in range(50):
        e = np.einsum("ij,jst->ist", coupling(PHASES[k % 2][1]), x[..., 60 * k : 60 * k + 61])[1:]
        exact += np.trapezoid((e**2).sum(axis=1), dx=0.001)
    np.testing.assert_allclose(result.metrics["cost"], exact, rtol=1e-3)


def test_continuous_feedback_on_a_graph_that_is_connected_only_over_time():
    result = fs.simulate(linear(graph=SWITCHING, simulation__duration=3.3, cost={"R_neighbour": 2.0}))
    x, cost = np.r_[LEADER, STARTS.ravel()], np.zeros(5)
    for duration, edges in PHASES * 3:
        closed, H = closed_loop(edges), coupling(edges)
        for i in range(1, 6):
            rows = [
                np.kron(H[i], np.eye(2)),
                np.kron(H[i], K),
                *(2**0.5 * np.kron(H[j], K) for j in np.flatnonzero(H[i] < 0)),
            ]
            weight = np.vstack(rows).T @ np.vstack(rows)
            van_loan = expm(duration * np.block([[-closed.T, weight], [0 * closed, closed]]))
            cost[i - 1] += x @ van_loan[12:, 12:].T @ van_loan[:12, 12:] @ x
        x = expm(duration * closed) @ x
    np.testing.assert_allclose(nodes(result)[:, -1], x, atol=2e-5)
    np.testing.assert_allclose(result.metrics["cost"], cost, rtol=1e-4)
    np.testing.assert_allclose(result.inputs[..., :-1], -K @ result.local_errors[..., :-1], atol=1e-9)


class Probe(fs.Law):
    """Shows what the agent senses and hears, and does nothing."""

    sampled = True

    def __init__(self, playout=None):
        self.playout = playout

    def lag(self):
        return self.playout or 0.0

    def control(self, agent):
        reference = relay(agent, self.playout and ca.SX(self.playout))
        agent.show("reference", [reference.position, reference.velocity, reference.acceleration])
        agent.show("timing", [agent.t, reference.age, reference.silence])
        agent.show("x", agent.x)
        return [0, 0]


def arms(agents=3, law=None, **tables):
    return fs.Scenario(
        graph={"kind": "chain", "agents": agents, "pinned": [1]},
        plant={"kind": "two-link", "gravity": 0.0},
        leader={"trajectory": ["sin(2 * t)", "t^2"]},
        controller=law or Probe(),
        **{"agents": {"initial": [[0.1, 0.2, 0.5, 0.0]] * agents}, "simulation": {"duration": 3.0}} | tables,
    )


def path(t):
    return np.array([np.sin(2 * t), t**2, 2 * np.cos(2 * t), 2 * t, -4 * np.sin(2 * t), 2 + 0 * t])


def test_loss_is_seeded_and_as_frequent_as_asked():
    scenario = arms(links={"loss": 0.3})
    timing = fs.simulate(scenario).signals["timing"]
    assert (timing[0, 2] > 0).mean() == pytest.approx(0.3, abs=0.03)
    np.testing.assert_array_equal(timing, fs.simulate(scenario).signals["timing"])
    assert (timing != fs.simulate(scenario.set({"simulation.seed": 1})).signals["timing"]).any()


def test_the_relay_takes_a_tick_a_hop_and_extrapolates():
    result = fs.simulate(arms(6))
    np.testing.assert_allclose(result.signals["timing"][:, 1, -1], 0.001 * np.arange(6), atol=1e-12)
    np.testing.assert_allclose(result.signals["reference"][5, :, 10:], path(result.time[10:]), atol=3e-4)


def test_playout_gives_every_agent_the_same_past_leader_and_its_own_path():
    offsets = [[f"{k} * cos(t)", "0.5" if k else "t / 4"] for k in range(12)]
    links = {"rate": 100.0, "delay": 0.01, "loss": 0.2}
    result = fs.simulate(
        arms(12, Probe(0.6), links=links).set({"agents.offsets": offsets, "simulation.record_time": 0.001})
    )
    late = result.time > 0.8
    t = result.time[late] - 0.6
    for k in (0, 11):
        own = [
            k * np.cos(t),
            0 * t + 0.5 if k else t / 4,
            -k * np.sin(t),
            0 * t + (k == 0) / 4,
            -k * np.cos(t),
            0 * t,
        ]
        np.testing.assert_allclose(result.signals["reference"][k][:, late], path(t) + own, atol=1e-5)
    error = result.states[:, :2] - result.signals["reference"][:, :2]
    np.testing.assert_allclose(result.tracking_errors[..., late], error[..., late], atol=1e-6)
    assert result.metrics["rms_error"] == pytest.approx(np.sqrt((error[..., 2000:] ** 2).mean()), rel=1e-6)


def test_clocks_are_off_by_a_constant_within_the_bound():
    result = fs.simulate(arms(40, links={"clock_error": 0.002}))
    skew = result.signals["timing"][:, 0] - result.time
    assert np.ptp(skew, axis=1).max() < 1e-12 and np.abs(skew).max() <= 0.002 and np.ptp(skew) > 0.003


def test_encoders_give_steps_and_an_estimated_velocity():
    result = fs.simulate(arms(sensors={"encoder_bits": 14}))
    step, sensed = 2 * np.pi / 2**14, result.signals["x"]
    np.testing.assert_allclose(sensed[:, :2], step * np.round(result.states[:, :2] / step), atol=1e-12)
    np.testing.assert_allclose(sensed[:, 2:, 100:], result.states[:, 2:, 100:], atol=0.04)


def test_noise_has_its_deviation_and_differs_between_agents():
    result = fs.simulate(arms(sensors={"noise": [0.1, 0.2, 0.0, 0.3]}))
    noise = result.signals["x"] - result.states
    np.testing.assert_allclose(noise.std(axis=(0, 2)), [0.1, 0.2, 0, 0.3], rtol=0.03)
    assert abs(np.corrcoef(noise[0, 0], noise[1, 0])[0, 1]) < 0.06


@pytest.mark.parametrize("tick", networks.MODES)
def test_torque_limits_hold_and_are_counted(tick):
    controller = {"kind": "linear", "K": [[30, 0, 9, 0], [0, 30, 0, 9]]}
    changes = {"plant.torque_limit": [6, 3], "simulation.sample_time": tick, "simulation.record_time": 0.01}
    result = fs.simulate(arms(law=controller).set(changes))
    np.testing.assert_array_equal(np.abs(result.inputs).max(axis=(0, 2)), [6, 3])
    share = (np.abs(result.inputs) >= np.array([[6], [3]])).any(axis=1).mean()
    assert result.metrics["saturated_share"] == pytest.approx(share, abs=1e-12 if tick else 0.01)


def test_poor_conditions_share_lanes_bit_for_bit():
    base = sampled(graph=SWITCHING, links={"loss": 0.2}, sensors={"noise": 0.01}, actuators={"latency": 0.01})
    changes = [
        {"simulation.seed": k, "links.delay": 0.01 * k, "actuators.latency": 0.07 - 0.01 * k}
        for k in range(7)
    ]
    systems = [
        base.set(change | {"graph.phases[0].duration": 0.5 + k / 9}).system
        for k, change in enumerate(changes)
    ]
    for system, record in zip(systems, run_many(systems), strict=True):
        np.testing.assert_array_equal(record.states, run(system).states)
        np.testing.assert_equal(dict(record.metrics), dict(run(system).metrics))


def test_a_long_delay_is_no_worse_than_a_late_copy_unless_it_is_extrapolated():
    ring = fs.Scenario(
        graph={"kind": "ring", "agents": 4},
        plant=([[0.0, 1.0], [-1.0, 0.0]], [0.0, 1.0]),
        leader={"state": [1.0, 0.0]},
        controller={"kind": "linear", "K": [4.0, 6.0]},
        links={"rate": 50.0, "delay": 0.2},
        simulation={"duration": 30.0},
    )
    s, H = 1j, ring.system.graph.pinned_laplacian().toarray()
    late, degree = np.exp(-s * 0.21), np.diag(H.diagonal())  # A held message is half a period older.
    lags = np.linalg.solve(degree + late * (H - degree), late * ring.system.graph.pinning) - 1
    rms = np.sqrt(np.mean(abs(lags) ** 2) / 2)
    assert fs.simulate(ring).metrics["rms_error"] == pytest.approx(rms, rel=0.02)
    with pytest.raises(fs.DivergenceError):
        fs.simulate(ring.set({"links.extrapolate": True}))

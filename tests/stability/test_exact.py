"""Exact margins against closed forms, python-control, and matrices written out by hand."""

import math

import control
import numpy as np
import pytest
from scipy.optimize import brentq

import followsuit as fs

RING = [[0, 1], *([i, i % 5 + 1] for i in range(1, 6))]
BOTH_WAYS = [*RING, *([b, a] for a, b in RING[1:])]
CHAIN = [[i, i + 1] for i in range(4)]
INTEGRATOR, DOUBLE = ([[0.0]], [[1.0]]), ([[0.0, 1.0], [0.0, 0.0]], [[0.0], [1.0]])
LAGGED = ([[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [0.0, 0.0, -4.0]], [[0.0], [0.0], [4.0]])


def network(edges, plant, K, **tables):
    controller = K if isinstance(K, fs.Law) else {"kind": "linear", "K": K}
    leader = {"state": [0.0] * len(plant[0])} if isinstance(plant, tuple) else None
    return fs.Scenario(
        **{"graph": edges, "plant": plant, "controller": controller, "leader": leader} | tables
    )


def laplacian(scenario):
    return scenario.system.graph.pinned_laplacian().toarray()


def first_loss(stable, values):
    """The first of the ascending or descending values at which `stable` fails, refined by bisection."""
    good = values[0]
    for value in values:
        if not stable(value):
            return brentq(lambda v: 1 if stable(v) else -1, good, value, xtol=1e-9)
        good = value
    return None


def delay_margin(A0, A1):
    """Of x' = A0 x + A1 x(t - τ), by a Chebyshev collocation of the delay."""
    n, m = len(A0), 14
    nodes = np.cos(np.pi * np.arange(m + 1) / m)
    c = np.r_[2, np.ones(m - 1), 2] * (-1) ** np.arange(m + 1)
    D = np.outer(c, 1 / c) / (nodes[:, None] - nodes + np.eye(m + 1))
    D -= np.diag(D.sum(axis=1))

    def stable(tau):
        M = np.kron(2 / tau * D, np.eye(n))
        M[:n] = np.hstack([A0, np.zeros((n, n * (m - 1))), A1])
        return np.linalg.eigvals(M).real.max() < 0

    return first_loss(stable, np.geomspace(1e-3, 5, 25)) or math.inf


def test_integrators_have_the_closed_form():
    scenario = network(BOTH_WAYS, INTEGRATOR, 1.0)
    found = fs.margins(scenario)
    assert found.delay == pytest.approx(math.pi / 2 / np.linalg.eigvalsh(laplacian(scenario)).max(), rel=1e-5)
    assert (found.gain, found.link_delay, found.string_gain) == ((0, math.inf), math.inf, None)
    assert found.stable and found.exact == {"gain": True, "delay": True, "link_delay": True}


def test_one_agent_matches_python_control():
    A, B, K = np.array([[1.0, 1, 0], [0, -9, 9], [0, 0, -8]]), np.array([[0.0], [0], [8]]), [3.0, 0, 0]
    found = fs.margins(network([[0, 1]], (A, B), K))
    gains, phases, _, _, crossovers, _ = control.stability_margins(control.ss(A, B, [K], 0), returnall=True)
    assert found.gain == pytest.approx((gains.min(), gains.max()), rel=1e-5)
    assert found.delay == pytest.approx((np.radians(phases) / crossovers).min(), rel=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_unlike_agents_on_a_random_directed_graph(seed):
    random = np.random.default_rng(seed)
    extra = {(a, b) for a, b in random.integers(1, 5, (4, 2)).tolist() if a != b and b != a + 1}
    edges = [[a, b, random.uniform(0.3, 1)] for a, b in sorted({*map(tuple, CHAIN), (4, 1), *extra})]
    lag, push, K = random.uniform(0.05, 0.2, 4), random.uniform(-0.05, 0.02, 4), np.array([[1.0, 4.0, 0.0]])
    plant = {
        "kind": "equations",
        "states": ["p", "v", "a"],
        "inputs": ["u"],
        "dynamics": ["v", "a + push * p", "(u - a) / lag"],
        "parameters": {"lag": lag.tolist(), "push": push.tolist()},
    }
    scenario = network(edges, plant, K.tolist(), leader={"trajectory": ["sin(t)", "cos(t)", "-sin(t)"]})
    A = control.append(
        *(
            control.ss([[0, 1, 0], [c, 0, 1], [0, 0, -1 / T]], [0, 0, 1 / T], K, 0)
            for c, T in zip(push, lag, strict=True)
        )
    )
    H = laplacian(scenario)
    own, whole = (-A.B @ np.kron(M, K) for M in (np.diag(H.diagonal()), H))

    def stable(gain):
        return np.linalg.eigvals(A.A + gain * whole).real.max() < 0

    found = fs.margins(scenario)
    assert all(found.exact.values())
    low, high = (first_loss(stable, np.geomspace(1, end, 200)) for end in (1e-4, 1e4))
    assert found.gain == pytest.approx((low or 0, high or math.inf), rel=1e-4, abs=1e-6)
    assert found.delay == pytest.approx(delay_margin(A.A, whole), rel=1e-4)
    assert found.link_delay == pytest.approx(delay_margin(A.A + own, whole - own), rel=1e-4)
    assert np.poly(fs.linearize(scenario).A) == pytest.approx(np.poly(A.A + whole), rel=1e-8)


def test_a_sampled_loop_with_delays_is_exact_in_whole_ticks():
    h, K, lag = 0.02, np.array([[1.0, 1.5]]), 0.05
    tables = {
        "links": {"delay": 2 * h},
        "actuators": {"latency": h, "lag": lag},
        "simulation": {"sample_time": h},
    }
    scenario = network(BOTH_WAYS, DOUBLE, K.tolist(), **tables)
    one = control.ss([[0, 1, 0], [0, 0, 1], [0, 0, -1 / lag]], [0, 0, 1 / lag], [[*K[0], 0]], 0).sample(h)
    H, many = laplacian(scenario), control.append(*[one] * 5)

    def roots(gain=1.0, latency=1, delay=2):
        """The state is x, then the past values of K x."""
        depth = latency + delay
        M = np.zeros((15 + 5 * depth,) * 2)
        M[:15, :15], M[15:20, :15], M[20:, 15:-5] = many.A, many.C, np.eye(5 * depth - 5)
        M[:15, 10 + 5 * latency : 15 + 5 * latency] -= gain * many.B @ np.diag(H.diagonal())
        M[:15, -5:] -= gain * many.B @ (H - np.diag(H.diagonal()))
        return np.linalg.eigvals(M)

    def stable(**changes):
        return abs(roots(**changes)).max() < 1

    found = fs.margins(scenario)
    assert all(found.exact.values())
    assert found.gain[1] == pytest.approx(first_loss(lambda k: stable(gain=k), [1, 2, 4, 8]), rel=1e-4)
    latency, delay = 1 + round(found.delay / h), 2 + round(found.link_delay / h)
    assert stable(latency=latency) and not stable(latency=latency + 1)
    assert stable(delay=delay) and not stable(delay=delay + 1)
    system = fs.linearize(scenario)
    assert system.dt == h and np.sort(abs(system.poles()))[-10:] == pytest.approx(np.sort(abs(roots()))[-10:])
    assert fs.margins(scenario.set({"links.delay": delay * h})).stable
    assert not fs.margins(scenario.set({"links.delay": (delay + 1) * h})).stable


class Pi(fs.Law):
    def control(self, agent):
        agent.memory("unused", agent.x)
        total = agent.memory("total")
        agent.rate("total", agent.error)
        return -2 * agent.error - total


class PiOnEdges(fs.Law):
    def control(self, agent):
        edge = agent.hear(agent.x, lambda leader: leader())
        total = edge.memory("total")
        edge.rate("total", agent.x - edge.value)
        return -edge.sum(edge.weight * (2 * (agent.x - edge.value) + total))


@pytest.mark.parametrize("law", [Pi(), PiOnEdges()])
def test_a_law_with_memory(law):
    """The edges' sums have more modes, which never decay, and which no output shows."""
    scenario = network(BOTH_WAYS, INTEGRATOR, law)
    largest = np.linalg.eigvalsh(laplacian(scenario)).max()
    _, phase, _, crossover = control.margin(largest * control.tf([2, 1], [1, 0, 0]))
    found = fs.margins(scenario)
    assert found.exact["delay"] and found.delay == pytest.approx(math.radians(phase) / crossover, rel=1e-4)
    assert found.gain == (0, math.inf)


def test_outputs_leave_the_other_states_free_to_drift():
    plant = {
        "kind": "equations",
        "states": ["p", "v"],
        "inputs": ["u"],
        "dynamics": ["v", "u"],
        "outputs": {"speed": "v"},
    }
    scenario = network(BOTH_WAYS, plant, 1.0, leader={"trajectory": ["3"]})
    found = fs.margins(scenario)
    assert all(found.exact.values())
    assert found.delay == pytest.approx(math.pi / 2 / np.linalg.eigvalsh(laplacian(scenario)).max(), rel=1e-5)
    assert not fs.margins(scenario.set({"plant.dynamics": ["p + v", "u"]})).stable


@pytest.mark.parametrize("K", [[1.0, 0.1], [1.0, 0.0], [0.0, 0.0], [0.0, 1.0]])
def test_a_network_whose_errors_do_not_decay_has_no_margins(K):
    found = fs.margins(network(RING, DOUBLE, K))
    assert not found.stable and all(found.exact.values()) and "no margins" in found.notes[0]
    assert np.isnan([*found.gain, found.delay, found.link_delay]).all()


def test_the_controller_keeps_its_model():
    scenario = fs.Scenario(
        graph=[[0, 1]], plant=([[1.0]], [[1.0]]), leader={"state": [0.0]}, controller="lqr"
    )
    low = 1 / (1 + math.sqrt(2))
    assert fs.margins(scenario).gain[0] == pytest.approx(low)
    assert fs.margins(scenario.perturb({"plant.B": [[2.0]]})).gain[0] == pytest.approx(low / 2)
    assert fs.margins(scenario.set({"actuators.gain": 2.0})).gain[0] == pytest.approx(low / 2)


def test_many_agents():
    edges = [[0, 1], *([i, i + 1] for i in range(1, 80)), *([i + 1, i] for i in range(1, 80))]
    scenario = network(edges[1:] + [[0, i] for i in range(1, 81, 10)], INTEGRATOR, 1.0)
    largest = np.linalg.eigvalsh(laplacian(scenario)).max()
    assert fs.margins(scenario).delay == pytest.approx(math.pi / 2 / largest, rel=1e-5)


@pytest.mark.parametrize("agents", [2, 300])
def test_string_gain_of_constant_spacing(agents):
    s = 1j * np.geomspace(0.01, 10, 20001)
    ratio = abs((1 + 2 * s) / (s**2 + 2 * s + 1))
    backwards = [[0, agents], *([i + 1, i] for i in range(1, agents))]
    found = fs.margins(network(backwards, DOUBLE, [1.0, 2.0]))
    assert found.exact["string_gain"] and found.string_gain == pytest.approx(ratio.max(), rel=1e-6)
    assert found.string_frequency == pytest.approx(s[ratio.argmax()].imag, rel=1e-2)
    assert found.link_delay == math.inf


class Cruise(fs.Law):
    """Keeps a time headway by radar, and adds the command that the radio brings from the vehicle ahead."""

    def __init__(self, headway):
        self.headway = headway

    def control(self, agent):
        radar, command = agent.sense("x1", "x2"), agent.memory("command")
        radio = agent.hear(command, lambda leader: leader(1)[1])
        gap, closing = radar.sum(radar.value).nonzeros()
        error, rate = gap - 2 - self.headway * agent.x[1], closing - self.headway * agent.x[2]
        agent.rate("command", (0.2 * error + 0.7 * rate + radio.sum(radio.value) - command) / self.headway)
        return command


@pytest.mark.parametrize(("headway", "delay"), [(0.5, 0.3), (0.3, 0.15), (1.0, 0.1)])
def test_string_gain_of_a_platoon_with_radar_and_delayed_radio(headway, delay):
    s = 1j * np.geomspace(1e-3, 100, 20001)
    loop = (0.2 + 0.7 * s) / (s**2 * (s / 4 + 1))
    ratio = abs((loop + np.exp(-s * delay)) / (1 + loop) / (1 + headway * s))
    leader = {"trajectory": ["20 * t + sin(t)", "20 + cos(t)", "-sin(t)"]}
    found = fs.margins(network(CHAIN, LAGGED, Cruise(headway), links={"delay": delay}, leader=leader))
    assert all(found.exact.values()) and found.string_gain == pytest.approx(ratio.max(), rel=1e-3)


@pytest.mark.parametrize("extrapolate", [False, True])
def test_the_linear_model_moves_as_the_simulation_does(extrapolate):
    links = {"delay": 0.03, "extrapolate": extrapolate, "overrides": [{"edges": [[2, 3]], "delay": 0.05}]}
    plant = {"kind": "equations", "states": ["p", "v"], "inputs": ["u"], "dynamics": ["v", "u - sin(p)"]}
    scenario = network(
        BOTH_WAYS,
        plant,
        [1.0, 1.0],
        leader={"state": [0.0, 0.0]},
        agents={"initial": np.zeros((5, 2))},
        links=links,
        actuators={"latency": 0.02},
        simulation={"sample_time": 0.01, "duration": 4, "record_time": 0.01},
    )
    result = fs.simulate(scenario.set({"plant.disturbance": ["0", "1e-4 * (t >= 0.52)"]}))
    system = fs.linearize(scenario)
    response = control.forced_response(system, result.time, np.tile(1e-4 * (result.time > 0.495), (5, 1)))
    assert system.input_labels[1] == "added_u_2" and system.state_labels[:3] == ["p_1", "v_1", "p_2"]
    assert response.outputs[system.find_output("p_3")] == pytest.approx(result.states[2, 0], abs=1e-9)


@pytest.mark.parametrize("tick", [None, 0.05])
def test_plants_that_are_physically_coupled(tick):
    """Four generators on lines that are not the links, one of them heavier. They rest at equal angles."""
    lines, mass, K = [[1, 3, 2.0], [2, 4, 1.0], [3, 4, 0.5]], np.array([1, 1, 2, 1.0]), np.array([[1.0, 2.0]])
    plant = {
        "kind": "equations",
        "states": ["theta", "omega"],
        "inputs": ["u"],
        "dynamics": ["omega", "(flow + u - 0.5 * omega) / mass"],
        "parameters": {"mass": mass.tolist()},
    }
    scenario = network(
        CHAIN,
        plant,
        K.tolist(),
        coupling={"edges": lines, "terms": {"flow": "weight * sin(other.theta - theta)"}},
        leader={"trajectory": ["0", "0"]},
        simulation={"sample_time": tick} if tick else {},
    )
    stiffness = np.zeros((4, 4))
    for i, j, weight in lines:
        stiffness[np.ix_([i - 1, j - 1], [i - 1, j - 1])] += weight * np.array([[1, -1], [-1, 1]])
    B = np.kron(np.diag(1 / mass), [[0], [1]])
    A = np.kron(np.eye(4), [[0, 1], [0, 0]]) - B @ (
        np.kron(stiffness, [[1, 0]]) + np.kron(np.eye(4), [[0, 0.5]])
    )
    open_loop = control.ss(A, B, np.kron(laplacian(scenario), K), 0)
    open_loop = open_loop.sample(tick) if tick else open_loop
    feedback = -open_loop.B @ open_loop.C
    found = fs.margins(scenario)
    assert all(found.exact.values())
    assert pytest.approx(open_loop.A + feedback, abs=1e-10) == fs.linearize(scenario).A
    if tick:
        high = first_loss(
            lambda k: abs(np.linalg.eigvals(open_loop.A + k * feedback)).max() < 1, range(1, 99)
        )
        assert found.gain[1] == pytest.approx(high, rel=1e-4)
    else:
        assert found.delay == pytest.approx(delay_margin(A, feedback), rel=1e-4)


def ring_of(weights, **graph):
    return {"edges": [[i + 1, (i + 1) % 5 + 1, weight] for i, weight in enumerate(weights)], **graph}


@pytest.mark.parametrize(
    ("graph", "leader"),
    [
        (ring_of([1, 2, 1, 1, 3], undirected=True), None),
        (ring_of([1, 2, 1, 1, 3]), None),
        (ring_of([1, -2, 1, -1, 3], undirected=True), None),
        (ring_of([1, -2, 1, 1, 3], undirected=True), None),
        (ring_of([1, -2, 1, -1, 3], pinned=[1]), [1.0]),
        (ring_of([1, 2, 1, 1, 3], pinning=[[1, 0], [0, 0], [2, 1], [0, 0], [0, 1]]), [[0.0], [4.0]]),
    ],
    ids=["no leader", "directed", "two sides", "no two sides", "signed and led", "two leaders"],
)
@pytest.mark.parametrize("order", [1, 2])
def test_several_leaders_or_none_and_negative_weights(graph, leader, order):
    """Each eigenvalue λ but zero gives a loop λ L(s), whose phase margin limits the delay."""
    plant, K = [(INTEGRATOR, [1.0]), (DOUBLE, [1.0, 3.0])][order - 1]
    led = {"leader": {"state": np.repeat(leader, order, axis=-1).tolist()}} if leader else {}
    scenario = fs.Scenario(graph=graph, plant=plant, controller={"kind": "linear", "K": K}, **led)
    delays = []
    for value in (value for value in np.linalg.eigvals(laplacian(scenario)) if abs(value) > 1e-9):

        def loop(omega, value=value):
            return value * np.polyval(K[::-1], 1j * omega) / (1j * omega) ** order

        crossover = brentq(lambda omega: abs(loop(omega)) - 1, 1e-3, 1e3)
        delays.append(np.angle(-loop(crossover)) / crossover)
    found = fs.margins(scenario.set({"simulation.duration": 20}))
    assert found.stable and found.exact["delay"] and found.delay == pytest.approx(min(delays), rel=1e-4)


def test_a_slow_agreement_is_not_taken_for_none():
    pair = {"edges": [[1, 2, 1.0], [2, 3, 1e-4]], "undirected": True}
    found = fs.margins(fs.Scenario(graph=pair, plant=INTEGRATOR, controller={"kind": "linear", "K": 1.0}))
    assert found.stable and found.delay == pytest.approx(math.pi / 4, rel=1e-3)

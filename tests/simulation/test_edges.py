"""Functions and memory on edges, events, and links that differ, against plain rewrites."""

import casadi as ca
import numpy as np
import pytest
from edge_laws import STARTS, AdaptiveEdges, Phases, Triggered, integrators
from networks import EDGES, MODES
from scipy.integrate import solve_ivp
from scipy.stats import ks_2samp

import followsuit as fs

SENDERS, RECEIVERS = (np.array([edge[k] for edge in EDGES]) for k in (0, 1))
WEIGHTS, TICK = np.array([edge[2] for edge in EDGES]), 0.01


def differences(x):
    nodes = np.append(0.5, x)
    return nodes[SENDERS] - nodes[RECEIVERS]


def gathered(values):
    return np.bincount(RECEIVERS, values, 6)[1:]


def solved(rate, start, times, tick):
    """Integrators under a held input take exact Euler steps."""
    if tick is None:
        return solve_ivp(
            lambda t, y: rate(y), times[[0, -1]], start, "DOP853", times, rtol=1e-12, atol=1e-12
        ).y
    states = [np.array(start)]
    for _ in times[1:]:
        states.append(states[-1] + tick * rate(states[-1]))
    return np.transpose(states)


class Custom(fs.Law):
    def __init__(self, control):
        self.function = control

    def control(self, agent):
        return self.function(agent)


@pytest.mark.parametrize("tick", MODES)
def test_a_sine_on_each_edge(tick):
    result = fs.simulate(integrators(Phases(), simulation={"sample_time": tick}))
    truth = solved(lambda x: gathered(WEIGHTS * np.sin(differences(x))), STARTS, result.time, tick)
    np.testing.assert_allclose(result.states[:, 0], truth, atol=2e-8)


@pytest.mark.parametrize("tick", MODES)
def test_a_gain_that_adapts_on_each_edge(tick, tmp_path):
    scenario = integrators(AdaptiveEdges(), simulation={"sample_time": tick})
    result = fs.load_result(fs.simulate(scenario).save(tmp_path / "run.npz"))

    def rate(y):
        return np.append(gathered(y[5:] * differences(y[:5])), differences(y[:5]) ** 2)

    truth = solved(rate, np.append(STARTS, np.full(len(EDGES), 0.1)), result.time, tick)
    np.testing.assert_allclose(result.states[:, 0], truth[:5], atol=1e-7)
    np.testing.assert_allclose(result.edge_signals["gain"][:, 0], truth[5:], atol=1e-7)
    np.testing.assert_array_equal(result.edges, EDGES)


@pytest.mark.parametrize("tick", MODES)
@pytest.mark.parametrize("law", [AdaptiveEdges(), Triggered()])
def test_a_sweep_equals_its_runs_alone(law, tick):
    scenario = integrators(law, agents={}, simulation={"sample_time": tick, "tolerance": 1e-6})
    runs = fs.sweep(scenario, runs=8)
    for run in (0, 5):
        alone = fs.simulate(runs.scenario(run)).metrics
        assert {name: np.sum(value) for name, value in alone.items()}.items() <= {
            name: runs.totals(name)[run] for name in runs.metrics
        }.items()


@pytest.mark.parametrize("links", [None, {"expiry": 9.0}])
def test_extremes_two_channels_and_a_second_round(links):
    def control(agent):
        x, square = agent.hear(agent.x), agent.hear(agent.x**2)
        mean = x.sum(x.value) / x.sum(1)
        agent.show("found", [x.min(x.value), x.max(x.value), x.sum(x.value * square.value)])
        agent.show("spread", x.sum((x.value - mean) ** 2))
        return 0

    result = fs.simulate(integrators(Custom(control), links=links))
    for agent in range(1, 6):
        heard = STARTS[SENDERS[(agent == RECEIVERS) & (SENDERS > 0)] - 1]
        expected = [heard.min(), heard.max(), (heard**3).sum(), len(heard) * heard.var()]
        found = np.append(*(result.signals[name][agent - 1, :, 0] for name in ("found", "spread")))
        np.testing.assert_allclose(found, expected, atol=1e-14)


def send_once(loss, random, heartbeat=100, ticks=400):
    """Each event is one broadcast, which each edge may lose. The leader sends at every tick."""
    x, sent, last, messages = STARTS.copy(), STARTS.copy(), np.zeros(5), 0
    held = np.full(len(EDGES), np.nan)
    for tick in range(ticks):
        events = (np.abs(x - sent) > 0.05) | (tick == 0)
        sent, sends = np.where(events, x, sent), events | (tick - last >= heartbeat)
        last, messages = np.where(sends, tick, last), messages + sends.sum()
        arrives = np.append(True, sends)[SENDERS] & (random.random(len(EDGES)) >= loss)
        held = np.where(arrives, np.append(0.5, sent)[SENDERS], held)
        x = x + TICK * gathered(WEIGHTS * np.nan_to_num(held - sent[RECEIVERS - 1]))
    return messages, x


@pytest.mark.parametrize("links", [None, {"loss": 0.0}])
def test_events_match_a_send_once_model(links):
    result = fs.simulate(integrators(Triggered(), links=links, simulation={"sample_time": TICK}))
    messages, x = send_once(0.0, np.random.default_rng(0))
    assert result.metrics["messages"] == messages < 400
    np.testing.assert_allclose(result.states[:, 0, -1], x, atol=1e-12)


@pytest.mark.parametrize("loss", [0.5, 0.9])
def test_a_lost_event_stays_lost(loss):
    scenario = integrators(
        Triggered(),
        links={"loss": loss},
        metrics={"last": {"max": "abs(error_x1) * (t > 3.999)"}},
        simulation={"sample_time": TICK},
    )
    runs, random = fs.sweep(scenario, runs=200, curves=0), np.random.default_rng(1)
    messages, states = zip(*(send_once(loss, random) for _ in range(200)), strict=True)
    assert ks_2samp(runs.metrics["messages"], messages).pvalue > 0.01
    assert ks_2samp(runs.metrics["last"], np.abs(np.array(states) - 0.5).max(axis=1)).pvalue > 0.01


def test_periodic_messages_are_counted_at_the_links_rate():
    scenario = integrators(Phases(), links={"rate": 25.0, "loss": 0.5}, simulation={"sample_time": TICK})
    assert fs.simulate(scenario).metrics["messages"] == 5 * 100


def ages(links, ticks=2000):
    """The age, in ticks, of what agent 1 holds of the leader, 2 of agent 1, and 3 of agent 2."""

    def control(agent):
        edge = agent.hear(agent.t, lambda leader: leader.t)
        agent.show("age", [edge.sum(agent.t - edge.value), edge.sum(edge.age), edge.sum(1)])
        return 0

    settings = {"sample_time": TICK, "duration": ticks * TICK, "record_time": TICK}
    scenario = integrators(
        Custom(control), graph={"kind": "chain", "agents": 3}, agents={}, links=links, simulation=settings
    )
    found = fs.simulate(scenario).signals["age"][..., 100:]
    np.testing.assert_allclose(found[:, 0], found[:, 1], atol=1e-12)
    assert (found[:, 2] == 1).all()
    return np.round(found[:, 0] / TICK)


def test_each_link_has_its_own_delay_rate_and_loss():
    overrides = [
        {"edges": [[0, 1]], "delay": 0.07},
        {"edges": [[1, 2]], "rate": 25.0},
        {"edges": [[2, 3]], "loss": 0.5, "delay": 0.0},
    ]
    first, second, third = ages({"delay": 0.02, "overrides": overrides}, 40_000)
    assert (first == 7).all()
    np.testing.assert_array_equal(second, 2 + (np.arange(100, 40_001) - 2) % 4)
    assert third.min() == 0 and third.mean() == pytest.approx(1.0, abs=0.04)


def test_an_override_that_changes_nothing_changes_nothing():
    links = {"delay": 0.03, "rate": 30.0, "loss": 0.3}
    np.testing.assert_array_equal(ages(links), ages({**links, "overrides": [{"edges": [[1, 2]]}]}))


def test_jitter_delays_each_message_by_an_even_draw():
    found = ages({"delay": 0.02, "jitter": 0.04, "rate": 10.0}, 10_000)
    on_arrival = found[:, 1:][np.diff(found) < 0]
    counts = np.bincount(on_arrival.astype(int)) / len(on_arrival)
    np.testing.assert_allclose(counts, [0, 0, 0.2, 0.2, 0.2, 0.2, 0.2], atol=0.03)


@pytest.mark.parametrize("links", [None, {"delay": 0.5, "loss": 0.9}])
def test_what_is_sensed_passes_no_link(links):
    def control(agent):
        edge = agent.sense("x1")
        return edge.sum(edge.weight * edge.value)

    result = fs.simulate(integrators(Custom(control), links=links))
    tick = links and 0.001
    times = np.linspace(0, 4, 4001) if links else result.time
    truth = solved(lambda x: gathered(WEIGHTS * differences(x)), STARTS, times, tick)
    np.testing.assert_allclose(result.states[:, 0, -1], truth[:, -1], atol=1e-8)


@pytest.mark.parametrize(
    ("control", "words"),
    [
        (lambda agent: agent.hear(agent.x).value, "one edge.*edge.sum"),
        (lambda agent: agent.sense("gap").value, "senses 'gap'"),
        (lambda agent: agent.hear(agent.x, when=agent.error > 0).sum(1), "same tick"),
        (lambda agent: agent.hear(agent.x).rate("gain", 1), "no memory 'gain'"),
        (
            lambda agent: agent.hear(agent.x).sum(agent.sense("x1").value),
            "mixes what is heard, what is sensed",
        ),
    ],
)
def test_mistakes_are_explained(control, words):
    with pytest.raises(fs.ScenarioError, match=words):
        fs.simulate(integrators(Custom(control)))


def test_a_node_cannot_sense_and_an_override_needs_its_edge():
    with pytest.raises(fs.ScenarioError, match=r"senses its neighbours.*agent\.hear"):
        fs.node(integrators(Custom(lambda agent: ca.fmin(0, agent.sense("x1").sum(1)))), 1)
    with pytest.raises(fs.ScenarioError, match=r"links\.overrides\[0\]\.edges.*no edge \[2, 1\]"):
        integrators(Phases(), links={"overrides": [{"edges": [[2, 1]], "loss": 0.1}]})

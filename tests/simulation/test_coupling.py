"""Physical edges, against SciPy."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import followsuit as fs
from followsuit.simulation.ensemble import run_many

AGENTS = 11
RANDOM = np.random.default_rng(3)
EDGES = [[i, j, RANDOM.uniform(0.5, 3)] for i in range(1, AGENTS) for j in range(i + 1, AGENTS + 1)][::3]
W = np.zeros((AGENTS, AGENTS))
for i, j, weight in EDGES:
    W[i - 1, j - 1] = W[j - 1, i - 1] = weight
VOLTS, START = RANDOM.uniform(0.8, 1.2, AGENTS), RANDOM.uniform(-1, 1, (AGENTS, 2))


def swing(**tables):
    given = {
        "graph": {"kind": "chain", "agents": AGENTS},
        "plant": {
            "kind": "equations",
            "states": ["theta", "omega"],
            "inputs": ["u"],
            "dynamics": ["omega", "flow + u"],
            "parameters": {"V": VOLTS},
        },
        "coupling": {"edges": EDGES, "terms": {"flow": "weight * V * other.V * sin(other.theta - theta)"}},
        "leader": {"state": [0, 0]},
        "agents": {"initial": START},
        "controller": {"kind": "linear", "K": [0.5, 1]},
        "simulation": {"duration": 2, "tolerance": 1e-9},
    }
    return fs.Scenario(**given | tables)


def flows(x):
    return (W * np.outer(VOLTS, VOLTS) * np.sin(x[None, :, 0] - x[:, None, 0])).sum(axis=1)


def law(x):
    return -np.diff(x, axis=0, prepend=0) @ [0.5, 1]


def solve(control, start, span, times=None, scale=lambda t: 1):
    def rate(t, y):
        x = y.reshape(-1, 2)
        return np.column_stack([x[:, 1], scale(t) * flows(x) + control(x)]).ravel()

    found = solve_ivp(rate, span, start.ravel(), "DOP853", times, rtol=1e-11, atol=1e-12)
    return found.y.reshape(AGENTS, 2, -1)


def test_continuous_feedback_matches_scipy():
    result = fs.simulate(swing())
    np.testing.assert_allclose(result.states, solve(law, START, (0, 2), result.time), atol=2e-8)


@pytest.mark.parametrize("record_time", [0.25, 0.07])
def test_sampled_feedback_matches_scipy(record_time):
    settings = {"duration": 2, "tolerance": 1e-9, "sample_time": 0.25, "record_time": record_time}
    result = fs.simulate(swing(simulation=settings, metrics={"most": {"max": "abs(flow)"}}))
    x, samples, most = START, [], abs(flows(START)).max()
    for t in np.arange(8) * 0.25:
        inside = result.time[(result.time > t - 1e-9) & (result.time < t + 0.25 - 1e-9)].clip(t)
        found = solve(lambda _, u=law(x): u, x, (t, t + 0.25), [*inside, t + 0.25])  # noqa: B008
        x, samples = found[..., -1], [*samples, found[..., :-1]]
        most = max(most, abs(flows(x)).max())
    np.testing.assert_allclose(result.states, np.dstack([*samples, x]), atol=2e-8)
    assert result.metrics["most"] == pytest.approx(most, rel=1e-7)


def test_a_brief_fault_on_the_lines_is_not_stepped_over():
    term = "weight * (1 - (1.3 < t < 1.302)) * V * other.V * sin(other.theta - theta)"
    result, x = fs.simulate(swing().set({"coupling.terms.flow": term})), START
    for span, scale in ((0, 1.3), 1), ((1.3, 1.302), 0), ((1.302, 2), 1):
        x = solve(law, x, span, scale=lambda _, scale=scale: scale)[..., -1]
    np.testing.assert_allclose(result.states[..., -1], x, atol=1e-7)


def test_flows_balance_whatever_the_links_do():
    links = {"rate": 20, "delay": 0.1, "loss": 0.6}
    result = fs.simulate(swing(links=links, simulation={"duration": 2, "sample_time": 0.01}))
    pushed = np.cumsum(result.inputs[:, 0].sum(axis=0))[:-1] * 0.01
    np.testing.assert_allclose(result.states[:, 1, 1:].sum(axis=0), START[:, 1].sum() + pushed, atol=1e-13)


def test_runs_side_by_side_equal_runs_alone():
    base = swing(simulation={"duration": 1, "sample_time": 0.25, "record_time": 0.07})
    scenarios = [base.set({"coupling.edges": [[i, j, k * w] for i, j, w in EDGES[k:]]}) for k in range(1, 9)]
    for scenario, record in zip(scenarios, run_many([each.system for each in scenarios]), strict=True):
        np.testing.assert_array_equal(record.states, fs.simulate(scenario).states)


def test_unlike_plants_are_coupled_and_a_function_finds_the_term_in_p():
    def mass(t, x, u, p):
        return [x[1], p["pull"] + u[0]]

    second = {"kind": "linear", "A": [[0, 1], [0, 0]], "B": [0, 1], "disturbance": ["0", "pull / 3"]}
    scenario = fs.Scenario(
        graph={"kind": "chain", "agents": 2},
        plant=mass,
        coupling={"edges": [[1, 2, 3.0]], "terms": {"pull": "weight * (other.x1 - x1)"}},
        leader={"state": [0, 0]},
        agents={"initial": [[1, 0], [0, 0]], "overrides": [{"agents": [2], "plant": second}]},
    )
    result = fs.simulate(scenario)
    np.testing.assert_allclose(result.states[0, 0] - result.states[1, 0], np.cos(2 * result.time), atol=2e-5)


def test_a_symmetric_file_gives_each_edge_once(tmp_path):
    np.savetxt(tmp_path / "lines.csv", W, delimiter=",")
    listed = swing()
    read = listed.replace(coupling={"file": tmp_path / "lines.csv", "terms": listed.get("coupling.terms")})
    assert sorted(read.system.coupling.graph.edges()) == sorted(listed.system.coupling.graph.edges())


def test_a_blow_up_names_its_agent():
    changes = {"plant.dynamics": ["omega", "flow + u + (V > 2) * omega^3"], "plant.parameters.V[4]": 3}
    changes |= {"agents.initial[4]": [0, 5], "simulation.sample_time": 0.25}
    with pytest.raises(fs.DivergenceError, match="Agent 5"):
        fs.simulate(swing().set(changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"coupling.terms.flow": "other.thta - theta"}, r"coupling.terms.flow.*other.thta.*other.theta"),
        ({"coupling.terms.flow": "other.u"}, "cannot use 'other.u'.*make a state"),
        ({"coupling.terms.flow": "theta"}, "No term uses `other`"),
        ({"coupling.terms.spare": "other.omega"}, "coupling.terms.spare.*No plant uses"),
        ({"coupling.terms.V": "other.omega"}, "has the name 'V' already"),
        ({"coupling.edges": [[0, 1]]}, r"coupling.edges.*\[0, 1\] has no such agent"),
        ({"coupling.edges": [[1, 2], [2, 3], [2, 1]]}, "1 and 2 are joined twice"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(fs.ScenarioError, match=message):
        swing().set(changes).check()

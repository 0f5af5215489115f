import numpy as np
import pytest
from scipy.integrate import solve_ivp
from typer.testing import CliRunner

import followsuit as fs
from followsuit.cli.app import build_app

EDGES = [[0, 3, 1.5], [1, 2, 0.5], [2, 3, 1], [3, 4, 2], [4, 5, 1], [5, 1, 1], [2, 4, 0.7]]
B = [1.0, 1.5, -0.2, 0.3, -0.9]


def plain_rewrite(scenario, translations, weights, probing):
    """Equations (24) and (25), agent by agent. Gives the final states and weights."""
    R, R_neighbour, a = 0.5, 0.3, 0.8
    inputs = [(z, d) for z in range(2) for d in translations[z]]

    def rate(t, flat):
        x, theta = flat[:12].reshape(6, 2), flat[12:].reshape(5, -1)
        rates = np.c_[x[:, 1] - x[:, 0] ** 2 * x[:, 1], -(x[:, 0] + x[:, 1]) * (1 - x[:, 0]) ** 2]
        heard = {i: [(j, w) for j, k, w in EDGES if k == i] for i in range(1, 6)}
        e, u, slopes, learning = {}, {0: 0.0}, {}, []
        for i in heard:
            e[i], g = sum(w * (x[i] - x[j]) for j, w in heard[i]), np.array([0, B[i - 1] * x[i, 1] ** 2])
            slopes[i] = np.transpose([np.eye(2)[z] / np.cosh(e[i][z] - d) ** 2 for z, d in inputs])
            u[i] = -0.5 / R * sum(w for _, w in heard[i]) * g @ slopes[i] @ theta[i - 1] + probing(t)[i - 1]
            rates[i] += g * u[i]
        for i in heard:
            sigma = slopes[i].T @ sum(w * (rates[i] - rates[j]) for j, w in heard[i])
            r = e[i] @ e[i] + R * u[i] ** 2 + sum(R_neighbour * u[j] ** 2 for j, _ in heard[i])
            learning.append(-a * sigma * (sigma @ theta[i - 1] + r))
        return np.r_[rates.ravel(), np.ravel(learning)]

    start = np.r_[0.1, -0.2, scenario.system.initial.ravel(), weights.ravel()]
    end = solve_ivp(rate, (0, 3), start, rtol=1e-10, atol=1e-12).y[:, -1]
    return end[2:12].reshape(5, 2), end[12:].reshape(5, -1)


@pytest.mark.parametrize(
    ("translations", "probing"), [(None, None), ([[-0.5, 0.5], [0.2]], {"amplitude": 2, "until": 2})]
)
def test_it_matches_a_plain_rewrite(translations, probing):
    weights = np.random.default_rng(0).normal(size=(5, 3 if translations else 2))
    options = {
        "learning_rate": 0.8,
        "initial_weights": weights,
        "translations": translations,
        "probing": probing,
    }
    scenario = fs.load("published-game").replace(
        graph=EDGES,
        cost={"R": 0.5, "R_neighbour": 0.3},
        controller={"kind": "fadp-published", **options},
        simulation={"duration": 3, "tolerance": 1e-10},
    )
    group = scenario.system.groups[0]
    p = group.law.parameters(scenario.system.design(group))

    def signal(t):
        if not probing or t >= 2:
            return np.zeros(5)
        return 2 * np.sin(p["probing_frequencies"].values * t + p["probing_phases"].values).mean(axis=(1, 2))

    states, learned = plain_rewrite(scenario, translations or [[0], [0]], weights, signal)
    result = fs.simulate(scenario)
    np.testing.assert_allclose(result.states[..., -1], states, atol=1e-7)
    np.testing.assert_allclose(result.signals["weights"][..., -1], learned, atol=1e-7)
    assert np.abs(learned - weights).max() > 0.1


def test_the_papers_example_reaches_consensus_and_so_does_zero_input():
    scenario = fs.load("published-game")
    law, idle = fs.simulate(scenario).metrics, fs.simulate(scenario.replace(controller="none")).metrics
    assert law["settling_time"] < 15 and idle["settling_time"] < 15
    assert law["cost"].sum() == pytest.approx(idle["cost"].sum(), rel=1e-3)


def test_probing_on_a_two_cycle_repeats_exactly_and_ends():
    changes = {"controller.probing": {"amplitude": 0.5, "until": 4}, "controller.learning_rate": 0}
    scenario = fs.load("published-game", changes | {"graph.edges": [*EDGES, [2, 1, 1]]})
    first, again, other = (fs.simulate(scenario.set({"simulation.seed": seed})) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.states, again.states)
    assert not np.array_equal(first.inputs, other.inputs)
    assert 0.1 < np.abs(first.inputs).max() <= 0.5
    assert not first.inputs[..., first.time > 4].any()


def test_the_two_step_experiment():
    found = fs.learn_and_replay(fs.load("published-game"))
    late = found.learning.signals["weights"][..., found.learning.time >= found.stopped_at]
    assert np.abs(late - found.weights[..., None]).max() <= 1e-3 * np.abs(found.weights).max()
    assert np.abs(found.weights).max() > 0.01 and 0 < found.stopped_at < 24
    assert (found.replay.signals["weights"] == found.weights[..., None]).all()
    assert found.replay.metrics["settling_time"] < 15


def test_weights_that_never_stop_are_a_failure():
    changes = {"plant.dynamics": ["x2", "-x1 - x2 + b * u"], "controller.probing": {"amplitude": 1}}
    with pytest.raises(fs.LearningError, match="still moving"):
        fs.learn_and_replay(fs.load("published-game", changes | {"simulation.duration": 2}))


def test_the_replay_command(tmp_path):
    def status(*words):
        return (
            CliRunner()
            .invoke(build_app(), ["replay", *words, "--no-report", "--out", str(tmp_path)])
            .exit_code
        )

    assert status("published-game") == 0
    assert fs.load_result(tmp_path / "replay.npz").scenario.get("controller.learning_rate") == 0
    assert status("van-der-pol") == 2


@pytest.mark.parametrize(
    ("key", "value"),
    [("initial_weights", [1, 2, 3]), ("initial_weights", [[1, 2], [3]]), ("translations", [[0.0]])],
)
def test_options_of_the_wrong_shape_are_refused(key, value):
    with pytest.raises(fs.ScenarioError, match=f"controller.{key}"):
        fs.simulate(fs.load("published-game", {f"controller.{key}": value}))

"""Fuzzy models of plants that are not arms, against logs and rates that SciPy and NumPy give."""

import json
from functools import cache

import casadi as ca
import numpy as np
import pytest
from plant_logs import CASES, GAINS, log_of, logs_of, scenario_of
from scipy.integrate import solve_ivp
from typer.testing import CliRunner

import followsuit as fs
from followsuit.cli.app import build_app

OSCILLATOR, DUFFING, AGENTS = CASES["van-der-pol"], CASES["duffing"], 2


@cache
def logs(name="van-der-pol"):
    return logs_of(CASES[name], AGENTS)


@cache
def fitted(name="van-der-pol"):
    return fs.identify(scenario_of(CASES[name], AGENTS), logs(name))


def miss(found, case, agent):
    """The worst relative error of a rate, on a gentler motion that is not in the logs."""
    x = log_of(case, seed=99, seconds=15, noise=0, amplitude=0.6 * case.amplitude)[1][:, ::10]
    u = np.random.default_rng(0).normal(size=(case.inputs, x.shape[1]))
    true = np.array(case.rate(x, u, GAINS[agent - 1]))
    return np.max(np.linalg.norm(found.rate(x, u, agent) - true, axis=1) / np.linalg.norm(true, axis=1))


@pytest.mark.parametrize("name", CASES)
def test_noisy_logs_give_each_agents_rates_with_no_equations(name):
    found = fitted(name)
    assert miss(found, CASES[name], 2) < 0.02
    assert (found.error() < 0.1 * found.error("nominal")).all() and not found.warnings
    visited = np.hstack([states for _, states, _ in logs(name)])
    assert found.region == pytest.approx(np.c_[visited.min(axis=1), visited.max(axis=1)], rel=0.1)


@pytest.mark.parametrize(
    ("model", "bound"),
    [
        ({"parameters": {"b": 3.0}}, 1e-3),
        ({"dynamics": ["-3 * x2 + x1^3", "5 * sin(9 * x1) + exp(x2) - u1^2"]}, 0.01),
        ({"dynamics": ["sqrt(x1)", "log(x2)"]}, 0.01),
        ({"A": [[0, 1], [-1, 0]], "B": [0, 1]}, 0.01),
        ({"without": ["dynamics"]}, 0.01),
    ],
)
def test_known_equations_help_and_wrong_ones_do_no_harm(model, bound):
    scenario = scenario_of(OSCILLATOR, AGENTS, model)
    found = fs.identify(scenario, logs())
    assert miss(found, OSCILLATOR, 2) < bound
    scenario.set({"plant.model": found.table()}).check()


def test_the_fit_never_sees_the_true_equations():
    other = scenario_of(OSCILLATOR, AGENTS).set({"plant.dynamics": ["x1", "u1"]})
    assert fs.identify(other, logs()).table() == fitted().table()


def test_held_out_data_are_not_fitted():
    time, states, inputs = logs()[0]
    held = ((time // 2.5) % 4 == 2) & (abs(time % 2.5 - 1.25) < 0.9)
    found = fs.identify(scenario_of(OSCILLATOR, 1), (time, states, inputs + 0.4 * held))
    assert found.error()[1] == pytest.approx(0.4 * np.sqrt(0.9 / 1.25), rel=0.15)


def test_an_input_that_the_logs_lack_is_warned_of():
    pushed = DUFFING._replace(rate=lambda x, u, b: DUFFING.rate(x, [u[0] + 0.5 * u[1]], b), inputs=2)
    time, states, inputs = log_of(pushed)
    assert (
        "every state and input" in fs.identify(scenario_of(DUFFING, 1), (time, states, inputs[0])).warnings[0]
    )


def test_the_model_file_is_a_plant_that_moves_as_the_true_one(tmp_path):
    starts = [[1.0, 0.5], [-0.5, 1.0]]
    changes = {"plant.model": None, "plant.dynamics": None, "controller": {"kind": "none"}}
    scenario = scenario_of(OSCILLATOR, AGENTS, agents={"initial": starts}, simulation={"duration": 5.0})
    true = solve_ivp(lambda t, x: OSCILLATOR.rate(x, [0], 1), (0, 5), starts[1], rtol=1e-9).y[:, -1]
    for model in (fitted().table(), fitted().save(tmp_path / "model.json")):
        saved = scenario.set(changes | {"plant.identified": model}).save(tmp_path / "copy.toml")
        assert fs.simulate(fs.load(saved)).states[1, :, -1] == pytest.approx(true, abs=0.03)


def test_other_equations_replace_an_identified_plant_as_the_model():
    scenario = scenario_of(OSCILLATOR, AGENTS).set({"plant.identified": fitted().table()})
    assert scenario.system.groups[0].plant.plausible() and not scenario.system.groups[0].model.plausible()


def test_a_leader_at_an_unstable_rest_stays_there_in_the_model():
    name = "inverted pendulums"
    scenario = scenario_of(CASES[name], AGENTS).set({"plant.model": fitted(name).table()})
    assert not scenario.system.believed.leader.states(np.array([0.0, 60.0])).any()


def test_plausible_models_scatter_as_fits_to_other_noise_do():
    time, states, inputs = log_of(DUFFING, noise=0)
    scenario, gains = scenario_of(DUFFING, 1), []
    for seed in range(12):
        noise = 0.03 * np.random.default_rng(seed).normal(size=states.shape)
        found = fs.identify(scenario, (time, states + noise, inputs), window=0.4)
        gains.append(found.rate([0, 0], [1])[1, 0] - found.rate([0, 0], [0])[1, 0])
    (part,) = found.table()["plants"]
    drawn = np.array(part["draws"])[:, 0, [entry[1] for entry in part["entries"]].index(1)]
    assert 0.4 < drawn.std() / np.std(gains) < 4


def test_angles_wrap_and_kinds_of_agent_are_fitted_apart():
    class Sines(fs.Law):
        def control(self, agent):
            paces = np.outer([1.0, 1.31], np.geomspace(0.4, 6, 6))[: len(agent.plant.inputs)]
            return [sum(ca.sin(pace * agent.t + pace**2) for pace in row) for row in paces.tolist()]

    cart = {"states": ["x", "y"], "inputs": ["vx", "vy"], "dynamics": ["2 * vx", "vy - sin(x)"], "angles": []}
    plant = {
        "kind": "equations",
        "states": ["x", "y", "heading"],
        "inputs": ["speed", "turn"],
        "dynamics": ["speed * cos(heading)", "speed * sin(heading)", "turn + 1"],
        "outputs": {"x": "x", "y": "y"},
        "angles": ["heading"],
        "model": {"without": ["dynamics"]},
    }
    scenario = fs.Scenario(
        graph={"kind": "chain", "agents": 2},
        plant=plant,
        leader={"trajectory": ["t", "0"]},
        agents={"overrides": [{"agents": [2], "plant": cart}]},
        controller=Sines(),
        simulation={"duration": 30.0, "record_time": 0.02},
    )
    result = fs.simulate(scenario)
    wrapped = np.vstack([result.states[0, :2], np.angle(np.exp(1j * result.states[0, 2]))])
    found = fs.identify(scenario, [(result.time, wrapped, result.inputs[0]), result])
    assert found.rate([0, 0, 100], [2, 3]).ravel() == pytest.approx(
        [2 * np.cos(100), 2 * np.sin(100), 4], 0.01
    )
    x = result.states[1, 0].mean()
    assert found.rate([x, 0], [1, 3], agent=2).ravel() == pytest.approx([2, 3 - np.sin(x)], 0.01)
    again = fs.simulate(scenario.set({"plant.identified": found.table()}))
    assert again.states[..., 250] == pytest.approx(result.states[..., 250], abs=0.02)


@pytest.mark.parametrize(
    ("case", "amplitude", "words"),
    [
        (OSCILLATOR, 0, "the input u1 never changes"),
        (OSCILLATOR, 0.003, "the effect of the input u1 is"),
        (DUFFING._replace(feedback=lambda x: -(x[0] ** 3)), 0, "pure feedback"),
        (DUFFING._replace(rate=lambda x, u, b: -20 * x + u), 0.01, "its noise is"),
        (DUFFING._replace(rate=lambda x, u, b: -20 * x + u), 5, "x1 and x2 only move together"),
    ],
)
def test_logs_that_excite_too_little_are_refused_with_the_reason(case, amplitude, words):
    time, states, inputs = log_of(case, amplitude=amplitude)
    with pytest.raises(fs.ScenarioError, match=f"too little excitation.*{words}"):
        fs.identify(scenario_of(case, 1), (time[100:], states[:, 100:], inputs[:, 100:]))


def write(path, header, *columns):
    np.savetxt(path, np.vstack(columns).T, delimiter=",", header=header, comments="")
    return path


def test_files_and_arrays_give_the_same_fit(tmp_path):
    scenario, (first, second) = scenario_of(OSCILLATOR, AGENTS), logs()
    both = np.hstack([np.vstack([*log, np.full(3000, i)]) for i, log in enumerate(logs(), 1)])
    for given in (
        write(tmp_path / "both.csv", "t,x1,x2,u1,agent", both),
        [
            write(
                tmp_path / "a.csv",
                "u1,X2 (mm),note,Time (ms),x1",
                first[2],
                1e3 * first[1][1],
                first[0],
                1e3 * first[0],
                first[1][0],
            ),
            write(tmp_path / "b.csv", "", *second),
        ],
        (first[0], np.array([first[1], second[1]]), np.array([first[2], second[2]])),
    ):
        assert fs.identify(scenario, given).error() == pytest.approx(fitted().error(), rel=0.05)


def test_one_log_serves_every_agent_and_a_jump_is_left_out():
    time, states, inputs = logs()[1]
    found = fs.identify(
        scenario_of(OSCILLATOR, AGENTS), (time, states + 5 * (time == time[900]), inputs[0]), agent=2
    )
    assert (
        miss(found, OSCILLATOR, 2) < 0.02 and (found.rate([1, 1], [1], 1) == found.rate([1, 1], [1], 2)).all()
    )
    assert "jump" in found.notes[0] and "no log of agent 1" in found.notes[1]


def test_logs_that_do_not_fit_the_scenario_are_refused(tmp_path):
    time, states, inputs = log = logs()[0]
    for given, words in (
        ([log] * 3, "3 logs for 2 agents"),
        ([None, None], "none for agents 1 and 2"),
        ((time, states.T, inputs.T), r"\(2, time\)"),
        (3.5, "not a log"),
        (write(tmp_path / "a.csv", "t,x2,x1,force", *log), "which holds u1"),
        (write(tmp_path / "b.csv", "t,x1,x2,u1,agent", *log, 0 * time), "agent 0"),
    ):
        with pytest.raises(fs.ScenarioError, match=words):
            fs.identify(scenario_of(OSCILLATOR, AGENTS), given)


def test_a_damaged_or_foreign_model_is_refused():
    table, scenario = fitted().table(), scenario_of(OSCILLATOR, AGENTS)
    (part,) = table["plants"]
    broken = [{key: value} for key in part for value in (None, [[1e400]], "x") if key != "angles"]
    for change in [*broken, {"entries": [[9, 0, 0]] * len(part["entries"])}]:
        with pytest.raises(fs.ScenarioError, match=r"plant\.model.*(damaged|signals)"):
            scenario.set({"plant.model": table | {"plants": [part | change]}})
    for other, words in (
        (scenario_of(OSCILLATOR, 3), "2 agents that differ"),
        (fs.load("platoon"), "signals"),
    ):
        with pytest.raises(fs.ScenarioError, match=words):
            other.set({"plant.model": table})


def test_the_command_takes_a_log_for_each_agent(tmp_path):
    scenario = scenario_of(OSCILLATOR, AGENTS).save(tmp_path / "ring.toml")
    files = [write(tmp_path / f"{i}.csv", "time,x1,x2,u1", *log) for i, log in enumerate(logs())]
    done = CliRunner().invoke(
        build_app(), [*map(str, ["identify", scenario, *files, "--json", "--out", tmp_path / "fit"])]
    )
    assert json.loads(done.stdout)["held_out_error"]["identified"] == pytest.approx(fitted().error())
    assert "Rate of x2" in (tmp_path / "fit" / "report.html").read_text(encoding="utf-8")
    fs.load(scenario).set({"plant.model": tmp_path / "fit" / "model.json"}).check()


def test_inputs_that_matter_only_together_are_found():
    rotors = DUFFING._replace(rate=lambda x, u, b: [x[1], -x[0] - x[1] + 10 * (u[0] - u[1])], inputs=2)
    time, states, (common, apart) = log_of(
        rotors._replace(rate=lambda x, u, b: rotors.rate(x, [0.1 * u[1], 0], b))
    )
    found = fs.identify(scenario_of(rotors, 1), (time, states, [5 + common + 0.1 * apart, 5 + common]))
    assert found.rate([0, 0], [5.1, 5]).ravel() == pytest.approx([0, 1], abs=0.01) and not found.warnings

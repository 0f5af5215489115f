"""Saved policies, refusals, and the commands."""

import json

import numpy as np
import pytest
from games.problems import equations, quadratic_value
from typer.testing import CliRunner

import followsuit as fs
from followsuit.cli.app import build_app


@pytest.fixture(scope="module")
def learned():
    scenario = quadratic_value()[0]
    return scenario, fs.learn(scenario)


@pytest.fixture
def saved(learned, tmp_path):
    return learned[1].save(tmp_path / "policy.json")


def test_a_saved_policy_is_the_same_policy(learned, saved):
    scenario, policy = learned
    x = np.random.default_rng(0).normal(size=(2, 50))
    again = fs.load_policy(saved, scenario)
    np.testing.assert_array_equal(again.control(1, x, x), policy.control(1, x, x))
    assert again.training == policy.training
    from_file = fs.simulate(scenario.set({"controller.file": saved}))
    np.testing.assert_array_equal(from_file.states, fs.simulate(scenario).states)


@pytest.mark.parametrize(
    ("change", "what"),
    [
        ({"cost.R": 2}, "cost"),
        ({"graph.edges": [[0, 1, 2]]}, "graph"),
        ({"plant.dynamics[0]": "x2 - 2 * x1"}, "plant"),
    ],
)
def test_a_policy_for_another_problem_is_refused_unless_allowed(learned, saved, change, what):
    other = learned[0].set({"controller.file": saved, **change})
    with pytest.raises(fs.ScenarioError, match=f"for another {what}\\."):
        fs.simulate(other)
    assert fs.simulate(other.set({"controller.strict": False})).metrics["rms_error"] < 0.01


def test_a_policy_of_another_shape_is_always_refused(learned):
    with pytest.raises(fs.ScenarioError, match="for 1 agent with 2 states"):
        fs.verify(fs.load("van-der-pol"), learned[1])


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data.clear(),
        lambda data: data["agents"].clear(),
        lambda data: data["agents"][0]["critic"]["P"].pop(),
        lambda data: data["agents"][0]["critic"]["error_rules"]["weights"].pop(),
        lambda data: data["agents"][0].update(scale=[[float("nan")]]),
        lambda data: data["agents"][0].update(region=3),
        lambda data: data["learned_for"].update(models=[]),
        lambda data: data["learned_for"]["models"][0].update(agents=[2]),
        lambda data: data["learned_for"]["models"][0]["plant"]["operations"].pop(),
        lambda data: data["learned_for"]["models"][0]["plant"]["operations"].append(["call", 0]),
        lambda data: data["learned_for"]["models"][0]["plant"]["operations"].append(["mul", 0]),
        lambda data: data["learned_for"]["models"][0]["plant"]["operations"].append(["input", 99]),
        lambda data: data["learned_for"]["models"][0]["plant"].update(numbers=[[1], [2]]),
        lambda data: data["training"].update(chosen=9),
    ],
)
def test_a_damaged_file_is_named(learned, saved, damage):
    data = json.loads(saved.read_text())
    damage(data)
    saved.write_text(json.dumps(data))
    with pytest.raises(fs.ScenarioError, match=r"policy\.json: This is not a policy file"):
        fs.load_policy(saved, learned[0])


def test_a_newer_file_asks_for_an_upgrade(learned, saved):
    saved.write_text(saved.read_text().replace('"version": 2', '"version": 3'))
    with pytest.raises(fs.ScenarioError, match="version 3"):
        fs.load_policy(saved, learned[0])


@pytest.mark.parametrize(
    ("dynamics", "tables", "message"),
    [
        (["x2", "tanh(u)"], {}, "rate of x2 is not affine"),
        (["x2", "u + sign(u)"], {}, "not affine"),
        (["x2", "u"], {"cost": {"Q": [1, -1]}}, "indefinite"),
        (
            ["-x1", "u"],
            {"agents": {"offsets": [[1, 0]]}},
            "No input keeps x1 of agent 1 on target",
        ),
        (["x2", "log(x1 + 0.5) - log(0.5) + u"], {}, "not finite everywhere"),
        (["1 + x1^2", "u"], {}, "leader grows without bound"),
        (["x2", "u"], {"controller": {"kind": "fadp", "start": {"P": [[1]]}}}, "2 by 2"),
        (["x2", "u"], {"controller": {"kind": "fadp", "probing": {"amplitude": 1}}}, "Only online"),
    ],
)
def test_problems_without_an_answer_are_refused(dynamics, tables, message):
    with pytest.raises(fs.ScenarioError, match=message):
        fs.learn(equations(dynamics, **tables))


def test_a_law_with_memory_cannot_be_verified():
    class Integral(fs.Law):
        def control(self, agent):
            total = agent.memory("total")
            agent.rate("total", agent.error[0])
            return -total - agent.error[1]

    with pytest.raises(fs.ScenarioError, match="static feedback"):
        fs.verify(equations(["x2", "u"], controller=Integral()))


def test_learn_then_verify_from_the_command_line(learned, tmp_path):
    source, out = learned[0].save(tmp_path / "one.toml"), tmp_path / "out"

    def command(*words):
        done = CliRunner().invoke(build_app(), [*map(str, words), str(source), "--out", str(out), "--json"])
        return done.exit_code, json.loads(done.stdout)

    status, data = command("learn", "--rules")
    assert status == 0 and data["method"] == "policy iteration"
    status, data = command(
        "verify", "--policy", out / "policy.json", "--ideal", "[[0.5, 0], [0, 1]]", "--starts", 8
    )
    assert status == 0 and data["nash_gap"][0] < 1e-3 and data["bounds"]["weight_error"][0] < 1e-3
    page = (out / "verification.html").read_text()
    assert all(words in page for words in ("lower bound", "Relative HJ residual", "Rules of agent 1"))
    assert command("learn", "--set", "controller.start.gain=0")[0] == 1
    assert command("verify", "--agent", 2)[0] == 2

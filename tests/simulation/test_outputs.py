"""Outputs, angles, leaders with their own motion, and what acts on a plant from outside."""

import casadi as ca
import numpy as np
import pytest
from networks import MODES
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import followsuit as fs
from followsuit import examples
from followsuit.laws.relay import relay
from followsuit.report.html import write_report


def equations(states, dynamics, inputs="u", **keys):
    return {
        "kind": "equations",
        "states": states.split(),
        "inputs": inputs.split(),
        "dynamics": dynamics,
        **keys,
    }


def mixed(**tables):
    """First-, second- and third-order agents on a chain. The third one's output is not a state."""
    second = equations("p v", ["v", "u - 2 * v"])
    third = equations("z w a", ["w", "a", "u - 3 * a - 3 * w"], outputs={"position": "2 * z"})
    overrides = [{"agents": [2], "plant": second}, {"agents": [3], "plant": third}]
    usual = {
        "leader": {
            "states": ["r", "s"],
            "dynamics": ["s", "-r"],
            "outputs": {"position": "r"},
            "state": [1, 0],
        },
        "agents": {"initial": [[0], [1, -1], [0.5, 0, 1]], "offsets": [1, 2, 3], "overrides": overrides},
        "controller": {"kind": "linear", "K": 0.7},
        "cost": {"Q": 3.0},
        "simulation": {"duration": 5.0, "tolerance": 1e-9},
    }
    plant = equations("p", ["u"], outputs={"position": "p"})
    return fs.Scenario(graph={"kind": "chain", "agents": 3}, plant=plant, **usual | tables)


def test_agents_of_mixed_order_match_scipy(tmp_path):
    def errors(t, y):
        return np.diff([np.cos(t), y[0] - 1, y[1] - 2, 2 * y[3] - 3])

    def rate(t, y):
        u = -0.7 * errors(t, y)
        cost = 3 * errors(t, y) ** 2 + u**2
        return [u[0], y[2], u[1] - 2 * y[2], y[4], y[5], u[2] - 3 * y[5] - 3 * y[4], *cost]

    result = fs.load_result(fs.simulate(mixed()).save(tmp_path / "run.npz"))
    t = result.time
    y = solve_ivp(rate, (0, 5), [0, 1, -1, 0.5, 0, 1, 0, 0, 0], t_eval=t, rtol=1e-11, atol=1e-11).y
    none = 0 * t
    np.testing.assert_allclose(result.states, [[y[0], none, none], [y[1], y[2], none], y[3:6]], atol=1e-7)
    np.testing.assert_allclose(result.outputs[:, 0], [y[0], y[1], 2 * y[3]], atol=1e-7)
    np.testing.assert_allclose(result.local_errors[:, 0].T, [*map(errors, t, y.T)], atol=1e-7)
    np.testing.assert_allclose(result.metrics["cost"], y[6:, -1], rtol=1e-6)
    late = result.tracking_errors[..., t >= 10 / 3]
    assert result.metrics["rms_error"] == pytest.approx(np.sqrt(np.mean(late**2)), rel=1e-2)
    assert (result.output_labels, result.state_labels) == (["position"], ["p/z", "v/w", "a"])
    assert {"position", "leader_position", "e_position"} <= set(result.to_pandas())
    assert write_report(result, tmp_path / "report.html")


def test_drawn_starts_surround_the_states_that_give_the_outputs():
    result = fs.simulate(mixed().set({"agents.initial": None, "agents.spread": 0.0}))
    np.testing.assert_allclose(result.tracking_errors[..., 0], 0, atol=1e-9)


def test_arms_may_differ_in_their_joints():
    seven = {"kind": "urdf", "file": str(examples.paths()["carry"].with_name("seven-joint.urdf"))}
    overrides = [{"agents": [2], "plant": seven, "controller": {"K": [[1.0, 0.0]] * 7}}]
    scenario = fs.Scenario(
        graph={"kind": "chain", "agents": 2},
        plant={"kind": "two-link", "gravity": 0.0, "outputs": {"x": "tool_x", "y": "tool_y"}},
        leader={"trajectory": ["0.4", "0.2"]},
        agents={"spread": 0.0, "overrides": overrides},
        controller={"kind": "linear", "K": 1.0},
        simulation={"duration": 0.2},
    )
    result = fs.simulate(scenario)
    q1, q2 = result.states[0, :2]
    tool = [np.cos(q1) + np.cos(q1 + q2), np.sin(q1) + np.sin(q1 + q2)]
    np.testing.assert_allclose(result.outputs[0], tool, atol=1e-12)
    np.testing.assert_allclose(result.outputs[1, :, 0], [0.4, 0.2], atol=1e-9)
    assert result.states.shape[:2] == (2, 14)


@pytest.mark.parametrize("tick", MODES)
def test_an_angle_goes_the_short_way_round(tick):
    scenario = fs.Scenario(
        graph={"kind": "chain", "agents": 2},
        plant=equations("heading", ["u"], angles=["heading"]),
        leader={"state": [3.0]},
        agents={"initial": [-3.0, 3.0 + 4 * np.pi]},
        controller={"kind": "linear", "K": 2.0},
        simulation={"duration": 12.0, "sample_time": tick},
    )
    result = fs.simulate(scenario)
    np.testing.assert_allclose(result.states[:, 0, -1], [3 - 2 * np.pi, 3 + 4 * np.pi], atol=1e-5)
    np.testing.assert_allclose(result.local_errors[:, 0, 0], [2 * np.pi - 6, 6 - 2 * np.pi])
    assert np.abs(result.tracking_errors).max() < 0.3 and result.metrics["rms_error"] < 1e-4


class Follow(fs.Law):
    def control(self, agent):
        return relay(agent).velocity - 3 * agent.error


@pytest.mark.parametrize(
    "tables", [{}, {"simulation": {"sample_time": 0.001}}, {"links": {"rate": 100.0, "extrapolate": True}}]
)
def test_a_formation_turns_with_its_leader(tables):
    turning = (
        "{0} * cos(leader.theta) - {1} * sin(leader.theta)",
        "{0} * sin(leader.theta) + {1} * cos(leader.theta)",
    )
    places = [(-1, 1), (-2, 0), (0, -1)]
    scenario = fs.Scenario(
        graph={"kind": "chain", "agents": 3},
        plant=equations("x y", ["vx", "vy"], "vx vy"),
        leader={
            "states": ["x", "y", "theta"],
            "dynamics": ["cos(theta)", "sin(theta)", "0.5"],
            "state": [2, 0, np.pi / 2],
        },
        agents={"offsets": [[text.format(*place) for text in turning] for place in places]},
        controller=Follow(),
        **tables,
    )
    result = fs.simulate(scenario)
    places, turn = np.array(places) @ [1, 1j], np.exp(0.5j * result.time)
    wanted = 2 * turn + 1j * turn * places[:, None]
    errors = result.states[:, 0] + 1j * result.states[:, 1] - wanted
    np.testing.assert_allclose(
        result.tracking_errors[:, 0] + 1j * result.tracking_errors[:, 1], errors, atol=1e-5
    )
    assert np.abs(errors[:, -100:]).max() < (1e-3 if tables else 1e-5)
    assert result.metrics["rms_error"] < (1e-3 if tables else 1e-4)


def one(plant, **tables):
    usual = {"leader": {"state": [0.0]}, "agents": {"initial": [0.0]}, "graph": [(0, 1)]}
    return fs.Scenario(plant=equations("x", ["u - x"], **plant), **usual | tables)


def test_a_leader_follows_its_own_input():
    result = fs.simulate(one({}, leader={"state": [0.0], "input": ["c + 0.5 * x"], "parameters": {"c": 2.0}}))
    np.testing.assert_allclose(result.leader[0], 4 * (1 - np.exp(-result.time / 2)), atol=1e-5)


@pytest.mark.parametrize("tick", MODES)
def test_a_disturbance_is_felt_by_the_agents_alone(tick):
    result = fs.simulate(one({"disturbance": ["2 * step(t - 1)"]}, simulation={"sample_time": tick}))
    np.testing.assert_allclose(
        result.states[0, 0], 2 - 2 * np.exp(-np.maximum(result.time - 1, 0)), atol=1e-5
    )
    assert not result.leader.any() and "saturated_share" not in result.metrics


@pytest.mark.parametrize("tick", MODES)
@pytest.mark.parametrize(("limit", "low"), [(0.5, -0.5), ([0.5], -0.5), ([[-0.25, np.inf]], -0.25)])
def test_inputs_are_clipped_before_they_act_and_are_costed(tick, limit, low):
    tables = {"agents": {"initial": [9.0]}, "controller": {"kind": "linear", "K": 100.0}, "cost": {"Q": 0}}
    result = fs.simulate(
        one({"input_limit": limit}, simulation={"duration": 2, "sample_time": tick}, **tables)
    )
    np.testing.assert_allclose(result.states[0, 0], low + (9 - low) * np.exp(-result.time), atol=1e-5)
    assert (result.inputs == low).all() and result.metrics["saturated_share"] == pytest.approx(1)
    assert result.metrics["cost"] == pytest.approx(2 * low**2)


def test_process_noise_has_its_intensity():
    A, intensity = np.array([[-1.0, 1.0], [0.0, -2.0]]), np.array([0.0, 0.3])
    scenario = fs.Scenario(
        graph={"kind": "star", "agents": 4000},
        plant={"kind": "linear", "A": A, "B": [0, 1], "noise": intensity},
        leader={"state": [0, 0]},
        agents={"spread": 0.0},
        simulation={"duration": 1.0, "sample_time": 0.01},
    )
    result = fs.simulate(scenario)
    loan = expm(np.block([[-A, np.diag(intensity)], [0 * A, A.T]]))
    np.testing.assert_allclose(np.cov(result.states[..., -1].T), loan[2:, 2:].T @ loan[:2, 2:], rtol=0.08)
    assert not result.leader.any()


class Counting(fs.Law):
    def control(self, agent):
        agent.rate("clock", 1 + 0 * agent.memory("clock"))
        agent.show("pair", ca.vertcat(agent.x, 2 * agent.x))
        return -2 * agent.error


@pytest.mark.parametrize("tick", [None, 1e-4])
def test_own_metrics_match_their_closed_forms(tick):
    """x = x(0) exp(-3t) from 1 and from -2, with u = -2x."""
    metrics = {
        "effort": {"integral": "u^2"},
        "late": {"rms": "error_x"},
        "whole": {"rms": "e_x", "over": "run"},
        "level": {"mean": "x - leader.x"},
        "top": {"max": "pair_2"},
        "bottom": {"min": "x - clock * 0"},
        "tail": {"max": "x * t / clock", "over": "window"},
    }
    scenario = one(
        {},
        graph={"kind": "star", "agents": 2},
        agents={"initial": [1.0, -2.0]},
        controller=Counting(),
        metrics=metrics,
        simulation={"duration": 1.5, "sample_time": tick, "record_time": 1.5},
    )
    result, fall = fs.simulate(scenario), np.exp(-3.0)
    expected = {
        "effort": 20 / 6 * (1 - fall**3),
        "late": result.metrics["rms_error"],
        "whole": np.sqrt(2.5 / 9 * (1 - fall**3)),
        "level": -(fall - fall**1.5) / 3,
        "top": 2.0,
        "bottom": -2.0,
        "tail": fall,
    }
    assert {name: result.metrics[name] for name in metrics} == pytest.approx(expected, rel=1e-3)
    assert "integral of u^2" in result.summary().to_markdown()


def test_own_metrics_serve_studies():
    scenario = one(
        {}, agents={}, controller={"kind": "linear", "K": 2.0}, metrics={"effort": {"integral": "u^2"}}
    )
    runs = fs.sweep(scenario, 4, {"K": [1.0, 3.0]}, limits={"effort": 1e-9})
    assert runs.failed.all() and runs.metrics["effort"][1] == fs.simulate(runs.scenario(1)).metrics["effort"]
    assert "effort" in fs.compare(scenario, ["linear", "lqr"]).to_markdown()
    tuned = fs.tune(scenario, {"K": (0.5, 5.0)}, "effort", {}, runs=2, fresh=2, generations=8)
    assert tuned.values["controller.K"] < 0.7


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"metrics.m": {"rms": "posiion"}}, r"metrics\.m.*'posiion' is unknown.*Did you mean 'position'"),
        ({"metrics.m": {"rms": "v + a"}}, "No agent has all"),
        ({"metrics.m": {"rms": "p +"}}, r"metrics\.m\.rms.*missing"),
        ({"metrics.m": {"rms": "p", "max": "p"}}, "Keep only one"),
        ({"metrics.m": {"average": "p"}}, r"metrics\.m\.average.*unknown"),
        ({"metrics.m": "p"}, "how to sum it up"),
        ({"metrics.cost": {"max": "p"}}, "Choose another"),
        ({"plant.outputs.position": "p + u"}, "cannot use u"),
        ({"plant.outputs": {"p": "2 * p"}}, "name of its own"),
        ({"plant.outputs": None, "leader": {"state": [0]}}, r"overrides\[0\]\.plant.*plant\.outputs"),
        ({"plant.angles": ["q"]}, "no state or output 'q'"),
        ({"plant.input_limit": [[1, -1]]}, "no room"),
        ({"plant.input_limit": [1, 2, 3]}, "does not fit 1 input"),
        ({"plant.disturbance": ["1", "2"]}, "2 expressions"),
        ({"plant.noise": [1, 2]}, "2 numbers"),
        ({"leader.outputs": None}, "must give the agents' outputs, position"),
        ({"leader.input": ["1"]}, "Write it into `dynamics`"),
        ({"agents.offsets": ["r", "0", "0"]}, "Did you mean 'leader.r'"),
        ({"agents.initial[1]": [0, 0, 1]}, "row of agent 2 has 3 numbers"),
        ({"cost.Q": [1, 2]}, "each output"),
    ],
)
def test_mistakes_are_explained(changes, words):
    with pytest.raises(fs.ScenarioError, match=words):
        mixed().set(changes).check()

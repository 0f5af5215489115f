"""Formations that need an input to hold them, against closed forms and SciPy."""

import importlib

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import solve_continuous_are, solve_sylvester

import followsuit as fs

CHAIN = {"kind": "chain", "agents": 3}


def equations(states, inputs, dynamics, **keys):
    return {
        "kind": "equations",
        "states": states.split(),
        "inputs": inputs.split(),
        "dynamics": dynamics,
        **keys,
    }


def network(plant, leader, controller="lqr", **tables):
    usual = {"graph": CHAIN, "simulation": {"duration": 30.0}}
    return fs.Scenario(plant=plant, leader=leader, controller=controller, **usual | tables)


def late(result, values):
    return np.asarray(values)[..., result.time > 0.8 * result.time[-1]]


UNICYCLE = equations("x y th", "v w", ["v * cos(th)", "v * sin(th)", "w"], angles=["th"])
NORTH = {"state": [0.0, 0.0, np.pi / 2], "input": ["1", "0.2"]}


@pytest.mark.parametrize("tick", [None, 0.01])
@pytest.mark.parametrize("start", [None, [[0, -1, -1.5], [-1, -2, -1.5], [5, 5, 0], [0, -3, 3]]])
def test_unicycles_keep_offsets_that_turn(tick, start):
    """Behind a leader on a circle, each drives a circle of its own about the same centre."""
    changes = {"leader": NORTH, "simulation.sample_time": tick} | ({"agents.initial": start} if start else {})
    result = fs.simulate(fs.load("unicycles", changes))
    places = np.array([-1, -2 + 1j, -2 - 1j, -3])[:, None] - 5j
    wanted = -5 + places * np.exp(1j * (np.pi / 2 + 0.2 * result.time))
    assert np.abs(late(result, result.states[:, 0] + 1j * result.states[:, 1] - wanted)).max() < 1e-3
    assert np.abs(late(result, np.abs(result.inputs[:, 0]) - 0.2 * np.abs(places))).max() < 1e-3


def test_unicycles_are_in_formation_when_the_leader_comes_to_rest():
    slowing = ["max(0, 1 - t / 15)", "0.2 * max(0, 1 - t / 15)"]
    assert fs.simulate(fs.load("unicycles", {"leader.input": slowing})).metrics["rms_error"] < 0.02


def test_quadrotors_find_their_tilt_and_thrust():
    result = fs.simulate(fs.load("quadrotors"))
    t, masses = result.time, np.array([[1.0], [1.2], [0.8], [1.1]])
    forward, up = -0.75 * np.sin(0.5 * t), 9.81 - np.sin(t)
    assert np.abs(late(result, result.tracking_errors)).max() < 1e-5
    assert np.abs(late(result, result.states[:, 2] + np.arctan2(forward, up))).max() < 1e-5
    assert np.abs(late(result, result.inputs.sum(axis=1) - masses * np.hypot(forward, up))).max() < 1e-4


@pytest.mark.parametrize("name", ["unicycles", "quadrotors"])
def test_the_relay_holds_the_formation_on_late_and_lossy_links(name):
    links = {"rate": 50.0, "delay": 0.03, "loss": 0.2}
    assert fs.simulate(fs.load(name).replace(links=links)).metrics["rms_error"] < 5e-3


def test_a_heavier_quadrotor_sags_by_what_its_gain_gives():
    """In a hover, height is a double integrator whose two thrusts each have the gain √(Q/2R)."""
    hover = fs.load("quadrotors", {"leader.trajectory": ["0", "3"], "plant.parameters.mass": 1.0})
    result = fs.simulate(hover.perturb({"plant.parameters.mass": 1.1}))
    np.testing.assert_allclose(result.states[:, 1, -1], 3 - 0.981 / (2 * np.sqrt(5)), atol=1e-4)


def mixed_orders(controller):
    second, third = equations("p v", "u", ["v", "u - 2 * v"]), equations("p v a", "u", ["v", "a", "u - a"])
    overrides = [{"agents": [2], "plant": second}, {"agents": [3], "plant": third}]
    return network(
        equations("p", "u", ["u"], outputs={"position": "p"}),
        {"states": ["r", "s"], "dynamics": ["s", "-r"], "outputs": {"position": "r"}, "state": [1, 0]},
        controller,
        agents={"offsets": [1, 2, 3], "overrides": overrides},
    )


@pytest.mark.parametrize("controller", ["lqr", "sliding-mode"])
def test_agents_of_three_orders_agree_on_position(controller):
    result = fs.simulate(mixed_orders(controller))
    cos, sin = np.cos(result.time), np.sin(result.time)
    assert np.abs(late(result, result.states[:, 0] - cos - [[1], [2], [3]])).max() < 1e-4
    assert np.abs(late(result, result.inputs[:, 0] - [-sin, -cos - 2 * sin, sin - cos])).max() < 2e-3


@pytest.mark.parametrize("seed", range(4))
def test_the_input_is_that_of_the_regulator_equations(seed):
    """Π S = A Π + B Γ and C Π = F, for plants with zeros on either side of the axis."""
    random, S = np.random.default_rng(seed), np.array([[0, 0.7], [-0.7, 0]])
    A, B, C = (random.normal(size=shape).round(2) for shape in ((3, 3), (3, 1), 3))
    responses = [solve_sylvester(-A, S, B * unit) for unit in np.eye(2)]
    gamma = np.linalg.solve(np.transpose([C @ each for each in responses]), [1, 0])
    Pi, K = np.tensordot(gamma, responses, 1), B.T @ solve_continuous_are(A, B, np.outer(C, C), 1)

    output = " + ".join(f"{c} * x{k + 1}" for k, c in enumerate(C))
    leader = {
        "states": ["r", "s"],
        "dynamics": ["0.7 * s", "-0.7 * r"],
        "outputs": {"y": "r"},
        "state": [1, 0],
    }
    plant = {"kind": "linear", "A": A, "B": B, "outputs": {"y": output}}
    result = fs.simulate(network(plant, leader, simulation={"duration": 5.0, "tolerance": 1e-9}))
    w = np.array([np.cos(0.7 * result.time), -np.sin(0.7 * result.time)])
    np.testing.assert_allclose(result.inputs, gamma @ w - K @ (result.states - Pi @ w), rtol=1e-5, atol=1e-5)


CART_POLE = equations("x v th w", "u", ["v", "u", "w", "9.81 * sin(th) - u * cos(th)"], outputs={"x": "x"})
AHEAD = UNICYCLE | {"outputs": {"east": "x + 0.2 * cos(th)", "north": "y + 0.2 * sin(th)"}}
TOOL = {"kind": "two-link", "outputs": {"x": "tool_x", "y": "tool_y"}}


@pytest.mark.parametrize(
    ("plant", "leader", "controller"),
    [
        (CART_POLE, {"trajectory": ["sin(0.5 * t)"]}, "lqr"),
        (AHEAD, NORTH, "lqr"),
        (UNICYCLE, NORTH, "lqr"),
        (TOOL, {"trajectory": ["1 + 0.3 * sin(t)", "0.5 + 0.3 * cos(t)"]}, "sliding-mode"),
    ],
    ids=["unstable zeros", "stable zeros", "whole state", "tool"],
)
def test_other_plants_reach_their_targets(plant, leader, controller):
    assert fs.simulate(network(plant, leader, controller, agents={"spread": 0.2})).metrics["rms_error"] < 1e-4


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("quadrotors", {"plant.input_limit": [[0, 3], [0, 3]]}, "needs left = .* Raise the limit"),
        (
            "quadrotors",
            {"plant.outputs.tilt": "tilt", "leader.trajectory": ["sin(t)", "3", "0"], "agents.offsets": None},
            "No input keeps .* 2 inputs for 3 outputs. Remove an output",
        ),
        ("unicycles", {"leader.input": ["0", "0"]}, "cannot be stabilised.* keep the leader moving"),
    ],
)
def test_a_target_that_cannot_be_held_is_refused(name, changes, message):
    with pytest.raises(fs.ScenarioError, match=message):
        fs.load(name, changes).check()


def test_a_run_says_when_the_whole_state_cannot_be_held():
    behind = [["-cos(leader.th)", "-sin(leader.th)", 0]] * 3
    result = fs.simulate(network(UNICYCLE, NORTH, agents={"offsets": behind}))
    assert np.abs(late(result, result.tracking_errors[:, :2])).max() < 1e-4
    assert any("name them in plant.outputs" in note for note in result.notes)


def test_a_gain_that_is_too_fast_for_the_sampling_is_lowered():
    tables = {"cost": {"Q": 1e6}, "simulation": {"duration": 5.0, "sample_time": 0.01}}
    scenario = network((0, 1), {"state": [1.0]}, **tables)
    assert "too fast for its lag" in scenario.check()[0]
    assert fs.simulate(scenario).metrics["rms_error"] < 1e-9


# A frozen controller, written out for two pendulums that are told b = 1.

LAPLACIAN, DEGREES, STARTS = np.array([[2, -1], [-1, 1]]), np.array([2, 1]), [[0.5, -0.3], [0.1, 0.6]]
TARGET, TICK, GAINS = np.array([0.4, 0.0]), 0.01, [1.0, 0.5, -0.3]


def lqr_by_hand(x):
    A, errors = np.array([[0, 1], [-np.cos(0.4), -0.5]]), x - TARGET
    K = np.array([h * solve_continuous_are(A, [[0], [h]], np.eye(2), 1)[1] for h in DEGREES])
    return np.sin(0.4) - (K * (LAPLACIAN @ errors + DEGREES[:, None] * errors)).sum(axis=1) / 2


def sliding_mode_by_hand(x):
    s = LAPLACIAN @ (x - TARGET) @ [1, 0.5] / DEGREES
    return (-x[:, 1] - 2 * s - 0.5 * np.clip(s / 0.2, -1, 1)) / 0.5 + np.sin(x[:, 0]) + x[:, 1] / 2


def scipy_cost(law, b):
    def rate(t, y, u):
        x = y[:4].reshape(2, 2)
        moves = np.c_[x[:, 1], -np.sin(x[:, 0]) - x[:, 1] / 2 + b * u]
        return np.append(moves, ((LAPLACIAN @ (x - TARGET)) ** 2).sum() + u @ u)

    y = np.append(STARTS, 0)
    for _ in range(round(1.5 / TICK)):
        y = solve_ivp(rate, (0, TICK), y, args=(law(y[:4].reshape(2, 2)),), rtol=1e-9, atol=1e-11).y[:, -1]
    return y[-1]


SLIDING = {
    "kind": "sliding-mode",
    "coefficients": [0.5],
    "gain": 2,
    "switching_gain": 1,
    "boundary_layer": 0.2,
}


@pytest.mark.parametrize(("controller", "by_hand"), [("lqr", lqr_by_hand), (SLIDING, sliding_mode_by_hand)])
def test_swept_costs_are_those_of_the_frozen_controller(controller, by_hand):
    scenario = network(
        equations("x v", "u", ["v", "-sin(x) - v / 2 + b * u"], parameters={"b": 1.0}),
        {"trajectory": ["0.4", "0"]},
        controller,
        graph={"edges": [[0, 1], [1, 2], [2, 1]]},
        agents={"initial": STARTS},
        simulation={"duration": 1.5, "sample_time": TICK},
    )
    found = fs.sweep(scenario, vary={"plant.parameters.b": GAINS}).totals("cost")
    np.testing.assert_allclose(found, [scipy_cost(by_hand, b) for b in GAINS], rtol=1e-3)
    assert found[2] > 2 * found[0]


def test_gains_for_a_python_plant_are_designed_once_in_a_check(monkeypatch):
    designer, made = importlib.import_module("followsuit.laws.lqr.gains")._Designer, []
    design = designer.gains
    monkeypatch.setattr(designer, "gains", lambda *arguments: made.append(1) or design(*arguments))

    def pendulum(x, u):
        return [x[1], u[0] - np.sin(x[0])]

    graph, leader = {"kind": "ring", "agents": 3}, {"state": [0.5, 0.0]}
    fs.Scenario(graph=graph, plant=pendulum, leader=leader, controller="lqr").check()
    assert len(made) == 1

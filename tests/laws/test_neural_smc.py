"""How well `neural-smc` tracks: on the paper's arms, on poor networks and on real robots."""

import runpy
from pathlib import Path

import casadi as ca
import numpy as np
import pytest
from arm_numbers import evaluate, rigid
from robots import MOVING, random_trials, robot_file, standard_error
from small import small

import followsuit as fs
from followsuit.laws.neural_smc import NeuralSmc, Status

POOR_LINKS = {"rate": 100.0, "delay": 0.01, "loss": 0.2}


def ring(**options):
    graph = {"kind": "ring", "agents": 5, "pinned": [3]}
    return fs.load("published-arms").replace(graph=graph, controller={"kind": "neural-smc", **options})


def tracked(scenario):
    """The result of a run in which no arm stopped."""
    result = fs.simulate(scenario, threads=1)
    assert (result.signals["status"][:, 0, -1] == Status.TRACKING).all()
    return result


def test_with_one_arm_pinned_it_beats_the_printed_law_a_hundredfold():
    metrics = tracked(ring()).metrics
    assert metrics["rms_error"] <= 1.9e-4
    assert metrics["input_variation"] <= 100


def test_its_network_helps():
    assert tracked(ring(network=False)).metrics["rms_error"] > 2 * tracked(ring()).metrics["rms_error"]


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("mass_scale", [0.5, 0.75, 1.0, 1.5])
def test_arms_in_the_field(mass_scale, seed):
    changes = {"controller.mass_scale": mass_scale, "simulation.seed": seed}
    metrics = tracked(fs.load("arms-in-the-field").set(changes)).metrics
    assert metrics["rms_error"] <= 6e-4
    assert metrics["input_variation"] <= 700


@pytest.mark.parametrize(
    "options",
    [
        {"surface": "pd", "switching": "sign", "nodes": 0},
        {"switching": "super-twisting", "features": "gaussian"},
        {"model": "none"},
    ],
    ids=str,
)
def test_the_other_parts_track_too(options):
    assert tracked(ring(**options)).metrics["rms_error"] <= 6e-4


def test_every_key_of_the_first_release_still_runs():
    keys = {"surface": "pid", "model": "nominal", "mass_scale": 1.2, "bandwidth": 40.0, "network": True}
    keys |= {"switching": "boundary-layer", "switching_gain": 4.0, "features": "gaussian", "nodes": 8}
    keys |= {"playout": 0.1, "horizon": 0.4, "coupling": 0.3, "timeout": 0.6, "max_error": [0.4, 0.5]}
    keys |= {"on_fault": "continue", "torque_rate_limit": [2e3, 1e3], "output": "torque"}
    assert tracked(ring(**keys)).metrics["rms_error"] <= 1e-3


def test_a_subclass_can_replace_a_part():
    class Unswitched(NeuralSmc):
        def switch(self, agent, s):
            return 0 * s

    short = ring().set({"simulation.duration": 4.0})
    own, built_in = short.replace(controller=Unswitched()), short.set({"controller.switching_gain": 0.0})
    np.testing.assert_allclose(tracked(own).inputs, tracked(built_in).inputs, atol=1e-6)


@pytest.mark.parametrize("drive", [None, {"rotor_inertia": [2.0, 0.5], "coulomb": 1.0, "viscous": 0.5}])
def test_it_matches_a_plain_rewrite_in_numpy(drive):
    plain = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "numpy_arm_law.py"))["NumpyLaw"]
    changes = {"plant.drive": drive, "simulation.duration": 0.2, "simulation.record_time": 0.001}
    scenario = ring(mass_scale=1.3).replace(graph=[[0, 1]], agents={"initial": [[0.1, -0.29]]}).set(changes)
    result, arm = fs.simulate(scenario), scenario.system.groups[0].model

    def model(q, v):
        (D, C, G), angles = rigid(arm, q[0], v[0]), ca.SX.sym("q", 2)
        J = ca.substitute(
            ca.jacobian(arm.tool_position(angles, arm.constants()), angles), angles, ca.SX(q[0])
        )
        return (D - np.diag(arm.value("rotor_inertia")))[None], (C @ v[0] + G)[None], evaluate(J)[None]

    law = plain(scenario, result.states[:, :2, 0], model)
    for tick, t in enumerate(result.time[:-1]):
        target = -0.3 * np.cos(np.pi * t), 0.3 * np.pi * np.sin(np.pi * t), 0.3 * np.pi**2 * np.cos(np.pi * t)
        np.testing.assert_allclose(
            result.inputs[..., tick], law.step(result.states[:, :2, tick], *target), atol=1e-8
        )


@pytest.mark.parametrize("name", ["ur5_robot", "panda"])
def test_real_arms_with_default_settings(name):
    assert standard_error(name, mass_scale=0.5) <= 3e-3
    assert standard_error(name, mass_scale=1.5) <= 3e-3
    assert standard_error(name, model="none") <= 1e-2


def test_a_stiff_arm_with_friction_and_masses_wrong_by_half():
    assert standard_error("xarm7", mass_scale=0.5) <= 3e-3


@pytest.mark.parametrize("options", [{"mass_scale": 0.5}, {"mass_scale": 1.5}, {"model": "none"}], ids=str)
def test_random_large_motions_of_a_panda(options):
    errors, stopped = random_trials("panda", 8, seed=11, **options)
    assert errors.max() <= 3e-2
    assert not stopped.any()


@pytest.mark.parametrize(
    ("name", "options"), [("xarm7", {"mass_scale": 0.5}), ("ur10_robot", {"model": "none"})]
)
def test_far_starts_that_saturate_or_brake_hard_are_no_fault(name, options):
    errors, stopped = random_trials(name, 40, seed=0, **options)
    assert errors.max() <= 1e-2
    assert not stopped.any()


def test_a_mixed_fleet_of_the_bundled_arm_and_a_panda():
    panda = {"file": str(robot_file("panda")), "joints": MOVING["panda"]}
    turned = [0.0, 0.0, 0.0, -2.8, 0.0, 0.5, 0.0]
    changes = {
        "agents.overrides": [{"agents": [2], "plant": panda}],
        "agents.offsets": [[0.0] * 7, turned, [0.0] * 7, [0.0] * 7],
        "agents.initial[1]": turned,
    }
    assert tracked(fs.load("seven-joint-arms").set(changes)).metrics["rms_error"] <= 3e-3


def test_playout_keeps_every_hop_of_a_long_poor_chain_on_the_delayed_leader():
    chain = {"kind": "chain", "agents": 100, "pinned": [1]}
    scenario = ring().replace(graph=chain, agents={}, links=POOR_LINKS, sensors={"encoder_bits": 17})
    assert "Set controller.playout" in scenario.check()[-1]
    changes = {
        "controller.playout": 2.5,
        "simulation.duration": 18.0,
        "simulation.record_signals": ["status"],
    }
    result = tracked(scenario.set(changes))
    late = result.time > 12
    errors = result.states[:, :2, late] + 0.3 * np.cos(np.pi * (result.time[late] - 2.5))
    assert np.sqrt(np.mean(errors**2, axis=(1, 2))).max() <= 5e-4


def test_a_graph_that_is_connected_only_over_time():
    halves = [[0, 1], [2, 3], [4, 5]], [[1, 2], [3, 4]]
    graph = {"phases": [{"duration": 0.1, "edges": edges} for edges in halves]}
    assert tracked(ring(playout=0.6).replace(graph=graph)).metrics["rms_error"] <= 2e-4
    slow = {"phases": [{"duration": 1.0, "edges": edges} for edges in halves]}
    assert not fs.simulate(ring().replace(graph=slow)).notes


def test_coupling_halves_the_gap_to_an_arm_that_is_held_back():
    weak = {"agents.overrides": [{"agents": [4], "plant": {"viscous": [150.0, 2.0], "torque_limit": 100.0}}]}
    gaps = []
    for coupling in (0.0, 0.7):
        scenario = ring(coupling=coupling, max_saturation=60.0).replace(
            links=POOR_LINKS, agents={"spread": 0.1}
        )
        result = tracked(scenario.set({**weak, "simulation.duration": 10.0}))
        late = result.states[:, 0, result.time > 5]
        gaps.append(np.sqrt(np.mean((late[3] - late[4]) ** 2)))
    assert gaps[0] > 0.03
    assert gaps[1] <= gaps[0] / 2


def test_it_refuses_a_plant_that_is_no_arm():
    with pytest.raises(fs.ScenarioError, match="for arms"):
        small().replace(controller="neural-smc").check()

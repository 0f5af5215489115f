"""The function V of docs/neural-smc.md, along runs of the law's own code under the argument's assumptions."""

import casadi as ca
import numpy as np
import pytest
from mujoco_drives import DRIVES
from robots import MOVING, robot_file

import followsuit as fs
from followsuit.laws.neural_smc import NeuralSmc

TICK, SPACING = 2.5e-6, 1e-3
TWO_LINK = {"kind": "two-link", "gravity": 10.0}
PANDA = {"kind": "urdf", "file": str(robot_file("panda")), "joints": MOVING["panda"]}
ARMS = {
    "direct": (TWO_LINK, [0.3, 1.2]),
    "geared": (TWO_LINK | {"drive": {"rotor_inertia": [2.0, 0.5], "viscous": 2.0}}, [0.3, 1.2]),
    "panda": (PANDA | {"drive": DRIVES["panda"] | {"coulomb": 0.0}}, [0.0, -0.3, 0.0, -1.8, 0.0, 1.8, 0.0]),
}


class Ideal(NeuralSmc):
    """With a very short tick, this is the law in continuous time, with exact velocities."""

    def parameters(self, design):
        return super().parameters(design) | {"lead": 0.0, "pole": 1e9}


def lyapunov(result, law):
    """V at each stored sample."""
    system = result.scenario.system
    (group,), signals = system.groups, {name: values[0] for name, values in result.signals.items()}
    arm, p = group.plant, law.parameters(system.design(group))
    n, slope, mu = len(arm.joints), p["slope"], p["integral"] * (law.surface == "pid")
    q, B, F = ca.SX.sym("q", n), np.diag(arm.value("rotor_inertia")), np.diag(arm.value("viscous"))
    inertia = ca.Function("D", [q], [arm.rigid(q, 0 * q, arm.constants())[0]])
    D = np.array([inertia(angles).full() for angles in result.states[0, :n].T])
    K = p["coupled"] * (D - B) + np.diag(p["K"] + p["bandwidth"] * p["M"]) + F
    P = np.tile(np.diag(p["P"]) - slope * F, (len(D), 1, 1))
    rho = 1 / np.linalg.eigvals(np.linalg.solve(K, D)).real.max()
    assert slope < rho

    e, s = result.states[0, :n] - signals["reference"], signals["surface"]
    assert np.abs(e).max() < p["linear_error"] and np.abs(p["bandwidth"] * s).max() < p["switching_gain"]
    z = signals["_integral"] / mu if mu else 0 * e
    rates = np.outer(p["learning"], [*p["feature_learning"][:4], *[p["feature_learning"][4]] * law.nodes])
    ideal = np.append(np.zeros(rates.size), [1 / law.mass_scale - 1, 0])
    wrong = (signals["weights"].T - ideal) ** 2 @ (1 / np.append(rates, p["mass_learning"]))

    def square(matrix, x):
        return np.einsum("it,tij,jt->t", x, matrix, x)

    storage = (slope**2 - 2 * mu) * square(K, e) + mu * square(K, e + slope * z)
    return (square(D, s) + square(P, e) + mu * square(P, z) + wrong + storage / rho) / 2


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("arm", "surface"), [("direct", "pid"), ("geared", "pd"), ("panda", "pid")])
def test_the_lyapunov_function_never_rises(arm, surface, seed):
    (plant, middle), rng = ARMS[arm], np.random.default_rng(seed)
    law = Ideal(mass_scale=1 + (-1) ** seed * rng.uniform(0.05, 0.15), bandwidth=40.0, surface=surface)
    waves = zip(middle, rng.uniform(-0.3, 0.3, len(middle)), rng.uniform(1, 3, len(middle)), strict=True)
    signals = ["reference", "surface", "weights", *["_integral"] * (surface == "pid")]
    scenario = fs.Scenario(
        graph={"edges": [[0, 1]]},
        plant=plant,
        leader={"trajectory": [f"{c} + {a} * cos({w} * t)" for c, a, w in waves]},
        agents={"spread": 0.0},
        controller=law,
        simulation={"duration": 0.4, "sample_time": TICK, "record_time": SPACING, "record_signals": signals},
    )
    V = lyapunov(fs.simulate(scenario), law)
    assert np.diff(V).max() < 0
    assert V[-1] < 0.9 * V[0]

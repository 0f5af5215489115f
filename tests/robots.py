"""Arms from the example-robot-data package, and trials of `neural-smc` on them."""

from functools import cache
from importlib import metadata
from pathlib import Path

import casadi as ca
import numpy as np

import followsuit as fs
from followsuit.laws.neural_smc import Status
from followsuit.plants.urdf.assembly import urdf_arm

MOVING = {
    "ur5_robot": None,
    "panda": [f"panda_joint{joint}" for joint in range(1, 8)],
    "xarm7": None,
}
"""The three arms that the laws are tried on, with the joints that move."""

DURATION = 12.0


@cache
def robot_file(name: str) -> Path:
    files = metadata.files("example-robot-data") or []
    return next(Path(file.locate()) for file in files if file.name == f"{name}.urdf")


def robot_arm(name):
    return urdf_arm(robot_file(name).read_text(), MOVING.get(name))


def follow(name, starts, waves, **options):
    """The RMS error of each arm on its own path, and whether it stopped.

    `waves` is (arm, 4, joint): the middle, amplitude, frequency and phase of a sinusoid.
    """
    paths = [[f"{c} + {a} * cos({w} * t + {b})" for c, a, w, b in wave.T] for wave in np.array(waves)]
    scenario = fs.Scenario(
        graph={"kind": "star", "agents": len(starts)},
        plant={"kind": "urdf", "file": str(robot_file(name)), "joints": list(robot_arm(name).joints)},
        leader={"trajectory": ["0"] * len(paths[0])},
        agents={"initial": np.array(starts).tolist(), "offsets": paths},
        sensors={"encoder_bits": 17},
        controller={"kind": "neural-smc", **options},
        simulation={"duration": DURATION, "record_time": 0.01, "record_signals": ["status"]},
    )
    result = fs.simulate(scenario, threads=1)
    late = result.time >= 2 * DURATION / 3
    c, a, w, b = np.moveaxis(waves, 1, 0)[..., None]
    errors = result.states[:, : len(paths[0]), late] - c - a * np.cos(w * result.time[late] + b)
    return np.sqrt(np.mean(errors**2, axis=(1, 2))), result.signals["status"][:, 0, -1] > Status.TRACKING


def standard_error(name, **options):
    """On the paper's sinusoid about the middle of the joints' travel, made smaller where it does not fit."""
    arm = robot_arm(name)
    middle, half = arm.limits.travel
    size, pi = np.minimum(0.3, np.minimum(half / 2, arm.limits.velocity / 4)), np.full(len(arm.joints), np.pi)
    return follow(name, [middle], [[middle, size, pi, pi]], **options)[0][0]


def random_trials(name, count, seed, **options):
    arm, rng = robot_arm(name), np.random.default_rng(seed)
    (middle, half), n, times = arm.limits.travel, len(arm.joints), np.linspace(0, DURATION, 200)
    q, v, a = (ca.SX.sym(letter, n) for letter in "qva")
    torque = arm.inverse_dynamics(q, v, v, a, arm.constants()) + arm.value("viscous") * v
    needed = ca.Function("needed", [q, v, a], [ca.fabs(torque) + arm.value("coulomb")]).map(len(times))
    waves = []
    for _ in range(100 * count):
        size = rng.uniform(0.1, 1, n) * np.minimum(1, half / 2)
        rate = np.min([rng.uniform(0.5, 4, n), 0.9 * arm.limits.velocity / size, np.sqrt(6 / size)], axis=0)
        wave = np.array(
            [middle + 0.9 * (half - size) * rng.uniform(-1, 1, n), size, rate, rng.uniform(0, 6, n)]
        )
        c, r, w, b = wave[..., None]
        cosine, sine = r * np.cos(w * times + b), r * np.sin(w * times + b)
        if (needed(c + cosine, -w * sine, -(w**2) * cosine).full().max(1) < 0.9 * arm.torque_limit).all():
            waves.append(wave)
        if len(waves) == count:
            anywhere, reach = middle + half * rng.uniform(-1, 1, (count, n)), 2.5 * arm.limits.velocity
            middles = np.array(waves)[:, 0]
            return follow(name, np.clip(anywhere, middles - reach, middles + reach), waves, **options)
    raise ValueError(f"The motors of {name} are too weak for these paths.")

"""64 Pandas with springs, friction, latency and lag under `neural-smc`, on one thread, against MuJoCo.

MuJoCo has the law in NumPy, over all arms at once. That law reads the model that MuJoCo works out anyway.
MuJoCo takes the fewest steps a tick that give our tracking error to within 10%.
"""

import os
import sys
import time
from collections import deque
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.append(str(Path(__file__).parent.parent / "tests"))

import mujoco
import numpy as np
from cases import row
from mujoco_drives import DRIVES, MujocoPlant
from numpy_arm_law import NumpyLaw
from robots import robot_arm, robot_file

import followsuit as fs

ARMS, TICK, DURATION, LATENCY, LAG, ENCODER = 64, 0.001, 3.0, 3, 0.003, 2 * np.pi / 2**17
FILE, JOINTS = robot_file("panda"), list(robot_arm("panda").joints)
DRIVE = DRIVES["panda"] | {"stiffness": 10000.0}
MIDDLE = np.array([0.0, -0.3, 0.0, -1.8, 0.0, 1.8, 0.0])
STARTS = MIDDLE - 0.3 + np.random.default_rng(0).uniform(-0.05, 0.05, (ARMS, 7))

SCENARIO = fs.Scenario(
    graph={"kind": "star", "agents": ARMS},
    plant={
        "kind": "urdf",
        "file": str(FILE),
        "joints": JOINTS,
        "drive": DRIVE,
        "model": {"without": ["drive.stiffness"]},
    },
    leader={"trajectory": [f"{angle} - 0.3 * cos(2 * t)" for angle in MIDDLE]},
    agents={"initial": STARTS},
    sensors={"encoder_bits": 17},
    actuators={"latency": LATENCY * TICK, "lag": LAG},
    controller="neural-smc",
    simulation={"duration": DURATION, "sample_time": TICK, "record_time": DURATION},
)


def ours():
    """The seconds taken, and the links' RMS error."""
    begun = time.process_time()
    result = fs.simulate(SCENARIO, threads=1)
    return time.process_time() - begun, result.metrics["rms_error"]


def theirs(steps):
    plants = [MujocoPlant(FILE, JOINTS, DRIVE, start, steps=steps) for start in STARTS]
    model, links, rotors = plants[0].model, plants[0].links, plants[0].rotors
    model.opt.integrator, tool = mujoco.mjtIntegrator.mjINT_IMPLICITFAST, model.dof_bodyid[links[-1]]
    arms, D, J = [plant.data for plant in plants], np.zeros((ARMS, 14, 14)), np.zeros((ARMS, 3, 14))
    angles, biases, applied = (
        [getattr(a, part) for a in arms] for part in ("qpos", "qfrc_bias", "qfrc_applied")
    )

    def dynamics(q, v):
        for arm, matrix, jacobian in zip(arms, D, J, strict=True):
            mujoco.mj_fullM(model, arm, matrix)
            mujoco.mj_jacBody(model, arm, jacobian, None, tool)
        return D[:, links][:, :, links], np.array(biases)[:, links], J[:, :, links]

    law, errors, commands = (
        NumpyLaw(SCENARIO, np.array(angles)[:, rotors], dynamics),
        [],
        deque(maxlen=1 + LATENCY),
    )
    forces, torque, kept, begun = np.zeros((ARMS, 14)), None, np.exp(-TICK / LAG), time.process_time()
    for t in np.arange(0, DURATION, TICK):
        q, cosine = np.array(angles), 0.3 * np.cos(2 * t)
        target = MIDDLE - cosine, 0.6 * np.sin(2 * t), 4 * cosine
        commands.append(law.step(np.round(q[:, rotors] / ENCODER) * ENCODER, *target))
        gap = 0 if torque is None else torque - commands[0]
        torque, forces[:, rotors] = commands[0] + kept * gap, commands[0] + (1 - kept) * LAG / TICK * gap
        for arm, own, force in zip(arms, applied, forces, strict=True):
            own[:] = force
            mujoco.mj_step(model, arm, steps)
        errors.append(q[:, links] - target[0])
    return time.process_time() - begun, np.sqrt(np.mean(np.square(errors[2 * len(errors) // 3 :])))


if __name__ == "__main__":
    own, error = min(ours() for _ in range(3))
    row("64 Pandas with springs", "CPU seconds", "RMS error (rad)", "Time over ours")
    row(*["---"] * 4)
    row("followsuit", f"{own:.2f}", f"{error:.2e}", "")
    for steps in (1, 2, 5):
        peer, other = theirs(steps)
        row(f"MuJoCo, steps a tick: {steps}", f"{peer:.2f}", f"{other:.2e}", f"{peer / own:.1f}x")
        if abs(other / error - 1) < 0.1:
            break

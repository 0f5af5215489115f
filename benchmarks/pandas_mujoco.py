"""64 Pandas at 1 kHz on one thread, against MuJoCo: the plant alone, and the closed loop with learning.
The closed loop is run on the xArm7 too, whose damping makes it stiff and whose joints have friction.

MuJoCo runs without contacts or joint stops. In the closed loop it takes its quickest step (Euler, which is
implicit in the damping), and ours is error-controlled at the default tolerance.
"""

import os
import sys
import tempfile
import time
import xml.etree.ElementTree as ET
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.append(str(Path(__file__).parent.parent / "tests"))

import mujoco
import numpy as np
from numpy_arm_law import NumpyLaw
from robots import robot_arm, robot_file

import followsuit as fs

ARMS, TICK, ENCODER = 64, 0.001, 2 * np.pi / 2**17
MIDDLES = {
    "panda": np.array([0.0, -0.3, 0.0, -1.8, 0.0, 1.8, 0.0]),
    "xarm7": np.array([0.0, 0.0, 0.0, 1.8, 0.0, 0.7, 0.0]),
}
SCATTER = np.random.default_rng(0).uniform(-0.3, 0.3, (ARMS, 7))


def scenario(duration, name="panda", **tables):
    return fs.Scenario(
        graph={"kind": "star", "agents": ARMS},
        plant={"kind": "urdf", "file": str(robot_file(name)), "joints": list(robot_arm(name).joints)},
        leader={"trajectory": [f"{angle} - 0.3 * cos(pi * t)" for angle in MIDDLES[name]]},
        agents={"initial": (MIDDLES[name] + SCATTER).tolist()},
        simulation={"duration": duration, "sample_time": TICK, "record_time": duration},
        **tables,
    )


def mujoco_arms(name="panda"):
    robot = ET.parse(robot_file(name)).getroot()
    for link in robot.findall("link"):
        link[:] = link.findall("inertial")
    for joint in robot.findall("joint"):
        if joint.get("name") not in robot_arm(name).joints:
            joint.set("type", "fixed")
            joint[:] = [child for child in joint if child.tag != "mimic"]
    model = mujoco.MjModel.from_xml_string(ET.tostring(robot, encoding="unicode"))
    model.opt.timestep = TICK
    bits = mujoco.mjtDisableBit  # Friction is one of its constraints.
    unused = bits.mjDSBL_LIMIT if model.dof_frictionloss.any() else bits.mjDSBL_CONSTRAINT
    model.opt.disableflags |= unused | bits.mjDSBL_CONTACT
    arms = [mujoco.MjData(model) for _ in range(ARMS)]
    for arm, start in zip(arms, MIDDLES[name] + SCATTER, strict=True):
        arm.qpos[:] = start
    return model, arms


def mujoco_falling(duration, integrator=mujoco.mjtIntegrator.mjINT_EULER, step=TICK):
    model, arms = mujoco_arms()
    model.opt.integrator, model.opt.timestep = integrator, step
    begun = time.process_time()
    for arm in arms:
        mujoco.mj_step(model, arm, round(duration / step))
    return time.process_time() - begun, np.array([arm.qpos for arm in arms])


def mujoco_closed_loop(loop, name):
    """The controller reads D and the bias forces that MuJoCo has worked out anyway."""
    (model, arms), D, J = mujoco_arms(name), np.zeros((ARMS, 7, 7)), np.zeros((ARMS, 3, 7))
    angles, biases, applied = (
        [getattr(arm, part) for arm in arms] for part in ("qpos", "qfrc_bias", "qfrc_applied")
    )

    def dynamics(q, v):
        for arm, matrix, jacobian in zip(arms, D, J, strict=True):
            mujoco.mj_step1(model, arm)
            mujoco.mj_fullM(model, arm, matrix)
            mujoco.mj_jacBody(model, arm, jacobian, None, model.nbody - 1)
        return D, np.array(biases), J

    law, errors, begun = NumpyLaw(loop, MIDDLES[name] + SCATTER, dynamics), [], time.process_time()
    for t in np.arange(0, loop.system.settings.duration, TICK):
        q, cosine = np.array(angles), 0.3 * np.cos(np.pi * t)
        target = MIDDLES[name] - cosine, 0.3 * np.pi * np.sin(np.pi * t), np.pi**2 * cosine
        for arm, force, torque in zip(
            arms, applied, law.step(np.round(q / ENCODER) * ENCODER, *target), strict=True
        ):
            force[:] = torque
            mujoco.mj_step2(model, arm)
        errors.append(q - target[0])
    return time.process_time() - begun, np.sqrt(np.mean(np.square(errors[2 * len(errors) // 3 :])))


def ours(case):
    begun = time.process_time()
    result = fs.simulate(case, threads=1)
    return time.process_time() - begun, result


def best(measure, case, repeats):
    return min((measure(case) for _ in range(repeats)), key=lambda outcome: outcome[0])


def row(name, duration, own, peer, check):
    own, peer = (1e9 * seconds * TICK / duration / ARMS for seconds in (own, peer))
    print(f"| {name} | {own:,.0f} | {peer:,.0f} | {peer / own:.1f}x | {check} |")


def main():
    tables = {"controller": {"kind": "neural-smc", "mass_scale": 1.3}, "sensors": {"encoder_bits": 17}}
    loops = {name: scenario(4.0, name, **tables) for name in MIDDLES}
    compiling = {name: ours(loop)[0] for name, loop in loops.items()}
    print("| 64 Pandas | followsuit, ns per arm and tick | MuJoCo | Ratio | Check |\n|---|---|---|---|---|")
    # Unpowered arms whip round at up to 60 rad/s, so this is a hard case for error control.
    truth = mujoco_falling(0.3, mujoco.mjtIntegrator.mjINT_RK4, TICK / 20)[1]
    for name, tolerance in (("EULER", 1e-3), ("EULER", 1e-6), ("RK4", 1e-6)):
        falling = partial(mujoco_falling, integrator=getattr(mujoco.mjtIntegrator, f"mjINT_{name}"))
        long, short = (scenario(span).set({"simulation.tolerance": tolerance}) for span in (2.0, 0.3))
        gaps = (np.abs(q - truth).max() for q in (ours(short)[1].states[:, :7, -1], falling(0.3)[1]))
        check = "Angles off by {:.0e} and {:.0e} rad at 0.3 s".format(*gaps)
        own, peer = best(ours, long, 5)[0], best(falling, 2.0, 2)[0]
        row(f"Plant falling freely, tolerance {tolerance:.0e}, against {name}", 2.0, own, peer, check)
    for name, title in (("panda", "Closed loop"), ("xarm7", "Closed loop, xArm7s in their place")):
        own, result = best(ours, loops[name], 5)
        peer, error = best(partial(mujoco_closed_loop, name=name), loops[name], 2)
        row(title, 4.0, own, peer, f"RMS error {result.metrics['rms_error']:.1e} and {error:.1e} rad")
        compiling[name] -= own
    print(
        "\nThe closed loops compile in {:.1f} s and {:.1f} s, with an empty cache.".format(
            *compiling.values()
        )
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["FOLLOWSUIT_CACHE"]:
        main()

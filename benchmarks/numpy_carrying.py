"""Like arms carry an object in MuJoCo, under the law in NumPy: the peer for timing.

It leaves out the links, the steering of spare joints, the inertia of the object and all stops. The path is
worked out beforehand, and MuJoCo takes one step a tick. All of that only makes it quicker.
"""

import mujoco
import numpy as np
from mujoco_carrying import TICK, WeldedArms
from mujoco_drives import arm_spec, compiled
from numpy_arm_law import NumpyLaw, times
from scipy.spatial.transform import Rotation

from followsuit.carrying.kinematics import CORRECTION, SPARE_RATE


class Believed:
    """The arms' model, each in the frame of its own base."""

    def __init__(self, table, count):
        spec = arm_spec(table["file"], table["joints"], {})
        spec.compiler.fusestatic = False
        spec.body(table["tool"]).add_site(name="tool")
        self.model, n = compiled(spec, TICK), len(table["joints"])
        self.arms = [mujoco.MjData(self.model) for _ in range(count)]
        self.D, self.bias, self.J = np.zeros((count, n, n)), np.zeros((count, n)), np.zeros((count, 6, n))

    def __call__(self, q, v):
        for k, arm in enumerate(self.arms):
            arm.qpos, arm.qvel = q[k], v[k]
            mujoco.mj_step1(self.model, arm)
            mujoco.mj_fullM(self.model, arm, self.D[k])
            mujoco.mj_jacSite(self.model, arm, self.J[k, :3], self.J[k, 3:], 0)
            self.bias[k] = arm.qfrc_bias
        return self.D, self.bias, self.J[:, :3]

    def errors(self, q, positions, rotations):
        """(arm, 6): from the tools at q to these frames."""
        for arm, angles in zip(self.arms, q, strict=True):
            arm.qpos = angles
            mujoco.mj_kinematics(self.model, arm)
        turns = rotations @ np.array([arm.site_xmat.reshape(3, 3).T for arm in self.arms])
        skew = (turns - turns.transpose(0, 2, 1))[:, [2, 0, 1], [1, 2, 0]] / 2
        return np.hstack([positions - [arm.site_xpos[0] for arm in self.arms], skew])


def grips_over_time(scenario, bases, ticks):
    """In the bases' frames, with time first: positions, rotations, and velocities and accelerations (6)."""
    pose, grips = (
        scenario.system.leader.states(TICK * np.arange(ticks))[:6].T,
        np.array(scenario.get("object.grips")),
    )
    body, held = (Rotation.from_euler("xyz", each[:, 3:]).as_matrix() for each in (pose, grips))
    positions = pose[:, None, :3] + np.einsum("tij,aj->tai", body, grips[:, :3]) - bases[:, :3, 3]
    positions = np.einsum("aji,taj->tai", bases[:, :3, :3], positions)
    rotations = bases[:, :3, :3].transpose(0, 2, 1) @ body[:, None] @ held
    spins = (np.gradient(rotations, TICK, axis=0) @ rotations.swapaxes(2, 3))[..., [2, 0, 1], [1, 2, 0]]
    velocities = np.concatenate([np.gradient(positions, TICK, axis=0), spins], axis=2)
    return positions, rotations, velocities, np.gradient(velocities, TICK, axis=0)


def carry_in_numpy(scenario):
    """Gives the peak squeeze (N)."""
    plant, system = WeldedArms(scenario, steps=1), scenario.system
    arms, ticks = range(plant.count), round(system.settings.duration / TICK)
    model, plan = Believed(scenario.get("plant"), plant.count), np.array([plant.angles(k) for k in arms])
    law, bases = (
        NumpyLaw(scenario, plan, model),
        np.array([group.model.value("base") for group in system.groups]),
    )
    p, forces, into_base = law.p, np.zeros((ticks, plant.count, 3)), bases[:, :3, :3]
    share = np.array([0, 0, 9.81 * scenario.get("object.model.mass") / plant.count, 0, 0, 0])
    positions, rotations, velocities, accelerations = grips_over_time(scenario, bases, ticks)
    speed, shift, shifting = np.zeros((3, *plan.shape))
    misfit, J = model.errors(plan, positions[0], rotations[0]), model.J
    model(plan, speed)
    for tick in range(ticks):
        error = model.errors(plan, positions[tick], rotations[tick]) - misfit * np.exp(-TICK * tick)
        spare, transposed = -SPARE_RATE * speed, J.transpose(0, 2, 1)
        wanted = accelerations[tick] + 2 * CORRECTION * velocities[tick] + CORRECTION**2 * error
        wanted -= times(J, spare + 2 * CORRECTION * speed)
        acceleration = spare + (transposed @ np.linalg.solve(J @ transposed, wanted[..., None]))[..., 0]

        extra = ((plant.forces - plant.forces.mean(axis=0)).reshape(-1, 2, 3) @ into_base).reshape(-1, 6)
        push = 2 * p["sharing rate"] * times(transposed, extra)
        shifting = (p["servo damping"] * shifting - TICK * push) / (
            p["servo damping"] + TICK * p["servo stiffness"]
        )
        shift += TICK * shifting

        q = np.array([plant.angles(k) for k in arms])
        plant.step(law.step(q - shift, plan, speed, acceleration) + transposed @ share)
        plan, speed = plan + TICK * (speed + TICK / 2 * acceleration), speed + TICK * acceleration
        forces[tick] = plant.forces[:, :3]
    return np.linalg.norm(forces - forces.mean(axis=1, keepdims=True), axis=2).max()

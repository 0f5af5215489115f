"""Arms with real drives, in MuJoCo. Nothing here uses followsuit's equations."""

import xml.etree.ElementTree as ET
from collections import deque

import mujoco
import numpy as np

DRIVES = {
    "panda": {
        "rotor_inertia": [0.6, 0.6, 0.46, 0.46, 0.2, 0.2, 0.2],
        "coulomb": [0.8, 0.8, 0.7, 1.0, 0.5, 0.3, 0.3],
        "viscous": [0.5, 0.5, 0.5, 0.5, 0.3, 0.3, 0.3],
    },
    "ur5_robot": {
        "rotor_inertia": [2.0, 2.0, 2.0, 0.25, 0.25, 0.25],
        "coulomb": [8.0, 8.0, 8.0, 2.0, 2.0, 2.0],
        "viscous": [10.0, 10.0, 10.0, 2.0, 2.0, 2.0],
    },
}
"""Plausible values of `plant.drive`. They are not the makers' figures."""


def arm_spec(file, joints, drive):
    """The URDF's links, with the other joints fixed. With springs, each rotor is a body on a tendon."""
    robot = ET.parse(file).getroot()
    for link in robot.findall("link"):
        link[:] = link.findall("inertial")
    for joint in robot.findall("joint"):
        joint[:] = [part for part in joint if part.tag not in ("mimic", "dynamics")]
        if joint.get("name") not in joints:
            joint.set("type", "fixed")
    spec = mujoco.MjSpec.from_string(ET.tostring(robot, encoding="unicode"))
    for name in joints if "stiffness" in drive else ():
        rotor = spec.worldbody.add_body(mass=1e-9, inertia=[1e-12] * 3, ipos=[0, 0, 0], explicitinertial=True)
        rotor.add_joint(name=f"{name} rotor", axis=[0, 0, 1])
        spring = spec.add_tendon(name=f"{name} spring")
        spring.wrap_joint(f"{name} rotor", 1.0)
        spring.wrap_joint(name, -1.0)
    return spec


def compiled(spec, step):
    spec.option.timestep = step
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_LIMIT | mujoco.mjtDisableBit.mjDSBL_CONTACT
    return spec.compile()


def set_drive(model, joints, drive):
    """Gives the places of the links and of the rotors among the model's degrees of freedom."""
    B, coulomb, viscous, K = (
        np.full(len(joints), drive.get(key, 0.0))
        for key in ("rotor_inertia", "coulomb", "viscous", "stiffness")
    )
    links = np.array([model.joint(name).dofadr[0] for name in joints])
    rotors = np.array([model.joint(f"{name} rotor").dofadr[0] for name in joints]) if K.any() else links
    if K.any():
        springs = [model.tendon(f"{name} spring").id for name in joints]
        model.tendon_stiffness[springs] = K
        model.tendon_damping[springs] = 2 * drive.get("damping_ratio", 0.03) * np.sqrt(K * B)
    model.dof_armature[rotors], model.dof_damping[rotors] = B, viscous
    model.dof_frictionloss[rotors] = coulomb
    # Friction that holds a joint still.
    model.dof_solimp[:, :2], model.dof_solref[:, 0] = 0.9999, 2 * model.opt.timestep
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return links, rotors


def mujoco_model(file, joints, drive, step):
    model = compiled(arm_spec(file, joints, drive), step)
    return model, *set_drive(model, joints, drive)


class MujocoPlant:
    """One arm, at rest at `start` with its springs loaded. `write` holds a torque for one tick.

    The torque comes `delay` seconds late, and then through a first-order `lag`. The first acts at once.
    """

    def __init__(self, file, joints, drive, start, *, tick=0.001, steps=5, delay=0.0, lag=0.0):
        self.model, self.links, self.rotors = mujoco_model(file, joints, drive, tick / steps)
        self.data, self.steps, self.lag, self.torque = mujoco.MjData(self.model), steps, lag, None
        self.commands = deque(maxlen=1 + round(delay / tick * steps))
        self.data.qpos[self.rotors] = self.data.qpos[self.links] = start
        mujoco.mj_forward(self.model, self.data)
        self.data.qpos[self.rotors] += self.data.qfrc_bias[self.links] / drive.get("stiffness", np.inf)

    def angles(self, side="motor"):
        return self.data.qpos[self.rotors if side == "motor" else self.links]

    def write(self, command):
        command, h = np.array(command), self.model.opt.timestep
        for _ in range(self.steps):
            self.commands.append(command)
            mean = due = self.commands[0]
            if self.lag:
                gap = 0 if self.torque is None else self.torque - due
                self.torque = due + gap * np.exp(-h / self.lag)
                mean = due - gap * np.expm1(-h / self.lag) * self.lag / h
            self.data.qfrc_applied[self.rotors] = mean
            mujoco.mj_step(self.model, self.data)

"""Logs of arms, made without followsuit's dynamics."""

import xml.etree.ElementTree as ET

import numpy as np
from robots import robot_arm, robot_file

import followsuit as fs

MASSES, LENGTHS, GRAVITY = (1.4, 0.7), (1.0, 0.8), 9.81
VISCOUS, COULOMB = np.array([[3.0], [2.0]]), np.array([[0.6], [0.3]])
TRUTH = {
    "shoulder mx": sum(MASSES) * LENGTHS[0],
    "shoulder Izz": sum(MASSES) * LENGTHS[0] ** 2,
    "elbow mx": MASSES[1] * LENGTHS[1],
    "elbow Izz": MASSES[1] * LENGTHS[1] ** 2,
    "shoulder viscous": 3.0,
    "elbow viscous": 2.0,
    "shoulder coulomb": 0.6,
    "elbow coulomb": 0.3,
}


def arm_scenario(plant=None, joints=2):
    """By default the two-link arm, with both masses wrongly 1 kg and no friction."""
    return fs.Scenario(
        graph={"edges": [[0, 1]]},
        plant=plant or {"kind": "two-link", "lengths": list(LENGTHS), "gravity": GRAVITY},
        leader={"trajectory": ["0"] * joints},
        simulation={"duration": 1.0},
    )


def waves(time, joints=2, seed=0, size=1.0, middle=0.0):
    """q, q' and q'', each (joint, time): three sinusoids a joint, within `size` of `middle`."""
    rng = np.random.default_rng(seed)
    rate = np.array([0.6, 1.5, 3.2])[:, None, None] * rng.uniform(0.8, 1.25, (3, joints, 1))
    size = np.array([0.5, 0.3, 0.2])[:, None, None] * np.reshape(size, (-1, 1))
    phase = rate * time + rng.uniform(0, 6, rate.shape)
    q, v, a = ((size * rate**k * np.sin(phase + k * np.pi / 2)).sum(axis=0) for k in range(3))
    return q + np.reshape(middle, (-1, 1)), v, a


def two_link_torque(q, v, a, masses=MASSES):
    """The textbook's closed form."""
    (m1, m2), (l1, l2) = masses, LENGTHS
    c, s = m2 * l1 * l2 * np.cos(q[1]), m2 * l1 * l2 * np.sin(q[1])
    elbow = (m2 * l2**2 + c) * a[0] + m2 * l2**2 * a[1] + s * v[0] ** 2 + m2 * GRAVITY * l2 * np.cos(q.sum(0))
    shoulder = elbow + ((m1 + m2) * l1**2 + c) * a[0] + c * a[1] - s * (v[0] + v[1]) ** 2
    shoulder += (m1 + m2) * GRAVITY * l1 * np.cos(q[0])
    return np.array([shoulder, elbow]) + VISCOUS * v + COULOMB * np.sign(v)


def two_link_log(time, seed=0):
    motion = waves(time, seed=seed)
    return time, motion[0], two_link_torque(*motion)


def encoded(angles, bits=17):
    step = 2 * np.pi / 2**bits
    return step * np.round(angles / step)


def worst_error(model):
    """The largest relative error of a base parameter that is not zero."""
    return max(abs(model.parameters[name].value / value - 1) for name, value in TRUTH.items())


def robot_scenario(name):
    joints = list(robot_arm(name).joints)
    return arm_scenario({"kind": "urdf", "file": str(robot_file(name)), "joints": joints}, len(joints))


def robot_waves(name, time, seed):
    middle, half = robot_arm(name).limits.travel
    return waves(time, len(middle), seed, np.minimum(1.5, half), middle)


def pinocchio_torque(name, q, v, a):
    """The robot as it really is: links up to 30% off their URDF, with rotors and friction."""
    import pinocchio as pin

    model, rng = pin.buildModelFromUrdf(str(robot_file(name))), np.random.default_rng(5)
    for k in range(1, len(q) + 1):
        link, heavier = model.inertias[k], rng.uniform(0.7, 1.3)
        model.inertias[k] = pin.Inertia(
            heavier * link.mass, link.lever + rng.normal(0, 0.01, 3), heavier * link.inertia
        )
    data, padded = model.createData(), np.pad([q, v, a], ((0, 0), (0, model.nv - len(q)), (0, 0)))
    rigid = np.array(
        [pin.rnea(model, data, *sample)[: len(q)].copy() for sample in padded.transpose(2, 0, 1)]
    )
    return rigid.T + 0.05 * a + 0.8 * v + 0.4 * np.sign(v)


def mujoco_log(name, duration, armature, damping, friction):
    """A PD loop at 1 kHz that sees 17-bit encoders, with each torque held for its tick."""
    import mujoco

    robot = ET.parse(robot_file(name)).getroot()
    for link in robot.iter("link"):
        link[:] = link.findall("inertial")
    model = mujoco.MjModel.from_xml_string(ET.tostring(robot, encoding="unicode"))
    model.opt.timestep, model.opt.integrator = 0.001, mujoco.mjtIntegrator.mjINT_RK4
    model.dof_armature, model.dof_damping, model.dof_frictionloss = armature, damping, friction
    data, time = mujoco.MjData(model), np.arange(0, duration, 0.001)
    mujoco.mj_setConst(model, data)
    q, v, _ = robot_waves(name, time, 0)
    data.qpos, data.qvel, (angles, torques) = q[:, 0], v[:, 0], np.zeros((2, *q.shape))
    for k in range(len(time)):
        angles[:, k] = encoded(data.qpos)
        torques[:, k] = model.dof_M0 * (400 * (q[:, k] - angles[:, k]) + 40 * (v[:, k] - data.qvel))
        data.qfrc_applied = torques[:, k]
        mujoco.mj_step(model, data)
    return time, angles, torques

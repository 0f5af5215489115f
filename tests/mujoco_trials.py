"""Nodes of `neural-smc` with default settings, driving arms in MuJoCo that they were not fully told of."""

from dataclasses import dataclass
from functools import cache

import mujoco
import numpy as np
from mujoco_drives import DRIVES as KNOWN_DRIVES
from mujoco_drives import MujocoPlant
from robots import robot_arm, robot_file

import followsuit as fs

DRIVES = KNOWN_DRIVES | {
    "xarm7": {
        "rotor_inertia": [1.0, 1.0, 0.5, 0.5, 0.5, 0.15, 0.15],
        "coulomb": [4.0, 4.0, 2.5, 2.5, 2.0, 1.0, 1.0],
        "viscous": [6.0, 6.0, 3.0, 3.0, 3.0, 1.0, 1.0],
    },
    "ur10_robot": {
        "rotor_inertia": [6.0, 6.0, 2.5, 0.4, 0.4, 0.4],
        "coulomb": [16.0, 16.0, 10.0, 3.0, 3.0, 3.0],
        "viscous": [25.0, 25.0, 12.0, 3.0, 3.0, 3.0],
    },
}
POSES = {
    "panda": [0.0, -0.3, 0.0, -1.8, 0.0, 1.8, 0.0],
    "ur5_robot": [0.0, -1.2, 1.4, -1.7, -1.5, 0.0],
    "xarm7": [0.0, 0.0, 0.0, 1.5, 0.0, 1.2, 0.0],
    "ur10_robot": [0.0, -1.2, 1.4, -1.7, -1.5, 0.0],
}
ENCODER = 2 * np.pi / 2**17


@dataclass(frozen=True)
class Trial:
    """The controller believes `drive` times the drive in `DRIVES`, and `masses` times the URDF's.

    The plant has `rotors` times that drive's rotors, and springs, a delay and a lag that nobody declares.
    """

    arm: str
    drive: float = 1.0
    masses: float = 1.0
    rotors: float = 1.0
    stiffness: float = 1e4
    delay: float = 0.003
    lag: float = 0.003
    tick: float = 0.001
    side: str = "motor"
    path: tuple[str, ...] = ()
    """Default: the paper's sinusoid on every joint, about the arm's place in `POSES`."""
    arms: int = 1

    def scenario(self):
        return _scenario(self.arm, self.drive, self.masses, self.tick, self.side, self.path, self.arms)

    def plant(self):
        drive = DRIVES[self.arm] | {"stiffness": self.stiffness}
        drive["rotor_inertia"] = self.rotors * np.array(drive["rotor_inertia"])
        joints, start = list(robot_arm(self.arm).joints), self.scenario().system.initial[0]
        timing = {"tick": self.tick, "steps": round(self.tick / 2.5e-4), "delay": self.delay, "lag": self.lag}
        plant = MujocoPlant(robot_file(self.arm), joints, drive, start[: len(joints)], **timing)
        plant.model.dof_armature[plant.links] = 0.005  # Or a spring on a very light link outruns the step.
        return plant


@cache
def _scenario(arm, drive, masses, tick, side, path, arms):
    believed = {key: (drive * np.array(values)).tolist() for key, values in DRIVES[arm].items()}
    return fs.Scenario(
        graph={"kind": "ring" if arms > 1 else "chain", "agents": arms, "pinned": [1]},
        plant={
            "kind": "urdf",
            "file": str(robot_file(arm)),
            "joints": list(robot_arm(arm).joints),
            "drive": believed,
        },
        leader={"trajectory": list(path) or [f"{angle} - 0.3 * cos(pi * t)" for angle in POSES[arm]]},
        agents={"spread": 0.0},
        sensors={"encoder_bits": 17, "side": side},
        controller={"kind": "neural-smc", "output": "torque", "mass_scale": masses},
        simulation={"duration": 4.5 if path else 12.0, "sample_time": tick},
    )


@dataclass(frozen=True)
class Run:
    """Arrays are (tick, arm, joint), and `codes` is (tick, arm). Errors are those of the encoders' side."""

    trial: Trial
    time: np.ndarray
    errors: np.ndarray
    speeds: np.ndarray
    torques: np.ndarray
    codes: np.ndarray

    @property
    def rms_error(self):
        """Over the last third."""
        return np.sqrt(np.mean(self.errors[2 * len(self.time) // 3 :] ** 2))

    def quick_torque(self):
        """(tick, joint): the first arm's torque above 8 Hz, as a share of its limit."""
        from scipy.signal import butter, sosfiltfilt

        high_pass = butter(4, 8, "highpass", fs=1 / self.trial.tick, output="sos")
        return sosfiltfilt(high_pass, self.torques[:, 0], axis=0) / robot_arm(self.trial.arm).torque_limit

    @property
    def shake(self):
        """The RMS of that over the last third, on the worst joint."""
        return np.sqrt(np.mean(self.quick_torque()[2 * len(self.time) // 3 :] ** 2, axis=0)).max()


def run(trial, duration, touch=lambda t, plant: None, law=None):
    """`touch` may act on the first arm before each tick. A `law(t, angles)` takes the nodes' place."""
    scenario, plants = trial.scenario(), [trial.plant() for _ in range(trial.arms)]
    leader, *nodes = (fs.node(scenario, agent) for agent in range(trial.arms + 1))
    time, limit = np.arange(round(duration / trial.tick)) * trial.tick, robot_arm(trial.arm).torque_limit
    angles, speeds, torques = np.zeros((3, len(time), trial.arms, len(limit)))
    codes, newest = np.zeros((len(time), trial.arms), int), {}
    for k, t in enumerate(time.tolist()):
        touch(t, plants[0])
        sent = {0: leader.step(t)[1]}
        for i, (node, plant) in enumerate(zip(nodes, plants, strict=True)):
            angles[k, i], speeds[k, i] = plant.angles(trial.side), plant.data.qvel[plant.links]
            measured = np.round(angles[k, i] / ENCODER) * ENCODER
            if law:
                torques[k, i] = law(t, measured).clip(-limit, limit)
            else:
                inbox = {sender: newest[sender] for sender in node.senders if sender in newest}
                torques[k, i], sent[node.agent] = node.step(t, measured, inbox)
            plant.write(torques[k, i])
            codes[k, i] = node.code
        newest = sent
    errors = angles - scenario.system.leader.states(time)[: len(limit)].T[:, None]
    return Run(trial, time, errors, speeds, torques, codes)


def tool(plant):
    """The place of the last link's origin, and its Jacobian."""
    model, data = plant.model, plant.data
    body, J = model.dof_bodyid[plant.links[-1]], np.zeros((3, model.nv))
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    mujoco.mj_jacBody(model, data, J, None, body)
    return data.xpos[body].copy(), J[:, plant.links]


class Table:
    """A spring of 20 kN/m with a little damping, `depth` below where the tool starts. It logs its force."""

    def __init__(self, depth):
        self.depth, self.height, self.forces, self.speeds = depth, None, [], []

    def __call__(self, t, plant):
        place, J = tool(plant)
        self.height = place[2] - self.depth if self.height is None else self.height
        speed = J[2] @ plant.data.qvel[plant.links]
        self.forces.append(max(0.0, 2e4 * (self.height - place[2]) * (1 - speed)))
        self.speeds.append(speed)
        plant.data.qfrc_applied[plant.links] = J[2] * self.forces[-1]


def descent(arm, speed=0.1):
    """A path from rest on which the tool comes to move down at about `speed` (m/s)."""
    plant = Trial(arm).plant()
    plant.data.qpos[plant.links] = POSES[arm]
    rates = np.linalg.pinv(tool(plant)[1]) @ [0, 0, -speed]
    ramp = "0.2 * log(1 + exp(5 * (t - 2)))"
    return tuple(f"{angle} + {rate:.6f} * {ramp}" for angle, rate in zip(POSES[arm], rates, strict=True))


def grasp(mass, time):
    """From `time` on, the last link carries a further point mass, 10 cm along its joint's axis."""

    def touch(t, plant):
        model, body = plant.model, plant.model.dof_bodyid[plant.links[-1]]
        if t >= time and not taken:
            taken.append(t)
            place, own = 0.1 * model.jnt_axis[model.body_jntadr[body]], model.body_mass[body]
            model.body_ipos[body] = (own * model.body_ipos[body] + mass * place) / (own + mass)
            model.body_mass[body] += mass
            mujoco.mj_setConst(model, mujoco.MjData(model))

    taken = []
    return touch

"""Arms welded to a free object in MuJoCo, and nodes that drive them over poor links.

The plant uses none of followsuit's equations. It takes only its numbers and its start from the scenario.
"""

from collections import deque

import mujoco
import numpy as np
from mujoco_drives import DRIVES, arm_spec, compiled, set_drive
from robots import MOVING, robot_arm, robot_file
from scipy.spatial.transform import Rotation

import followsuit as fs

TOOLS = {"panda": "panda_hand_tcp", "ur5_robot": "tool0"}
LINKS = {"rate": 100.0, "delay": 0.01, "loss": 0.2}
TICK, ENCODER = 0.001, 2 * np.pi / 2**17
PATH = [
    "0.04 * (1 - cos(1.2 * t))",
    "0.1 * sin(0.9 * t)^3",
    "0.3 + 0.06 * (1 - cos(1.5 * t))",
    "0.2 * sin(0.8 * t)^3",
    "0.1 * sin(1.1 * t)^3",
    "0.15 * sin(0.7 * t)^3",
]
"""Up to 0.14 m/s."""
OFF = np.array([0.002, 0, 0, 0, 0, np.radians(0.2)])
"""How far the last base is from where its arm believes it to be."""


def ring(names, *, drive=1.0, masses=1.0, sensor=True, hard=False, off=OFF, changes=None):
    """Arms in a circle, who hold a 4 kg bar or plate from above. The first is pinned.

    They believe their drives and all masses to be so many times the true ones. `hard` adds springs to the
    gears, 3 ms of delay and 3 ms of lag, of which they are not told.
    """
    turns = 2 * np.pi * np.arange(len(names)) / len(names)
    inward = np.column_stack([np.cos(turns), np.sin(turns)])
    bases = np.column_stack([-0.8 * inward, np.zeros((len(names), 3)), turns])
    grips = np.column_stack([-0.3 * inward, [[0.02, np.pi, 0]] * len(names), turns])
    plants = []
    for name, base in zip(names, bases, strict=True):
        told = {key: [drive * value for value in values] for key, values in DRIVES[name].items()}
        plants.append(
            {
                "kind": "urdf",
                "file": str(robot_file(name)),
                "joints": MOVING[name] or list(robot_arm(name).joints),
                "tool": TOOLS[name],
                "base": (base + off * (len(plants) == len(names) - 1)).tolist(),
                "drive": DRIVES[name] | ({"stiffness": 1e4} if hard else {}),
                "model": {"base": base.tolist(), "drive": told, "without": ["drive.stiffness"]},
            }
        )
    size = [0.7, 0.05 if len(names) < 3 else 0.7, 0.04]
    inertia = 4.0 / 12 * (np.square(size).sum() - np.square(size))
    believed = {"mass": 4.0 * masses, "inertia": (masses * inertia).tolist()}
    scenario = fs.Scenario(
        graph={"edges": [[0, 1], *([k + 1, (k + 1) % len(names) + 1] for k in range(len(names)))]},
        plant=plants[0],
        agents={"overrides": [{"agents": [k], "plant": plant} for k, plant in enumerate(plants[1:], 2)]},
        object={
            "mass": 4.0,
            "inertia": inertia.tolist(),
            "size": size,
            "grips": grips.tolist(),
            "model": believed,
        },
        leader={"pose": PATH},
        links=LINKS,
        sensors={"encoder_bits": 17, **({"wrench": 0.1} if sensor else {})},
        controller={"kind": "neural-smc", "mass_scale": masses, "output": "torque"},
        simulation={"duration": 8.0},
    )
    return scenario.set(changes) if changes else scenario


def _quaternion(angles):
    return Rotation.from_euler("xyz", angles).as_quat(scalar_first=True)


class WeldedArms:
    """`forces` (arm, 6) is what each tool puts on the object at its grip, in the fixed axes."""

    def __init__(self, scenario, steps=2):
        system, spec = scenario.system, mujoco.MjSpec()
        overrides = [override["plant"] for override in scenario.get("agents.overrides")]
        tables = [scenario.to_dict()["tables"]["plant"], *overrides]
        self.hard = "stiffness" in tables[0]["drive"]
        self.steps, self.count = 5 if self.hard else steps, len(tables)
        pose, spec.compiler.fusestatic = system.leader.start(), False
        spec.option.jacobian = mujoco.mjtJacobian.mjJAC_DENSE
        for k, table in enumerate(tables):
            arm = arm_spec(table["file"], table["joints"], table["drive"])
            arm.compiler.fusestatic = False
            arm.body(table["tool"]).add_site(name="tool")
            base = spec.worldbody.add_frame(pos=table["base"][:3], quat=_quaternion(table["base"][3:]))
            spec.attach(arm, prefix=f"{k}/", frame=base)
        body = spec.worldbody.add_body(name="object", pos=pose[:3], quat=_quaternion(pose[3:]))
        body.mass, body.inertia = scenario.get("object.mass"), scenario.get("object.inertia")
        body.ipos, body.explicitinertial = [0, 0, 0], True
        body.add_freejoint()
        for k, grip in enumerate(scenario.get("object.grips")):
            body.add_site(name=f"grip {k}", pos=grip[:3], quat=_quaternion(grip[3:]))
            weld = spec.add_equality(type=mujoco.mjtEq.mjEQ_WELD, objtype=mujoco.mjtObj.mjOBJ_SITE)
            weld.name1, weld.name2 = f"{k}/tool", f"grip {k}"
        model = self.model = compiled(spec, TICK / self.steps)
        places = [
            set_drive(model, [f"{k}/{j}" for j in own["joints"]], own["drive"])
            for k, own in enumerate(tables)
        ]
        self.links, self.rotors = zip(*places, strict=True)
        data = self.data = mujoco.MjData(model)
        self.tools = [model.site(f"{k}/tool").id for k in range(self.count)]
        for links, rotors, start in zip(self.links, self.rotors, system.initial, strict=True):
            data.qpos[rotors] = start[: len(links)]
            data.qpos[links] = start[: len(links)]
        self._tune_welds(scenario.get("object.stiffness"))
        data.qpos[-5] -= (
            9.81 * body.mass / (self.count * scenario.get("object.stiffness"))
        )  # It hangs at rest.
        for links, rotors in zip(self.links, self.rotors, strict=True) if self.hard else ():
            data.qpos[rotors] += data.qfrc_bias[links] / 1e4
        self.commands, self.acting = deque(maxlen=1 + 3 * self.hard), None
        self.forces, self.limits = (
            np.zeros((self.count, 6)),
            [system.plant_of(k + 1).torque_limit for k in range(self.count)],
        )

    def _tune_welds(self, stiffness):
        """A soft constraint is a spring whose stiffness depends on the masses. This sets it to ours."""
        model, data = self.model, self.data
        model.eq_solimp[:, :2], model.eq_solref[:] = 0.05, [-1.0, -1.0]
        mujoco.mj_forward(model, data)
        rows = (data.efc_KBIP[:, 0] * data.efc_KBIP[:, 2] / data.efc_R)[: 6 * self.count].reshape(-1, 6)
        dampers = (data.efc_KBIP[:, 1] / data.efc_R)[: 6 * self.count : 6]
        damping = 0.2 * np.sqrt(stiffness * model.body("object").mass / self.count)
        model.eq_solref[:] = -np.column_stack([stiffness / rows[:, 0], damping / dampers])
        model.eq_data[:, 10] = 2 * np.sqrt(0.01 * rows[:, 0] / rows[:, 3])  # 0.01 m² times the stiffness.
        mujoco.mj_forward(model, data)

    @property
    def position(self):
        return self.data.qpos[-7:-4]

    def angles(self, arm):
        return ENCODER * np.round(self.data.qpos[self.rotors[arm]] / ENCODER)

    def wrench(self, arm):
        """As a wrist sensor reads it."""
        return -(self.forces[arm].reshape(2, 3) @ self.data.site_xmat[self.tools[arm]].reshape(3, 3)).ravel()

    def step(self, torques):
        model, data = self.model, self.data
        self.commands.append(
            np.concatenate([u.clip(-most, most) for u, most in zip(torques, self.limits, strict=True)])
        )
        due, rotors = self.commands[0], np.concatenate(self.rotors)
        for _ in range(self.steps):
            lagging = self.hard and self.acting is not None
            self.acting = due + (self.acting - due) * np.exp(-model.opt.timestep / 0.003) if lagging else due
            data.qfrc_applied[rotors] = self.acting
            mujoco.mj_step(model, data)
        rows = 6 * self.count
        J = data.efc_J.reshape(-1, model.nv)[:rows, -6:].reshape(-1, 6, 6)
        forces = data.efc_force[:rows].reshape(-1, 6)
        self.forces[:, :3] = np.einsum("aij,ai->aj", J[:, :3, :3], forces[:, :3])
        self.forces[:, 3:] = (
            np.einsum("aij,ai->aj", J[:, 3:, 3:], forces[:, 3:]) @ data.xmat[-1].reshape(3, 3).T
        )


class Carrying:
    """Nodes on `WeldedArms`. A node in `dead` is not stepped, and an edge in `cut` passes nothing.

    The drives of a dead node's arm go on with its last torque, and hold it where it was. With `brakes`, it
    is held by friction instead, with that share of the torque limits. `planner(t)` speaks for the leader.
    """

    def __init__(self, scenario, seed=0):
        self.scenario, self.plant = scenario, WeldedArms(scenario)
        self.nodes = [fs.node(scenario, agent) for agent in range(self.plant.count + 1)]
        strengths = np.array([limits.sum() for limits in self.plant.limits])
        self.shares, self.random = strengths[:, None] / strengths.sum(), np.random.default_rng(seed)
        self.tick, self.dead, self.cut, self.flying = 0, set(), set(), {}
        self.torques, self.held = [None] * self.plant.count, {}
        self.brakes, self.planner = 0.0, None
        self.noise = scenario.system.sensors.wrench_noise

    def _hold(self, arm):
        plant = self.plant
        if self.brakes:
            plant.model.dof_frictionloss[plant.rotors[arm]] = self.brakes * plant.limits[arm]
            return self.torques[arm]
        q, v = plant.data.qpos[plant.rotors[arm]], plant.data.qvel[plant.rotors[arm]]
        start, torque = self.held.setdefault(arm, (q, self.torques[arm]))
        return torque - plant.model.dof_armature[plant.rotors[arm]] * (2000 * (q - start) + 60 * v)

    def run(self, seconds):
        """Gives the squeeze (N), and the object's position and its distance from the path, each over time."""
        plant, ticks = self.plant, round(seconds / TICK)
        forces, positions = np.zeros((ticks, plant.count, 3)), np.zeros((ticks, 3))
        for k in range(ticks):
            for node in self.nodes:
                arm, measured, inbox = node.agent - 1, None, self.flying.pop((self.tick, node.agent), None)
                if node.agent in self.dead:
                    if node.agent:
                        self.torques[arm] = self._hold(arm)
                    continue
                if not node.agent and self.planner:
                    measured = self.planner(self.tick * TICK)
                if node.agent:
                    measured = plant.angles(arm)
                    if len(node.measured) > len(measured):
                        measured = np.append(measured, plant.wrench(arm) + self.random.normal(0, self.noise))
                torque, message = node.step(self.tick * TICK, measured, inbox)
                if node.agent:
                    self.torques[arm] = torque
                for receiver in node.receivers if self.tick % 10 == 0 else ():
                    if self.random.random() > LINKS["loss"] and (node.agent, receiver) not in self.cut:
                        self.flying.setdefault((self.tick + 10, receiver), {})[node.agent] = message
            plant.step(self.torques)
            self.tick += 1
            forces[k], positions[k] = plant.forces[:, :3], plant.position
        squeeze = np.linalg.norm(forces - self.shares * forces.sum(axis=1, keepdims=True), axis=2).max(axis=1)
        path = self.scenario.system.leader.states(TICK * (self.tick - np.arange(ticks)[::-1]))[:3].T
        return squeeze, positions, np.linalg.norm(positions - path, axis=1)

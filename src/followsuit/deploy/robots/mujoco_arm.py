"""A URDF arm that MuJoCo simulates: a second opinion on the plant."""

from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.deploy.node import Node
from followsuit.deploy.robots.simulated import Simulated
from followsuit.errors import ScenarioError
from followsuit.extras import require
from followsuit.parameters import Array
from followsuit.plants.arm import Arm
from followsuit.plants.urdf.drives import Drive, drives, free_joints
from followsuit.plants.urdf.tree import Tree, read_tree

TINY = 1e-9
"""MuJoCo needs some mass (kg) and inertia (kg m²) in every body that moves."""


class MujocoArm(Simulated):
    """MuJoCo reads the URDF's own links. The scenario adds its gravity, friction, disturbance and payload.

    As in `simulate`, there are no contacts and no joint stops.
    """

    def __init__(self, node: Node, state: Array | None = None) -> None:
        super().__init__(node, state)
        arm = self.plant
        if not isinstance(arm, Arm) or not arm.urdf:
            raise ScenarioError("--plant", "MuJoCo needs an arm from a URDF.", "Use --plant simulator.")
        self.arm, self.mujoco = arm, require("mujoco", "mujoco")
        try:
            self.model = model = self._build(arm.urdf)
        except ValueError as error:
            cause = f"MuJoCo cannot load the URDF: {' '.join(str(error).split())}."
            raise ScenarioError("plant.file", cause, "Correct that, or use --plant simulator.") from None
        self.data = self.mujoco.MjData(model)
        self.places = np.array([model.joint(name).dofadr[0] for name in arm.joints])
        model.dof_damping[:] = model.dof_frictionloss[:] = 0
        model.dof_damping[self.places] = arm.value("damping")
        model.dof_frictionloss[self.places] = arm.value("friction")
        # MuJoCo's usual friction is soft, and lets a light joint creep where it should stick.
        model.dof_solimp[:, :2], model.dof_solref[:, 0] = 0.9999, 2 * self.seat.dt
        for name, (coordinate, multiplier, offset) in self.moving.items():
            q, v = (0, 0) if coordinate is None else self.state[coordinate :: len(arm.joints)]
            self.data.joint(name).qpos, self.data.joint(name).qvel = multiplier * q + offset, multiplier * v
        t, x = SX.sym("t"), SX.sym("x", len(self.state))
        self._disturbance = arm.disturbance and ca.Function(
            "d", [t, x], [arm.disturbances(t, x, arm.constants())]
        )
        self._payload_time = float(arm.value("payload time")) if "payload" in arm.parameters else np.inf

    def _build(self, text: str) -> Any:
        mujoco, arm, tree = self.mujoco, self.arm, read_tree(text)
        driven = drives(tree, free_joints(tree, arm.joints))
        self.moving = {name: d for name, d in driven.items() if d.coordinate is not None or d.offset}
        spec = mujoco.MjSpec.from_string(_bare(tree, self.moving))
        spec.compiler.balanceinertia, spec.compiler.fusestatic = True, False
        spec.compiler.boundmass = spec.compiler.boundinertia = TINY
        spec.option.timestep, spec.option.gravity = self.seat.dt, arm.value("gravity")
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_LIMIT)
        for name, (coordinate, multiplier, offset) in self.moving.items():
            if name not in arm.joints:
                mimic = spec.add_equality(
                    type=mujoco.mjtEq.mjEQ_JOINT, name1=name, solref=[2 * self.seat.dt, 1]
                )
                mimic.name2 = "" if coordinate is None else arm.joints[coordinate]
                mimic.data[:5] = offset, multiplier, 0, 0, 0
        if "payload" in arm.parameters:
            self._add_payload(spec)
        return spec.compile()

    def _add_payload(self, spec: Any) -> None:
        """A body at the tool's point, which has next to no mass until the payload's time."""
        arm, model = self.arm, spec.compile()
        at_zero = self.mujoco.MjData(model)
        for name, drive in self.moving.items():
            at_zero.joint(name).qpos = drive.offset
        self.mujoco.mj_kinematics(model, at_zero)
        joint = [name for name, drive in self.moving.items() if drive.coordinate is not None][arm.tool_body]
        carrier = at_zero.body(int(model.joint(joint).bodyid[0]))
        point = ca.evalf(arm.tool_position(SX.zeros(len(arm.joints)), arm.constants())).full().ravel()
        place = (point - carrier.xpos) @ carrier.xmat.reshape(3, 3)
        body = spec.body(carrier.name).add_body(name="followsuit payload", pos=place, ipos=np.zeros(3))
        body.explicitinertial, body.mass, body.inertia = True, TINY, np.full(3, TINY)

    def advance(self) -> Array | None:
        model, data, torque = self.model, self.data, self.input
        if self.time >= self._payload_time:
            given, unit = (np.abs(a.value("payload")).sum() for a in (self.arm, self.arm.with_payload(1.0)))
            model.body("followsuit payload").mass, self._payload_time = TINY + given / (unit or 1), np.inf
            self.mujoco.mj_setConst(model, self.mujoco.MjData(model))
        if self._disturbance:
            torque = torque - self._disturbance(self.time, self.state).nonzeros()
        data.qfrc_applied[self.places], before = torque, data.time
        self.mujoco.mj_step(model, data)
        if data.time <= before or data.warning[self.mujoco.mjtWarning.mjWARN_BADQACC].number:
            return None  # MuJoCo has given up, and reset itself.
        return np.append(data.qpos[self.places], data.qvel[self.places])


def _bare(tree: Tree, moving: dict[str, Drive]) -> str:
    """The URDF's masses and joints alone, with the joints that do not move made fixed. It names no files."""
    robot = Element("robot", name="arm")
    for name, link in tree.links.items():
        SubElement(robot, "link", name=name).extend(link.findall("inertial"))
    for name, joint in tree.joints.items():
        free = "prismatic" if joint.kind == "prismatic" else "continuous"
        kind = free if name in moving else "fixed"
        parts = [part for part in joint.element if part.tag in ("parent", "child", "origin", "axis")]
        SubElement(robot, "joint", name=name, type=kind).extend(parts)
    return tostring(robot, encoding="unicode")

"""An arm as a MuJoCo model, with the very masses that the arm has."""

from typing import Any

import numpy as np

from followsuit.extras import require
from followsuit.parameters import Array
from followsuit.plants.arm import Arm
from followsuit.plants.rigid.body import BASE, SQUARE, point_mass
from followsuit.plants.rigid.frames import motion

_Z = np.array([0.0, 0.0, 1.0])


class MujocoModel:
    """Each joint has its rotor's coordinate, at `rotors` in MuJoCo's state. With springs, the gear's twist
    q - θ is a second coordinate on the same axis, at `twists`. There are no contacts and no joint stops.
    """

    def __init__(self, arm: Arm, step: float) -> None:
        self.arm, self.mujoco = arm, require("mujoco", "followsuit[mujoco]")
        self.parts = ("rotor", "twist") if "stiffness" in arm.parameters else ("rotor",)
        self.model = model = self._spec().compile()
        self.places = np.array([self._places(part) for part in self.parts])
        """(part, body)"""
        leading = self.places[:, [self._leading(joint) for joint in range(len(arm.joints))]]
        self.rotors, self.twists = leading[0], leading[1:].ravel()
        model.dof_armature[:] = 0
        model.dof_armature[self.rotors] = arm.value("rotor_inertia")
        model.dof_damping[self.rotors] = arm.value("viscous")
        model.dof_frictionloss[self.rotors] = arm.value("coulomb")
        if self.twists.size:
            model.jnt_stiffness[self.twists] = arm.value("stiffness")
            model.dof_damping[self.twists] = arm.value("spring_damping")
        # MuJoCo's usual friction is soft, and lets a light joint creep where it should stick.
        model.dof_solimp[:, :2] = model.eq_solimp[:, :2] = 0.9999
        model.opt.timestep, model.dof_solref[:, 0], model.eq_solref[:, 0] = step, 2 * step, 2 * step
        self.set_masses(arm.value("moments"))

    def state(self, data: Any) -> Array:
        """The arm's state, from MuJoCo's."""
        rotors = np.append(data.qpos[self.rotors], data.qvel[self.rotors])
        if not self.twists.size:
            return rotors
        return np.append(rotors + np.append(data.qpos[self.twists], data.qvel[self.twists]), rotors)

    def set_state(self, data: Any, state: Array) -> None:
        sides, bodies = state.reshape(len(self.parts), 2, -1), self.arm.bodies
        joints = np.array([sides[-1], sides[0] - sides[-1]])[: len(self.parts)]
        moved = joints[..., [body.coordinate for body in bodies]] * [body.multiplier for body in bodies]
        data.qpos[self.places], data.qvel[self.places] = moved[:, 0], moved[:, 1]

    def set_masses(self, moments: Array) -> None:
        """Writes into the compiled model. The compiler would refuse or alter an inertia that no solid has,
        which some URDFs hold, and which a sum of identified parameters may be.
        """
        for index, square in enumerate(self._with_mass(moments)[:, SQUARE]):
            mass, centre = square[0, 0], square[0, 1:] / square[0, 0]
            spread, axes = np.linalg.eigh(square[1:, 1:] - mass * np.outer(centre, centre))
            body = self.model.body(f"body {index}")
            body.mass, body.ipos, body.inertia = mass, centre, spread.sum() - spread
            body.iquat = self._quaternion(axes * np.linalg.det(axes))
        self.mujoco.mj_setConst(self.model, self.mujoco.MjData(self.model))

    def _with_mass(self, moments: Array) -> Array:
        """MuJoCo needs mass in each body. A point on a turning joint's axis may belong to either side."""
        bodies, moments = self.arm.bodies, moments.copy()
        sliding = [moments[index, 0] for index, body in enumerate(bodies) if body.slides]
        least = min([1.0, *sliding]) / len(bodies)
        for index, body in reversed(list(enumerate(bodies))):
            borrowed = 0.0 if body.slides else least - moments[index, 0]
            moments[index, 0] += borrowed
            if body.parent != BASE:
                moments[body.parent] -= point_mass(borrowed, self.arm.value("origins")[index])
        return moments

    def _spec(self) -> Any:
        mujoco, arm, spec = self.mujoco, self.arm, self.mujoco.MjSpec()
        spec.option.gravity = arm.value("gravity")
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        made = {BASE: spec.worldbody}
        for index, (body, origin) in enumerate(zip(arm.bodies, arm.value("origins"), strict=True)):
            offset = motion(_Z, body.offset, slides=body.slides)[:3]
            turn = np.array(body.rotation) @ offset
            made[index] = made[body.parent].add_body(
                name=f"body {index}", pos=origin + turn[:, 3], quat=self._quaternion(turn[:, :3])
            )
            # Inertias are set after compiling. These are lopsided, so that it prepares no shortcuts.
            made[index].explicitinertial, made[index].mass, made[index].inertia = True, 1.0, [2.0, 3.0, 4.0]
            made[index].ipos, made[index].iquat = [0.1, 0.2, 0.3], [0.5, 0.5, 0.5, 0.5]
            kind = mujoco.mjtJoint.mjJNT_SLIDE if body.slides else mujoco.mjtJoint.mjJNT_HINGE
            leading = self._leading(body.coordinate)
            for part in self.parts:
                made[index].add_joint(name=f"{part} {index}", type=kind, axis=_Z, armature=1.0)
                if index != leading:
                    mimic = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=f"{part} {index}")
                    mimic.name2, mimic.data[:5] = f"{part} {leading}", [0, body.multiplier, 0, 0, 0]
        return spec

    def _leading(self, joint: int) -> int:
        """The body of the joint itself, which any others with its coordinate mimic."""
        bodies = enumerate(self.arm.bodies)
        return next(index for index, body in bodies if body.coordinate == joint and body.multiplier == 1)

    def _places(self, part: str) -> list[int]:
        return [self.model.joint(f"{part} {index}").dofadr[0] for index in range(len(self.arm.bodies))]

    def _quaternion(self, rotation: Array) -> Array:
        quaternion = np.zeros(4)
        self.mujoco.mju_mat2Quat(quaternion, np.ravel(rotation))
        return quaternion

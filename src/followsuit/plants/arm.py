"""A rigid arm with friction, a disturbance and a payload."""

import copy
from collections.abc import Callable, Sequence
from typing import Self

import casadi as ca
import numpy as np
from casadi import SX
from numpy.typing import ArrayLike

from followsuit.engine.packing import constants
from followsuit.errors import ScenarioError
from followsuit.parameters import Array, PerAgent, rows
from followsuit.plants.joints import Limits
from followsuit.plants.plant import Plant, Symbols
from followsuit.plants.residual import Residual, residual_torque
from followsuit.plants.rigid.body import Body, point_mass, regroup
from followsuit.plants.rigid.frames import pose, without_rounding
from followsuit.plants.rigid.posture import Posture, solve_definite


class Arm(Plant):
    """D(q) q'' + C(q, q') q' + G(q) + damping q' + friction sign(q') + disturbance(t, x) = τ.

    The state is (q, q') and the input is τ. `origins` (body, 3) places each joint in its parent's frame,
    `moments` (body, 10) is the mass (see `rigid.body.MOMENTS`), `gravity` is a vector in the base's frame,
    and `tool` is a body's number with a point in its frame.

    A controller knows the parameters named `model_*`. They start as the true ones, and each `with_*`
    method returns an arm in which one side has changed.
    """

    urdf: str | None = None
    """The text that the arm was read from."""
    continuous: tuple[int, ...] = ()
    """The joints that turn without end, so that angles a whole turn apart are the same pose."""
    notes: tuple[str, ...] = ()
    """What its file says and is not used."""

    def __init__(
        self,
        joints: Sequence[str],
        bodies: Sequence[Body],
        origins: ArrayLike,
        moments: ArrayLike,
        gravity: ArrayLike,
        tool: tuple[int, ArrayLike],
        *,
        damping: ArrayLike = 0.0,
        friction: ArrayLike = 0.0,
        armature: ArrayLike = 0.0,
        torque_limit: ArrayLike = np.inf,
        limits: Limits | None = None,
    ) -> None:
        self.joints, self.bodies, self.tool_body = tuple(joints), tuple(bodies), tool[0]
        self.states, self.inputs = labels(len(joints), "q", "dq"), labels(len(joints), "tau")
        self.limits = limits or Limits.none(len(joints))
        self.disturbance: Callable[[SX, SX], SX] | None = None
        origins = np.asarray(origins, dtype=float)
        known = {
            "moments": regroup(bodies, origins, moments),
            "damping": self._per_joint(damping),
            "friction": self._per_joint(friction),
        }
        if np.any(armature):
            known["armature"] = self._per_joint(armature)
        self.parameters = {
            "origins": origins,
            "gravity": np.asarray(gravity, dtype=float),
            "tool": np.asarray(tool[1], dtype=float),
            "torque_limit": self._per_joint(torque_limit),
            **known,
            **{f"model_{name}": value for name, value in known.items()},
        }

    def value(self, name: str) -> Array:
        """A parameter's numbers (the first agent's, if they differ)."""
        return rows(self.parameters[name])[0]

    def with_unknown(
        self,
        *,
        viscous: ArrayLike = 0.0,
        coulomb: ArrayLike = 0.0,
        disturbance: Callable[[SX, SX], SX] | None = None,
    ) -> Self:
        """Adds friction (N m s/rad, N m) and a disturbance(t, x) (N m) that the controller does not know."""
        arm = self._with(
            damping=self.value("damping") + self._per_joint(viscous),
            friction=self.value("friction") + self._per_joint(coulomb),
        )
        arm.disturbance = disturbance or self.disturbance
        return arm

    def with_payload(self, mass: float, time: float = 0.0) -> Self:
        """From `time` (s) on, the tool carries a point mass (kg) that the controller does not know."""
        moments = np.zeros_like(self.value("moments"))
        moments[self.tool_body] = point_mass(mass, self.value("tool"))
        return self._with(payload=regroup(self.bodies, self.value("origins"), moments), payload_time=time)

    def with_model(
        self,
        *,
        moments: ArrayLike | None = None,
        damping: ArrayLike | None = None,
        friction: ArrayLike | None = None,
        armature: ArrayLike | None = None,
        residual: Residual | None = None,
    ) -> Self:
        """Gives the controller another model, and leaves the plant as it is.

        `moments` is (body, 10). Friction and `armature`, the rotors' inertia (kg m²), are per joint.
        """
        changes = dict(residual.parameters) if residual else {}
        if armature is not None:
            changes["model_armature"] = self._per_joint(armature)
        if moments is not None:
            changes["model_moments"] = regroup(self.bodies, self.value("origins"), moments)
        if damping is not None:
            changes["model_damping"] = self._per_joint(damping)
        if friction is not None:
            changes["model_friction"] = self._per_joint(friction)
        return self._with(**changes)

    def with_limits(self, limits: Limits | None = None, *, torque: ArrayLike | None = None) -> Self:
        """Replaces the limits on the reference, or on the torque (N m)."""
        arm = self._with() if torque is None else self._with(torque_limit=self._per_joint(torque))
        arm.limits = limits or self.limits
        return arm

    def mounted(self, poses: ArrayLike) -> Self:
        """Puts the base at (x, y, z, roll, pitch, yaw) in gravity's frame: once, or for each agent."""
        placed = np.array([pose(row[:3], row[3:])[:3] for row in np.atleast_2d(poses)])
        gravity = without_rounding(self.value("gravity") @ placed[:, :, :3])
        if len(placed) == 1:
            return self._with(base=placed[0], gravity=gravity[0])
        return self._with(base=PerAgent(placed), gravity=PerAgent(gravity))

    def _with(self, **changes: ArrayLike | PerAgent) -> Self:
        arm = copy.copy(self)
        arm.parameters = {**self.parameters, **changes}
        return arm

    def _per_joint(self, values: ArrayLike) -> Array:
        return np.full(len(self.joints), values, dtype=float)

    @property
    def tracked(self) -> int:
        return len(self.joints)

    @property
    def sliding(self) -> list[bool]:
        """For each joint, whether it is prismatic."""
        slides = {body.coordinate: body.slides for body in reversed(self.bodies)}
        return [slides[joint] for joint in range(self.tracked)]

    @property
    def under_gravity(self) -> bool:
        return bool(rows(self.parameters["gravity"]).any())

    def input_limit(self, p: Symbols) -> SX | None:
        return p["torque_limit"] if np.isfinite(rows(self.parameters["torque_limit"])).any() else None

    def dynamics(self, t: SX, x: SX, u: SX, p: Symbols) -> SX:
        moments = p["moments"] + (t >= p["payload_time"]) * p["payload"] if "payload" in p else p["moments"]
        if self.disturbance is not None:
            u = u - self.disturbance(t, x)
        return self._forward(x, u, {**p, "moments": moments}, "")

    def model(self, t: SX, x: SX, u: SX, p: Symbols) -> SX:
        q, v = ca.vertsplit(x, self.tracked)
        return self._forward(x, u - residual_torque(q, v, p), p, "model_")

    def _forward(self, x: SX, u: SX, p: Symbols, side: str) -> SX:
        q, v = ca.vertsplit(x, self.tracked)
        posture = self.posture(q, p)
        bias = posture.torques(p[f"{side}moments"], p["gravity"], v, SX.zeros(self.tracked))
        net = u - bias - p[f"{side}damping"] * v - p[f"{side}friction"] * ca.sign(v)
        return ca.vertcat(v, solve_definite(self._inertia(posture, p, side), net))

    def _inertia(self, posture: Posture, p: Symbols, side: str) -> SX:
        D = posture.inertia(p[f"{side}moments"])
        return D + ca.diag(p[f"{side}armature"]) if f"{side}armature" in p else D

    def posture(self, q: SX, p: Symbols) -> Posture:
        return Posture(self.bodies, p["origins"], q)

    def inverse_dynamics(self, q: SX, v: SX, v_r: SX, a_r: SX, p: Symbols) -> SX:
        """D a_r + C(q, v) v_r + G of the controller's model, in one pass, plus its residual if it has one."""
        velocities = v if v_r is v else ca.horzcat(v, v_r)
        rigid = self.posture(q, p).torques(p["model_moments"], p["gravity"], velocities, a_r)
        return rigid + p.get("model_armature", 0) * a_r + residual_torque(q, v, p)

    def inertial_torque(self, q: SX, a: SX, p: Symbols) -> SX:
        """D a of the controller's model."""
        rigid = self.posture(q, p).torques(p["model_moments"], SX.zeros(3), SX.zeros(self.tracked), a)
        return rigid + p.get("model_armature", 0) * a

    def gravity_torque(self, q: SX, p: Symbols) -> SX:
        """G of the controller's model."""
        rest = SX.zeros(self.tracked)
        return self.posture(q, p).torques(p["model_moments"], p["gravity"], rest, rest)

    def rigid(self, q: SX, v: SX, p: Symbols) -> tuple[SX, SX, SX]:
        """D, the Christoffel C and G of the controller's model."""
        v_r = SX.sym("v_r", self.tracked)
        C = ca.jacobian(self.inverse_dynamics(q, v, v_r, SX.zeros(self.tracked), p), v_r)
        return self._inertia(self.posture(q, p), p, "model_"), C, self.gravity_torque(q, p)

    def regressor(self, q: SX, v: SX, v_r: SX, a_r: SX, p: Symbols) -> SX:
        """Y (joint, 10 * body), such that D a_r + C(q, v) v_r + G = Y @ moments.ravel()."""
        moments = SX.sym("moments", 10, len(self.bodies))
        torques = self.inverse_dynamics(q, v, v_r, a_r, {**p, "model_moments": moments.T})
        return ca.jacobian(torques, ca.vec(moments))

    def tool_position(self, q: SX, p: Symbols) -> SX:
        """Forward kinematics: the tool's point in the base's frame (m)."""
        return self.posture(q, p).locate(self.tool_body, p["tool"])

    def tool(self, x: SX, p: Symbols) -> SX | None:
        """The tool's point in the frame that mounted arms share."""
        return p["base"] @ ca.vertcat(self.tool_position(x[: self.tracked], p), 1) if "base" in p else None

    def constants(self) -> Symbols:
        """The parameters as constant expressions, to pass as `p` outside a run."""
        return constants(self.parameters)


def require_arm(plant: Plant) -> Arm:
    if not isinstance(plant, Arm):
        fix = 'Set plant.kind to "two-link" or "urdf", or choose another law.'
        raise ScenarioError("controller.kind", "This law is for arms, and the plant is not one.", fix)
    return plant


def labels(joints: int, *prefixes: str) -> tuple[str, ...]:
    return tuple(f"{prefix}{joint + 1}" for prefix in prefixes for joint in range(joints))

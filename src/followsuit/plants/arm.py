"""A rigid arm: its links and their load, moved by drives."""

from collections.abc import Sequence
from typing import Self, cast

import casadi as ca
import numpy as np
from casadi import SX
from numpy.typing import ArrayLike

from followsuit.errors import ScenarioError
from followsuit.parameters import Array, PerAgent, rows
from followsuit.plants.drive import ROTOR_LABELS, Drive, friction
from followsuit.plants.joints import Limits
from followsuit.plants.plant import LIMITS, Plant, Symbols, Units
from followsuit.plants.residual import Residual, residual_torque
from followsuit.plants.rigid.body import Body, point_mass, regroup
from followsuit.plants.rigid.frames import pose, without_rounding
from followsuit.plants.rigid.posture import Posture, solve_definite
from followsuit.plants.tool import GRIP_WRENCH, POSE, Tool


class Arm(Plant):
    """(D(q) + rotor_inertia) q'' + C(q, q') q' + G(q) + viscous q' + coulomb sign(q') + disturbance = τ.

    The state is (q, q') and the input is τ. `origins` (body, 3) places each joint in its parent's frame,
    `moments` (body, 10) is the mass (see `rigid.body.MOMENTS`), `gravity` is a vector in the base's frame,
    and `tool` is a body's number with a point in its frame. For the drives' parameters, see `drive.py`.

    Each `with_*` method returns a changed copy.
    """

    derivatives_in_state = 1

    urdf: str | None = None
    """The text that the arm was read from."""
    continuous: tuple[int, ...] = ()
    """The joints that turn without end, so that angles a whole turn apart are the same pose."""
    has_drive = False
    """Whether the rotors' inertia has been stated. If not, it counts as zero."""
    notes: tuple[str, ...] = ()
    """What its file says and is not used."""
    tool_rotation: tuple[tuple[float, ...], ...] = Body.rotation
    """The tool's axes in its body's frame, row by row."""
    holding = False
    """Whether it holds an object, whose pose is then its outputs."""
    welded = True
    """Whether its grip passes moments, or is a ball joint."""

    def __init__(
        self,
        joints: Sequence[str],
        bodies: Sequence[Body],
        origins: ArrayLike,
        moments: ArrayLike,
        gravity: ArrayLike,
        tool: tuple[int, ArrayLike],
        *,
        rotor_inertia: ArrayLike = 0.0,
        viscous: ArrayLike = 0.0,
        coulomb: ArrayLike = 0.0,
        torque_limit: ArrayLike = np.inf,
        limits: Limits | None = None,
    ) -> None:
        self.joints, self.bodies, self.tool_body = tuple(joints), tuple(bodies), tool[0]
        self.states, self.inputs = labels(len(joints), "q", "dq"), labels(len(joints), "tau")
        self.limits = limits or Limits.none(len(joints))
        origins = np.asarray(origins, dtype=float)
        self.parameters = {
            "origins": origins,
            "gravity": np.asarray(gravity, dtype=float),
            "tool": np.asarray(tool[1], dtype=float),
            "moments": regroup(bodies, origins, moments),
            "rotor_inertia": self._per_joint(rotor_inertia),
            "viscous": self._per_joint(viscous),
            "coulomb": self._per_joint(coulomb),
        }
        self.parameters = self.with_limits(torque=torque_limit).parameters

    def with_drive(self, drive: Drive) -> Self:
        """With springs too it moves as a rigid arm, which is how a controller takes it. See `driven`."""
        arm = self.with_parameters(drive.parameters(self.joints, self.value("rotor_inertia")))
        return arm.changed(has_drive=self.has_drive or drive.rotor_inertia is not None)

    def with_friction(self, viscous: Array, coulomb: Array) -> Self:
        """Adds friction (N m s/rad, N m) to what the arm has."""
        more = {"viscous": viscous, "coulomb": coulomb}
        return self.with_parameters({name: self.value(name) + value for name, value in more.items()})

    def with_payload(self, mass: float, time: float = 0.0) -> Self:
        """From `time` (s) on, the tool carries a point mass (kg)."""
        moments = np.zeros_like(self.value("moments"))
        moments[self.tool_body] = point_mass(mass, self.value("tool"))
        payload = regroup(self.bodies, self.value("origins"), moments)
        return self.with_parameters({"payload": payload, "payload time": time})

    def with_dynamics(self, moments: ArrayLike, drive: Drive, residual: Residual | None = None) -> Self:
        """The arm as a fit found it. `moments` is (body, 10)."""
        changes = {"moments": regroup(self.bodies, self.value("origins"), moments)}
        return self.with_drive(drive).with_parameters(
            {**changes, **(residual.parameters if residual else {})}
        )

    def with_model(
        self,
        *,
        moments: ArrayLike | None = None,
        damping: ArrayLike | None = None,
        friction: ArrayLike | None = None,
    ) -> Self:
        """Gives the controller other moments, viscous `damping` or Coulomb `friction`. The plant stays."""
        model, given = cast(Arm, self.model or self), {"viscous": damping, "coulomb": friction}
        drive = Drive.of({name: self._per_joint(value) for name, value in given.items() if value is not None})
        return self.changed(
            model=model.with_dynamics(model.value("moments") if moments is None else moments, drive)
        )

    def with_limits(self, limits: Limits | None = None, *, torque: ArrayLike | None = None) -> Self:
        """Replaces the limits on the reference, or on the torque (N m)."""
        arm = self.changed(limits=limits or self.limits)
        return arm if torque is None else arm.with_input_limits(np.negative(torque), torque)

    def mounted(self, poses: ArrayLike) -> Self:
        """Puts the base at (x, y, z, roll, pitch, yaw) in gravity's frame: once, or for each agent."""
        placed = np.array([pose(row[:3], row[3:])[:3] for row in np.atleast_2d(poses)])
        gravity = without_rounding(self.value("gravity") @ placed[:, :, :3])
        if len(placed) == 1:
            return self.with_parameters({"base": placed[0], "gravity": gravity[0]})
        return self.with_parameters({"base": PerAgent(placed), "gravity": PerAgent(gravity)})

    def _per_joint(self, values: ArrayLike) -> Array:
        return np.full(len(self.joints), values, dtype=float)

    @property
    def sliding(self) -> list[bool]:
        """For each joint, whether it is prismatic."""
        slides = {body.coordinate: body.slides for body in reversed(self.bodies)}
        return [slides[joint] for joint in range(len(self.joints))]

    @property
    def units(self) -> Units:
        units = Units.of_joints(self.sliding)
        return units._replace(position="") if self.output_map else units

    @property
    def least_scales(self) -> tuple[float, ...]:
        """Angles are in radians on any arm, however large it is."""
        return tuple(0.0 if slides else 1.0 for slides in self.sliding) * (
            len(self.states) // len(self.joints)
        )

    @property
    def encoded(self) -> int:
        return len(self.joints)

    @property
    def torque_limit(self) -> Array:
        """The largest size of each joint's torque. Infinite where there is no limit."""
        return (
            np.abs(self.value(LIMITS)).max(axis=1) if LIMITS in self.parameters else self._per_joint(np.inf)
        )

    @property
    def under_gravity(self) -> bool:
        return bool(rows(self.parameters["gravity"]).any())

    def state_bounds(self) -> tuple[Array, Array]:
        low, high = super().state_bounds()
        low[: len(self.joints)], high[: len(self.joints)] = self.limits.lower, self.limits.upper
        return low, high

    def dynamics(self, t: SX, x: SX, u: SX, p: Symbols) -> SX:
        u = u - self.resistance(t, x, p)
        q, v = ca.vertsplit(x, len(self.joints))
        p, posture = self.loaded(t, p), self.posture(q, p)
        bias = posture.torques(p["moments"], p["gravity"], v, SX.zeros(q.shape))
        return ca.vertcat(v, solve_definite(self._inertia(posture, p), u - bias - self.losses(q, v, p)))

    def resistance(self, t: SX, x: SX, p: Symbols) -> SX:
        """The torques that the links must overcome from outside: the disturbance, and an object's pull."""
        torques = self.disturbances(t, x, p) if self.disturbance else SX.zeros(len(self.joints))
        if "object share" in p:
            tool = Tool(self, x[: len(self.joints)], p)
            torques -= tool.J.T @ (p[GRIP_WRENCH] if GRIP_WRENCH in p else tool.weight())
        return torques

    def loaded(self, t: SX, p: Symbols) -> Symbols:
        """The parameters, with the payload among the moments if it is carried at t."""
        if "payload" not in p:
            return p
        return {**p, "moments": p["moments"] + (t >= p["payload time"]) * p["payload"]}

    def losses(self, angle: SX, speed: SX, p: Symbols) -> SX:
        """What the drives take of the torque: their friction, and the residual of an identified arm."""
        return friction(speed, p) + residual_torque(angle, speed, p)

    def disturbed(self, t: SX, x: SX, u: SX, p: Symbols) -> SX:
        """An arm's disturbance is a torque, and a part of its dynamics."""
        return self.dynamics(t, x, u, p)

    def _inertia(self, posture: Posture, p: Symbols) -> SX:
        return posture.inertia(p["moments"]) + ca.diag(p["rotor_inertia"])

    def posture(self, q: SX, p: Symbols) -> Posture:
        return Posture(self.bodies, p["origins"], q)

    def inverse_dynamics(self, q: SX, v: SX, v_r: SX, a_r: SX, p: Symbols) -> SX:
        """D a_r + C(q, v) v_r + G in one pass, plus an identified arm's residual. D includes the rotors."""
        velocities = v if v_r is v else ca.horzcat(v, v_r)
        rigid = self.posture(q, p).torques(p["moments"], p["gravity"], velocities, a_r)
        return rigid + p["rotor_inertia"] * a_r + residual_torque(q, v, p)

    def inertial_torque(self, q: SX, a: SX, p: Symbols) -> SX:
        """D a."""
        rigid = self.posture(q, p).torques(p["moments"], SX.zeros(3), SX.zeros(q.shape), a)
        return rigid + p["rotor_inertia"] * a

    def gravity_torque(self, q: SX, p: Symbols) -> SX:
        """G."""
        rest = SX.zeros(q.shape)
        return self.posture(q, p).torques(p["moments"], p["gravity"], rest, rest)

    def rigid(self, q: SX, v: SX, p: Symbols) -> tuple[SX, SX, SX]:
        """D, the Christoffel C and G."""
        v_r = SX.sym("v_r", len(self.joints))
        C = ca.jacobian(self.inverse_dynamics(q, v, v_r, SX.zeros(q.shape), p), v_r)
        return self._inertia(self.posture(q, p), p), C, self.gravity_torque(q, p)

    def regressor(self, q: SX, v: SX, v_r: SX, a_r: SX, p: Symbols) -> SX:
        """Y (joint, 10 * body), such that D a_r + C(q, v) v_r + G = Y @ moments.ravel()."""
        moments = SX.sym("moments", 10, len(self.bodies))
        torques = self.inverse_dynamics(q, v, v_r, a_r, {**p, "moments": moments.T})
        return ca.jacobian(torques, ca.vec(moments))

    def tool_position(self, q: SX, p: Symbols) -> SX:
        """Forward kinematics: the tool's point in the base's frame (m)."""
        return self.posture(q, p).locate(self.tool_body, p["tool"])

    def _mounted_tool(self, q: SX, p: Symbols) -> SX:
        point = self.tool_position(q, p)
        return p["base"] @ ca.vertcat(point, 1) if "base" in p else point

    def tool(self, y: SX, p: Symbols) -> SX | None:
        return self._mounted_tool(y, p) if "base" in p and not self.output_map else None

    def named(self, x: SX, p: Symbols) -> dict[str, SX]:
        """Also the tool's place, in the frame that mounted arms share, and the pose of what it holds."""
        place = ca.vertsplit(self._mounted_tool(x[: len(self.joints)], p))
        # A rigid model of an arm with springs has its rotors where its links are.
        rotors = labels(len(self.joints), *ROTOR_LABELS) if "stiffness" in p else ()
        tool = dict(zip(("tool_x", "tool_y", "tool_z"), place, strict=True))
        if self.holding:
            held = Tool(self, x[: len(self.joints)], p).held(ca.vertcat(SX.zeros(3), p["object angles"]))
            tool |= dict(zip(POSE, ca.vertsplit(held), strict=True))
        return dict(zip(rotors, ca.vertsplit(x), strict=False)) | super().named(x, p) | tool


def require_arm(plant: Plant) -> Arm:
    if not isinstance(plant, Arm):
        fix = 'Set plant.kind to "two-link" or "urdf", or choose another law.'
        raise ScenarioError("controller.kind", "This law is for arms, and the plant is not one.", fix)
    return plant


def labels(joints: int, *prefixes: str) -> tuple[str, ...]:
    return tuple(f"{prefix}{joint + 1}" for prefix in prefixes for joint in range(joints))

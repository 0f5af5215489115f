"""Where an arm's links and tool are, in the frame that mounted arms share."""

from typing import TYPE_CHECKING

import casadi as ca
from casadi import SX

from followsuit.plants.plant import Symbols
from followsuit.plants.rigid.body import BASE
from followsuit.plants.rigid.rotations import angles_of, rotation

if TYPE_CHECKING:
    from followsuit.plants.arm import Arm

POSE = ("x", "y", "z", "roll", "pitch", "yaw")
WRENCH = ("fx", "fy", "fz", "tx", "ty", "tz")
"""What a wrist sensor reads: the force and the moment that an object puts on the tool, in the tool's axes."""
GRIP_WRENCH = "grip wrench"
"""The force and the moment that an object puts on the tool, in the shared axes, if the arm holds one."""


class Tool:
    """The tool's `position` and `rotation` at the angles q. `J` turns q' into its velocity, then its spin.

    `frames` has each body's rotation and origin.
    """

    def __init__(self, arm: "Arm", q: SX, p: Symbols) -> None:
        self._welded, self._p = arm.welded, p
        base = p.get("base", SX(ca.DM.eye(4)[:3, :]))
        self.frames = {BASE: (base[:, :3], base[:, 3])}
        for index, (body, frame) in enumerate(zip(arm.bodies, arm.posture(q, p).frames, strict=True)):
            R, origin = self.frames[body.parent]
            self.frames[index] = (R @ frame.fixed) @ frame.turn, origin + R @ frame.origin
        R, origin = self.frames[arm.tool_body]
        self.rotation, self.position = R @ SX(ca.DM(arm.tool_rotation)), origin + R @ p["tool"]
        self.gravity = base[:, :3] @ p["gravity"]
        self.J, index = SX.zeros(6, q.numel()), arm.tool_body
        while index != BASE:
            body, (R, origin) = arm.bodies[index], self.frames[index]
            axis = body.multiplier * R[:, 2]
            motion = (axis, SX.zeros(3)) if body.slides else (ca.cross(axis, self.position - origin), axis)
            self.J[:, body.coordinate] += ca.vertcat(*motion)
            index = body.parent

    def held(self, near: SX) -> SX:
        """The pose of the object in its grip. For a ball joint, the angles are those of `near`."""
        R = self._object_axes(near[3:])
        angles = angles_of(R, near[3:]) if self._welded else near[3:]
        return ca.vertcat(self.position - R @ self._p["grip"][:, 3], angles)

    def weight(self) -> SX:
        """The wrench of its share of that object's weight, which is all that an arm simulated alone feels."""
        p, R = self._p, self._object_axes(self._p["object angles"])
        return turned(R, p["object share"][:, :3] @ (R.T @ (p["object mass"] * self.gravity)))

    def _object_axes(self, angles: SX) -> SX:
        return self.rotation @ self._p["grip"][:, :3].T if self._welded else rotation(angles)


def turned(R: SX, pair: SX) -> SX:
    """A force and a moment, or a velocity and a spin, each times R."""
    return ca.vertcat(R @ pair[:3], R @ pair[3:])

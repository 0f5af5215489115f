"""Rotations as expressions. Roll, pitch and yaw turn about the fixed x, y and z axes, as in URDF."""

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import wrap


def rotation(angles: SX) -> SX:
    (cr, cp, cy), (sr, sp, sy) = ca.vertsplit(ca.cos(angles)), ca.vertsplit(ca.sin(angles))
    yaw = ca.blockcat([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
    return yaw @ ca.blockcat([[cp, sp * sr, sp * cr], [0, cr, -sr], [-sp, cp * sr, cp * cr]])


def angles_of(R: SX, near: SX) -> SX:
    """Undoes `rotation`, with the angles that are closest to `near`. Upright, the yaw is that of `near`."""
    side = ca.if_else(ca.cos(near[1]) < 0, -1, 1)
    yaw = ca.if_else(ca.norm_2(R[:2, 0]) > 0.02, ca.atan2(side * R[1, 0], side * R[0, 0]), near[2])
    rest = rotation(ca.vertcat(0, 0, yaw)).T @ R
    found = ca.vertcat(ca.atan2(-rest[1, 2], rest[1, 1]), ca.atan2(-rest[2, 0], rest[0, 0]), yaw)
    return near + wrap(found - near, range(3))


def spin(angles: SX, rates: SX, accelerations: SX) -> tuple[SX, SX]:
    """The angular velocity and acceleration, in the fixed axes."""
    own = SX.sym("angles", 3)
    axes = ca.horzcat(rotation(own)[:, 0], rotation(ca.vertcat(0, 0, own[2]))[:, 1], SX([0, 0, 1]))
    given = SX.sym("rates", 3)
    found = [axes @ given, axes @ accelerations + ca.jtimes(axes @ given, own, given)]
    velocity, acceleration = ca.substitute(found, [own, given], [angles, rates])
    return velocity, acceleration


def turn_to(target: SX, R: SX) -> SX:
    """The axis of the turn from R to `target`, times 2 sin(angle / 2), which is near the angle."""
    E = target @ R.T
    axis = ca.vertcat(E[2, 1] - E[1, 2], E[0, 2] - E[2, 0], E[1, 0] - E[0, 1])
    return axis * (1 / ca.sqrt(ca.fmax(1 + ca.trace(E), 1e-12)))


def from_quaternion(quaternion: SX) -> SX:
    """Of (x, y, z, w), whatever its length."""
    K = ca.skew(quaternion[:3])
    return SX.eye(3) + (quaternion[3] * K + K @ K) * (2 / ca.sumsqr(quaternion))

"""Numeric frames: 4 x 4 poses, and the choice of a frame for each joint."""

import numpy as np
from numpy.typing import ArrayLike

from followsuit.parameters import Array

ROUNDING = 1e-12


def pose(xyz: ArrayLike, rpy: ArrayLike) -> Array:
    """A translation (m), then roll, pitch and yaw about the fixed x, y and z axes, as in URDF."""
    placed = np.eye(4)
    for axis, angle in zip(np.eye(3), np.asarray(rpy, dtype=float), strict=True):
        placed = motion(axis, angle) @ placed
    placed[:3, 3] = xyz
    return placed


def poses(rows: Array) -> Array:
    """`pose` for each row [x, y, z, roll, pitch, yaw], as (row, 4, 4)."""
    placed = np.tile(np.eye(4), (len(rows), 1, 1))
    for axis, angles in zip(np.eye(3), rows[:, 3:].T[..., None, None], strict=True):
        K = np.cross(np.eye(3), axis)
        placed[:, :3, :3] = (np.eye(3) + np.sin(angles) * K + (1 - np.cos(angles)) * K @ K) @ placed[
            :, :3, :3
        ]
    placed[:, :3, 3] = rows[:, :3]
    return placed


def quaternion(rotation: Array) -> Array:
    """(x, y, z, w): the direction that the rotation's symmetric 4 x 4 form stretches most."""
    skew, trace = (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]], np.trace(rotation)
    form = np.block([[rotation + rotation.T - trace * np.eye(3), skew[:, None]], [skew, trace]])
    return np.linalg.eigh(form)[1][:, -1]


def roll_pitch_yaw(rotation: Array) -> Array:
    """Undoes `pose`. The yaw comes off first, so that a pitch of a right angle loses no accuracy."""
    yaw = np.arctan2(rotation[1, 0], rotation[0, 0])
    rest = motion(np.eye(3)[2], -yaw)[:3, :3] @ rotation
    return np.array([np.arctan2(-rest[1, 2], rest[1, 1]), np.arctan2(-rest[2, 0], rest[0, 0]), yaw])


def motion(axis: Array, amount: float, *, slides: bool = False) -> Array:
    """A turn about a unit axis, or a slide along it."""
    moved = np.eye(4)
    if slides:
        moved[:3, 3] = amount * axis
    else:
        K = np.cross(np.eye(3), axis)
        moved[:3, :3] += np.sin(amount) * K + (1 - np.cos(amount)) * K @ K
    return moved


def without_rounding(values: ArrayLike) -> Array:
    """Restores exact zeros and ones, which fold out of the equations."""
    values = np.asarray(values, dtype=float)
    whole = np.round(values) + 0.0
    return np.where(np.abs(values - whole) < ROUNDING, whole, values)


def joint_frame(line: tuple[Array, Array], parent: Array, child: tuple[Array, Array] | None) -> Array:
    """A frame with z along a joint's `line` (point, unit direction), given its parent's frame.

    As in the Denavit-Hartenberg convention, x is the common normal to the `child` joint's line, so that
    the step to the child is sparse. Where that is ill-conditioned, any frame on the line is as exact.
    """
    point, z = line
    candidates = [parent[:3, 0], parent[:3, 1]]
    along = (parent[:3, 3] - point) @ z
    if child is not None:
        reach, normal = child[0] - point, np.cross(z, child[1])
        candidates = [normal, reach, *candidates]
        if normal @ normal > 0.01:
            along = np.cross(reach, child[1]) @ normal / (normal @ normal)
    x = next(x for x in (vector - (vector @ z) * z for vector in candidates) if x @ x > 1e-4)
    x = x / np.copysign(np.linalg.norm(x), x @ parent[:3, 0])
    frame = np.eye(4)
    frame[:3] = np.column_stack([x, np.cross(z, x), z, point + along * z])
    return frame

"""A body of a kinematic tree, and the ten numbers that describe its mass."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from followsuit.parameters import Array

BASE = -1
"""The parent of a body whose joint is on the fixed base."""

MOMENTS = ("m", "mx", "my", "mz", "mxx", "mxy", "mxz", "myy", "myz", "mzz")
"""Inertial parameters: the upper triangle of ∫ [1, r] [1, r]ᵀ dm in the body's frame (kg, kg m, kg m²)."""

TRIANGLE = np.triu_indices(4)
SQUARE = np.array([[0, 1, 2, 3], [1, 4, 5, 6], [2, 5, 7, 8], [3, 6, 8, 9]])
"""Index ten moments with this to get their symmetric 4 x 4 matrix, and that with TRIANGLE to go back."""


@dataclass(frozen=True)
class Body:
    """Turns about its own z axis, or slides along it, by `multiplier` * q[coordinate] + `offset`.

    `rotation` holds, row by row, its axes in its parent's frame before that motion. Parents come first.
    """

    parent: int
    coordinate: int
    rotation: tuple[tuple[float, ...], ...] = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
    multiplier: float = 1.0
    offset: float = 0.0
    slides: bool = False


def point_mass(mass: float, position: ArrayLike) -> Array:
    """The ten moments of a mass at a position."""
    point = np.append(1.0, position)
    return mass * np.outer(point, point)[TRIANGLE]


def moved(moments: Array, rotation: ArrayLike, origin: ArrayLike) -> Array:
    """The same mass, seen from a frame in which its own frame has this rotation and origin."""
    frame = np.eye(4)
    frame[1:, 0], frame[1:, 1:] = origin, rotation
    return (frame @ moments[SQUARE] @ frame.T)[TRIANGLE]


def regroup(bodies: Sequence[Body], origins: Array, moments: ArrayLike) -> Array:
    """Moments (body, 10) with the same dynamics and more zeros, which cost nothing to evaluate.

    Mass on a revolute joint's axis does not feel that joint turn, so m, mz and mzz can belong to the parent.
    """
    grouped = np.array(moments, dtype=float)
    on_axis = np.array([name in ("m", "mz", "mzz") for name in MOMENTS])
    for index, body in reversed(list(enumerate(bodies))):
        if body.slides:
            continue
        if body.parent != BASE:
            grouped[body.parent] += moved(grouped[index] * on_axis, body.rotation, origins[index])
        grouped[index, on_axis] = 0.0
    return grouped

"""A rigid object, and the share of its load that each arm bears."""

from dataclasses import dataclass
from typing import NamedTuple

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.parameters import Array
from followsuit.plants.plant import Symbols
from followsuit.plants.rigid.rotations import rotation, spin
from followsuit.plants.tool import turned

WELD_LEVER, BALL_LEVER = 10.0, 1e-4
"""Metres. A grip would as soon give a moment as the force that makes it over this distance."""


@dataclass(frozen=True, eq=False)
class SharedLoad:
    """The object's frame is at its centre of mass. `grips` (arm, 4, 4) are the tools' frames in it."""

    mass: float
    inertia: Array
    grips: Array

    def distribution(self, strengths: Array, welded: Array) -> Array:
        """(arm, 6, 6): each arm's wrench at its grip, from the whole at the centre, in the object's axes.

        It has the least Σ |wrench|² / strength. So welded grips share forces and moments in proportion to
        their strength, and moments fall to forces where the grips are balls.
        """
        G = np.tile(np.eye(6), (len(strengths), 1, 1))
        G[:, 3:, :3] = np.cross(np.eye(3), self.grips[:, None, :3, 3])
        levers = np.repeat(
            np.column_stack([np.ones(len(welded)), np.where(welded, WELD_LEVER, BALL_LEVER)]), 3, 1
        )
        weighed = (strengths[:, None] * levers**2)[..., None] * G.transpose(0, 2, 1)
        return weighed @ np.linalg.inv((G @ weighed).sum(axis=0))


class Moving(NamedTuple):
    """A frame in motion, in the shared axes. The last two have three linear rows, then three angular."""

    position: SX
    rotation: SX
    velocity: SX
    acceleration: SX

    @classmethod
    def of(cls, pose: SX, rates: SX, accelerations: SX) -> "Moving":
        """From x, y, z, roll, pitch and yaw, with two derivatives."""
        w, alpha = spin(pose[3:], rates[3:], accelerations[3:])
        return cls(
            pose[:3], rotation(pose[3:]), ca.vertcat(rates[:3], w), ca.vertcat(accelerations[:3], alpha)
        )

    def at(self, grip: SX) -> "Moving":
        """A frame (3, 4) that is fixed in this one."""
        r, w, alpha = self.rotation @ grip[:, 3], self.velocity[3:], self.acceleration[3:]
        swing = ca.cross(w, r)
        acceleration = self.acceleration[:3] + ca.cross(alpha, r) + ca.cross(w, swing)
        return Moving(
            self.position + r,
            self.rotation @ grip[:, :3],
            ca.vertcat(self.velocity[:3] + swing, w),
            ca.vertcat(acceleration, alpha),
        )


def share(body: Moving, gravity: SX, p: Symbols) -> SX:
    """The wrench that an arm should put on the object at its grip, for the object to move so."""
    R, inertia = body.rotation, p["object inertia"]
    w, alpha = R.T @ body.velocity[3:], R.T @ body.acceleration[3:]
    force = p["object mass"] * (R.T @ (body.acceleration[:3] - gravity))
    return turned(R, p["object share"] @ ca.vertcat(force, inertia @ alpha + ca.cross(w, inertia @ w)))

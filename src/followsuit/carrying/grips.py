"""The grips as stiff springs between the tools and a free object."""

from dataclasses import dataclass
from typing import NamedTuple

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.carrying.load import Moving, SharedLoad
from followsuit.parameters import Array
from followsuit.plants.arm import Arm
from followsuit.plants.plant import Symbols
from followsuit.plants.rigid.posture import solve_definite
from followsuit.plants.rigid.rotations import from_quaternion, turn_to
from followsuit.plants.tool import GRIP_WRENCH, Tool, turned

STATES = 13
"""Of the object: its position, its quaternion (x, y, z, w), its velocity and its spin, in the shared axes."""
SIGNALS = {"object_pose": 6, "squeeze": 1, "grip_wrench": 6}
"""The true values that a result has beside the law's signals, with their sizes."""
DAMPING_RATIO = 0.1
"""Of the object on its grips, with the tools held still."""
FASTEST = 2000.0
"""rad/s. An object that would swing faster than this on its grips gets more inertia, but no more weight."""


class FreeBody(NamedTuple):
    """What the object's own equations need."""

    mass: float
    inertia: Array
    weight: Array

    @classmethod
    def of(cls, load: SharedLoad, stiffness: Array, gravity: Array) -> "FreeBody":
        least, levers = stiffness * len(load.grips) / FASTEST**2, load.grips[:, :3, 3]
        twisting = stiffness[0] / FASTEST**2 * ((levers**2).sum() * np.eye(3) - levers.T @ levers)
        floor = np.linalg.cholesky(least[1] * np.eye(3) + twisting)
        sizes, axes = np.linalg.eigh(np.linalg.solve(floor, np.linalg.solve(floor, load.inertia).T))
        inertia = floor @ (axes * np.maximum(sizes, 1)) @ axes.T @ floor.T
        return cls(max(load.mass, least[0]), inertia, load.mass * gravity)

    def damping(self, stiffness: Array, arms: int) -> Array:
        """Of each grip: N s/m, and N m s/rad."""
        return (
            2 * DAMPING_RATIO * np.sqrt(stiffness * [self.mass, np.linalg.eigvalsh(self.inertia)[0]] / arms)
        )

    @property
    def numbers(self) -> Array:
        """As `rate` takes them."""
        return np.hstack([self.mass, self.inertia.ravel(), self.weight])


def moving(state: SX) -> Moving:
    return Moving(state[:3], from_quaternion(state[3:7]), state[7:], SX.zeros(6))


def rate(state: SX, wrench: SX, numbers: SX) -> SX:
    """Of the object's state, under a wrench at its centre."""
    R, vector, scalar, w = moving(state).rotation, state[3:6], state[6], state[10:]
    inertia = R @ ca.reshape(numbers[1:10], 3, 3) @ R.T
    turning = ca.vertcat(scalar * w + ca.cross(w, vector), -ca.dot(w, vector)) / 2
    alpha = solve_definite(inertia, wrench[3:] - ca.cross(w, inertia @ w))
    return ca.vertcat(state[7:10], turning, (wrench[:3] + numbers[10:]) / numbers[0], alpha)


@dataclass(frozen=True, eq=False)
class GripEquations:
    """One arm's grip, in symbols for the object's `state` and for the `whole` wrench of all grips on it."""

    state: SX
    whole: SX
    pull: SX
    """What the object puts on the tool, at the arm's state."""
    reaction: SX
    """What the tool puts on the object, at its centre."""
    squeeze: SX
    """The size of the force that the arm gives beyond its share of the whole, by the symbols for the pull."""
    sensed: SX
    """Those symbols in the tool's axes, as a wrist sensor reads them."""
    resting: SX
    """The pull of the arm's share of the weight alone."""

    @classmethod
    def of(cls, arm: Arm, x: SX, p: Symbols) -> "GripEquations":
        n, state, whole = len(arm.joints), SX.sym("object", STATES), SX.sym("whole", 6)
        tool, body, k, c = Tool(arm, x[:n], p), moving(state), p["grip stiffness"], p["grip damping"]
        grip, R = body.at(p["grip"]), body.rotation
        slip = grip.velocity - tool.J @ x[n : 2 * n]
        force = k[0] * (grip.position - tool.position) + c[0] * slip[:3]
        moment = k[1] * turn_to(grip.rotation, tool.rotation) + c[1] * slip[3:]
        reaction = -ca.vertcat(force, moment + ca.cross(tool.position - body.position, force))
        extra = R.T @ p[GRIP_WRENCH][:3] + p["object share"][:3, :] @ turned(R.T, whole)
        sensed = turned(tool.rotation.T, p[GRIP_WRENCH])
        return cls(state, whole, ca.vertcat(force, moment), reaction, ca.norm_2(extra), sensed, tool.weight())

    def at(self, state: SX, whole: SX) -> "GripEquations":
        """With these in place of the symbols."""
        old, new = ca.vertcat(self.state, self.whole), ca.vertcat(state, whole)
        return GripEquations(*ca.substitute(list(vars(self).values()), [old], [new]))

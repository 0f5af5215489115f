"""The parameters in which an arm's torque is linear, and the combinations of them that a motion can show."""

import copy
from collections.abc import Sequence
from functools import cached_property

import casadi as ca
import numpy as np
from casadi import SX

from followsuit import limits
from followsuit.engine.batch import Batch
from followsuit.errors import ScenarioError
from followsuit.parameters import Array, Indices
from followsuit.plants.arm import Arm
from followsuit.plants.drive import RIGID, Drive
from followsuit.plants.residual import without_residual

INERTIAL = ("m", "mx", "my", "mz", "Ixx", "Ixy", "Ixz", "Iyy", "Iyz", "Izz")
"""Of a body, in its joint's frame, whose z is the axis. The inertia is about that frame's origin."""
OF_JOINT = ("armature", "viscous", "coulomb")
TO_MOMENTS = np.diag([1.0, 1, 1, 1, 0, -1, -1, 0, -1, 0])
TO_MOMENTS[np.ix_([4, 7, 9], [4, 7, 9])] = 0.5 - np.eye(3)
"""Turns INERTIAL into `rigid.body.MOMENTS`."""
POSES = 200

_LENGTHS = np.array([0, 1, 1, 1, 2, 2, 2, 2, 2, 2])
_UNITS = ("kg", "kg m", "kg m²")
_JOINT_UNITS = {False: ("kg m²", "N m s/rad", "N m"), True: ("kg", "N s/m", "N")}


class Terms:
    """τ = Y(q, q', q'') θ, where θ is INERTIAL for each body, then each of OF_JOINT for every joint."""

    def __init__(self, arm: Arm) -> None:
        if (joints := len(arm.joints)) > limits.IDENTIFIED_JOINTS:
            cause = f"The arm has {joints} joints, and at most {limits.IDENTIFIED_JOINTS} can be identified."
            raise ScenarioError("plant.joints", cause, "Name those of one limb.")
        self.arm, self.joints, self.inertial = copy.copy(arm), len(arm.joints), 10 * len(arm.bodies)
        self.arm.parameters = without_residual(arm.parameters)
        self.size = self.inertial + len(OF_JOINT) * self.joints
        q, v, a = (SX.sym(letter, self.joints) for letter in "qva")
        change = ca.sparsify(ca.DM(np.kron(np.eye(len(arm.bodies)), TO_MOMENTS)))
        rigid = arm.regressor(q, v, v, a, arm.constants()) @ change
        Y = ca.horzcat(rigid, ca.diag(a), ca.diag(v), ca.diag(ca.sign(v)))
        self._entries = tuple(np.array(Y.sparsity().get_triplet()))
        self._evaluate = Batch([q, v, a], [Y.nz[:].reshape((-1, 1))])
        self.nominal = np.concatenate(
            [
                np.linalg.solve(TO_MOMENTS, arm.value("moments").T).T.ravel(),
                *map(arm.value, RIGID),
            ]
        )

    def regressor(self, q: Array, v: Array, a: Array, weights: Sequence[float] | Array = (1.0,)) -> Array:
        """Y as (batch, joint, parameter), for a motion (joint, batch, point), summed over its points."""
        (entries,) = self._evaluate(*(part.reshape(self.joints, -1) for part in (q, v, a)))
        Y = np.zeros((q.shape[1], self.joints, self.size))
        Y[:, *self._entries] = (entries.reshape(len(entries), q.shape[1], len(weights)) @ weights).T
        return Y

    def split(self, theta: Array) -> tuple[Array, Drive]:
        """θ as the bodies' moments and the drive."""
        drive = Drive.of(dict(zip(RIGID, theta[self.inertial :].reshape(len(RIGID), -1), strict=True)))
        return theta[: self.inertial].reshape(-1, 10) @ TO_MOMENTS.T, drive

    @cached_property
    def labels(self) -> list[tuple[str, str]]:
        """Each parameter's name and unit. A body goes by its joint's name."""
        owners = [self.arm.joints[body.coordinate] for body in self.arm.bodies]
        owners = [name + "'" * owners[:index].count(name) for index, name in enumerate(owners)]
        labels = [
            (f"{o} {name}", _UNITS[k]) for o in owners for name, k in zip(INERTIAL, _LENGTHS, strict=True)
        ]
        for k, name in enumerate(OF_JOINT):
            pairs = zip(self.arm.joints, self.arm.sliding, strict=True)
            labels += [(f"{joint} {name}", _JOINT_UNITS[slides][k]) for joint, slides in pairs]
        return labels

    @cached_property
    def poses(self) -> Array:
        """A fixed sample of the travel, (joint, pose)."""
        middle, half = self.arm.limits.travel
        return np.random.default_rng(0).uniform(middle - half, middle + half, (POSES, self.joints)).T

    @cached_property
    def inertia(self) -> Array:
        """D at each of `poses` is this (pose, joint, joint, parameter) times θ."""
        q = self.poses[..., None]
        resting = self.regressor(q, 0 * q, 0 * q)
        pushes = np.eye(self.joints)[..., None, None]
        return np.stack([self.regressor(q, 0 * q, 0 * q + push) - resting for push in pushes], axis=2)

    @cached_property
    def scale(self) -> Array:
        """A plausible size for each inertial parameter and armature, from what its joint has to move."""
        moved = np.diagonal((self.inertia @ self.nominal).mean(axis=0))
        moved = np.maximum(moved, 3e-3 * moved.max())  # A bare flange may carry a tool.
        lengths = np.linalg.norm(self.arm.value("origins"), axis=1)
        length = lengths[lengths > 0].mean() if lengths.any() else 0.3
        sizes = [moved[b.coordinate] * length ** (_LENGTHS - 2.0 * (not b.slides)) for b in self.arm.bodies]
        return np.concatenate([*sizes, moved])

    @cached_property
    def base(self) -> tuple[Indices, Array]:
        """The base parameters: the one that names each, and K (base, parameter) such that they are K θ.

        No motion can tell apart two θ with the same K θ. A parameter is folded into those nearer the base.
        """
        v, a = np.random.default_rng(1).normal(size=(2, self.joints, POSES, 1))
        Y = self.regressor(self.poses[..., None], v, a).reshape(-1, self.size)
        sizes = np.linalg.norm(Y, axis=0)
        Y = Y * (sizes > 1e-9 * sizes.max()) / np.where(sizes > 0, sizes, 1)
        preferred = [9, 4, 5, 6, 8, 1, 2, 7, 3, 0]
        order = [start + k for start in range(0, self.inertial, 10) for k in preferred]
        kept, basis = [], np.zeros((len(Y), 0))
        for column in [*order, *range(self.inertial, self.size)]:
            rest = Y[:, column] - basis @ (basis.T @ Y[:, column])
            # URDFs round their right angles, which must not count as a way to see a parameter.
            if np.linalg.norm(rest) > 1e-2 and sizes[column] > 1e-4 * np.median(sizes[sizes > 0]):
                kept.append(column)
                basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
        named = np.array(sorted(kept))
        K = np.linalg.lstsq(Y[:, named], Y)[0]
        return named, np.where(np.abs(K) > 1e-9, K, 0) * sizes / sizes[named, None]

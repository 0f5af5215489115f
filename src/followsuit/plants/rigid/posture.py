"""The Newton-Euler recursion. Zeros fold as the expressions are built, so simple arms stay cheap."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import reciprocal
from followsuit.plants.rigid.body import BASE, SQUARE, Body


class BodyFrame(NamedTuple):
    """A body's frame in its parent's. The two rotations stay apart because each is sparse."""

    fixed: SX
    turn: SX
    origin: SX

    def inward(self, vectors: SX) -> SX:
        return self.fixed @ (self.turn @ vectors)

    def outward(self, vectors: SX) -> SX:
        return self.turn.T @ (self.fixed.T @ vectors)

    def wrench_inward(self, force: SX, moment: SX) -> tuple[SX, SX]:
        force = self.inward(force)
        return force, self.inward(moment) + ca.cross(ca.repmat(self.origin, 1, force.shape[1]), force, 1)


class Mass(NamedTuple):
    """m = ∫ dm, h = ∫ r dm and J = ∫ r rᵀ dm."""

    m: SX
    h: SX
    J: SX

    @classmethod
    def of(cls, moments: SX) -> "Mass":
        square = ca.reshape(moments[SQUARE.ravel().tolist()], 4, 4)
        return cls(square[0, 0], square[1:, 0], square[1:, 1:])

    def wrench(self, U: SX, a: SX) -> tuple[SX, SX]:
        """The force, and its moment about the origin, that give each point r the acceleration a + U r."""
        spin = U @ self.J
        moment = ca.vertcat(spin[2, 1] - spin[1, 2], spin[0, 2] - spin[2, 0], spin[1, 0] - spin[0, 1])
        return self.m * a + U @ self.h, moment + ca.cross(self.h, a)

    def joined(self, child: "Mass", frame: BodyFrame) -> "Mass":
        J = symmetric(frame.fixed @ turned(child.J, frame.turn) @ frame.fixed.T)
        h = frame.inward(child.h)
        shifted = h + child.m * frame.origin
        J = symmetric(self.J + J + shifted @ frame.origin.T + frame.origin @ h.T)
        return Mass(self.m + child.m, self.h + shifted, J)


def symmetric(matrix: SX) -> SX:
    """Reads only the upper triangle, so that the lower is never computed."""
    return ca.triu2symm(ca.triu(matrix))


def turned(J: SX, turn: SX) -> SX:
    """turn J turnᵀ for a turn about z, in half the operations of the product."""
    c, s = turn[0, 0], turn[1, 0]
    shear = s * (J[0, 0] - J[1, 1]) + c * (2 * J[0, 1])
    xy, (xz, yz, zz) = c * shear - J[0, 1], ca.vertsplit(turn @ J[:, 2])
    return ca.blockcat([[J[0, 0] - s * shear, xy, xz], [xy, J[1, 1] + s * shear, yz], [xz, yz, zz]])


class Posture:
    """A tree of bodies at joint positions q. `origins` (body, 3) are the joints' places in their parents."""

    def __init__(self, bodies: Sequence[Body], origins: SX, q: SX) -> None:
        self.bodies, self.size = bodies, q.numel()
        self.z = SX([0, 0, 1])
        self.frames = [self._frame(body, origins[index, :].T, q) for index, body in enumerate(bodies)]

    def _frame(self, body: Body, origin: SX, q: SX) -> BodyFrame:
        fixed, position = SX(ca.DM(body.rotation)), body.multiplier * q[body.coordinate] + body.offset
        if body.slides:
            return BodyFrame(fixed, SX.eye(3), origin + fixed[:, 2] * position)
        c, s = ca.cos(position), ca.sin(position)
        return BodyFrame(fixed, ca.blockcat([[c, -s, 0], [s, c, 0], [0, 0, 1]]), origin)

    def locate(self, index: int, point: SX) -> SX:
        """Where a point of a body is in the base's frame."""
        while index != BASE:
            point = self.frames[index].origin + self.frames[index].inward(point)
            index = self.bodies[index].parent
        return point

    def torques(self, moments: SX, gravity: SX, velocities: SX, acceleration: SX) -> SX:
        """D a + C(q, v) v_r + G, where `velocities` has the columns v and v_r, or just v for both.

        Each product of two velocities is made symmetric in v and v_r, which gives the Christoffel C.
        """
        columns = velocities.shape[1]
        swapped = list(reversed(range(columns)))
        motions = {BASE: (SX.zeros(3, columns), SX.zeros(3), SX.zeros(3, 3), -gravity)}
        wrenches = []
        for index, (body, frame) in enumerate(zip(self.bodies, self.frames, strict=True)):
            w, alpha, U, a = motions[body.parent]
            w, alpha, a = frame.outward(w), frame.outward(alpha), frame.outward(a + U @ frame.origin)
            rates = body.multiplier * velocities[body.coordinate, :]
            push = self.z * (body.multiplier * acceleration[body.coordinate])
            swing = ca.cross(w @ (rates[:, swapped].T * (1 / columns)), self.z)
            if body.slides:
                a = a + push + 2 * swing
            else:
                w, alpha = w + self.z @ rates, alpha + push + swing
            W = symmetric(w @ w[:, swapped].T) * (1 / columns)
            U = W + ca.skew(alpha)
            for k in range(3):
                U[k, k] = -(W[(k + 1) % 3, (k + 1) % 3] + W[(k + 2) % 3, (k + 2) % 3])
            motions[index] = (w, alpha, U, a)
            wrenches.append(Mass.of(moments[index, :]).wrench(U, a))

        torques = SX.zeros(self.size)
        for index, body in reversed(list(enumerate(self.bodies))):
            torques[body.coordinate] += self._along_joint(body, *wrenches[index])
            if body.parent != BASE:
                force, moment = self.frames[index].wrench_inward(*wrenches[index])
                wrenches[body.parent] = (wrenches[body.parent][0] + force, wrenches[body.parent][1] + moment)
        return torques

    def inertia(self, moments: SX) -> SX:
        """D: the inward pass for a unit acceleration of each joint, with all beyond it as one body."""
        masses = [Mass.of(moments[index, :]) for index in range(len(self.bodies))]
        D = SX.zeros(self.size, self.size)
        passing: dict[int, list[tuple[list[int], SX, SX]]] = defaultdict(list)
        """By body: the joints beyond it, with a column of force and of moment for each."""
        for index, body in reversed(list(enumerate(self.bodies))):
            unit, own = body.multiplier * self.z, body.coordinate
            motion = (SX.zeros(3, 3), unit) if body.slides else (ca.skew(unit), SX.zeros(3))
            lists, forces, turns = zip(*passing[index], ([own], *masses[index].wrench(*motion)), strict=True)
            joints, wrench = [k for part in lists for k in part], (ca.horzcat(*forces), ca.horzcat(*turns))
            *entries, diagonal = ca.horzsplit(self._along_joint(body, *wrench))
            D[own, own] += diagonal
            for joint, entry in zip(joints, entries, strict=False):
                D[joint, own] += entry
                D[own, joint] += entry
            if body.parent != BASE:
                passing[body.parent].append((joints, *self.frames[index].wrench_inward(*wrench)))
                masses[body.parent] = masses[body.parent].joined(masses[index], self.frames[index])
        return D

    @staticmethod
    def _along_joint(body: Body, force: SX, moment: SX) -> SX:
        return body.multiplier * (force if body.slides else moment)[2, :]


def solve_definite(D: SX, right: SX) -> SX:
    """D⁻¹ right, with one division a joint. Eliminating from the tips keeps a tree's zeros."""
    rows, x = [row[: k + 1] for k, row in enumerate(ca.vertsplit(D))], ca.vertsplit(right)
    for k in reversed(range(len(x))):
        pivot = reciprocal(rows[k][k])
        factors = [entry * pivot for entry in ca.horzsplit(rows[k])[:k]]
        for i, factor in enumerate(factors):
            x[i], rows[i] = x[i] - factor * x[k], rows[i] - factor * rows[k][: i + 1]
        rows[k], x[k] = factors, x[k] * pivot
    for k, factors in enumerate(rows):
        for i, factor in enumerate(factors):
            x[k] = x[k] - factor * x[i]
    return ca.vertcat(*x)

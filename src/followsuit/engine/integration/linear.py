"""Follows w' = L w + g0 + g1 τ + g2 τ² through a step, as τ goes from 0 to 1, however fast L's modes are.

The exponential of z = dt L is replaced by the polynomial in S = (I - POLE z)⁻¹ that meets it where S is
one of NODES or zero. So a step of any length costs one factorisation. For real z from -18 to 0, the
error is under 3e-6.
"""

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.program import Assign, Body, LaneTable, Routine
from followsuit.engine.tape import stack

POLE = 0.1
NODES = (1, 1, 1, 1, 1, 1, *(1 - 2 / 3 * np.sin(np.pi / 14 * np.arange(2, 8)) ** 1.25).tolist())
FORCING = ((1, POLE, 2 * POLE**2), (0, POLE, 4 * POLE**2), (0, 0, 2 * POLE**2))
"""The shares of g0, g1 and g2 in each of the polynomial's first terms. The later ones have none."""
MOST_WORK = 30_000
"""Products in one factorisation. More would take too long to compile."""


def affordable(pattern: ca.DM) -> bool:
    """Whether a matrix with these nonzeros can be factorised within MOST_WORK."""
    filled, work = pattern.full() != 0, 0
    for k in range(len(filled)):
        update = np.outer(filled[k + 1 :, k], filled[k, k + 1 :])
        filled[k + 1 :, k + 1 :] |= update
        work += update.sum()
    return work <= MOST_WORK


def weights(share: float) -> list[float]:
    """Newton's divided differences of exp(share z), after the first, by Cauchy's integral round NODES."""
    s = 1 + 0.85 * np.exp(2j * np.pi * np.arange(512) / 512)
    values = np.exp(share * (1 - 1 / s) / POLE) * (s - 1)
    found = (values / np.cumprod(s - np.c_[list(NODES)], axis=0)).mean(axis=1).real
    at_zero = np.cumprod([1, *np.negative(NODES)])
    return [*found[1:].tolist(), float(-found @ at_zero[:-1] / at_zero[-1])]


class LinearFlow:
    """After `factorise`, `solve` multiplies `vector` by S, and `follow` sets `change`.

    For a mode far beyond |z| = 18, the error's estimate is half the mode's whole size. S cannot tell there
    whether it dies or rings on, so the step must be short enough to see which.
    """

    def __init__(self, table: LaneTable, L: SX, dt: SX) -> None:
        n = L.size1()
        A = SX.eye(n) - POLE * dt * L
        for k in range(n):  # Both unit triangles in place, with the pivots' inverses between them.
            A[k, k] = 1 / A[k, k]
            if k + 1 < n:
                below, right = A[k + 1 :, k], A[k, k + 1 :] * A[k, k]
                A[k + 1 :, k + 1 :] -= below @ right
                A[k + 1 :, k], A[k, k + 1 :] = below * A[k, k], right
        entries = table.field(A.nnz())
        self.factorise = Assign((entries, A.nonzeros()))
        A = SX(A.sparsity(), entries)
        self.outrun = ca.mmin(ca.diag(A)) <= 0
        """Whether a mode grows so fast that S would damp it."""

        self.vector, self.change, term = (table.field(n) for _ in range(3))
        lower, upper = ca.tril(A, False) + SX.eye(n), ca.triu(A, False) + SX.eye(n)
        solved = ca.solve(upper, ca.diag(A) * ca.solve(lower, self.vector))
        self.solve = Routine([Assign((self.vector, solved))])
        self.estimate = (term / 2 + 4 * self.vector) * (1 / np.prod(NODES))
        """Of the error in `change`, after `follow` and one more `solve`."""

        self._forcing, self._halfway = table.field(3 * n), table.field()
        forcing = [POLE * dt * (ca.reshape(self._forcing, n, 3) @ SX(row)) for row in FORCING]
        body: list[Assign | Routine] = [Assign((term, 0), (self.change, 0), (self.vector, forcing[0]))]
        for k, (node, half, whole) in enumerate(zip(NODES, weights(0.5), weights(1), strict=True), 1):
            new = self.vector - node * term
            change = self.change + ca.if_else(self._halfway, half, whole) * new
            driven = new + forcing[k] if k < len(forcing) else new
            body += [self.solve, Assign((term, new), (self.change, change), (self.vector, driven))]
        self._follow = Routine(body)

    def follow(self, *forcing: SX, halfway: bool = False) -> Body:
        """From w = 0 to the step's end or its middle, given g0 and perhaps g1 and g2."""
        padded = stack(*forcing, SX.zeros((3 - len(forcing)) * self.change.numel()))
        return [Assign((self._forcing, padded), (self._halfway, int(halfway))), self._follow]

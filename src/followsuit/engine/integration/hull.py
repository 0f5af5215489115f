"""Bounds on a quantity through a step, from a few samples of it.

The polynomial through the samples stays between the least and the greatest of its Bézier control
points, and crosses a level no more often than they do.
"""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import casadi as ca
import numpy as np
from casadi import SX


class Hull:
    """`samples` are columns, taken at `shares` of the step that run from 0 to 1."""

    def __init__(self, samples: Sequence[SX], shares: Sequence[float]) -> None:
        n, start = len(shares) - 1, samples[0]
        basis = [[math.comb(n, k) * s**k * (1 - s) ** (n - k) for k in range(n + 1)] for s in shares]
        inner = [
            start
            + sum(weight * (sample - start) for weight, sample in zip(row[1:], samples[1:], strict=True))
            for row in np.linalg.inv(basis)[1:-1].tolist()
        ]
        self.points = [start, *inner, samples[-1]]
        self.low, self.high = reduce(ca.fmin, self.points), reduce(ca.fmax, self.points)
        self.spread = self.high - self.low
        self.distance = ca.fmax(ca.fmax(self.low, -self.high), 0)
        """From zero."""

    def monotone(self) -> SX:
        changes = [after - before for before, after in pairwise(self.points)]
        return ca.logic_or(reduce(ca.fmin, changes) >= 0, reduce(ca.fmax, changes) <= 0)


def share_past(margins: Sequence[SX], gap: SX) -> SX:
    """The share of the step after the control points `margins` fall through zero, if one falls below -`gap`.

    The polygon's zero approaches the curve's as quickly as Newton's method does.
    """
    n, share = len(margins) - 1, SX(0)
    for k in range(n, 0, -1):
        before, after = ca.fmax(margins[k - 1], 0), margins[k]
        share = ca.if_else(after < -gap, (n - k + after / (after - before)) / n, share)
    return share

"""The least gain or delay that puts a root of a stable loop on the imaginary axis.

Multiply some variables by f. Then jω is a root exactly if f = 1 + 1/t, for an eigenvalue t of the closed
loop's response T(jω) at those variables. A gain is an f that is real, and a delay one of size 1. The loci of
log f are followed over the frequencies, and an interval is halved while it may hold the least crossing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from followsuit.parameters import Array
from followsuit.simulation.symbolic_loop import Mask, Role, Unsupported
from followsuit.stability.linear_loop import DENSE, Complex, LinearLoop, frequencies

FARTHEST = np.log(1e6)
"""A factor beyond this, either way, counts as zero or infinite."""
NARROW = 2e-3
"""The relative width of an interval in which a straight line finds a crossing to about a millionth."""


def _wrapped(logs: Complex) -> Complex:
    return logs.real + 1j * ((logs.imag + np.pi) % (2 * np.pi) - np.pi)


class Loci:
    """log f (frequency, locus), for the variables of one role in a block."""

    def __init__(self, block: LinearLoop, role: Role) -> None:
        self.block, self.chosen = block, np.flatnonzero(block.roles == role)
        entry = block.P[:, self.chosen]
        rows = np.flatnonzero(abs(entry).sum(axis=1))
        self.size = min(len(rows), len(self.chosen))
        # T = left F (E - P F)⁻¹ right. Of the two such products with its eigenvalues, this is the smaller.
        if len(rows) < len(self.chosen):
            self.left, self.right = entry[rows], 1.0 * (np.arange(block.size)[:, None] == rows)
        else:
            self.left, self.right = sparse.eye_array(self.size, format="csr"), entry.toarray()

    def _response(self, s: complex) -> Complex:
        solved = self.block.factorised(s).solve(self.right)[self.chosen]
        return self.left @ (self.block.F(np.array([s]))[0, self.chosen, None] * solved)

    @cached_property
    def _basis(self) -> tuple[Complex, Complex] | None:
        """T's eigenvectors at one frequency, and their inverse."""
        middle = complex(self.block.still, np.median(abs(self.block.undelayed_roots)))
        vectors = np.linalg.eig(self._response(middle))[1]
        return (vectors, np.linalg.inv(vectors)) if np.linalg.cond(vectors, 1) < 1e7 else None

    def __call__(self, omega: Array) -> Complex:
        block, s = self.block, 1j * omega
        if block.size <= DENSE:
            solved = np.linalg.solve(block.dense(s), self.right[None])[:, self.chosen]
            t = np.linalg.eigvals(self.left.toarray() @ (block.F(s)[:, self.chosen, None] * solved))
        else:
            t = np.array([self._eigenvalues(self._response(each)) for each in s])
        with np.errstate(all="ignore"):
            logs = np.log(1 + t) - np.log(t)
        size = np.nan_to_num(logs.real).clip(-FARTHEST - 2, FARTHEST + 2)
        return _wrapped(size + 1j * np.where(abs(size) < FARTHEST + 2, logs.imag, np.pi))

    def _eigenvalues(self, T: Complex) -> Complex:
        """Among like agents the eigenvectors are the graph's, at every frequency. So they are tried first."""
        if self._basis:
            vectors, inverse = self._basis
            near = inverse @ (T @ vectors)
            if abs(near - np.diag(near.diagonal())).sum(axis=1).max() <= 1e-8 * abs(near).max():
                return near.diagonal()
        return np.linalg.eigvals(T)


@dataclass(frozen=True, eq=False)
class _Intervals:
    """Frequencies (interval, 1), and where each locus starts and ends (interval, locus)."""

    low: Array
    high: Array
    start: Complex
    end: Complex

    @classmethod
    def matched(cls, low: Array, high: Array, start: Complex, end: Complex) -> "_Intervals":
        end = end.copy()
        for k in range(len(end) if end.shape[1] > 1 else 0):
            end[k] = end[k, linear_sum_assignment(abs(_wrapped(end[k] - start[k, :, None])) ** 2)[1]]
        return cls(low.reshape(-1, 1), high.reshape(-1, 1), start, end)

    @property
    def move(self) -> Complex:
        return _wrapped(self.end - self.start)

    def reaches(self, low: float, high: float) -> Mask:
        """Whether the size of log f may lie between these."""
        ends = np.array([self.start.real, self.end.real])
        return (ends.min(axis=0) - 1 < high) & (ends.max(axis=0) + 1 > low)


_Estimate = tuple[Array, Array, Array]
"""For each interval and locus: the margin at its crossing, and bounds on that. Infinite where it has none."""


def _gains(sign: int) -> Callable[[_Intervals], _Estimate]:
    def estimate(own: _Intervals) -> _Estimate:
        start, move = own.start, own.move
        value = sign * (start.real - start.imag / move.imag * move.real)
        doubt = abs(move.real) + abs(move) ** 2 / 4
        crosses = (start.imag * (start.imag + move.imag) <= 0) & (abs(value) < FARTHEST)
        return (
            np.where(crosses & (value > 0), value, np.inf),
            np.where(crosses & (value + doubt > 0), value - doubt, np.inf),
            np.where(crosses & (value - doubt > 0), value + doubt, np.inf),
        )

    return estimate


def _delays(own: _Intervals) -> _Estimate:
    start, move, turn = own.start, own.move, 2 * np.pi
    share = -start.real / move.real
    phase, doubt = -(start.imag + share * move.imag) % turn, abs(move.imag) + abs(move) ** 2 / 4
    crosses = (share >= 0) & (share <= 1)
    return (
        np.where(crosses, phase / (own.low * (own.high / own.low) ** share), np.inf),
        np.where(crosses, np.where(phase + doubt > turn, 0, phase - doubt) / own.high, np.inf),
        np.where(crosses, np.where(phase < doubt, turn, phase + doubt) / own.low, np.inf),
    )


def _least(
    loci: Loci,
    own: _Intervals,
    estimate: Callable[[_Intervals], _Estimate],
    sizes: Callable[[float], tuple[float, float]],
    bound: float = np.inf,
) -> float:
    """`sizes` gives the range of log |f| in which a crossing would be less than a bound."""
    found, longest = bound, loci.block.seconds.max()
    while len(own.low):
        width, move = own.high / own.low - 1, own.move
        with np.errstate(all="ignore"):
            value, least, most = estimate(own)
        rough = (abs(move.imag) > 0.4) | (abs(move.real) > 1.5) | ((own.high - own.low) * longest > 1)
        settled = ~rough & (width < NARROW) & (abs(move) < 10 * NARROW)
        found = min(found, value[settled].min(initial=np.inf))
        bound = min(bound, found, most[~rough].min(initial=np.inf))
        open_ = np.where(rough, own.reaches(*sizes(bound)), ~settled & (least <= bound) & (least < np.inf))
        open_ &= np.minimum(abs(own.start.real), abs(own.end.real)) < FARTHEST
        split = open_.any(axis=1) & (width[:, 0] > 1e-9)
        if not split.any():
            break
        low, high = own.low[split, 0], own.high[split, 0]
        middle = np.sqrt(low * high)
        new = loci(middle)
        start, end = np.vstack([own.start[split], new]), np.vstack([new, own.end[split]])
        own = _Intervals.matched(np.append(low, middle), np.append(middle, high), start, end)
    return float(found)


class Crossings:
    """Of one stable block, when the variables of one role are multiplied or delayed together."""

    def __init__(self, loci: Loci) -> None:
        self.loci, block = loci, loci.block
        omega = frequencies([block], 24 if block.size <= DENSE else 6)
        logs = loci(omega)
        self.intervals = _Intervals.matched(omega[:-1], omega[1:], logs[:-1], logs[1:])
        self.neutral = bool((abs(block.undelayed_roots) <= block.still).any())
        if self.neutral and abs(logs[0]).min() < 0.02:
            raise Unsupported("the change moves a mode that neither grows nor decays")
        self.ends = logs[[0, -1] if block.tick else [0]]

    def gain(self) -> tuple[float, float]:
        """The nearest factors below and above 1."""
        ends = self.ends.copy()
        ends[0] = ends[0] if self.neutral else self.loci(np.zeros(1))[0]
        real = ends.real[(abs(ends.imag) < 5e-3) & (abs(ends.real) < FARTHEST - 5 * self.neutral)]
        lower, upper = (float((sign * real)[sign * real > 0].min(initial=np.inf)) for sign in (-1, 1))
        lower = _least(self.loci, self.intervals, _gains(-1), lambda bound: (-bound, 0), lower)
        upper = _least(self.loci, self.intervals, _gains(1), lambda bound: (0, bound), upper)
        return float(np.exp(-lower)), float(np.exp(upper))

    def delay(self) -> float:
        """In seconds."""
        return _least(self.loci, self.intervals, _delays, lambda _: (0, 0))

"""A linear loop with delays, and the parts of it that feed back on themselves."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from followsuit.parameters import Array, Indices
from followsuit.simulation.symbolic_loop import Mask, Role

Complex = NDArray[Any]
"""Of complex numbers."""

DENSE = 40
"""Up to so many variables, dense matrices for all frequencies at once are quicker than sparse ones."""


@dataclass(frozen=True, eq=False)
class LinearLoop:
    """E(s) v = P F(s) v, where v holds the states and the signals that pass a delay, as they enter it.

    E is s on the states, or (e^{s tick} - 1) / tick under sampling, and 1 elsewhere. F holds the delays.
    """

    P: sparse.csr_array
    roles: np.ndarray
    seconds: Array
    """The delay of each variable."""
    carried: Mask
    """Where a late value is carried forward along its slope."""
    tick: float | None
    precision: float = 1e-8
    """Of its roots, relative to the fastest. Rounding splits a double root by about this much."""

    @cached_property
    def states(self) -> Mask:
        return np.isin(self.roles, (Role.PLANT, Role.MEMORY))

    @property
    def size(self) -> int:
        return len(self.roles)

    def E(self, s: Complex) -> Complex:
        """(point, variable)"""
        return np.where(self.states, (np.expm1(s * self.tick) / self.tick if self.tick else s)[:, None], 1)

    def F(self, s: Complex) -> Complex:
        """(point, variable)"""
        slope = -np.expm1(-s * self.tick) / self.tick if self.tick else s
        return np.exp(-s[:, None] * self.seconds) * (1 + slope[:, None] * (self.carried * self.seconds))

    def dense(self, s: Complex) -> Complex:
        """E - P F, as (point, row, column)."""
        return self.E(s)[:, :, None] * np.eye(self.size) - self.P.toarray() * self.F(s)[:, None]

    @cached_property
    def _columns(self) -> sparse.csc_array:
        return self.P.tocsc()

    def factorised(self, s: complex, order: str = "COLAMD") -> sparse.linalg.SuperLU:
        """E - P F at one point."""
        at, P = np.array([s], complex), self._columns
        scaled = sparse.csc_array(
            (P.data * self.F(at)[0].repeat(np.diff(P.indptr)), P.indices, P.indptr), P.shape
        )
        return splu(sparse.diags_array(self.E(at)[0], format="csc") - scaled, permc_spec=order)

    def part(self, variables: Indices) -> "LinearLoop":
        own = self.roles[variables], self.seconds[variables], self.carried[variables]
        return LinearLoop(self.P[variables][:, variables], *own, self.tick, self.precision)

    @cached_property
    def components(self) -> list[Indices]:
        """Sets of variables that all affect each other. None is affected by an earlier one."""
        count, labels = connected_components(self.P, connection="strong")
        order = np.argsort(-labels, kind="stable")
        return np.split(order, np.cumsum(np.bincount(labels, minlength=count)[::-1])[:-1])

    @cached_property
    def blocks(self) -> list["LinearLoop"]:
        """The components that have a state, each kind once. Their roots together are the loop's."""
        found: dict[bytes, LinearLoop] = {}
        for variables in self.components:
            if self.states[variables].any():
                block = self.part(variables)
                parts = (
                    block.P.data,
                    block.P.indices,
                    block.P.indptr,
                    block.roles,
                    block.seconds,
                    block.carried,
                )
                found.setdefault(b"".join(part.tobytes() for part in parts), block)
        return list(found.values())

    @cached_property
    def undelayed_roots(self) -> Complex:
        """The roots s that the loop would have without its delays."""
        states = np.flatnonzero(self.states)
        A = (self.P[states] @ eliminated(self.P, ~self.states)[:, states]).toarray()
        roots = np.linalg.eigvals(A).astype(complex)
        if not self.tick:
            return roots
        step = roots * self.tick  # NumPy's log1p loses small complex numbers.
        size = np.log1p(np.maximum(2 * step.real + abs(step) ** 2, -1 + 1e-15)) / 2
        return (size + 1j * np.angle(1 + step)) / self.tick

    @cached_property
    def still(self) -> float:
        """A root that is nearer than this to the imaginary axis (1/s) cannot be told from one on it."""
        return self.precision * max(float(abs(self.undelayed_roots).max()), 1e-4)


def eliminated(J: sparse.csr_array, signals: Mask) -> sparse.csr_array:
    """Every variable in terms of those that are not `signals`, whose rows of J give them with no cycle."""
    found = term = sparse.diags_array(1.0 * ~signals, format="csr")
    step = sparse.diags_array(1.0 * signals, format="csr") @ J
    while (term := step @ term).nnz:
        found = found + term
    return found


def frequencies(blocks: list[LinearLoop], per_decade: int) -> Array:
    """From far below the blocks' slowest root to far above their fastest, and close around resonances."""
    roots = np.concatenate([b.undelayed_roots[abs(b.undelayed_roots) > b.still] for b in blocks] + [[]])
    sizes = abs(roots) if len(roots) else np.ones(1)
    top = np.pi / blocks[0].tick if blocks[0].tick else 1e4 * sizes.max()
    bottom = 1e-3 * min(sizes.min(), top)
    sharp = roots[(roots.imag > 0) & (abs(roots.real) < 0.05 * roots.imag)]
    _, distinct = np.unique(np.round(np.log(sharp.imag) * 20 * per_decade), return_index=True)
    near = (sharp.imag + np.array([[-3], [-1], [0], [1], [3]]) * sharp.real)[:, distinct]
    grid = np.geomspace(bottom, top, int(per_decade * np.log10(top / bottom)) + 2)
    return np.union1d(grid, near[near < top])

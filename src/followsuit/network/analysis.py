"""What the graph alone says about how quickly agents can agree with the leader."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from followsuit.network.graph import Graph
from followsuit.network.reach import hops, require_reachable
from followsuit.parameters import Array, Indices

_DIGITS = 1e-6
_ROUNDING = 1e-14
_WORK = 5_000_000
"""Iterations times non-zero entries, after which the bounds are reported as they stand."""


@dataclass(frozen=True)
class GraphAnalysis:
    """The structure of a graph in which every agent hears the leader."""

    depth: int
    """The most hops from the leader to an agent."""
    components: int
    """How many strongly connected sets the agents form."""
    slowest_bounds: tuple[float, float]
    """A lower and an upper bound on the slowest mode."""

    @property
    def strongly_connected(self) -> bool:
        return self.components == 1

    @property
    def slowest_mode(self) -> float | None:
        """The least real part of an eigenvalue of L + B, or None if its bounds differ by over 0.1%."""
        low, high = self.slowest_bounds
        return (low + high) / 2 if high - low <= 1e-3 * high else None


def analyse(graph: Graph) -> GraphAnalysis:
    """Raises `ScenarioError` if some agent never hears the leader."""
    require_reachable(graph)
    matrix = graph.pinned_laplacian().tocoo()
    components, labels = csgraph.connected_components(matrix, connection="strong")
    # L + B is block triangular in its components, so edges between them do not move its eigenvalues.
    # Dropping them solves chains and trees exactly, where a general eigensolver is far off.
    matrix.data[labels[matrix.row] != labels[matrix.col]] = 0
    matrix.eliminate_zeros()
    return GraphAnalysis(int(hops(graph).max()), components, _slowest_bounds(matrix.tocsr(), labels))


def _slowest_bounds(matrix: sparse.csr_array, labels: Indices) -> tuple[float, float]:
    """Brackets the least eigenvalue of an M-matrix whose irreducible blocks are given by `labels`.

    That eigenvalue is real, and in each block it lies between the least and the greatest row sum
    (Collatz-Wielandt). Noda's shifted inverse iteration rescales the matrix until those sums agree.
    """
    size, noise = len(labels), _ROUNDING * matrix.diagonal().max()
    solver = _direct if is_narrow(matrix) else _iterative
    low, high = 0.0, math.inf
    for _ in range(min(max(_WORK // matrix.nnz, 8), 500)):
        sums, greatest = matrix.sum(axis=1), np.zeros(labels.max() + 1)
        np.maximum.at(greatest, labels, sums)
        low, high = max(low, sums.min()), min(high, greatest.min())
        if high - low <= max(_DIGITS * high, noise):
            break
        scale = solver(matrix - (low - noise) * sparse.eye_array(size), np.ones(size))
        if not np.all(np.isfinite(scale) & (scale > 0)):
            break
        matrix = sparse.diags_array(1 / scale) @ matrix @ sparse.diags_array(scale)
    if solver is _direct and high > (guess := low * (1 + 100 * _DIGITS) + noise):
        # A mode confined to a corner of the graph leaves the upper bound behind. The shifted matrix has
        # a positive inverse only while the shift is below the eigenvalue, which settles it.
        solve = _factorise(matrix - guess * sparse.eye_array(size))
        if (solve(np.ones(size)) < 0).any():
            high = guess
    return float(min(low, high)), float(high)


def is_narrow(matrix: sparse.csr_array) -> bool:
    """Whether LU factors stay sparse, as for trees, rings and grids. Those of a random graph fill up."""
    size, links = matrix.shape[0], matrix + matrix.T
    if size <= 500 or (links.nnz - size) // 2 < size + 1000:
        return True
    rank = np.argsort(csgraph.reverse_cuthill_mckee(links, symmetric_mode=True))
    rows, columns = links.nonzero()
    return np.abs(rank[rows] - rank[columns]).max() <= 3 * math.sqrt(size)


def _factorise(matrix: sparse.csr_array) -> Callable[[Array], Array]:
    # An M-matrix needs no pivoting, and without it the solution stays positive.
    return linalg.splu(matrix.tocsc(), diag_pivot_thresh=0).solve


def _direct(matrix: sparse.csr_array, vector: Array) -> Array:
    """Four steps of inverse iteration on one factorisation."""
    solve = _factorise(matrix)
    return solve(solve(solve(solve(vector))))


def _iterative(matrix: sparse.csr_array, vector: Array) -> Array:
    """One approximate step. The bounds hold for any positive scaling."""
    jacobi = sparse.diags_array(1 / matrix.diagonal())
    return linalg.lgmres(matrix, vector, rtol=1e-6, maxiter=5, M=jacobi)[0]

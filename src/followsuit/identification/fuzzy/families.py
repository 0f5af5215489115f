"""The families of regressors that a fit may choose from, and where their rules are placed."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from followsuit.parameters import Array
from followsuit.plants.fuzzy import FuzzyModel

SHAPES = {1: [(1, 7, 1.5), (1, 13, 3.0)], 2: [(6, 7, 1.5), (9, 9, 3.0)], 3: [(15, 5, 1.0)]}
"""By how many signals they read: the rules' directions, their translations along each, and φ."""
FEW = 6
"""With more signals than this, only wide rules are tried on pairs, and none on triples."""


class Family(NamedTuple):
    """Regressors whose weights have one prior width. They enter a state's rate together or not at all."""

    first: int
    size: int
    """Where they stand among all regressors."""
    reads: tuple[int, ...] = ()
    """The signals that its rules read. It is empty for a single term."""
    factor: int = 0
    """The input, from 1, that multiplies them, or else 0."""
    own: bool = False
    """Whether each agent has weights of its own."""

    @property
    def columns(self) -> slice:
        return slice(self.first, self.first + self.size)


def place_rules(low: Array, high: Array) -> list[tuple[tuple[int, ...], FuzzyModel]]:
    """Rules over a box of signals: on each signal, on pairs, on triples and on all."""
    n, placed = len(low), []
    shapes = SHAPES if n <= FEW else {1: SHAPES[1], 2: [(5, 5, 1.2)]}
    for count, kinds in (shapes | ({n: [(6 * n, 4, 1.0)]} if n > max(shapes) else {})).items():
        for directions, translations, phi in kinds:
            unit = FuzzyModel.covering(
                -np.ones(count), np.ones(count), directions, np.linspace(-1, 1, translations), phi
            )
            for reads in combinations(range(n), count):
                W = np.zeros((len(unit), n))
                W[:, reads] = unit.directions / np.maximum((high - low)[list(reads)] / 2, 1e-12)
                d = unit.translations + W @ (low + high) / 2
                placed.append((reads, FuzzyModel(W, d, unit.phi, unit.weights)))
    return placed

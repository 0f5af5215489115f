"""Where a critic's rules are placed."""

from collections.abc import Sequence
from math import comb

import numpy as np

from followsuit.parameters import Array
from followsuit.plants.fuzzy import FuzzyModel

MOST_DIRECTIONS = 64


def error_rules(reach: Array) -> FuzzyModel:
    """For errors up to `reach`. There are enough directions for polynomials of degree five, up to a cap."""
    directions = min(comb(len(reach) + 4, 5), MOST_DIRECTIONS)
    return FuzzyModel.covering(-reach, reach, directions, np.linspace(-1, 1, 7))


def state_rules(low: Array, high: Array) -> FuzzyModel:
    """For states in a box. Each rule carries a matrix, so with more than two states they lie wider apart."""
    states = int((high > low).sum())
    if states <= 2:
        return FuzzyModel.covering(low, high, 4, np.linspace(-0.7, 0.7, 5), phi=3)
    return FuzzyModel.covering(low, high, max(states, 8), [-0.5, 0, 0.5], phi=2)


def along(directions: Array, centre: Array, widths: Array) -> FuzzyModel:
    """Two rules on each direction, which is given in units of the box's half-widths."""
    W = directions / np.abs(directions).sum(axis=1, keepdims=True) / np.where(widths > 0, widths, np.inf)
    d = (W @ centre)[:, None] + [-0.4, 0.4]
    return FuzzyModel(W.repeat(2, axis=0), d.ravel(), np.full(d.size, 2.0), np.zeros(d.size))


def side_by_side(parts: Sequence[tuple[FuzzyModel, float, float]]) -> FuzzyModel:
    """One model of (x, e), from models of a x + b e, each given with its a and b. If no b is used, of x."""
    used = 1 + any(b for _, _, b in parts)
    W = np.vstack([np.kron([a, b][:used], rules.directions) for rules, a, b in parts])
    d, phi = (np.concatenate([getattr(part[0], name) for part in parts]) for name in ("translations", "phi"))
    return FuzzyModel(W, d, phi, np.zeros(len(d)))

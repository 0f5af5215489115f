"""Where a critic's rules are placed."""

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

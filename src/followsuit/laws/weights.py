"""The weights of a quadratic cost."""

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.phrases import size

_ROUNDING = 1e-12


def weight_matrix(values: Array, rows: int, key: str, signal: str, definite: bool = False) -> Array:
    """From a number, a diagonal or a matrix, with a row for each `signal`."""
    if values.shape not in ((), (rows,), (rows, rows)):
        fix = f"Give a number, a diagonal of {rows} or a {rows} by {rows} matrix: a row for each {signal}."
        raise ScenarioError(key, f"It is {size(values)}.", fix)
    if values.ndim < 2:
        matrix, least, noise = np.eye(rows) * values, values.min(), 0.0
    else:
        matrix, noise = values / 2 + values.T / 2, _ROUNDING * np.abs(values).max()
        if np.abs(values - matrix).max() > noise:
            raise ScenarioError(key, "It is not symmetric.", "Make it equal to its transpose.")
        least = np.linalg.eigvalsh(matrix)[0]
    if least <= noise if definite else least < -noise:
        wanted = "positive definite" if definite else "positive semidefinite"
        fault = "indefinite or negative" if least < -noise else "singular"
        cause = f"It is {fault}: it has the eigenvalue {least:.3g}."
        raise ScenarioError(key, cause, f"Make it {wanted}, or the cost has no minimum.")
    return matrix

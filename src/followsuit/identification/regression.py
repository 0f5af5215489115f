"""Least squares under a Gaussian prior whose width, for each family of weights, comes from the data."""

import numpy as np

from followsuit.parameters import Array, Indices


def posterior(H: Array, pull: Array) -> tuple[Array, Array]:
    """The weights' mean and covariance, in units of their prior, from normal equations in those units."""
    from scipy.linalg import cho_factor, cho_solve

    factor = cho_factor(H + np.eye(len(H)))
    return cho_solve(factor, pull), cho_solve(factor, np.eye(len(H)))


def family_sizes(family: Indices, weights: Array, variances: Array) -> Array:
    """For each family, the prior width that best explains its weights (MacKay's evidence rule).

    `variances` are the posterior's, in units of the prior. A family that explains nothing fades out.
    """
    return np.sqrt(np.bincount(family, weights**2) / np.maximum(np.bincount(family, 1 - variances), 1e-9))


def inflation(square: float, step: float) -> float:
    """The factor on a variance, because neighbouring errors are alike and so do not average out.

    `square` is the mean square of the errors, and `step` that of the differences between neighbours.
    """
    alike = min(max(1 - step / (2 * square), 0), 0.95) if square else 0
    return (1 + alike) / (1 - alike)

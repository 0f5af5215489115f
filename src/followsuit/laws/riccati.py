"""Algebraic Riccati equations AᵀP + PA - P B R⁻¹ Bᵀ P + Q = 0."""

import contextlib
from collections.abc import Sequence

import numpy as np

from followsuit.caching import by_value
from followsuit.errors import ScenarioError
from followsuit.parameters import Array


@by_value
def many_roots(A: Array, B: Array, Q: Array, R: Array) -> Array:
    """The stabilising roots for stacks of A and B, all at once, from the Hamiltonians' eigenvectors.

    A root that fails its check is NaN: try `care` on those.
    """
    n = A.shape[-1]
    pairs, which = np.unique(np.concatenate([A, B], axis=-1), axis=0, return_inverse=True)
    A, G = pairs[..., :n], pairs[..., n:] @ np.linalg.solve(R, pairs[..., n:].mT)
    P = np.full(A.shape, np.nan)
    with contextlib.suppress(np.linalg.LinAlgError):
        modes, vectors = np.linalg.eig(np.block([[A, -G], [np.broadcast_to(-Q, A.shape), -A.mT]]))
        stable = np.take_along_axis(vectors, modes.real.argsort()[:, None, :n], axis=-1)
        found = np.linalg.solve(stable[:, :n].mT, stable[:, n:].mT).real
        found = (found + found.mT) / 2
        residual = np.abs(A.mT @ found + found @ A - found @ G @ found + Q).max(axis=(1, 2))
        good = (residual <= 1e-10 * np.abs(Q).max()) & (np.linalg.eigvals(A - G @ found).real.max(axis=1) < 0)
        P[good] = found[good]
    return P[which.ravel()]


def care(A: Array, B: Array, Q: Array, R: Array) -> Array:
    """The stabilising root of AᵀP + PA - P B R⁻¹ Bᵀ P + Q = 0. Raises LinAlgError if there is none."""
    from scipy.linalg import solve_continuous_are

    try:
        return solve_continuous_are(A, B, (Q + Q.T) / 2, R)
    except ValueError as error:  # SciPy's word for a pencil that it cannot reorder.
        raise np.linalg.LinAlgError(str(error)) from error


def check_stabilisable(A: Array, B: Array, states: Sequence[str], key: str, margin: float = -1e-9) -> None:
    """Refuse a mode whose real part is over `margin` and which no input reaches (the Hautus test)."""
    scale = max(float(np.linalg.norm(A)), 1.0)
    reach = B / np.maximum(np.linalg.norm(B, axis=0), np.finfo(float).tiny)
    for mode in np.linalg.eigvals(A):
        U, singular, _ = np.linalg.svd(np.hstack([(A - mode * np.eye(len(A))) / scale, reach]))
        if mode.real > margin * scale and singular[-1] < 1e-9:
            where = ", ".join(name for name, part in zip(states, U[:, -1], strict=True) if abs(part) > 0.1)
            raise ScenarioError(
                key,
                f"The mode at {mode if mode.imag else mode.real:.4g} (in {where}) cannot be stabilised: "
                "it does not decay, and no input reaches it.",
                "Add an input that acts on it, or correct the dynamics.",
            )

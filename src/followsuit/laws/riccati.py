"""Riccati equations AᵀP + PA - P B R⁻¹ Bᵀ P + Q = 0."""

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
    stacked = np.concatenate([A, np.broadcast_to(Q, A.shape), B], axis=-1)
    distinct, which = np.unique(stacked, axis=0, return_inverse=True)
    A, Q, B = np.split(distinct, [n, 2 * n], axis=-1)
    return _roots(A, B, Q, R, 1e-10)[which.ravel()]


def _roots(A: Array, B: Array, Q: Array, R: Array, tolerance: float) -> Array:
    n, G = A.shape[-1], B @ np.linalg.solve(R, B.mT)
    P = np.full(A.shape, np.nan)
    with contextlib.suppress(np.linalg.LinAlgError):
        modes, vectors = np.linalg.eig(np.block([[A, -G], [-Q, -A.mT]]))
        stable = np.take_along_axis(vectors, modes.real.argsort()[:, None, :n], axis=-1)
        found = np.linalg.solve(stable[:, :n].mT, stable[:, n:].mT).real
        found = (found + found.mT) / 2
        residual = np.abs(A.mT @ found + found @ A - found @ G @ found + Q).max(axis=(1, 2))
        good = (residual <= tolerance * np.abs(Q).max(axis=(1, 2))) & (
            np.linalg.eigvals(A - G @ found).real.max(axis=1) < 0
        )
        P[good] = found[good]
    return P


def backward_roots(A: Array, B: Array, Q: Array, R: Array, step: float) -> Array:
    """-P' = AᵀP + PA - P B R⁻¹ Bᵀ P + Q, backwards over samples (time, system, ...) that are `step` apart.

    Each implicit Euler step is an algebraic equation, so stiff systems and samples that cannot be
    stabilised do no harm. The last sample is taken to last. Raises LinAlgError as `care` does.
    """
    P, later = np.zeros(A.shape), np.zeros(A.shape[1:])
    for k in reversed(range(len(A))):
        rate = 1 / step if k < len(A) - 1 else 0.01
        shifted, weight = A[k] - rate / 2 * np.eye(A.shape[-1]), Q[k] + rate * later
        later = P[k] = _roots(shifted, B[k], weight, R, 1e-6)
        for i in np.flatnonzero(np.isnan(later).any(axis=(1, 2))):
            later[i] = P[k, i] = care(shifted[i], B[k, i], weight[i], R)
    return P


def transitions(A: Array, step: float) -> Array:
    """Roughly exp(A step) for a stack, by the trapezoidal rule and squaring."""
    halvings = int(np.clip(np.log2(np.abs(A).max() * step + 1e-300) + 2, 0, 30))
    half, eye = A * step / 2 ** (halvings + 1), np.eye(A.shape[-1])
    return np.linalg.matrix_power(np.linalg.solve(eye - half, eye + half), 2**halvings)


def decay_rates(A: Array, step: float) -> Array:
    """How fast the slowest solution of x' = A(t) x decays (1/s), for samples (time, system, ...)."""
    whole, logarithm = np.eye(A.shape[-1]), np.zeros(A.shape[1])
    for transition in transitions(A, step):
        whole = transition @ whole
        sizes = np.abs(whole).max(axis=(1, 2)).clip(1e-300, 1e300)
        whole, logarithm = np.nan_to_num(whole / sizes[:, None, None]), logarithm + np.log(sizes)
    radius = np.abs(np.linalg.eigvals(whole)).max(axis=1).clip(1e-300)
    return -(logarithm + np.log(radius)) / (len(A) * step)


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

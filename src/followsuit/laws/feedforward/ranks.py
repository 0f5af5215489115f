"""What the slopes of a plant's equations tell about its structure."""

import numpy as np

from followsuit.parameters import Array


def _balanced(matrix: Array) -> tuple[Array, Array]:
    """With rows and columns of one size, so that units do not decide the rank, and the columns' factors."""
    largest, factors = np.abs(matrix).max(axis=1, keepdims=True, initial=0), np.ones(matrix.shape[1])
    matrix = np.where(np.abs(matrix) > 1e-14 * largest, matrix, 0)
    for _ in range(3):
        matrix = matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-300)
        sizes = np.where(matrix.any(axis=0), np.linalg.norm(matrix, axis=0), 1)
        matrix, factors = matrix / sizes, factors / sizes
    return matrix, factors


def rank(matrix: Array) -> int:
    return int((np.linalg.svd(_balanced(matrix)[0], compute_uv=False) > 1e-9).sum())


def zero_dynamics(array: Array, rates: Array, free: int) -> tuple[np.ndarray, Array]:
    """The zeros, and the `free` directions (state, direction) in which the state moves with them.

    `array` has the slopes of the derivative array in (x, u, u', ...), and `rates` is [A B].
    """
    balanced, factors = _balanced(array)
    unseen, n = factors[:, None] * np.linalg.svd(balanced)[2][rank(array) :].T, len(rates)
    unseen = unseen @ np.linalg.svd(unseen[:n])[2][:free].T
    motion = np.linalg.lstsq(unseen[:n], rates @ unseen[: rates.shape[1]])[0]
    return np.linalg.eigvals(motion), np.linalg.qr(unseen[:n])[0]


def pivots(rows: Array) -> list[int]:
    """As many rows as there are columns, each the largest in what the earlier ones leave."""
    chosen = []
    for _ in range(rows.shape[1]):
        chosen.append(int(np.linalg.norm(rows, axis=1).argmax()))
        unit = rows[chosen[-1]] / np.linalg.norm(rows[chosen[-1]])
        rows = rows - np.outer(rows @ unit, unit)
    return chosen


def relative_degrees(rates: Array) -> Array:
    """How many integrations lie between an input and each state, from where [A B] is not zero."""
    steps = np.append(np.full(len(rates), np.inf), np.zeros(rates.shape[1] - len(rates)))
    for _ in rates:
        steps[: len(rates)] = 1 + np.where(rates != 0, steps, np.inf).min(axis=1)
    return steps[: len(rates)]

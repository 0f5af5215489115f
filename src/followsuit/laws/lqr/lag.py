"""Slows a loop that would be too fast for its sampling and its actuators' latency."""

import contextlib
from collections.abc import Sequence

import numpy as np

from followsuit.laws.riccati import backward_roots
from followsuit.parameters import Array
from followsuit.phrases import listing

FASTEST, SLOWED = 0.7, 0.3
"""If the loop's fastest rate times its lag is over the first, it is brought down to the second."""


def slowed(
    A: Array, B: Array, Q: Array, R: Array, lag: float, inputs: Sequence[str]
) -> tuple[Array, list[str]]:
    """R with more weight on the inputs that are too fast, and a note. A, B and Q are (time, agent, ...)."""
    A, B, Q = (part[:: len(part) // 3].reshape(-1, *part.shape[2:]) for part in (A, B, Q))
    A, scales = A - 1e-3 * np.eye(A.shape[-1]), np.ones(len(R))
    for attempt in range(12):
        raised, P = R * np.outer(scales, scales), np.zeros(A.shape)
        with contextlib.suppress(np.linalg.LinAlgError):
            P = backward_roots(A[None], B[None], Q[None], raised, 1.0)[0]
        loops = np.linalg.solve(raised, B.mT @ P @ B)
        fastest = lag * np.abs(np.linalg.eigvals(loops)).max()
        if fastest < FASTEST and not attempt:
            break
        if fastest < 1.5 * SLOWED:
            names = listing(name for name, scale in zip(inputs, scales, strict=True) if scale > 1)
            return raised, [
                f"The loop would be too fast for its lag of {lag:.3g} s, so the design weighs "
                f"{names} up to {scales.max() ** 2:.3g} times more than cost.R does."
            ]
        rates = np.diagonal(loops, axis1=1, axis2=2).max(axis=0)
        scales = scales * np.maximum(rates / rates.max() * fastest / SLOWED, 1)
    return R, []

"""Finds weights that are their own improvement, by Anderson acceleration with a guard on the cost."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from followsuit.parameters import Array

MEMORY = 5
SMALLEST_STEP = 1e-3


@dataclass(frozen=True, eq=False)
class Improvement:
    """What one policy evaluation says about some weights."""

    target: Array
    """The improved weights."""
    cost: float
    """The summed cost of the weights that were evaluated."""
    whiten: Callable[[Array], Array] = np.ravel
    """Maps weights to a vector whose length is the size of the input that they cause."""


@dataclass(eq=False)
class Search:
    """The accepted weights that were nearest to their own improvement, and how the search went."""

    weights: Array
    step: float = np.inf
    """The relative size of the improvement that was left."""
    costs: list[float] = field(default_factory=list)
    """Of each accepted iterate. Empty if the start itself was inadmissible."""


def fixed_point(
    improve: Callable[[Array], Improvement | None],
    start: Array,
    *,
    mixing: float,
    growth: float,
    tolerance: float,
    limit: int,
) -> Search:
    """Iterate until the relative step is under `tolerance`, or for `limit` evaluations.

    `improve` returns None for inadmissible weights. Those, and weights that cost over `growth` times the
    last, are rejected: the history is cleared and a plain step is tried, half as long each time.
    """
    search, weights, damping = Search(start), start, mixing
    points: list[Array] = []
    steps: list[Array] = []
    for _ in range(limit):
        found = improve(weights)
        if found is None or (points and not found.cost <= growth * search.costs[-1] + np.finfo(float).tiny):
            damping /= 2
            if not points or damping < SMALLEST_STEP:
                break
            points, steps = points[-1:], steps[-1:]
            weights = points[0] + damping * steps[0]
            continue
        points, steps = [*points[-MEMORY:], weights], [*steps[-MEMORY:], found.target - weights]
        whitened = np.array([found.whiten(step) for step in steps])
        size = max(float(np.linalg.norm(found.whiten(found.target))), np.finfo(float).tiny)
        search.costs.append(found.cost)
        if (step := float(np.linalg.norm(whitened[-1])) / size) < search.step:
            search.weights, search.step = weights, step
        if step < tolerance:
            break
        mix = np.linalg.lstsq(np.diff(whitened, axis=0).T, whitened[-1], rcond=1e-8)[0]
        ahead = np.array(points) + damping * np.array(steps)
        weights = ahead[-1] - np.tensordot(mix, np.diff(ahead, axis=0), axes=1)
        damping = min(mixing, 1.5 * damping)
    return search

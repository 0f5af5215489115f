"""Finds weights that are their own improvement, by Anderson acceleration or by Newton-like steps."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from followsuit.parameters import Array

MEMORY = 5
SMALLEST_STEP = 1e-3
FAR = 0.05
"""A search whose relative step stays over this has not found its fixed point."""
SURPRISE = 1.0
"""How far an implicit step may miss its prediction, relative to the improvement that it set out to make."""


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
class FixedPointSearch:
    """The accepted weights that were nearest to their own improvement, and how the search went."""

    weights: Array
    step: float = np.inf
    """The relative size of the improvement that was left."""
    costs: list[float] = field(default_factory=list)
    """Of each accepted iterate. Empty if the start itself was inadmissible."""
    moved: bool = False
    """Whether the weights are other than the start's."""
    _cheapest: tuple[Array, float, bool] | None = None

    def accept(self, weights: Array, found: Improvement) -> None:
        size = max(float(np.linalg.norm(found.whiten(found.target))), np.finfo(float).tiny)
        step = float(np.linalg.norm(found.whiten(found.target - weights))) / size
        iterate = weights, step, bool(self.costs)
        if step < self.step:
            self.weights, self.step, self.moved = iterate
        if found.cost < min(self.costs, default=np.inf):
            self._cheapest = iterate
        self.costs.append(found.cost)

    def settle_for_cheapest(self) -> None:
        """Takes the cheapest iterate instead, if even the nearest is far from being its own improvement."""
        if self._cheapest and self.step > FAR:
            self.weights, self.step, self.moved = self._cheapest


def accelerate(
    improve: Callable[[Array], Improvement | None],
    start: Array,
    *,
    mixing: float,
    growth: float,
    tolerance: float,
    limit: int,
    patience: float = np.inf,
    flat: float = 0.0,
) -> FixedPointSearch:
    """Iterate until the relative step is under `tolerance`, or for `limit` evaluations, or until `patience`
    of them have cut neither the least cost by 1% nor the least step by 30%, or until the last four costs
    differ by less than the share `flat`.

    `improve` returns None for inadmissible weights. Those, and weights that cost over `growth` times the
    last, are rejected: the history is cleared and a plain step is tried, half as long each time.
    """
    search, weights, damping = FixedPointSearch(start), start, mixing
    points: list[Array] = []
    steps: list[Array] = []
    idle, cost_to_beat, step_to_beat = 0, np.inf, np.inf
    for _ in range(limit):
        if (idle := idle + 1) > patience:
            break
        found = improve(weights)
        if found is None or (points and not found.cost <= growth * search.costs[-1] + np.finfo(float).tiny):
            damping /= 2
            if not points or damping < SMALLEST_STEP:
                break
            points, steps = points[-1:], steps[-1:]
            weights = points[0] + damping * steps[0]
            continue
        points, steps = [*points[-MEMORY:], weights], [*steps[-MEMORY:], found.target - weights]
        search.accept(weights, found)
        if search.step < tolerance or (
            len(search.costs) > 3 and np.ptp(search.costs[-4:]) < flat * found.cost
        ):
            break
        if found.cost < cost_to_beat or search.step < step_to_beat:
            idle, cost_to_beat, step_to_beat = 0, 0.99 * min(search.costs), 0.7 * search.step
        whitened = np.array([found.whiten(step) for step in steps])
        mix = np.linalg.lstsq(np.diff(whitened, axis=0).T, whitened[-1], rcond=1e-8)[0]
        ahead = np.array(points) + damping * np.array(steps)
        weights = ahead[-1] - np.tensordot(mix, np.diff(ahead, axis=0), axes=1)
        damping = min(mixing, 1.5 * damping)
    return search


def follow_flow(
    improve: Callable[[Array], Improvement | None], start: Array, *, tolerance: float, limit: int
) -> FixedPointSearch:
    """Integrate dθ/dτ = θ⁺ - θ with implicit steps that grow into Newton's (pseudo-transient continuation).

    It is for few weights and a stiff flow, as on a cycle of unstable agents. The Jacobian comes from
    differences, and is kept current by Broyden's update. `limit` counts evaluations.
    """
    search, weights, here = FixedPointSearch(start), start, improve(start)
    identity, dt, used = np.eye(len(start)), 0.1, 0
    slope, fresh = None, False
    while here and used < limit and search.step > tolerance and dt > 1e-9:
        rate = here.target - weights
        if slope is None:
            nudge = 1e-7 * (np.abs(weights).max() or 1)
            moved = [improve(weights + nudge * row) or here for row in identity]
            slope = np.transpose([found.target - here.target for found in moved]) / nudge - identity
            fresh, used = True, used + len(start)
        move = np.linalg.solve(identity / dt - slope, rate)
        there, used = improve(weights + move), used + 1
        surprise = there.target - here.target - move - slope @ move if there else np.inf
        if there is None or np.linalg.norm(surprise) > SURPRISE * np.linalg.norm(rate):
            slope, dt = slope if fresh else None, dt / 3
            continue
        slope += np.outer(surprise, move) / (move @ move or 1)
        weights, here, fresh, dt = weights + move, there, False, 2 * dt
        search.accept(weights, here)
    return search


def relax(
    improve: Callable[[Array], Improvement | None], start: Array, *, tolerance: float, limit: int
) -> FixedPointSearch:
    """Plain half steps. Along a chain they grow before they shrink, which misleads `accelerate`."""
    search, weights = FixedPointSearch(start), start
    while len(search.costs) < limit and search.step >= tolerance and (found := improve(weights)):
        search.accept(weights, found)
        weights = (weights + found.target) / 2
    return search

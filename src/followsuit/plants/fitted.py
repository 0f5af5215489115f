"""A plant fitted to logs: known equations, with fuzzy hyperbolic rules for what they miss."""

from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any, Self

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.listing import from_listing
from followsuit.engine.tape import stack
from followsuit.parameters import Array, Indices, PerAgent
from followsuit.plants.fuzzy import FuzzyModel
from followsuit.plants.plant import Plant, Symbols

NUMBERS, WEIGHTS = "prior numbers", "fitted weights"


def signals(gaps: Iterable[Any], angles: Sequence[bool], library: ModuleType) -> list[Any]:
    """What the rules read, from the states less the anchor. An angle gives two that repeat each turn."""
    pairs = zip(gaps, angles, strict=True)
    return [
        z for gap, angle in pairs for z in ((library.sin(gap), library.cos(gap) - 1) if angle else (gap,))
    ]


def finite(values: Any, *shape: int) -> Array:
    """Raises ValueError unless they are finite numbers of this shape, in which -1 is any length."""
    array = np.array(values, dtype=float)
    array = array.reshape([max(size, 0) for size in shape]) if array.shape == (0,) else array
    fits = all(size in (-1, own) for own, size in zip(array.shape, shape, strict=True))
    if not (fits and np.isfinite(array).all()):
        raise ValueError("The numbers do not fit.")
    return array


class FittedPlant(Plant):
    """Each state's rate is a weighted sum of regressors, each alone or times one input.

    The regressors are the terms of the prior equations, 1, the `signals`, and the rules. The last two are
    exactly zero at the anchor, so a plant that rests there does not drift by rounding.

    It has the labels, outputs and limits of `plant`. Damaged `data` raises LookupError, TypeError or
    ValueError.
    """

    def __init__(self, plant: Plant, data: Mapping[str, Any], agents: int) -> None:
        self.states, self.inputs = tuple(plant.states), tuple(plant.inputs)
        self.output_map, self.angles = plant.output_map, plant.angles
        n, m = len(self.states), len(self.inputs)
        self.anchor, self.turning = finite(data["anchor"], n), [s in data["angles"] for s in self.states]
        translations = finite(data["translations"], -1)
        directions = finite(data["directions"], len(translations), n + sum(self.turning))
        self.rules = FuzzyModel(directions, translations, np.ones(len(translations)), 0 * translations)
        self.entries = finite(data["entries"], -1, 3).astype(int)
        """For each weight: the state, the input from 1 or else 0, and the regressor."""
        self.region = finite(data["region"], 2, n)
        """The least and the greatest of each state in the logs."""
        numbers, weights = finite(data["numbers"], -1, -1), finite(data["weights"], -1, len(self.entries))
        draws = finite(data["draws"], -1, *weights.shape)
        self.draws = np.broadcast_to(draws, (len(draws), agents, len(self.entries)))
        """(draw, agent, weight): other weights that the logs allow."""
        own = {NUMBERS: numbers, WEIGHTS: weights}
        self.parameters = {**plant.parameters} | {
            name: PerAgent(np.broadcast_to(values, (agents, values.shape[1])))
            for name, values in own.items()
            if values.size
        }
        sizes = 1, n, m, numbers.shape[1], len(self.entries)
        t, x, u, known, w = arguments = [SX.sym("argument", size) for size in sizes]
        regressors = self._regressors(from_listing(data["prior"], stack(t, x, u, known)), x)
        rates, factors = [SX(0)] * n, [1, *u.nonzeros()]
        for k, (state, factor, regressor) in enumerate(self.entries.tolist()):
            rates[state] = rates[state] + w[k] * regressors[regressor] * factors[factor]
        self._function = ca.Function("fitted", arguments, [stack(*rates)])

    def _regressors(self, prior: SX, x: SX) -> list[SX]:
        z = stack(*signals(ca.vertsplit(x - self.anchor), self.turning, ca))
        # tanh(a - d) + tanh(d), by the addition theorem: all rules along one direction share one tanh.
        lines, along = np.unique(self.rules.directions, axis=0, return_inverse=True)
        T = [ca.tanh(ca.dot(SX(line), z)) for line in lines]
        pairs = zip(along.tolist(), np.tanh(self.rules.translations).tolist(), strict=True)
        rules = [(1 - d * d) * T[k] / (1 - d * T[k]) for k, d in pairs]
        return [*ca.vertsplit(prior), SX(1), *ca.vertsplit(z), *rules]

    def dynamics(self, t: SX, x: SX, u: SX, p: Symbols) -> SX:
        return SX(self._function(t, x, u, p.get(NUMBERS, stack()), p.get(WEIGHTS, stack())))

    def plausible(self) -> list[Self]:
        return [self.with_parameters({WEIGHTS: PerAgent(draw)}) for draw in self.draws if draw.size]

    def select(self, agents: Indices) -> Self:
        return super().select(agents).changed(draws=self.draws[:, agents])

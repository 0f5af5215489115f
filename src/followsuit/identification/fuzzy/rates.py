"""The fit of one state's rate."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from followsuit.identification.fuzzy.equations import LogEquations
from followsuit.identification.fuzzy.families import Family
from followsuit.identification.fuzzy.selection import Fit, Regressors, select
from followsuit.parameters import Array


@dataclass(frozen=True, eq=False)
class Rate:
    """`fit` is what must be added to the `base`, which has fixed weights for some regressors."""

    base: dict[int, float]
    fit: Fit

    def weights(self, fitted: Array) -> Iterator[tuple[int, int, Array]]:
        """The factor, the regressor and each log's weight, from the weights of the `fit` or others."""
        logs = len(self.fit.design.members)
        yield from ((0, regressor, np.full(logs, weight)) for regressor, weight in self.base.items())
        for index, family in enumerate(self.fit.families):
            own = np.broadcast_to(
                fitted[self.fit.family == index].reshape(-1, family.size), (logs, family.size)
            )
            yield from ((family.factor, family.first + k, own[:, k]) for k in range(family.size))

    def predicted(self, equations: LogEquations) -> Array:
        """In every window."""
        terms = (equations.table[j, :, k] * w[equations.log] for j, k, w in self.weights(self.fit.weights))
        return sum(terms, np.zeros(len(equations.log)))

    def gains(self, equations: LogEquations) -> Array:
        """(input, window): its slope in each input."""
        gains = np.zeros_like(equations.inputs)
        for factor, k, weights in self.weights(self.fit.weights):
            if factor:
                gains[factor - 1] += equations.table[0, :, k] * weights[equations.log]
            elif k < equations.constant:
                gains += equations.slopes[k] * weights[equations.log]
        return gains

    def drawn(self, rng: np.random.Generator, count: int) -> Array:
        """(draw, weight): weights of the `fit` from its uncertainty, in opposite pairs."""
        fit = self.fit
        sizes, axes = np.linalg.eigh(fit.inflation * fit.covariance)
        steps = rng.normal(size=(count // 2, len(sizes))) * np.sqrt(sizes.clip(0, 1)) @ axes.T * fit.width
        return fit.weights + np.concatenate([steps, -steps])


def fit_rate(
    equations: LogEquations, design: Regressors, state: int, rules: bool, first: Rate | None = None
) -> Rate:
    """On the base that explains the logs best, or else from where a `first` fit ended."""
    rate = equations.rates[state]
    candidates: list[Family] = [each for each in equations.candidates(state) if rules or not each.reads]
    fits = []
    for base in [first.base] if first else _bases(equations, state):
        rest = rate - equations.table[0][:, list(base)] @ np.array([*base.values()])
        size = float(np.sqrt(np.mean(rate**2)))
        fits.append(
            Rate(
                base,
                select(
                    design,
                    rest,
                    size,
                    candidates,
                    first.fit.widths if first else _linear(equations, design, size),
                ),
            )
        )
        if not fits[-1].fit.families and fits[-1].fit.inflation < 2:
            return fits[-1]
    price = min(each.fit.price for each in fits)
    return max(fits, key=lambda each: each.fit.evidence - price * len(each.fit.families))


def _linear(equations: LogEquations, design: Regressors, size: float) -> dict[Family, float]:
    """Where a search starts. Some terms matter only together, as two opposed thrusts do."""
    inputs = [Family(equations.constant, 1, factor=k + 1) for k in range(len(equations.inputs))]
    terms = [Family(k, 1) for k in range(equations.constant, equations.first_rule)] + inputs
    sizes = {family: np.sqrt(np.mean(design.shared(family) ** 2)) for family in terms}
    sizes |= {family._replace(own=True): sizes[family] for family in inputs if len(equations.logs) > 1}
    return {family: size / own for family, own in sizes.items() if own}


def _bases(equations: LogEquations, state: int) -> list[dict[int, float]]:
    """The prior's rate; another state, as for a position and its speed; and nothing."""
    rate, bases = equations.rates[state], list[dict[int, float]]()
    if equations.table[0, :, state].any():
        bases.append({state: 1.0})
    misses = np.where(equations.turning, np.inf, ((equations.states - rate) ** 2).sum(axis=1))
    if misses[other := int(misses.argmin())] < 0.25 * rate @ rate:
        signal = equations.constant + 1 + other + sum(equations.turning[:other])
        bases.append({signal: 1.0, equations.constant: float(equations.anchor[other])})
    return [*bases, {}]

"""Chooses the families that an equation needs, by how probable they make the data (their evidence)."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from followsuit.identification.fuzzy.families import Family
from followsuit.identification.regression import family_sizes, inflation, posterior
from followsuit.parameters import Array, Indices

PRICE = 10.0
"""A family must raise the logarithm of the evidence by so much."""
FLOOR = 1e-3
"""No equation is trusted beyond this share of its size."""
CARRY = 0.5
"""Noise gives neighbouring windows opposite errors. Adding this share of each to the next cancels them."""
MOST_OWN = 400
"""The most weights that a family may have, over all agents."""
TRIED = 3
"""Of each kind of family of rules, how many are tried at each step."""
STEPS, ROUNDS = 12, 5


class Regressors:
    """The regressors on the `chosen` windows of `table`, which is (factor, window, regressor)."""

    def __init__(self, table: Array, log: Indices, chosen: np.ndarray) -> None:
        self.chosen, self.table = chosen, table
        self.members = log[chosen] == np.arange(log.max() + 1)[:, None]
        """(log, window)"""
        self.shared, self.spectrum = cache(self._shared), cache(self._spectrum)

    def whitened(self, values: Array) -> Array:
        from scipy.linalg import solve_banded

        bands = np.c_[[1, -CARRY]].repeat(self.members.shape[1], axis=1)
        return solve_banded((1, 0), bands, values[self.chosen], check_finite=False)

    def _shared(self, family: Family) -> Array:
        return self.whitened(self.table[family.factor, :, family.columns])

    def _spectrum(self, family: Family) -> Array:
        """What turns its columns into orthonormal ones, less those that are lost in rounding."""
        sizes, axes = np.linalg.eigh((A := self.shared(family)).T @ A)
        return axes[:, sizes > 1e-7 * sizes[-1]] / np.sqrt(sizes[sizes > 1e-7 * sizes[-1]])

    def columns(self, family: Family) -> Array:
        """(window, weight). An agent's own weights lie side by side."""
        if not family.own:
            return self.shared(family)
        values = self.table[family.factor, self.chosen, family.columns]
        spread = np.zeros((len(self.chosen), len(self.members), family.size))
        spread[self.chosen] = self.members.T[..., None] * values[:, None]
        return self.whitened(spread.reshape(len(spread), -1))

    def promise(self, family: Family, misses: Array) -> float:
        """About how much of the `misses`, of unit variance, it could explain beyond chance."""
        shared, parts = family._replace(own=False), self.members * misses if family.own else misses[None]
        shares = parts @ self.shared(shared) @ self.spectrum(shared)
        return len(parts) * (shares**2).sum() - 2 * shares.size


class Fit:
    """The most probable weights of some families. `widths` are first guesses at their priors."""

    def __init__(self, design: Regressors, y: Array, widths: Mapping[Family, float], floor: float) -> None:
        self.design, self.y, self.floor, self.families = design, y, floor, list(widths)
        blocks = [design.columns(family) for family in widths]
        A, prior = np.hstack([np.zeros((len(y), 0)), *blocks]), np.array([*widths.values()])
        self.family = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        G, pull, self.variance = A.T @ A, A.T @ y, 1e-2 * np.mean(y**2) + floor
        widest = np.array([1e3 * np.sqrt((y @ y + floor) / (block**2).sum()) for block in blocks])
        for _ in range(ROUNDS):
            self.width, assumed = prior[self.family], self.variance
            H = self.width * G * self.width[:, None] / assumed
            self.mean, self.covariance = posterior(
                H + 1e-13 * np.diag(H.diagonal()), self.width * pull / assumed
            )
            self.weights = self.width * self.mean
            self.misses = y - A @ self.weights
            free = max(len(y) - (1 - self.covariance.diagonal()).sum(), 0.1 * len(y))
            self.variance = self.misses @ self.misses / free + floor
            prior = family_sizes(self.family, self.weights, self.covariance.diagonal())
            prior = prior.clip(1e-12 * widest, widest)
        self.widths = dict(zip(widths, prior.tolist(), strict=True))
        self._A = A * self.width / np.sqrt(assumed)
        misfit = len(y) * np.log(assumed) + self.misses @ self.misses / assumed + self.mean @ self.mean
        self.evidence = (np.linalg.slogdet(self.covariance)[1] - misfit) / 2
        self.inflation = inflation(self.variance, np.mean(np.diff(self.misses) ** 2) + 2 * floor)

    @property
    def price(self) -> float:
        """Errors that are alike from window to window make chance look like evidence."""
        return max(PRICE, 0.4 * PRICE * self.inflation)

    def refitted(self, widths: Mapping[Family, float]) -> "Fit":
        return Fit(self.design, self.y, widths, self.floor)

    def worth(self, index: int) -> float:
        """What the evidence would lose without this family."""
        own = self.family == index
        mean, covariance = self.mean[own], self.covariance[np.ix_(own, own)]
        return (mean @ np.linalg.solve(covariance, mean) + np.linalg.slogdet(covariance)[1]) / 2

    def gain(self, family: Family) -> tuple[float, float]:
        """What the evidence would gain from another family, and the prior width at which it would."""
        F = self.design.columns(family) / np.sqrt(self.variance)
        overlap, total = self._A.T @ F, (F**2).sum()
        sizes, axes = np.linalg.eigh(F.T @ F - overlap.T @ self.covariance @ overlap)
        pull, sizes = axes.T @ (F.T @ self.misses) / np.sqrt(self.variance), np.maximum(sizes, 1e-12 * total)
        squares = np.geomspace(1, 1e11, 34)[:, None] / total
        gains = (squares * pull**2 / (1 + squares * sizes) - np.log1p(squares * sizes)).sum(axis=1) / 2
        return gains.max(), float(np.sqrt(squares[gains.argmax(), 0]))

    def pooled(self, price: float) -> "Fit":
        """With shared weights in place of each agent's own, wherever those are not worth their price."""
        fit = self
        for own in (family for family in self.families if family.own):
            others = {family: width for family, width in fit.widths.items() if family != own}
            shared = fit.refitted({own._replace(own=False): fit.widths[own]} | others)
            fit = shared if shared.evidence > fit.evidence - price else fit
        return fit

    def pruned(self, price: float) -> "Fit":
        """Without the families that are worth less than their price."""
        worths = [self.worth(index) for index in range(len(self.families))]
        if min(worths, default=price) >= price:
            return self
        weakest = self.families[np.argmin(worths)]
        return self.refitted({k: width for k, width in self.widths.items() if k != weakest}).pruned(price)


def select(
    design: Regressors, y: Array, size: float, candidates: Sequence[Family], first: Mapping[Family, float]
) -> Fit:
    """Adds the best family while one is worth its price: single terms before any rules.

    `y` has a value for each window, and `size` is that of the signal that it is a part of.
    """
    fit, agents = Fit(design, design.whitened(y), first, (FLOOR * size) ** 2 + 1e-100), len(design.members)
    candidates = [family for family in candidates if design.shared(family).any()]
    candidates += [each._replace(own=True) for each in candidates if 1 < agents <= MOST_OWN / each.size]
    singles, rules = ([each for each in candidates if bool(each.reads) == kind] for kind in (False, True))
    for _ in range(STEPS):
        # Some terms matter only together, so none is dropped until all that help are in.
        while grown := _grown(fit, singles):
            fit = grown
        fit = fit.pruned(PRICE)
        if not (grown := _grown(fit, _promising(fit, rules))):
            break
        rules.remove(grown.families[-1])
        fit = grown
    return fit.pooled(fit.price).pruned(fit.price)


def _grown(fit: Fit, families: Sequence[Family]) -> Fit | None:
    """With the best of the families, if that is worth its price."""
    gains = {family: fit.gain(family) for family in families if family not in fit.widths}
    best = max(gains, key=lambda family: gains[family][0], default=None)
    return fit.refitted(fit.widths | {best: gains[best][1]}) if best and gains[best][0] >= PRICE else None


def _promising(fit: Fit, families: Sequence[Family]) -> list[Family]:
    kinds, misses = defaultdict(list), fit.misses / np.sqrt(fit.variance)
    for family in families:
        if family not in fit.widths:
            kinds[family.size, family.own].append((-fit.design.promise(family, misses), family))
    return [family for kind in kinds.values() for _, family in sorted(kind)[:TRIED]]

"""Fits each critic's gradient to the costate: the way that critics are learned on a network.

At a Nash equilibrium u_i = -½ R⁻¹ g_iᵀ λ_i, with λ_i = dJ_i/dx_i. No function of e_i alone can be that
input, so each iteration takes the weights that come nearest to it along the rollouts.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from followsuit.games.critics.feedback import Feedback, learned_input
from followsuit.games.fixed_point import FixedPointSearch, Improvement, accelerate
from followsuit.games.game import Game
from followsuit.games.methods.grams import Grams
from followsuit.games.model import AffineModel
from followsuit.games.regression import Features, ridge_step
from followsuit.games.rollouts.adjoint import Adjoint
from followsuit.games.rollouts.rollout import Rollouts
from followsuit.games.rollouts.time_grid import TimeGrid
from followsuit.games.starts import Starts
from followsuit.parameters import Array

TIMES = 64
"""How many steps of a rollout enter the fit. They crowd at the start, where the cost is."""
FLAT = 0.005
"""A fit of rules ends once its costs differ by less than this share."""


class CostateFit:
    """For feedbacks of one shape, whose weights are the only thing that changes."""

    def __init__(
        self, game: Game, rollouts: Rollouts, feedbacks: Sequence[Feedback], summed: bool = False
    ) -> None:
        self.rollouts, self.game = rollouts, game
        self.adjoint = Adjoint(rollouts, range(self.game.agents), summed)
        self.summed = summed
        plain = [replace(feedback, region=None) for feedback in feedbacks]
        networks = [[replace(feedback, actor=None) for feedback in plain], plain][: 1 + bool(plain[0].actor)]
        self.features = {
            model: [_features(model, network) for network in networks] for model in self.game.models
        }
        """The critic's, then the actor's if there is one."""
        self.grams = [Grams(rollouts, model, own) for model, own in self.features.items()]
        widest = max(len(own[0].ruled) * model.inputs for model, own in self.features.items())
        self.times = TIMES if widest <= 100 else TIMES // 2

    def solve(
        self,
        feedbacks: Sequence[Feedback],
        starts: Starts,
        grid: TimeGrid,
        ridge: float,
        limit: int,
        go_on: Callable[[], bool],
    ) -> tuple[list[Feedback], FixedPointSearch]:
        """Iterate to the feedbacks that are their own fit, or else give the cheapest that were met.

        On a long chain the summed cost rises on the way, as each agent saves input and those behind it pay.
        With rules it falls again, so on a graph without cycles they are followed through the rise.
        """
        cuts = np.cumsum([len(feedback.acting.weights) for feedback in feedbacks])[:-1]
        fitted: dict[bytes, Sequence[Feedback]] = {}

        def at(weights: Array, near: Sequence[Feedback]) -> list[Feedback]:
            return [f.with_weights(part) for f, part in zip(near, np.split(weights, cuts), strict=True)]

        def improve(weights: Array) -> Improvement | None:
            if not go_on() or (found := self.step(at(weights, feedbacks), starts, grid, ridge)) is None:
                return None
            fitted[weights.tobytes()], cost, roots = found

            def whiten(change: Array) -> Array:
                return np.concatenate([*map(np.matmul, roots, np.split(change, cuts))])

            return Improvement(_flat(found[0]), cost, whiten)

        first, flat = _flat(feedbacks), FLAT * feedbacks[0].acting.has_rules
        # The cost is off by about the square of the step that is left.
        tolerance = 0.01 if self.game.linear else 0.02
        seek = partial(accelerate, improve, first, mixing=0.5, tolerance=tolerance, limit=limit, flat=flat)
        if feedbacks[0].acting.has_rules and self.game.acyclic and not self.summed:
            search = seek(growth=100)
        else:
            search = seek(growth=1.1, patience=5)
            search.settle_for_cheapest()
        return at(search.weights, fitted.get(search.weights.tobytes(), feedbacks)), search

    def step(
        self, feedbacks: Sequence[Feedback], starts: Starts, grid: TimeGrid, ridge: float
    ) -> tuple[list[Feedback], float, list[Array]] | None:
        """The fitted feedbacks, the given ones' cost, and each Gram matrix's root. None if they diverge."""
        moments = partial(self._moments, self.rollouts.tuned(feedbacks), starts, grid)
        cost, sums = 0.0, [np.zeros(1)] * len(self.grams)
        for part in self.rollouts.in_parts(moments, len(starts), grid.steps):
            if part is None:
                return None
            cost, sums = cost + part[0] / len(starts), [*map(np.add, sums, part[1])]
        grams = [sums[self.game.models.index(model)][row] for model, row in self.game.rows]
        fitted, roots = zip(*(self._fit(i, feedbacks[i], G, ridge) for i, G in enumerate(grams)), strict=True)
        return list(fitted), cost, list(roots)

    def _moments(
        self, rollouts: Rollouts, starts: Starts, grid: TimeGrid, some: slice
    ) -> tuple[float, list[Array]] | None:
        """The summed cost from some of the starts, and each group's Gram matrices."""
        outcome, history = rollouts.roll(starts[some], grid)
        if outcome.diverged.any():
            return None
        steps = np.unique((np.linspace(0, 1, self.times) ** 2 * grid.steps).round().astype(int))
        growth = (grid.weights(steps) * np.exp(-self.game.discount * grid.times(steps)))[:, None].clip(1e-100)
        weight = np.sqrt(growth * np.convolve(np.diff(grid.times(steps)), [0.5, 0.5])[:, None])
        t, gradients = starts.t[some] + grid.times(steps)[:, None], self.adjoint.gradients(history, grid)
        sums = [grams(history, gradients, steps, t, weight, growth) for grams in self.grams]
        return (float(outcome.cost.sum()), sums) if all(np.isfinite(G).all() for G in sums) else None

    def _fit(self, i: int, feedback: Feedback, gram: Array, ridge: float) -> tuple[Feedback, Array]:
        """The critic follows the ideal input, and an actor follows the critic."""
        networks, first = self.features[self.game.rows[i][0]], 0
        acting = networks[-1].basis.T @ feedback.acting.weights
        wanted = gram[:, -1] + gram[:, -1 - len(acting) : -1] @ acting
        for name, features in zip(("critic", "actor"), networks, strict=False):
            network, own = getattr(feedback, name), slice(first, first + len(features.ruled))
            theta = features.basis.T @ network.weights
            change = ridge_step(gram[own, own], wanted[own], theta, ridge * features.ruled)
            feedback = replace(
                feedback, **{name: network.with_weights(network.weights + features.basis @ change)}
            )
            wanted, first = gram[:, own] @ (theta + change), own.stop
        G = gram[own, own]
        root = np.linalg.cholesky(G + np.diag(1e-9 * G.diagonal() + 1e-300))
        return feedback, root.T @ features.basis.T


def _features(model: AffineModel, feedbacks: Sequence[Feedback]) -> Features:
    """The slopes of the input."""
    from scipy import sparse

    first = feedbacks[model.group.agents[0]]
    driven = model.driven if model.inputs > 1 else []
    basis = (
        sparse.csc_array(sparse.eye_array(len(first.actor.weights)))
        if first.actor
        else first.critic.basis(driven)
    )
    return Features(model, feedbacks, basis, lambda p, heard, _: learned_input(p, model.x, heard, model.g))


def _flat(feedbacks: Sequence[Feedback]) -> Array:
    return np.concatenate([feedback.acting.weights for feedback in feedbacks])

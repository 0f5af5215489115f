"""Adds rules to feedbacks, where their rollouts go and the closed loop is nonlinear."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import comb

import numpy as np

from followsuit.games.critics.feedback import Feedback, Region
from followsuit.games.game import Game
from followsuit.games.methods.validation import MARGIN
from followsuit.games.rollouts.rollout import Rollouts
from followsuit.games.rollouts.time_grid import TimeGrid
from followsuit.games.starts import Starts
from followsuit.parameters import Array
from followsuit.plants.fuzzy import FuzzyModel

MOST_DIRECTIONS = 64
MOST_WEIGHTS = 500
"""In one agent's rules on its state. The fit's time grows with their square."""


def error_rules(reach: Array) -> FuzzyModel:
    """For errors up to `reach`. There are enough directions for polynomials of degree five, up to a cap."""
    directions = min(comb(len(reach) + 4, 5), MOST_DIRECTIONS)
    return FuzzyModel.covering(-reach, reach, directions, np.linspace(-1, 1, 7))


def state_rules(low: Array, high: Array) -> FuzzyModel:
    """For states in a box. Each rule carries a matrix, so with more than two states they lie wider apart."""
    states = int((high > low).sum())
    if states <= 2:
        return FuzzyModel.covering(low, high, 4, np.linspace(-0.7, 0.7, 5), phi=3)
    return FuzzyModel.covering(low, high, max(states, 8), [-0.5, 0, 0.5], phi=2)


def along(directions: Array, centre: Array, widths: Array) -> FuzzyModel:
    """Two rules on each direction, which is given in units of the box's half-widths."""
    W = directions / np.abs(directions).sum(axis=1, keepdims=True) / np.where(widths > 0, widths, np.inf)
    d = (W @ centre)[:, None] + [-0.4, 0.4]
    return FuzzyModel(W.repeat(2, axis=0), d.ravel(), np.full(d.size, 2.0), np.zeros(d.size))


def side_by_side(parts: Sequence[tuple[FuzzyModel, float, float]]) -> FuzzyModel:
    """One model of (x, e), from models of a x + b e, each given with its a and b. If no b is used, of x."""
    used = 1 + any(b for _, _, b in parts)
    W = np.vstack([np.kron([a, b][:used], rules.directions) for rules, a, b in parts])
    d, phi = (np.concatenate([getattr(part[0], name) for part in parts]) for name in ("translations", "phi"))
    return FuzzyModel(W, d, phi, np.zeros(len(d)))


@dataclass(frozen=True, eq=False)
class Placement:
    game: Game
    rollouts: Rollouts
    feedbacks: Sequence[Feedback]
    starts: Starts
    grid: TimeGrid
    fallbacks: Sequence[Array]
    """What the learned weights give way to, outside the region that they cover."""

    def on_errors(self) -> tuple[list[Feedback], Array]:
        """The feedbacks with rules on their errors, and the rules' reach in units of the box."""
        game, n = self.game, len(self.game.sizes)
        scale = np.ones((game.agents, n))
        if not game.adjacency.nnz:
            seen = np.array([np.maximum(-low, high)[n : 2 * n] for low, high in self._extents()])
            scale = np.maximum(scale, seen / game.system.graph.degree[:, None] / game.sizes)
        found, reaches = [], abs(game.laplacian) @ scale * game.sizes
        for i, (feedback, reach) in enumerate(zip(self.feedbacks, reaches, strict=True)):
            ruled = replace(feedback, critic=feedback.critic.with_error_rules(error_rules(reach)))
            found.append(self._bounded(i, ruled, np.zeros(2 * n), np.r_[np.zeros(n), reach]))
        return found, scale

    def bounded(self) -> list[Feedback]:
        """The feedbacks with a region around all that they hear."""
        return [
            self._bounded(i, self.feedbacks[i], 0 * low, MARGIN * np.maximum(-low, high) * heard)
            for i, (low, high) in enumerate(self._extents())
            for heard in [np.arange(len(low)) >= self.game.states(i)]
        ]

    def on_states(self, few: bool) -> list[Feedback]:
        """The feedbacks with rules on the states in which the plant is curved, unless they have some.
        Under limits, they also get rules on their errors.

        With `few`, the states that only feed curved ones are left out.
        """
        found = []
        for i, (feedback, (low, high)) in enumerate(zip(self.feedbacks, self._extents(), strict=True)):
            model, n = self.game.rows[i][0], self.game.states(i)
            curved = model.curved(later=not few)
            centre = np.r_[(low + high)[:n] / 2, np.zeros(len(low) - n)]
            widths = np.maximum(high - centre, centre - low) * np.r_[curved, np.ones(len(low) - n)]
            for rules, columns in self._rules(i, centre[:n], widths[:n], curved):
                actor = feedback.actor and feedback.actor.with_state_rules(rules, columns)
                feedback = replace(
                    feedback, critic=feedback.critic.with_state_rules(rules, columns), actor=actor
                )
            found.append(self._bounded(i, feedback, centre, MARGIN * widths))
        return found

    def _rules(self, i: int, centre: Array, widths: Array, curved: Array) -> Iterator[tuple[FuzzyModel, int]]:
        """New ones, with how many of P's columns they act on. A group's agents get as many each."""
        game, critic, model = self.game, self.feedbacks[i].critic, self.game.rows[i][0]
        n, columns, degree = model.states, critic.P.shape[1], game.system.graph.degree[i]
        widths, parts = np.maximum(widths, 1e-3 * game.sizes[:n] * curved), []
        if new := curved.any() and not len(critic.state_rules):
            parts.append((state_rules(centre - widths, centre + widths), 1.0, 0.0))
        if new and self.feedbacks[i].sources and not game.tracking:
            parts.append((parts[0][0], 1.0, -1 / degree))  # On the mean of its neighbours' states.
        if model.limited or not (parts or len(critic.state_rules)):
            reach = 2 * degree * game.sizes[:n]
            parts.append((state_rules(-reach, reach), 0.0, 1.0))
        if not parts:
            return
        rules, each = side_by_side(parts), len(model.driven)
        if len(rules) * each * columns <= MOST_WEIGHTS:
            yield rules, columns
        elif len(rules) * each * n <= MOST_WEIGHTS:
            yield rules, n
        elif new:
            count = min(max(MOST_WEIGHTS // (2 * each * n), 1), int(curved.sum()))
            yield along(self._most_curved(i, widths)[:count], centre, widths), n

    def _most_curved(self, i: int, widths: Array) -> Array:
        """Directions in units of `widths`, in the order of how much the model's slopes change along them."""
        game, (t, x), changes = self.game, self.game.samples(i), []
        sizes = game.sizes[: len(x), None]
        inputs = np.sqrt(game.cost(i).Q.diagonal().max() / game.cost(i).R.diagonal())[:, None] * sizes.max()
        for nudge in np.diag(0.1 * widths):
            ahead, behind = game.at(i, t, x + nudge[:, None]), game.at(i, t, x - nudge[:, None])
            slopes = np.hstack([(ahead.A - behind.A) * sizes, (ahead.g - behind.g) * inputs])
            changes.append(np.nan_to_num(slopes / sizes[:, None]).ravel())
        return np.linalg.svd(changes, full_matrices=False)[0].T.round(1)

    def _bounded(self, i: int, feedback: Feedback, centre: Array, widths: Array) -> Feedback:
        region = Region(centre, widths, self.fallbacks[i]) if self.fallbacks else None
        return replace(feedback, region=region)

    def _extents(self) -> list[tuple[Array, Array]]:
        """For each agent, the least and the greatest of x and of what it hears, where nothing diverges."""
        rollouts = self.rollouts.tuned(self.feedbacks)

        def extent(some: slice) -> tuple[Array, Array]:
            outcome, history = rollouts.roll(self.starts[some], self.grid)
            seen = history[:, :, :, : rollouts.rows["heard"].stop]
            lost = outcome.diverged.reshape(-1, 1, 1, rollouts.width)
            low, high = (np.where(lost, seen[:, 0], end) for end in (seen.min(axis=1), seen.max(axis=1)))
            return low.min(axis=(0, 3)), high.max(axis=(0, 3))

        lows, highs = zip(*rollouts.in_parts(extent, len(self.starts), self.grid.steps), strict=True)
        first, shapes = rollouts.rows["heard"].start, (feedback.critic.P.shape for feedback in self.feedbacks)
        rows = [np.r_[:n, first : first + columns] for n, columns in shapes]
        return [(np.min(lows, axis=0)[i, own], np.max(highs, axis=0)[i, own]) for i, own in enumerate(rows)]

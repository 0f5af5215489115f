"""Adds rules to feedbacks, where their rollouts go."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from followsuit.games.critics.feedback import Feedback, Region
from followsuit.games.critics.rule_bases import error_rules, state_rules
from followsuit.games.methods.trials import MARGIN
from followsuit.games.rollouts.rollout import Rollouts
from followsuit.games.rollouts.time_grid import TimeGrid
from followsuit.games.starts import Starts
from followsuit.parameters import Array


@dataclass(frozen=True, eq=False)
class Placement:
    rollouts: Rollouts
    feedbacks: Sequence[Feedback]
    starts: Starts
    grid: TimeGrid
    fallbacks: Sequence[Feedback] | None
    """What the rules give way to, outside the region that they cover."""

    def on_errors(self) -> tuple[list[Feedback], Array]:
        """The feedbacks with rules on their errors, and the rules' reach in units of the box."""
        game, n = self.rollouts.game, self.rollouts.game.states
        scale = np.ones((game.agents, n))
        if not game.adjacency.nnz:
            low, high = self._extent()
            seen = np.maximum(-low, high)[:, n : 2 * n] / game.system.graph.degree[:, None]
            scale = np.maximum(scale, seen / game.sizes)
        found, reaches = [], abs(game.laplacian) @ scale * game.sizes
        for i, (feedback, reach) in enumerate(zip(self.feedbacks, reaches, strict=True)):
            ruled = replace(feedback, critic=feedback.critic.with_error_rules(error_rules(reach)))
            found.append(self._bounded(i, ruled, np.zeros(2 * n), np.r_[np.zeros(n), reach]))
        return found, scale

    def on_states(self, few: bool) -> list[Feedback]:
        """The feedbacks with rules on the states in which the plant is curved, unless they have some.

        With `few`, those that only feed such states are left out.
        """
        n, found = self.rollouts.game.states, []
        curved = np.max([model.curved(later=not few) for model in self.rollouts.game.models], axis=0)
        curved = curved if curved.any() else np.ones(n)
        for i, (feedback, low, high) in enumerate(zip(self.feedbacks, *self._extent(), strict=True)):
            centre = np.r_[(low + high)[:n] / 2, np.zeros(len(low) - n)]
            widths = np.maximum(high - centre, centre - low) * np.r_[curved, np.ones(len(low) - n)]
            rules = state_rules((centre - widths)[:n], (centre + widths)[:n])
            if not len(feedback.critic.state_rules):
                actor = feedback.actor and feedback.actor.with_state_rules(rules)
                feedback = replace(feedback, critic=feedback.critic.with_state_rules(rules), actor=actor)
            found.append(self._bounded(i, feedback, centre, MARGIN * widths))
        return found

    def _bounded(self, i: int, feedback: Feedback, centre: Array, widths: Array) -> Feedback:
        region = Region(centre, widths, self.fallbacks[i].acting.P) if self.fallbacks else None
        return replace(feedback, region=region)

    def _extent(self) -> tuple[Array, Array]:
        """The least and greatest (x, e, m) on the rollouts that do not diverge: (agent, signal)."""
        rollouts = self.rollouts.tuned(self.feedbacks)

        def extent(some: slice) -> tuple[Array, Array]:
            outcome, history = rollouts.roll(self.starts[some], self.grid)
            seen = history[:, :, :, : rollouts.slopes.rows["heard"].stop]
            lost = outcome.diverged.reshape(-1, 1, rollouts.width)
            low, high = (np.where(lost, seen[0], end) for end in (seen.min(axis=0), seen.max(axis=0)))
            return low.min(axis=(1, 3)), high.max(axis=(1, 3))

        lows, highs = zip(*rollouts.in_parts(extent, len(self.starts), self.grid.steps), strict=True)
        return np.min(lows, axis=0), np.max(highs, axis=0)

"""How online learning improves the weights from the states that a run has visited."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from followsuit.games.critics.feedback import Feedback
from followsuit.games.hamiltonian import Hamiltonian, HjEquations
from followsuit.games.methods.costate import CostateFit
from followsuit.games.methods.learning import Learning
from followsuit.games.methods.stages import SCHEDULE
from followsuit.games.starts import Starts
from followsuit.parameters import Array


class Update(ABC):
    name: str
    count: int
    """How many updates a run has."""
    patience: float
    """Stretches the deadline of validation."""
    reach: float
    """The RMS error, in units of the box, that the probing would cause if it did not fade. A large one
    holds the agent against the sides of the box, which fills its corners."""

    def __init__(self, learning: Learning, feedbacks: Sequence[Feedback]) -> None:
        self.learning, self.game, self.first = learning, learning.game, feedbacks
        self.rollouts = self.game.rollouts(feedbacks)

    @abstractmethod
    def improve(self, feedbacks: Sequence[Feedback], stored: Starts) -> tuple[Sequence[Feedback], float]:
        """Better feedbacks, and a point of the learning curve."""

    def excitation(self, stored: Starts) -> Array:
        """For each agent, how much the stored states tell about the quadratic weights, in the direction in
        which they tell least. It is 1 for as many states spread evenly over the box, and 0 for none.
        """
        from scipy.linalg import eigh

        pairs = zip(self._information(stored), self._information(self.learning.starts), strict=True)
        return np.array([max(eigh(seen, box, eigvals_only=True)[0], 0) for seen, box in pairs])

    def _gaps(self, points: Starts) -> Array:
        """How far each agent is from its place, in units of the box."""
        return (points.x - points.place) / self.game.sizes[:, None]

    def _information(self, points: Starts) -> Array:
        game, (a, b) = self.game, np.triu_indices(min(map(self.game.states, range(self.game.agents))))
        y, degree = self._gaps(points), game.system.graph.degree[:, None, None]
        e = (game.laplacian @ y.reshape(game.agents, -1)).reshape(y.shape) / degree
        products = e[:, a] * e[:, b] / ((e**2).sum(axis=1, keepdims=True) + 0.02)
        return products @ products.mT / max(len(points), len(self.learning.starts))


class LocalUpdate(Update):
    """Half a step of policy iteration on the agent's own stored states, with σ and r free of the probing."""

    name, count, patience, reach = "online policy iteration", 50, 4.0, 4.0

    def __init__(self, learning: Learning) -> None:
        super().__init__(learning, learning.placement(learning.start.feedbacks).on_errors()[0])
        self.hamiltonian = Hamiltonian(self.game, self.first)

    def improve(self, feedbacks: Sequence[Feedback], stored: Starts) -> tuple[Sequence[Feedback], float]:
        equations = [*map(self._inside, feedbacks, self.hamiltonian.equations(feedbacks, stored))]
        pairs = zip(feedbacks, equations, strict=True)
        improved = [f.with_weights(f.critic.weights + 0.5 * each.change(1e-8)) for f, each in pairs]
        return improved, max(each.residual for each in equations)

    def _inside(self, feedback: Feedback, equations: HjEquations) -> HjEquations:
        """States far beyond the rules' reach would only bend them."""
        rules = feedback.critic.error_rules
        inside = np.abs(rules.directions @ equations.e).max(axis=0) < 1.25
        return replace(equations, importance=equations.importance * inside)


class CoordinatedUpdate(Update):
    """A few steps of the costate fit, on rollouts from stored states of the whole network."""

    name, count, patience, reach = "online costate fit", 10, 2.0, 0.4
    REPLAYED = 64

    def __init__(self, learning: Learning) -> None:
        start = learning.start.feedbacks
        super().__init__(
            learning,
            start if learning.game.linear else learning.placement(start).on_states(learning.nearly_linear),
        )
        self.fit = CostateFit(self.game, self.rollouts, self.first)

    def improve(self, feedbacks: Sequence[Feedback], stored: Starts) -> tuple[Sequence[Feedback], float]:
        game, y = self.game, self._gaps(stored)
        # States after the probing has ended are all but zero, and those far outside the box may diverge.
        size = np.abs(y).max(axis=(0, 1))
        useful = np.flatnonzero((size > 0.2) & (size < 1.5))
        if not len(useful):
            return feedbacks, np.nan
        chosen = useful[np.linspace(0, len(useful) - 1, self.REPLAYED).astype(int)]
        grid = self.learning.grid_for(
            self.rollouts.tuned(feedbacks),
            SCHEDULE.emphases[2 if game.adjacency.nnz and not game.tracking else 0],
        )
        improved, search = self.fit.solve(
            feedbacks, stored[chosen], grid, SCHEDULE.safe_ridge, 4, lambda: True
        )
        return improved, search.costs[-1] if search.costs else np.nan

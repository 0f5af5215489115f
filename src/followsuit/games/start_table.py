"""A user's own start for learning: the `controller.start` table."""

import numpy as np
from pydantic import Field

from followsuit.errors import ScenarioError
from followsuit.games.critics.critic import Critic
from followsuit.games.game import Game
from followsuit.games.methods.candidates import families
from followsuit.options import Options
from followsuit.plants.fuzzy import FuzzyModel


class StartRule(Options):
    """IF (direction · e - translation) is P(phi) THEN add `weight` to V; IF N THEN subtract it."""

    direction: list[float]
    translation: float = 0.0
    phi: float = Field(default=1.5, gt=0)
    weight: float


class StartTable(Options):
    """V = gain · eᵀPe plus the rules, for every agent."""

    P: list[list[float]] | None = Field(default=None, description="Default: each agent's own Riccati root.")
    gain: float = Field(default=1.0, ge=0)
    rules: list[StartRule] = Field(default=[], max_length=1000)

    def critics(self, game: Game) -> list[Critic]:
        n, key = game.states(0), "controller.start"
        if (self.P is not None or self.rules) and any(model.states != n for model in game.models):
            raise ScenarioError(key, "The agents differ in their number of states.", "Give only a gain.")
        if self.P is not None and [len(row) for row in self.P] != [n] * n:
            raise ScenarioError(
                f"{key}.P", f"It must be {n} by {n}.", "Give a row and a column for each state."
            )
        if any(len(rule.direction) != n for rule in self.rules):
            raise ScenarioError(
                f"{key}.rules", f"A direction must hold {n} numbers.", "Give one for each state."
            )
        columns = [[getattr(rule, name) for rule in self.rules] for name in StartRule.model_fields]
        rules = FuzzyModel(np.reshape(columns[0], (-1, n)), *map(np.array, columns[1:]))
        matrices = families(game)[0] if self.P is None else [np.array(self.P)] * game.agents
        critics = [Critic.quadratic(self.gain * (P + P.T) / 2) for P in matrices]
        return [critic.with_error_rules(rules) if self.rules else critic for critic in critics]

"""Optimal consensus by fuzzy adaptive dynamic programming, with one critic for each agent and no actor."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import casadi as ca
from pydantic import Field, model_validator

from followsuit.errors import ScenarioError
from followsuit.games.critics.critic import Critic
from followsuit.games.game import Game
from followsuit.games.learn_policy import learn_policy
from followsuit.games.methods.iteration import Method
from followsuit.games.methods.online import Online
from followsuit.games.methods.refitting import Refitting, with_notes
from followsuit.games.model import models_of
from followsuit.games.policy import Policy
from followsuit.games.refusals import check_scope
from followsuit.games.start_table import StartTable
from followsuit.games.threads import rollout_threads
from followsuit.games.trained import Trained
from followsuit.games.training import Budget
from followsuit.identification.fuzzy.coverage import coverage
from followsuit.laws.probing import Probing
from followsuit.parameters import Progress
from followsuit.simulation.system import System


class Fadp(Trained):
    """u_i = -½ (l_ii + b_i) R⁻¹ g_i(x_i)ᵀ ∂V_i/∂e_i, equation (25) of Zhang et al. (arXiv:1711.11419).

    V_i is a quadratic form plus fuzzy hyperbolic rules (`Critic`). It is learned from the model on the
    box `agents.spread`, for the scenario's `[cost]`: raising Q makes the agents quicker, and raising R
    makes them gentler. If the formation takes an input to hold, this is added to the input of `lqr`, and the
    cost counts what goes beyond the feedforward. Learning is central, and the policy is local.
    """

    method: Method = Field(default="auto", description="How the critics are learned.")
    start: StartTable | None = Field(
        default=None, description="The critic to start from. Default: one is found."
    )
    online: bool = Field(default=False, description="Learn during the run, from the states that it visits.")
    probing: Probing | None = Field(default=None, description="Online only. Default: enough to fill the box.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.probing and not self.online:
            raise ScenarioError("controller.probing", "Only online learning probes.", "Set online = true.")
        if self.online and (self.file or self.saved):
            cause = "A saved policy is run as it is, without learning."
            raise ScenarioError("controller.online", cause, "Remove `online` or `file`.")
        return self

    @property
    def learns(self) -> bool:
        return super().learns and not self.online

    def learn_on(self, game: Game, start: Sequence[Critic] | None, clock: Budget) -> Policy:
        start = start or (self.start.critics(game) if self.start else None)
        notes = coverage(game.given, lambda: game.formation.x)
        policy = learn_policy(game, clock, method=self.method, information=self.information, start=start)
        return with_notes(policy, notes)

    def check(self, system: System) -> list[str]:
        if self.online and _is_absent(system):
            return ["The model has no equations. The agents probe at first, and fit one to their run."]
        return super().check(system)

    def prepare(self, system: System, progress: Progress | None, threads: int | None = None) -> System:
        if self.online and self.of(system):
            return self.learning_online(system, None, threads, progress).system
        return super().prepare(system, progress, threads)

    def learning_online(
        self, system: System, start: Sequence[Critic] | None, threads: int | None, progress: Progress | None
    ) -> Refitting:
        """What learns during a run of the true plant."""
        learn = partial(self.learn, start=None, threads=threads, progress=progress)
        if _is_absent(system):
            check_scope(system, [])
            return Refitting(system, None, self.probing, learn)
        with rollout_threads(threads) as threads:
            game = Game(system, self.discount, threads)
            start = start or (self.start.critics(game) if self.start else None)
            first = Online.begin(game, start, self.method, self.information, self.probing, progress)
        return Refitting(system, first, self.probing, learn)


def _is_absent(system: System) -> bool:
    """Whether some model leaves a state's rate at zero, or says nothing of what the inputs do."""
    models = models_of(system)[0]
    return any(not each.driven or any(row.is_zero() for row in ca.vertsplit(each.rate)) for each in models)

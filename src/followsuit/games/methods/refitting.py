"""Online learning that checks its model against the run, and refits it if it is wrong or absent."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from followsuit.errors import LearningError, ScenarioError
from followsuit.games.frozen import Frozen
from followsuit.games.methods.online import PROBED, Online
from followsuit.games.methods.run_log import RunLog
from followsuit.games.methods.switching import CHOSEN, PROBING, Switching
from followsuit.games.policy import Policy
from followsuit.identification.fuzzy.network import fit_network, unexplained
from followsuit.identification.fuzzy.outcome import PlantIdentification, percent
from followsuit.identification.fuzzy.systems import with_models
from followsuit.laws.linear import NoInput
from followsuit.laws.probing import Probing
from followsuit.parameters import Progress
from followsuit.simulation.learner import Observed
from followsuit.simulation.system import System

CHECKS = (0.05, 0.1, 0.2, 0.35, PROBED)
"""When the model is checked, as shares of the run."""
BETTER = 0.7
"""A refit replaces a model if it cuts the error of some rate to this share."""


class Refitting:
    """`first` learns on the scenario's model until that proves wrong. Without it, the agents only probe
    at first. `learn` gives the policy for a refitted system.
    """

    def __init__(
        self, system: System, first: Online | None, probing: Probing | None, learn: Callable[[System], Policy]
    ) -> None:
        self.given, self.first, self.probing, self.learn = system, first, probing, learn
        self.log, self.policies, self.refits = RunLog(system), list[Policy](), list[str]()
        self.checks = [share * system.settings.duration for share in CHECKS]
        self.obstacle = "" if first else "The run ended before it could be tried."
        """Why a refit that is needed has not been made."""

    @property
    def system(self) -> System:
        """With the laws to run."""
        given, groups, until = self.given, [], PROBED * self.given.settings.duration
        sizes = (
            np.full(len(given.shared), given.sizes.max()) if given.groups[0].model.output_map else given.sizes
        )
        for k, group in enumerate(given.groups):
            learned = [
                (Frozen(p.feedbacks, p.system.groups[k].model), p.system.leader) for p in self.policies
            ]
            laws = [(self.first or NoInput(), given.leader), *learned]
            groups.append(replace(group, law=Switching(laws, self.probing, sizes, until, self._drive)))
        return replace(given, groups=tuple(groups))

    @property
    def notes(self) -> list[str]:
        failed = f"The model does not explain the run, and it could not be refitted. {self.obstacle}"
        return [*self.refits, *[failed] * bool(self.obstacle)]

    def policy(self) -> Policy:
        """That which the run ended with. Raises LearningError if the run contradicts its model."""
        if self.obstacle:
            raise LearningError(" ".join(self.notes))
        return (
            self.first.policy()
            if self.first and not self.policies
            else with_notes(self.policies[-1], self.notes)
        )

    def _drive(self, run: Observed, progress: Progress | None) -> Sequence[str]:
        notes: Sequence[str] = []
        if self.first:
            watched = copy.copy(run)
            watched.advance = lambda until: self._advance(run, until)
            watched.failed = lambda: run.failed() or bool(self.policies)
            notes = self.first.drive(watched, progress)
        else:
            self._set(run, PROBING, 1)
        self._advance(run, PROBED * self.given.settings.duration)
        return [*self.notes, *(self.policies[-1].training.summary() if self.policies else notes)]

    def _advance(self, run: Observed, until: float) -> None:
        while self.checks and self.checks[0] <= until:
            self.log.follow(run, self.checks.pop(0))
            if not run.failed():
                self._check(run)
        if self.checks:
            self.log.follow(run, until)
        run.advance(until)

    def _check(self, run: Observed) -> None:
        logs, believed = self.log.logs(), self.policies[-1].system if self.policies else self.given
        try:
            errors = unexplained(believed, logs)
        except ScenarioError as error:  # The run is too short so far, or too large to fit.
            self.obstacle = self.obstacle and error.cause
            return
        # Without a model any fit is better, and one from a part of the probing is made again from all of it.
        due = not self.checks if self.policies else not self.first
        try:
            if errors.any() or due:
                found = fit_network(self.given, logs)
                if due or (found.error() < BETTER * errors).any():
                    self._adopt(run, found)
            self.obstacle = ""
        except (ScenarioError, LearningError) as error:
            if errors.any() or not self.policies:
                self.obstacle = error.cause if isinstance(error, ScenarioError) else str(error)
            self._set(run, PROBING, 1)

    def _adopt(self, run: Observed, found: PlantIdentification) -> None:
        models = [found.in_place_of(group.model, group.agents) for group in self.given.groups]
        self.policies.append(self.learn(with_models(self.given, models)))
        run.extend(self.system)
        self._set(run, CHOSEN, len(self.policies))
        self._set(run, PROBING, 1)
        self.refits.append(
            f"At {run.time():.3g} s the model was refitted to the run, with a held-out error of up to "
            f"{percent(found.worst())} of a rate, and a policy was learned on it."
        )

    def _set(self, run: Observed, name: str, value: int) -> None:
        run.write(name, np.full((self.given.graph.agents, 1), value))


def with_notes(policy: Policy, notes: Sequence[str]) -> Policy:
    training = policy.training.model_copy(update={"notes": [*policy.training.notes, *notes]})
    return replace(policy, training=training)

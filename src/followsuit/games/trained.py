"""What the laws that learn a policy before the run have in common."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from casadi import SX
from pydantic import Field

from followsuit.errors import ScenarioError
from followsuit.games import policy_file
from followsuit.games.critics.critic import Critic
from followsuit.games.frozen import Frozen, with_law
from followsuit.games.game import Game
from followsuit.games.information import Information, relays
from followsuit.games.policy import Policy
from followsuit.games.threads import rollout_threads
from followsuit.games.training import Budget
from followsuit.laws.agent import Agent
from followsuit.options import Options
from followsuit.parameters import Progress
from followsuit.simulation.learner import Learner
from followsuit.simulation.system import Group, System


class Trained(Options, Learner):
    """`prepare` replaces it with the law of a policy: a saved one, or one that it learns."""

    information: Information = Field(
        default="own",
        description='Whose errors the policy uses: "own", "neighbours", so many hops, or "network".',
    )
    discount: float = Field(
        default=0.0, ge=0, le=1e6, description="The cost is weighted by exp(-discount t)."
    )
    budget: float | None = Field(
        default=None, gt=0, description="Seconds, after which learning stops with its best validated policy."
    )
    file: str | None = Field(
        default=None, description="A saved policy, which is run in place of learning one."
    )
    saved: str | None = Field(default=None, description="The text of such a file.", repr=False)
    strict: bool = Field(
        default=True, description="Refuse a saved policy that was for another graph, model, cost or box."
    )

    @abstractmethod
    def learn_on(self, game: Game, start: Sequence[Critic] | None, clock: Budget) -> Policy: ...

    def learn(
        self, system: System, start: Sequence[Critic] | None, threads: int | None, progress: Progress | None
    ) -> Policy:
        """A new policy, whether or not one is saved."""
        clock = Budget(progress, self.budget)
        with rollout_threads(threads) as threads:
            return self.learn_on(Game(system, self.discount, threads), start, clock)

    @staticmethod
    def of(system: System) -> "Trained | None":
        """The law that learns, if there is one. All agents must then share it."""
        laws = [group.law for group in system.groups]
        found = next((law for law in laws if isinstance(law, Trained)), None)
        if found and any(law != found for law in laws):
            cause = "The agents learn together, so their controllers cannot differ."
            fix = "Remove the controller overrides, or learn without them and set controller.file."
            raise ScenarioError("agents.overrides", cause, fix)
        return found

    @property
    def learns(self) -> bool:
        """Whether a run begins by learning a policy."""
        return self.saved is None

    def with_files(self, read: Callable[[str, str], str]) -> Self:
        try:
            return self.model_copy(update={"saved": read(policy_file.KEY, self.file)}) if self.file else self
        except ScenarioError as error:
            error.fix += " `followsuit learn SCENARIO --set controller.file=` makes a policy."
            raise

    def saved_policy(self, system: System) -> Policy:
        return Policy.of(policy_file.parse(self.saved or ""), system, self.strict)

    def check(self, system: System) -> list[str]:
        if self.saved is not None:
            self.prepare(system, None)
            return []
        self.of(system), relays(Game(system).adjacency, self.information, system.initial.shape[1])
        return ["A run first learns a policy. `followsuit learn` saves one, for controller.file."]

    def validation(self, system: System) -> list[str]:
        return [] if self.saved is None else policy_file.parse(self.saved).validation(system)

    def prepare(self, system: System, progress: Progress | None, threads: int | None = None) -> System:
        if self.saved is None:
            self.of(system)
            policy = self.learn(system, None, threads, progress)
            return with_law(system, _JustLearned(policy.feedbacks, summary=policy.training.summary()))
        policy, groups = self.saved_policy(system), list[Group]()
        for group in system.groups:
            groups += policy.groups(group) if group.law == self else [group]
        rest = next((group.law for group in groups if isinstance(group.law, Trained)), None)
        system = replace(system, groups=tuple(groups))
        return rest.prepare(system, progress) if rest else system

    def control(self, agent: Agent) -> SX:
        cause = "This law has no equations until it has a policy."
        raise ScenarioError("controller", cause, "Run `followsuit learn`, and set controller.file.")


@dataclass(frozen=True, eq=False, kw_only=True)
class _JustLearned(Frozen, Learner):
    summary: Sequence[str]

    def validation(self, system: System) -> list[str]:
        return list(self.summary)

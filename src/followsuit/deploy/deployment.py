"""A scenario made ready for its nodes: sampled, with any policy learned and frozen."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from followsuit.caching import remember
from followsuit.deploy.drives import require_drive
from followsuit.deploy.follower import Follower
from followsuit.deploy.leader import LeaderNode
from followsuit.deploy.outputs import Handover
from followsuit.deploy.seat import Seat
from followsuit.deploy.wire import Wire
from followsuit.errors import ScenarioError
from followsuit.parameters import Progress
from followsuit.phrases import quote
from followsuit.scenario.scenario import Scenario, require_scenario
from followsuit.simulation.learner import learner_of, prepared
from followsuit.simulation.setup import Setup
from followsuit.simulation.system import DEFAULT_SAMPLE_TIME

T = TypeVar("T")
_deployments: WeakKeyDictionary[Scenario, "Deployment"] = WeakKeyDictionary()


def require_agent(scenario: Scenario, agent: object) -> int:
    agents = scenario.system.graph.agents
    if isinstance(agent, bool) or not isinstance(agent, Integral) or int(agent) not in range(agents + 1):
        fix = f"Use 1 to {agents}, or 0 for the leader."
        raise ScenarioError("agent", f"There is no agent {quote(agent)}.", fix, scenario.source)
    return int(agent)


def frozen(scenario: Scenario, progress: Progress | None = None) -> Scenario:
    """The scenario with its policy learned now, if a run would learn one before it or on the way."""
    if (learner := learner_of(scenario.system)) is None:
        return scenario
    from followsuit.games.trained import Trained
    from followsuit.tasks.learning import learn

    if not isinstance(learner, Trained) or learner.saved is not None:
        return scenario
    return scenario.replace(controller=learn(scenario, progress=progress).table())


class Deployment:
    """Nodes of one scenario share its policy, and their machine code where their equations are the same."""

    def __init__(self, scenario: Scenario, progress: Progress | None) -> None:
        system = prepared(frozen(scenario, progress).system, progress)
        tick = system.sample_time or DEFAULT_SAMPLE_TIME
        settings = system.settings.model_copy(update={"sample_time": tick})
        self.setup = Setup(replace(system, settings=settings))
        self.wire = Wire(self.setup)
        self._shared: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, scenario: Scenario, progress: Progress | None = None) -> "Deployment":
        if (deployment := _deployments.get(require_scenario(scenario))) is None:
            with scenario.blame():
                deployment = cls(scenario, progress)
            # A user's own law may be changed between two calls, so it is traced for each.
            if deployment.setup.lasting or learner_of(scenario.system):
                _deployments[scenario] = deployment
        return deployment

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        return remember(self._shared, key, make)

    def blueprint(self, seat: Seat, output: str | None = None) -> Follower | LeaderNode:
        if seat.number == 0:
            return self.shared(None, lambda: LeaderNode(seat, self.wire))
        if (handover := Handover.of(seat, output)).output != "reference":
            require_drive(seat.group.model)
        return self.shared((seat.index, handover), lambda: Follower(seat, self.wire, handover))

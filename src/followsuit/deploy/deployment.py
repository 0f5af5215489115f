"""A scenario made ready for its nodes: sampled, with any policy learned and frozen."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from followsuit.caching import remember
from followsuit.deploy.follower import Follower
from followsuit.deploy.layout import NodeLayout
from followsuit.deploy.leader import LeaderNode
from followsuit.deploy.outputs import Handover
from followsuit.deploy.wire import Wire
from followsuit.errors import ScenarioError
from followsuit.parameters import Progress
from followsuit.phrases import quote
from followsuit.plants.arm import Arm
from followsuit.plants.plant import Plant
from followsuit.scenario.scenario import Scenario, require_scenario
from followsuit.simulation.learner import learner_of, prepared
from followsuit.simulation.setup import Setup
from followsuit.simulation.system import DEFAULT_SAMPLE_TIME

T = TypeVar("T")
_deployments: WeakKeyDictionary[Scenario, "Deployment"] = WeakKeyDictionary()


def require_drive(model: Plant) -> None:
    """A URDF has no rotors, and gains that suit its bare links can make the real arm shake."""
    if isinstance(model, Arm) and model.urdf and not model.has_drive:
        raise ScenarioError(
            "plant.drive",
            "The arm's file leaves out its motors' rotors, and it is sent no torque until they are known.",
            "Set plant.drive = { rotor_inertia = [...] }, in kg m² for each joint: the motor's inertia"
            " times the gear ratio squared, or 0 for a direct drive. Or measure them: play the path that"
            " `followsuit identify SCENARIO` writes, identify its log, and set plant.identified.",
        )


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

    def node_program(self, node_layout: NodeLayout, output: str | None = None) -> Follower | LeaderNode:
        if node_layout.number == 0:
            return self.shared(None, lambda: LeaderNode(node_layout, self.wire))
        if (handover := Handover.of(node_layout, output)).output != "reference":
            require_drive(node_layout.group.model)
        return self.shared((node_layout.index, handover), lambda: Follower(node_layout, self.wire, handover))

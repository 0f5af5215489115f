"""A scenario in a few words, so that a user sees how it was understood."""

from followsuit.phrases import count, listing
from followsuit.plants.leader import FreeLeader
from followsuit.scenario.scenario import Scenario
from followsuit.simulation.system import System


def headline(scenario: Scenario) -> str:
    system = scenario.system
    agents, duration = count(system.graph.agents, "agent"), system.settings.duration
    law = scenario.get("controller.kind")
    return f"{scenario.name}: {agents} under {law} for {duration:g} s, {_feedback(system)}"


def outline(scenario: Scenario) -> dict[str, str]:
    system = scenario.system
    plant = system.groups[0].plant
    inputs = max((group.plant.inputs for group in system.groups), key=len)
    free = isinstance(system.leader, FreeLeader)
    facts = {
        "States": listing(plant.states),
        "Inputs": listing(inputs),
        "Leader": "follows the plant with zero input" if free else "follows a given path",
        "Controller": f"{scenario.get('controller.kind')}, {_feedback(system)}",
        "Duration": f"{system.settings.duration:g} s",
    }
    if len(system.groups) > 1:
        facts["Overrides"] = (
            f"{len(system.groups)} groups, of {listing(len(g.agents) for g in system.groups)} agents"
        )
    return facts


def _feedback(system: System) -> str:
    return f"sampled at {1 / system.sample_time:g} Hz" if system.sample_time else "continuous feedback"

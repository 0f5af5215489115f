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
    plant, leader = max((group.plant for group in system.groups), key=lambda p: len(p.states)), system.leader
    inputs = max((group.plant.inputs for group in system.groups), key=len)
    moves = "follows a given path"
    if isinstance(leader, FreeLeader):
        moves = f"follows the plant with {'its own' if leader.inputs else 'zero'} input"
        moves = moves if leader.plant.inputs else "follows its own dynamics"
    if system.leaders:
        moves = f"there are {len(system.leaders.each)}, and each {moves}"
    elif system.leaderless:
        moves = "none, so the agents seek agreement"
    facts = {
        "States": listing(plant.states),
        "Inputs": listing(inputs),
        **({"Outputs": listing(plant.outputs)} if plant.output_map else {}),
        "Leader": moves,
        "Controller": f"{scenario.get('controller.kind')}, {_feedback(system)}",
        "Duration": f"{system.settings.duration:g} s",
    }
    if coupling := system.coupling:
        edges = count(len(coupling.graph.weights) // 2, "physical edge")
        facts["Coupling"] = f"{listing(coupling.terms.names)}, on {edges}"
    if system.carried:
        facts["Object"] = f"{scenario.get('object.mass'):g} kg, held by {count(system.graph.agents, 'arm')}"
    if nearby := system.nearby:
        facts["Nearby"] = f"within {nearby.range:g} in {listing(nearby.position)}"
        facts["Nearby"] += f", kept {system.safety.distance:g} apart" if system.safety else ""
    if differences := scenario.model_differences():
        facts["Model"] = f"differs from the plant in {listing(differences)}"
    if len(system.groups) > 1:
        facts["Overrides"] = (
            f"{len(system.groups)} groups, of {listing(len(g.agents) for g in system.groups)} agents"
        )
    return facts


def _feedback(system: System) -> str:
    return f"sampled at {1 / system.sample_time:g} Hz" if system.sample_time else "continuous feedback"

"""Identifies a scenario's plant from logs, or its arm sample by sample."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from numpy.typing import ArrayLike

from followsuit.errors import ScenarioError
from followsuit.identification.arm_log import array_log, load_log
from followsuit.identification.estimator import Estimator
from followsuit.identification.fitting import fit
from followsuit.identification.fuzzy.network import fit_network
from followsuit.identification.fuzzy.outcome import PlantIdentification
from followsuit.identification.outcome import Identification
from followsuit.parameters import Progress
from followsuit.plants.arm import Arm
from followsuit.plants.plant import Plant
from followsuit.results.result import Result
from followsuit.scenario.scenario import Scenario, require_scenario
from followsuit.tasks.agents_logs import agents_logs, is_list, listed, one_of

Source: TypeAlias = str | PathLike[str] | Result | tuple[ArrayLike, ArrayLike, ArrayLike]


def identify(
    scenario: Scenario,
    log: Source | Sequence[Source | None],
    *,
    agent: int | None = None,
    columns: Sequence[str | int] | None = None,
    window: float | None = None,
    network: bool = True,
    progress: Progress | None = None,
) -> Identification | PlantIdentification:
    """Fit a model to logs, starting from what the scenario's controller believes.

    An arm gets its masses, its drive and a network for the rest. Any other plant gets fuzzy rules.

    Args:
        log: A CSV file, a ROS bag, a `Result`, or (time, states, inputs) with time last. A list has one log
            for each agent. An arm's states are its angles.
        agent: The one agent whose log is used. Default: every agent that has one, or for arms the first.
        columns: The titles or numbers of the time, the states and the inputs, if the header does not tell.
        window: Seconds over which each equation averages. Default: as short as the noise allows.
        network: Whether to try a network, or rules. They are kept only if the data support them.
    """
    if not isinstance(arm := _believed(scenario, agent), Arm):
        system = scenario.system.believed
        logs = agents_logs(system, log, agent, columns)
        return fit_network(system, logs, window=window, rules=network, progress=progress)
    if is_list(log):
        log = one_of(listed(log, scenario.system.graph.agents), agent or 1)
    if isinstance(log, str | PathLike):
        samples = load_log(Path(log), arm.joints, columns, agent)
    elif isinstance(log, Result):
        row = (agent or 1) - 1
        if row >= len(log.states):
            raise ScenarioError("agent", f"The result has no agent {agent}.", "Choose one that it has.")
        samples = array_log((log.time, log.states[row, : len(arm.joints)], log.inputs[row]), len(arm.joints))
    else:
        samples = array_log(log, len(arm.joints))
    return fit(arm, samples, window=window, network=network, progress=progress)


def estimator(
    scenario: Scenario,
    agent: int = 1,
    *,
    window: float | None = None,
    memory: float | None = None,
    network: bool = False,
) -> Estimator:
    """Make an `Estimator` for one agent's arm, to feed from a control loop.

    Args:
        window: Seconds over which each equation averages. Default: 0.1, or twelve samples if that is longer.
        memory: Seconds after which data count 1/e as much, to follow a change. Default: nothing is forgotten.
        network: Whether to fit a network too, with nodes over the joints' whole travel.
    """
    return Estimator(believed_arm(scenario, agent), window=window, memory=memory, network=network)


def believed_arm(scenario: Scenario, agent: int | None) -> Arm:
    if not isinstance(arm := _believed(scenario, agent), Arm):
        with scenario.blame():
            fix = "Record the plant with a few sines added to each input, and give `identify` the logs."
            raise ScenarioError("plant.kind", "Only arms have a path to record, and an estimator.", fix)
    return arm


def _believed(scenario: Scenario, agent: int | None) -> Plant:
    system, index = require_scenario(scenario).system, 0 if agent is None else agent - 1
    with scenario.blame():
        if index not in range(system.graph.agents):
            raise ScenarioError("agent", f"There is no agent {agent}.", f"Choose 1 to {system.graph.agents}.")
    return system.model_of(index + 1)

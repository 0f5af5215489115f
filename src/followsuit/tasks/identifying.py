"""Identifies a scenario's arm, from a log or sample by sample."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from numpy.typing import ArrayLike

from followsuit.errors import ScenarioError
from followsuit.identification.arm_log import array_log, load_log
from followsuit.identification.estimator import Estimator
from followsuit.identification.fitting import fit
from followsuit.identification.outcome import Identification
from followsuit.parameters import Progress
from followsuit.plants.arm import Arm
from followsuit.results.result import Result
from followsuit.scenario.scenario import Scenario, require_scenario


def identify(
    scenario: Scenario,
    log: str | PathLike[str] | Result | tuple[ArrayLike, ArrayLike, ArrayLike],
    *,
    agent: int | None = None,
    columns: Sequence[str | int] | None = None,
    window: float | None = None,
    network: bool = True,
    progress: Progress | None = None,
) -> Identification:
    """Fits the masses and the drive of the scenario's arm, and a network for the rest, to a log.

    log      a CSV file, a ROS bag, a `Result`, or (time, angles, torques) with the last two as (joint, time)
    agent    whose arm it is, and whose rows of a log that has several. Default: the first
    columns  the titles or numbers of the time, the angles and the torques, if the header does not tell
    window   seconds over which each equation averages. Default: as short as the noise allows
    network  whether to try a network. It is kept only if it predicts better
    """
    arm = believed_arm(scenario, agent)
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
    """The estimator of `identify` for one agent's arm, to feed from a control loop. See `Estimator`."""
    return Estimator(believed_arm(scenario, agent), window=window, memory=memory, network=network)


def believed_arm(scenario: Scenario, agent: int | None) -> Arm:
    system, index = require_scenario(scenario).system, 0 if agent is None else agent - 1
    with scenario.blame():
        if index not in range(system.graph.agents):
            raise ScenarioError("agent", f"There is no agent {agent}.", f"Choose 1 to {system.graph.agents}.")
        if not isinstance(arm := system.model_of(index + 1), Arm):
            raise ScenarioError("plant.kind", "Only arms can be identified.", 'Use "two-link" or "urdf".')
    return arm

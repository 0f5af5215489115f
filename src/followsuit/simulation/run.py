"""Runs a system from start to end."""

from dataclasses import replace

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.laws.torque_limits import require_enough_torque
from followsuit.parameters import Progress
from followsuit.plants.arm import require_arm
from followsuit.simulation.learner import Observed, learner_of, prepared, validation
from followsuit.simulation.record import Record
from followsuit.simulation.setup import Setup
from followsuit.simulation.simulation import Simulation, cores
from followsuit.simulation.system import System


def require_threads(threads: int | None) -> None:
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise ScenarioError("threads", f"It is {threads!r}.", "Use a whole number from 1, or leave it out.")


def run(system: System, *, threads: int | None = None, progress: Progress | None = None) -> Record:
    """Learns first if the law has to. A blow-up is the record's `failure`."""
    require_threads(threads)
    system = prepared(system, progress, threads)
    setup = _setup(system)
    simulation = Simulation([setup], threads=threads and min(threads, cores()))
    learner = learner_of(system)
    notes = learner and [*validation(learner, system), *(learner.drive(Observed(simulation), progress) or ())]
    simulation.advance(progress=progress)
    record = _with_clearance(simulation.record(), system)
    return replace(record, notes=(*(notes or ()), *setup.warnings, *record.notes))


def _with_clearance(record: Record, system: System) -> Record:
    """That of the arms that carry an object, from their stored motion, in place of the planned one."""
    if not (system.carried and "clearance" in record.metrics and "object_pose" in record.signals):
        return record
    arms = [require_arm(system.plant_of(agent + 1)) for agent in range(system.graph.agents)]
    angles = [states[: len(arm.joints)] for states, arm in zip(record.states, arms, strict=True)]
    gaps = system.carried.surroundings.clearance(arms, angles, record.signals["object_pose"][0])
    signals = {**record.signals, "clearance": np.tile(gaps, (len(arms), 1, 1))}
    return replace(record, signals=signals, metrics={**record.metrics, "clearance": float(gaps.min())})


def _setup(system: System) -> Setup:
    """Under any law that listens to the leader, an arm that cannot bear its own weight would fall."""
    setup = Setup.of(system)
    if any(group.equations.trace.channels for group in setup.groups):
        for group in system.groups:
            require_enough_torque(system.design(group), moving=False)
    return setup


def check(system: System) -> list[str]:
    """Raises whatever a run would before its first step, short of learning. Gives the laws' notes."""
    if learner := learner_of(system):
        return [*learner.check(system.believed), *validation(learner, system)]
    Simulation([setup := _setup(system)], threads=1)
    notes = (note for group, design in setup.designs.items() for note in group.law.notes(design))
    return list(dict.fromkeys([*setup.warnings, *(system.carried.notes if system.carried else ()), *notes]))

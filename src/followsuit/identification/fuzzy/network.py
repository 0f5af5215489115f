"""Fits a system's agents to their logs."""

from collections.abc import Iterator, Mapping

import numpy as np
from threadpoolctl import threadpool_limits

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.identification.fuzzy.equations import LogEquations
from followsuit.identification.fuzzy.fitting import GroupFit, fit_part
from followsuit.identification.fuzzy.outcome import PlantIdentification
from followsuit.identification.fuzzy.prior import Prior
from followsuit.identification.log import Log
from followsuit.parameters import Array, Indices, Progress
from followsuit.phrases import count, listing, name_agents
from followsuit.plants.leader import FreeLeader
from followsuit.plants.plant import Plant
from followsuit.simulation.system import Group, System

SLIGHT = 0.03
"""A share of a rate."""


def fit_network(
    system: System,
    logs: Mapping[int, Log],
    *,
    window: float | None = None,
    rules: bool = True,
    progress: Progress | None = None,
) -> PlantIdentification:
    """`logs` are by agent, from zero. Agents with the same states and inputs are fitted together."""
    parts, places = list[GroupFit](), np.zeros(system.graph.agents, int)
    with threadpool_limits(1, "blas"):
        for members, equations in _kinds(system, logs, window):
            places[members] = len(parts)
            parts.append(fit_part(equations, rules, progress or (lambda *_: None)))
    return PlantIdentification(parts, places.tolist())


def unexplained(system: System, logs: Mapping[int, Log]) -> Array:
    """For each state, the RMS error of the models' rate, or zero where it is slight or could be noise."""
    found = []
    for _, each in _kinds(system, logs, None):
        error, size, noise = (
            np.sqrt(np.mean(v**2, axis=1)) for v in (each.rates - each.nominal, each.rates, each.doubt)
        )
        found.append(error * (error > np.maximum(SLIGHT * size, 2 * noise)))
    return np.hstack(found)


def _kinds(
    system: System, logs: Mapping[int, Log], window: float | None
) -> Iterator[tuple[Indices, LogEquations]]:
    if system.coupling:
        fix = "Record and fit them uncoupled."
        raise ScenarioError("coupling", "Coupled plants cannot be identified.", fix)
    kinds: dict[tuple[tuple[str, ...], ...], list[Group]] = {}
    for group in system.groups:
        kinds.setdefault((tuple(group.model.states), tuple(group.model.inputs)), []).append(group)
    for groups in kinds.values():
        members = np.sort(np.concatenate([group.agents for group in groups]))
        own = {i: logs[i] for i in members.tolist() if i in logs}
        _check(groups[0].model, (members + 1).tolist(), len(own))
        prior = Prior([(group.agents, group.model) for group in groups], system.graph.agents)
        models = {i: system.model_of(i + 1) for i in own}
        yield members, LogEquations(models, own, prior, _rest(system, groups[0].model), window)


def _rest(system: System, model: Plant) -> Array:
    """The start of a leader that has these states, and otherwise zero."""
    leader = system.believed_leader
    alike = isinstance(leader, FreeLeader) and tuple(leader.plant.states) == tuple(model.states)
    return leader.initial if alike else np.zeros(len(model.states))


def _check(model: Plant, agents: list[int], logs: int) -> None:
    if not logs:
        cause = f"There is none for {name_agents(agents)}, with the states {listing(model.states)}."
        raise ScenarioError("log", cause, "Give a log for each kind of agent.")
    for key, size, noun, most in (
        ("plant", len(model.states), "state", limits.IDENTIFIED_STATES),
        ("plant", len(model.inputs), "input", limits.IDENTIFIED_INPUTS),
        ("log", logs, "log", limits.IDENTIFIED_LOGS),
    ):
        if size > most:
            cause = f"There are {count(size, noun)}, and a fit takes at most {most}."
            raise ScenarioError(key, cause, "Fit a part of the problem.")

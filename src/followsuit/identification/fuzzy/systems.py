"""Puts fitted plants into a system."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from followsuit.parameters import PerAgent, rows
from followsuit.plants.fitted import NUMBERS, WEIGHTS
from followsuit.plants.leader import FreeLeader, Leader
from followsuit.plants.plant import Plant
from followsuit.simulation.system import System


def with_plants(system: System, plants: Sequence[Plant]) -> System:
    """With these true plants, one for each group. The controllers are not told."""
    groups = tuple(replace(group, plant=plant) for group, plant in zip(system.groups, plants, strict=True))
    return replace(system, groups=groups, leader=_following(system.leader, plants))


def with_models(system: System, models: Sequence[Plant]) -> System:
    """The believed system, with these models in place of each group's."""
    changed = with_plants(system, models)
    groups = tuple(replace(group, model=group.plant) for group in changed.groups)
    return replace(changed, groups=groups, believed_leader=changed.leader)


def plausible_systems(system: System) -> list[System]:
    """The believed system on each true plant that the logs of its fitted models allow."""
    draws = [group.model.plausible() for group in system.groups]
    return [
        with_plants(
            system,
            [own[k % len(own)] if own else g.model for own, g in zip(draws, system.groups, strict=True)],
        )
        for k in range(max(map(len, draws)))
    ]


def _following(leader: Leader, plants: Sequence[Plant]) -> Leader:
    """A leader that follows the plant follows the mean of these. One with its own equations has no inputs."""
    if not (isinstance(leader, FreeLeader) and leader.plant.inputs):
        return leader
    alike = [
        each for each in plants if WEIGHTS in each.parameters and each.states == tuple(leader.plant.states)
    ]
    if not alike:
        return leader
    values = (
        (name, np.vstack([rows(each.parameters[name]) for each in alike]).mean(axis=0))
        for name in (NUMBERS, WEIGHTS)
        if isinstance(alike[0].parameters.get(name), PerAgent)
    )
    followed = copy.copy(leader)
    followed.plant = alike[0].changed(output_map=leader.plant.output_map)
    followed.parameters = {**leader.parameters, **dict(values)}
    return followed

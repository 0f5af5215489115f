"""`agents.offsets`: each agent's place in the formation, fixed or moving with the leader's time and state."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.phrases import count, listing
from followsuit.plants.arm import Arm
from followsuit.plants.leader import Leader
from followsuit.plants.path import Formulas, Path
from followsuit.plants.plant import Plant
from followsuit.scenario.arrays import agent_rows, array, with_rates
from followsuit.scenario.context import Context
from followsuit.scenario.expressions import parse
from followsuit.scenario.path_files import read_path
from followsuit.simulation.system import Group

_KEY = "agents.offsets"


def build_offsets(
    context: Context, plant: Plant, leader: Leader, given: Any
) -> tuple[Array, Path | None, Array]:
    """The fixed offsets (agent, shared signal), the paths that move them, and the two together at t = 0."""
    fixed, outputs = np.zeros((context.agents, len(plant.shared))), len(plant.outputs)
    if given is None:
        return fixed, None, fixed
    if isinstance(given, str):
        paths: Path = read_path(context, _KEY, given, plant, context.agents)
    elif any(isinstance(value, str) for row in given for value in (row if isinstance(row, list) else [row])):
        paths = _formulas(given, plant, leader, context.agents)
    else:
        rows = array(agent_rows(given, context.agents, _KEY), _KEY)
        fixed = with_rates(rows, plant.shared, outputs, _KEY, "Each row")
        if fixed[:, outputs:].any():
            raise ScenarioError(_KEY, "A fixed offset has no velocity.", "Give the angles alone.")
        return fixed, None, fixed
    orders, motion = range(1 + plant.shared_rates), partial(leader.states, [0.0])
    start = np.hstack([paths.sample([0.0], order, motion)[..., 0] for order in orders])
    if not np.isfinite(start).all():
        cause = f"At t = 0 the offset of agent {np.isfinite(start).all(axis=1).argmin() + 1} is not finite."
        raise ScenarioError(_KEY, cause, "Use a path that is finite from the start.")
    return fixed, paths, fixed + start


def whole_turns(groups: Sequence[Group], initial: Array, targets: Array) -> Array:
    """What to add to the offsets so that each continuous joint has under half a turn to go at the start."""
    turns = np.zeros_like(targets)
    for group in groups:
        if isinstance(arm := group.model, Arm) and not arm.output_map:
            place = np.ix_(group.agents, np.array(arm.continuous, dtype=np.intp))
            turns[place] = math.tau * np.round((initial[place] - targets[place]) / math.tau)
    return turns


def _formulas(rows: list[Any], plant: Plant, leader: Leader, agents: int) -> Formulas:
    if len(plant.outputs) == 1:
        rows = [row if isinstance(row, list) else [row] for row in rows]
    if len(rows) != agents or any(
        not isinstance(row, list) or len(row) != len(plant.outputs) for row in rows
    ):
        fix = f"Give {count(agents, 'row')}, each with an entry for {listing(plant.outputs)}."
        raise ScenarioError(_KEY, "Its expressions do not match the agents.", fix)
    names = [f"leader.{name}" for name in (*plant.shared, *leader.others)]
    t, state = SX.sym("t"), SX.sym("leader", len(names))
    values = {"t": t, **dict(zip(names, ca.vertsplit(state), strict=True))}
    formulas = [
        [parse(text, values, f"{_KEY}[{i}][{j}]")(values) for j, text in enumerate(row)]
        for i, row in enumerate(rows)
    ]
    return Formulas(t, formulas, state)

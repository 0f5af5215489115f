"""`agents.offsets`: each agent's place in the formation, fixed or moving with the leader's time."""

from typing import Any

import numpy as np
from casadi import SX

from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.phrases import count, listing
from followsuit.plants.path import Formulas, Path
from followsuit.plants.plant import Plant
from followsuit.scenario.arrays import agent_rows, positions
from followsuit.scenario.context import Context
from followsuit.scenario.expressions import parse
from followsuit.scenario.recordings import read_path

_KEY = "agents.offsets"


def build_offsets(context: Context, plant: Plant, given: Any) -> tuple[Array, Path | None, Array]:
    """The fixed offsets (agent, state), the paths that move them, and the two together at time zero."""
    fixed, moved = np.zeros((context.agents, len(plant.states))), plant.states[: plant.tracked]
    if given is None:
        return fixed, None, fixed
    if isinstance(given, str):
        paths: Path = read_path(context, _KEY, given, plant, plant.tracked, context.agents, None)
    elif any(isinstance(value, str) for row in given for value in (row if isinstance(row, list) else [row])):
        paths = _formulas(given, moved, context.agents)
    else:
        fixed = agent_rows(given, plant, context.agents, _KEY)
        if fixed[:, len(positions(plant)) :].any():
            raise ScenarioError(_KEY, "A fixed offset has no velocity.", "Give the angles alone.")
        return fixed, None, fixed
    orders = range(len(plant.states) // plant.tracked)
    start = np.hstack([paths.sample([0.0], order)[..., 0] for order in orders])
    if not np.isfinite(start).all():
        cause = f"At t = 0 the offset of agent {np.isfinite(start).all(axis=1).argmin() + 1} is not finite."
        raise ScenarioError(_KEY, cause, "Use a path that is finite from the start.")
    return fixed, paths, fixed + start


def _formulas(rows: list[Any], signals: tuple[str, ...], agents: int) -> Formulas:
    if len(rows) != agents or any(not isinstance(row, list) or len(row) != len(signals) for row in rows):
        fix = f"Give {count(agents, 'row')}, each with an entry for {listing(signals)}."
        raise ScenarioError(_KEY, "Its expressions do not match the agents.", fix)
    t = SX.sym("t")
    parsed = [
        [parse(text, ["t"], f"{_KEY}[{i}][{j}]") for j, text in enumerate(row)] for i, row in enumerate(rows)
    ]
    return Formulas(t, [[expression({"t": t}) for expression in row] for row in parsed])

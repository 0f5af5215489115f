"""Refuses a path that an arm's motors cannot follow, by the controller's model."""

from dataclasses import replace

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.packing import Packed
from followsuit.engine.points import Points
from followsuit.errors import ScenarioError
from followsuit.laws.law import Design
from followsuit.parameters import Array
from followsuit.plants.arm import Arm
from followsuit.plants.drive import friction
from followsuit.plants.keys import traced
from followsuit.plants.plant import LIMITS

SPACING = 0.02
"""Seconds between the times that are checked."""
MOST_POINTS, FEWEST_TIMES = 20_000, 50
"""Of all agents together, unless that would leave each with too few times."""


def require_enough_torque(design: Design, *, moving: bool = True) -> None:
    """Each agent must be able to hold every pose of its path and, with `moving`, to move along it."""
    arm = design.plant
    if not isinstance(arm, Arm) or arm.output_map or LIMITS not in arm.parameters:
        return
    numbers, rows = Packed(arm.parameters, len(design.agents), sparse=False), np.arange(len(design.agents))
    values = np.broadcast_to(numbers.values, (len(numbers.values), len(rows)))
    if design.paths is None:
        rows = np.sort(np.unique(np.hstack([design.offsets, values.T]), axis=0, return_index=True)[1])
    count = min(int(design.duration / SPACING) + 2, max(MOST_POINTS // len(rows), FEWEST_TIMES))
    times = np.linspace(0, design.duration, count)
    distinct = replace(design, agents=design.agents[rows], offsets=design.offsets[rows])
    motion = [distinct.targets(times, order) for order in range(3 if moving else 1)]
    shapes = tuple((name, symbol.shape) for name, symbol in numbers.symbols.items())
    demand = traced(lambda hidden: _demand(hidden, numbers), [arm], ("torque demand", shapes))[0]
    for place, row in enumerate(rows):
        q, *rates = (part[place] for part in motion)
        for cause, (v, a) in (("to hold its pose against gravity", (0, 0)), *[("to follow", rates)] * moving):
            torques, low, high = np.split(demand(count, q, v, a, values[:, [row]]), 3)
            _require(torques, low, high, times, arm, f"agent {design.agents[row] + 1}", cause)


def _demand(arm: Arm, numbers: Packed) -> Points:
    """(q, v, a, parameters) -> the torques, and their lower and upper limits."""
    p, (q, v, a) = numbers.symbols, (SX.sym(name, len(arm.joints)) for name in "qva")
    torques = arm.inverse_dynamics(q, v, v, a, p) + friction(v, p)
    return Points([q, v, a, numbers.vector], ca.vertcat(torques, p[LIMITS][:, 0], p[LIMITS][:, 1]))


def _require(torques: Array, low: Array, high: Array, times: Array, arm: Arm, agent: str, cause: str) -> None:
    limits = np.where(torques > high, high, low)
    excess = np.nan_to_num(np.maximum(torques - high, low - torques), nan=0.0, neginf=0.0)
    joint, sample = worst = np.unravel_index(excess.argmax(), excess.shape)
    if excess[worst] > 1e-9:
        unit = "N" if arm.sliding[joint] else "N m"
        raise ScenarioError(
            "plant.torque_limit",
            f"At {times[sample]:.3g} s, {agent} would need {abs(torques[worst]):.3g} {unit} at joint "
            f"{joint + 1} ({arm.joints[joint]!r}) {cause}, and its limit is {abs(limits[worst]):.3g} {unit}.",
            "Ease the path, or if the motor is stronger than the file says, set plant.torque_limit.",
        )

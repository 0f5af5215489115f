"""Finds the states in which agents are at their places."""

from collections.abc import Mapping

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.packing import Packed
from followsuit.engine.points import Points
from followsuit.engine.tape import column
from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.phrases import count, listing
from followsuit.plants.plant import Plant


def states_at(model: Plant, targets: Array, leader: Mapping[str, float]) -> Array:
    """For each agent a state whose outputs are its target, near the leader's states of the same names."""
    if not model.output_map:
        return targets
    x, p = SX.sym("x", len(model.states)), Packed(model.parameters, len(targets))
    y = model.output(x, p.symbols)
    evaluate = Points([x, p.vector], column([y, column(ca.jacobian(y, x))]))
    curved = [ca.depends_on(ca.jacobian(y, x), state) for state in ca.vertsplit(x)]
    guess, size = np.array([leader.get(name, 0.0) for name in model.states]), 1 + np.abs(targets)
    for nudge in (0.0, 0.5, -1.0):  # Zero is often a singular state, as it is for a straight arm.
        states = np.tile((guess + nudge).clip(*model.state_bounds()), (len(targets), 1))
        for iteration in range(100):
            found = np.nan_to_num(evaluate(len(targets), states.T, p.values).T, posinf=0, neginf=0)
            missed, slopes = targets - found[:, : y.numel()], found[:, y.numel() :]
            if (np.abs(missed) <= 1e-10 * size).all():
                return states
            step = (np.linalg.pinv(slopes.reshape(*targets.shape, -1)) @ missed[..., None])[..., 0]
            # Short steps come first, so that an angle does not leap by whole turns.
            longest = np.abs(step[:, curved]).max(axis=1, keepdims=True, initial=0)
            states += step / np.maximum(longest / 0.3 * (iteration < 50), 1)
    cause = (
        f"No state was found that gives {listing(model.outputs)} their values at the start, "
        f"for {count(len(targets), 'agent')} with the states {listing(model.states)}."
    )
    raise ScenarioError("plant.outputs", cause, "Check the leader and the offsets, or give agents.initial.")

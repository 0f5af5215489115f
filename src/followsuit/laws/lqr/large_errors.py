"""What keeps a linear design working far from the target. Neither part changes the linearised loop."""

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.tape import column
from followsuit.laws.agent import Agent
from followsuit.laws.riccati import transitions
from followsuit.parameters import Array
from followsuit.plants.arm import Arm
from followsuit.plants.plant import Symbols

TURN = 0.6
"""The most (rad) that an error of position may ask of a heading or a tilt."""


def turn_weights(loops: Array, angles: Array, positions: Array) -> Array:
    """For each state among the `positions`, the peak of an angle after a unit error in it, over `TURN`.

    `loops` (sample, state, state) are closed loops, and `angles` (sample, angle, state) read the angles.
    Positions that move the angles much less than others do get zero. Loops that hardly decay are left
    out, such as that of a vehicle at rest.
    """
    modes = np.linalg.eigvals(loops)
    decay = -modes.real.max(axis=1)
    kept = decay > 0.3 * decay.max(initial=1e-6)
    if not kept.any():
        return 0 * positions
    angles, pace = angles[kept], np.median(np.abs(modes[kept]), axis=1)
    step, peaks = transitions(loops[kept] / pace[:, None, None], 0.1), np.zeros(len(positions))
    for _ in range(50):
        peaks, angles = np.fmax(peaks, np.abs(angles).max(axis=(0, 1)) * positions), angles @ step
    return np.where(peaks > 0.3 * peaks.max() + 1e-9, peaks / TURN, 0)


def shortened(p: Symbols, error: SX) -> SX:
    """The error, with its positions scaled down until they ask for no more than `TURN`."""
    if "turn weights" not in p:
        return error
    weights = p["turn weights"]
    scale = 1 / ca.sqrt(ca.fmax(ca.sumsqr(weights * error), 1))
    return column([1 if weight.is_zero() else scale for weight in ca.vertsplit(weights)]) * error


def gravity_remainder(agent: Agent, error: SX) -> SX:
    """What an arm's gravity torque has beyond its linearisation about the reference."""
    if not isinstance(arm := agent.plant, Arm):
        return SX(0)
    joints, p = len(arm.joints), agent.plant_parameters
    q, change = SX.sym("q", joints), SX.sym("change", joints)
    torque = arm.gravity_torque(q, p)
    at = ca.vertcat(agent.x[:joints] - error[:joints], error[:joints])
    linear = torque + ca.jtimes(torque, q, change)
    return arm.gravity_torque(agent.x[:joints], p) - ca.substitute(linear, ca.vertcat(q, change), at)

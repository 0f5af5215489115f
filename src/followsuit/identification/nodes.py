"""Where the network's Gaussian nodes go."""

import numpy as np

from followsuit.parameters import Array
from followsuit.plants.residual import Residual

OWN = 9
"""Nodes in each joint's own angle, and again in its own velocity."""
SHARED = 24
"""Nodes in the whole state."""


def place(states: Array) -> Residual:
    """Nodes that cover `states` (sample, state). A weight of 1 marks those that each joint may use.

    Each joint has a constant, for a torque offset; nodes in its angle, for springs and cables; and nodes in
    its velocity, closer together near rest, for friction. The shared nodes take what couples the joints.
    """
    size, joints = states.shape[1], states.shape[1] // 2
    low, high = np.quantile(states, [0.005, 0.995], axis=0)
    span, grid = np.maximum(high - low, 1e-3), np.linspace(-1, 1, OWN)
    centres, sharpness = np.zeros((2, 1 + size * OWN + SHARED, size))
    allowed = np.zeros((joints, len(centres)))
    for state in range(size):
        if state < joints:
            places = low[state] + span[state] * (grid + 1) / 2
        else:
            places = max(-low[state], high[state], 1e-3) * np.sinh(2.5 * grid) / np.sinh(2.5)
        own = slice(1 + state * OWN, 1 + (state + 1) * OWN)
        centres[own, state], sharpness[own, state] = places, 0.8 / np.gradient(places)
        allowed[state % joints, own] = 1
    centres[-SHARED:], sharpness[-SHARED:] = _spread_out(states / span) * span, 4 / (span * np.sqrt(size))
    allowed[:, 0] = allowed[:, -SHARED:] = 1
    return Residual(centres, sharpness, allowed)


def families(network: Residual) -> np.ndarray:
    """For each node: 0 for a constant, 1 in an angle, 2 in a velocity, 3 in several states."""
    used = network.sharpness != 0
    own = 1 + (used.argmax(axis=1) >= len(network.weights))
    return np.select([used.sum(axis=1) == 0, used.sum(axis=1) == 1], [0, own], 3)


def _spread_out(points: Array) -> Array:
    """SHARED of the points, each as far as can be from those before it."""
    chosen, distance = [], np.linalg.norm(points - points.mean(axis=0), axis=1)
    for _ in range(SHARED):
        chosen.append(points[distance.argmax()])
        distance = np.minimum(distance, np.linalg.norm(points - chosen[-1], axis=1))
    return np.array(chosen)

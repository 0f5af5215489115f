"""An arm's equations τ = Y θ, averaged over windows."""

from dataclasses import dataclass

import numpy as np

from followsuit.identification.terms import Terms
from followsuit.identification.windows import BUMP, WindowMotion
from followsuit.parameters import Array
from followsuit.plants.residual import Residual

ORDER = 2
"""The equations are in the angles' second derivative."""


@dataclass(frozen=True, eq=False)
class Rows:
    """One equation for each window and joint. Every array starts with those two axes, or the first."""

    time: Array
    A: Array
    """Columns: Y, the torque's rate (whose parameter is its delay), then the network's nodes."""
    torque: Array
    noise: Array
    """One random draw of what the angles' noise does to Y."""
    usable: np.ndarray
    """Whether the joint slid one way throughout. Friction at rest can take any value."""
    motion: Array
    """The mean q, q' and q''."""

    def __getitem__(self, chosen: np.ndarray) -> "Rows":
        return Rows(*(value[chosen] for value in vars(self).values()))


def sliding(motion: WindowMotion) -> np.ndarray:
    """(window, joint): whether the joint slid one way throughout."""
    inner = motion.values[1, :, :, 1:-1].swapaxes(0, 1)
    blur = motion.scatter[..., None] * np.linalg.norm(motion.at[1, 1:-1] @ motion.gain, axis=2)[:, None]
    least = np.maximum(2 * blur, 1e-6 + 0.02 * np.abs(inner).max(axis=2, keepdims=True))
    return (inner > least).all(axis=2) | (inner < -least).all(axis=2)


def rows_of(motion: WindowMotion, terms: Terms, network: Residual | None, rng: np.random.Generator) -> Rows:
    q, v, a = motion.values
    draw = motion.scatter[..., None] * rng.normal(size=motion.states.shape) @ motion.gain.mT
    dq, dv, da = motion.evaluate(draw)
    Y = terms.regressor(q, v, a, BUMP)
    noise = terms.regressor(q + dq, v + dv, a + da, BUMP) - Y
    torque, rate = (motion.inputs @ (BUMP @ motion.at[k]) for k in range(2))
    nodes = network.nodes(np.concatenate([q, v])) @ BUMP if network else np.zeros((0, len(Y)))
    A = np.concatenate([Y, rate[..., None], np.repeat(nodes.T[:, None], terms.joints, axis=1)], axis=2)
    return Rows(motion.time, A, torque, noise, sliding(motion), motion.mean)

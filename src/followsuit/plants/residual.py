"""The part of an identified arm model that rigid bodies and plain friction leave unexplained."""

from dataclasses import dataclass, fields

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.parameters import Array, Parameters
from followsuit.plants.plant import Symbols


@dataclass(frozen=True, eq=False)
class Residual:
    """τ = weights σ, with Gaussian nodes σ_k = exp(-‖sharpness_k ∘ (x - centres_k)‖²) of x = (q, q').

    `centres` and `sharpness` are (node, state), and `weights` is (joint, node), in N m. A node ignores
    the states in which its sharpness is zero, and fades away from the data that placed it.
    """

    centres: Array
    sharpness: Array
    weights: Array

    def nodes(self, x: Array) -> Array:
        """σ as (node, ...) for x as (state, ...)."""
        exponent = np.zeros((len(self.centres), *x.shape[1:]))
        for state, values in enumerate(x):
            used = np.flatnonzero(self.sharpness[:, state])
            distance = np.subtract.outer(self.centres[used, state], values)
            exponent[used] += (distance.T * self.sharpness[used, state]).T ** 2
        return np.exp(-exponent)

    @property
    def parameters(self) -> Parameters:
        """What `residual_torque` reads."""
        return {f"residual_{name}": value for name, value in vars(self).items()}


def without_residual(parameters: Parameters) -> Parameters:
    own = {f"residual_{field.name}" for field in fields(Residual)}
    return {name: value for name, value in parameters.items() if name not in own}


def residual_torque(q: SX, v: SX, p: Symbols) -> SX:
    """The network's torque, or zero if the arm has none."""
    if "residual_weights" not in p:
        return SX.zeros(q.shape)
    x = ca.repmat(ca.vertcat(q, v).T, p["residual_centres"].shape[0], 1)
    return p["residual_weights"] @ ca.exp(
        -ca.sum2((p["residual_sharpness"] * (x - p["residual_centres"])) ** 2)
    )

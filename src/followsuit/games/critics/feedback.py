"""One agent's feedback. Its expression serves the law, the rollouts and `Policy.control` alike."""

from dataclasses import dataclass, replace
from typing import Self

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.arithmetic import between
from followsuit.games.critics.critic import Critic
from followsuit.parameters import Array
from followsuit.plants.plant import Symbols

FADE = 0.5
"""The fallback has taken over this far outside the learned region, in units of its half-width."""


@dataclass(frozen=True, eq=False)
class Region:
    """The box of (x, e, m) on which rules were learned, and the matrix that replaces them outside it."""

    centre: Array
    half_widths: Array
    """Zero where there is no bound."""
    fallback: Array


@dataclass(frozen=True, eq=False)
class Feedback:
    """u = -(l_ii + b_i) R⁻¹ g(x)ᵀ ½ ∂V/∂e, which is equation (25). With an actor, u = -[K + S(x)] e."""

    scale: Array
    """(l_ii + b_i) R⁻¹"""
    critic: Critic
    actor: Critic | None = None
    """The baseline's second network: a critic's form, with a row per input."""
    region: Region | None = None

    @property
    def acting(self) -> Critic:
        """The network that computes the input."""
        return self.actor or self.critic

    @property
    def hears_neighbours(self) -> bool:
        return self.critic.P.shape[1] > len(self.critic.P)

    def with_weights(self, weights: Array) -> Self:
        """With other weights in the acting network."""
        network = self.acting.with_weights(weights)
        return replace(self, actor=network) if self.actor else replace(self, critic=network)

    def parameters(self) -> dict[str, Array]:
        found = {"scale": self.scale, **self.acting.parameters()}
        if self.region:
            widths = self.region.half_widths
            inverse = np.divide(1, widths, out=np.zeros_like(widths), where=widths > 0)
            found |= {
                "centre": self.region.centre,
                "inverse_widths": inverse,
                "fallback": self.region.fallback,
            }
        return found

    def control(self, p: Symbols, x: SX, heard: SX, g: SX) -> SX:
        """u, for any feedback of this shape whose parameters are `p`."""
        pull = self.acting.half_gradient(p, x, heard)
        if self.region:
            distance = ca.mmax(ca.fabs((ca.vertcat(x, heard) - p["centre"]) * p["inverse_widths"]))
            out = between((distance - 1) / FADE, 0, 1)
            pull += out**2 * (3 - 2 * out) * (p["fallback"] @ heard - pull)
        return -pull if self.actor else -p["scale"] @ (g.T @ pull)

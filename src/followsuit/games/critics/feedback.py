"""One agent's feedback. Its expression serves the law, the rollouts and `Policy.control` alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import casadi as ca
import numpy as np
from casadi import SX
from pydantic import Field

from followsuit.engine.arithmetic import between
from followsuit.games.critics.critic import Critic, half_gradient
from followsuit.options import Options
from followsuit.parameters import Array, PerAgent
from followsuit.plants.plant import Symbols

FADE = 0.5
"""The fallback has taken over this far outside the learned region, in units of its half-width."""


class Form(Options):
    """What all the feedbacks of a policy have in common."""

    regulated: bool = False
    """Whether the learned input is added to that of `lqr`."""
    tracking: bool = False
    """Whether a feedforward holds the agents. The critic's e is then h (x - x_ref), and its m starts
    with the local error."""
    lag: float = Field(default=0.0, ge=0)
    """The seconds of sampling and latency that `lqr` allows for."""
    width: int = Field(default=0, ge=0, le=10**6)
    """The rows of each signal that is relayed."""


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
    routes: tuple[Array, ...] = ()
    """See `information.py`."""
    sources: tuple[int, ...] = ()
    """The agent, counted from 1, whose signal is in each relayed place. Zero marks an empty place."""
    form: Form = field(default_factory=Form)

    @property
    def acting(self) -> Critic:
        """The network that computes the input."""
        return self.actor or self.critic

    def with_weights(self, weights: Array) -> Self:
        """With other weights in the acting network."""
        network = self.acting.with_weights(weights)
        return replace(self, actor=network) if self.actor else replace(self, critic=network)

    def parameters(self) -> dict[str, Array]:
        found = self.acting.parameters() | ({} if self.actor else {"scale": self.scale})
        if self.region:
            widths = self.region.half_widths
            inverse = np.divide(1, widths, out=np.zeros_like(widths), where=widths > 0)
            found |= {
                "centre": self.region.centre,
                "inverse_widths": inverse,
                "fallback": self.region.fallback,
            }
        return found


def learned_input(p: Symbols, x: SX, heard: SX, g: SX) -> SX:
    """u, for the feedback whose `parameters` are p."""
    slope = half_gradient(p, x, heard, g.size1() if "scale" in p else g.size2())
    if "fallback" in p:
        distance = ca.mmax(ca.fabs((ca.vertcat(x, heard) - p["centre"]) * p["inverse_widths"]))
        out = between((distance - 1) / FADE, 0, 1)
        slope += out**2 * (3 - 2 * out) * (p["fallback"] @ heard - slope)
    return -p["scale"] @ (g.T @ slope) if "scale" in p else -slope


def stacked(parameters: Sequence[Mapping[str, Array]]) -> dict[str, PerAgent]:
    """The parameters of feedbacks of one shape, with a row for each."""
    return {name: PerAgent(np.array([each[name] for each in parameters])) for name in parameters[0]}

"""Fuzzy adaptive dynamic programming as printed, for reproducing the paper."""

from typing import Any

import casadi as ca
import numpy as np
from casadi import SX
from pydantic import Field

from followsuit.errors import ScenarioError
from followsuit.laws.agent import Agent
from followsuit.laws.law import Design, Law, require_state_outputs
from followsuit.laws.probing import Probing
from followsuit.options import Options
from followsuit.parameters import Array, Parameters, PerAgent


class FadpPublished(Options, Law):
    """Equations (24) and (25) of Zhang, Zhang, Yang and Luo (arXiv:1711.11419), on the critic θᵀ tanh(ē).

        u_i   = -½ (l_ii + b_i) R⁻¹ g_iᵀ Λ θ + probing        Λ = [∂ tanh(ē) / ∂e_i]ᵀ
        dθ/dt = -a σ (σᵀθ + r)                                σ = Λᵀ de_i/dt

    ē holds each local error less each of its translations, and r is the running cost. The probing is
    part of u in σ and r. Raising the learning rate a moves the weights faster; zero freezes them.
    Without translations the critic is odd, so it cannot be a value function: use `fadp` for control.
    """

    learning_rate: float = Field(default=0.1, ge=0)
    initial_weights: float | list[float] | list[list[float]] = Field(
        default=0.0, description="A number, one for each generalised input, or such a row for each agent."
    )
    translations: list[float] | list[list[float]] | None = Field(
        default=None, description="A list for every state alike, or a list for each state."
    )
    probing: Probing | None = None

    def generalised(self, states: int) -> tuple[Array, Array]:
        """W and d of ē = W e - d."""
        return self._directions(states), np.concatenate(self._lists(states))

    def _directions(self, states: int) -> Array:
        return np.eye(states).repeat([*map(len, self._lists(states))], axis=0)

    def _lists(self, states: int) -> list[Any]:
        given = self.translations or [0.0]
        lists: list[Any] = given if isinstance(given[0], list) else [given] * states
        if len(lists) != states or not 0 < sum(map(len, lists)) <= 1000:
            fix = f"Give one list for all states, or {states} lists, with 1 to 1,000 numbers in all."
            raise ScenarioError("controller.translations", "It does not fit the plant.", fix)
        return lists

    def parameters(self, design: Design) -> Parameters:
        require_state_outputs(design.plant)
        translations = self.generalised(len(design.plant.states))[1]
        return {
            "learning_rate": self.learning_rate,
            "initial_weights": PerAgent(self._weights(design.graph.agents, len(translations))[design.agents]),
            "translations": translations,
            "inverse_R": np.linalg.inv(design.cost.R),
            **vars(design.cost),
            **(self.probing.parameters(design) if self.probing else {}),
        }

    def control(self, agent: Agent) -> SX:
        p, e, (f, g) = agent.parameters, agent.error, agent.affine()
        W = ca.sparsify(SX(self._directions(e.numel())))
        theta = agent.memory("weights", p["initial_weights"])
        Lambda = W.T @ ca.diag(1 - ca.tanh(W @ e - p["translations"]) ** 2)
        u = -agent.degree / 2 * p["inverse_R"] @ (g.T @ (Lambda @ theta))
        if self.probing:
            u += self.probing.signal(agent)

        sigma = Lambda.T @ agent.disagreement(f + g @ u, leader=lambda leader: leader(1))
        padded = ca.vertcat(u, SX(p["R_neighbour"].size1() - u.numel(), 1))
        efforts = agent.neighbour_total(ca.kron(padded, padded))
        r = ca.bilin(p["Q"], e) + ca.bilin(p["R"], u) + ca.dot(ca.vec(p["R_neighbour"]), efforts)
        agent.rate("weights", -p["learning_rate"] * sigma * (ca.dot(sigma, theta) + r))
        return u

    def _weights(self, agents: int, size: int) -> Array:
        given = self.initial_weights
        ragged = isinstance(given, list) and len({np.size(row) for row in given}) > 1
        if ragged or np.shape(given) not in ((), (size,), (agents, size)):
            cause = f"The critic has {size} weights, one for each generalised input."
            fix = f"Give a number, a list of {size}, or {agents} such lists."
            raise ScenarioError("controller.initial_weights", cause, fix)
        return np.broadcast_to(given, (agents, size))

"""Sliding mode of any order, on the neighbourhood error."""

import math
from itertools import pairwise
from typing import ClassVar, Literal

import casadi as ca
import numpy as np
from casadi import SX
from pydantic import NonNegativeFloat, PositiveFloat

from followsuit.engine.arithmetic import clip
from followsuit.engine.tape import stack
from followsuit.errors import ScenarioError
from followsuit.laws.agent import VELOCITY_POLE, Agent
from followsuit.laws.feedforward import holding, plan
from followsuit.laws.law import Design, Law
from followsuit.laws.leader_samples import HORIZON
from followsuit.laws.relay import relay
from followsuit.laws.tracking import ageing, current_error
from followsuit.options import Options
from followsuit.parameters import Array, Parameters
from followsuit.phrases import count, listing, name_agents
from followsuit.plants.chains import Chains

GAIN = 20.0
"""The default k (1/s), unless the loop's lag asks for less."""
STEEPEST = 0.3
"""The default slope of the switching term in its layer, times the loop's lag."""
LINK_MARGIN = 2.0
"""A message's age counts so many times in that lag, as carrying it forward amplifies fast motion."""
_KEY = "controller.coefficients"


class SlidingMode(Options, Law):
    """For a plant x⁽ⁿ⁾ = f(x) + g(x) u, with one such chain for each input. With e the neighbourhood error
    and h = l_ii + b_i, the surface is equation (1) of Nguyen Trong and Nguyen Duc:

        s = e + Λ₁ e' + ... + Λₙ₋₁ e⁽ⁿ⁻¹⁾ = S e
        S (f + g u) = S (x₀ + offset)' - k s/h - γ Λₙ₋₁ sat(s / (h φ))

    So s' = -(L + B) (k s/h + γ Λₙ₋₁ sat(...)): first-order consensus, whatever the plant's order.
    The leader's rate is relayed from agent to agent. With `plant.outputs`, the agents' chains may differ
    in order. Then x₀ + offset is the state that holds the outputs on target, and e is h times x less that.
    """

    sampled: ClassVar[bool] = True

    coefficients: list[float] | list[list[float]] | None = None
    """Λ₁ to Λₙ₋₁, for all chains or a row for each. 1 + Λ₁ z + ... must be Hurwitz."""
    bandwidth: PositiveFloat = 3.0
    """Without `coefficients`, every root of that polynomial is at minus this (rad/s)."""
    gain: NonNegativeFloat | None = None
    """k (1/s). More reaches the surface sooner, with larger inputs."""
    switching_gain: NonNegativeFloat = 5.0
    """γ, in the units of x⁽ⁿ⁾. It must exceed what the model gets wrong about x⁽ⁿ⁾."""
    boundary_layer: NonNegativeFloat | None = None
    """φ, in the units of x. More chatters less and tracks worse. Zero gives the sign function."""
    model: Literal["nominal", "input-gain"] = "nominal"
    """With "input-gain" the law knows g alone, and the switching term must overcome f."""

    def parameters(self, design: Design) -> Parameters:
        chains = Chains.of(design.plant)
        if powerless := chains.powerless(design.initial):
            cause = f"At the start of {name_agents(design.agents[powerless] + 1)}, g(x) has no inverse."
            raise ScenarioError("plant", cause, "Start where the inputs steer every chain of integrators.")
        S, last = np.zeros((2, len(chains.states), len(design.plant.states)))
        for row, (chain, polynomial) in enumerate(zip(chains.states, self.polynomials(chains), strict=True)):
            S[row, chain], last[row, chain[-1]] = polynomial, 1
        reach, lag = self.switching_gain * (S * last).sum(axis=1), _lag(design)
        return {
            "surface": S,
            "known": S if self.model == "nominal" else S * (1 - last),
            "gain": min(GAIN, STEEPEST / 3 / lag) if self.gain is None else self.gain,
            "reach": reach,
            "layer": np.full(len(S), self.boundary_layer or reach * lag / STEEPEST),
            **(plan(design).parameters if design.plant.output_map else ageing(design)),
        }

    def polynomials(self, chains: Chains) -> list[Array]:
        """(1, Λ₁, ..., Λₙ₋₁) for each chain, checked."""
        orders = [len(chain) for chain in chains.states]
        if self.coefficients is None:
            powers = [np.arange(n) for n in orders]
            return [np.array([math.comb(k[-1], j) for j in k]) / self.bandwidth**k for k in powers]
        given = [row for row in self.coefficients if isinstance(row, list)]
        given = given or [np.ravel(self.coefficients).tolist()] * len(orders)
        if [len(row) + 1 for row in given] != orders:
            cause = f"The plant has {count(len(orders), 'chain')} of integrators, of order {listing(orders)}."
            example = [[1.0] * (n - 1) for n in orders]
            shape = example if orders[1:] else example[0]
            raise ScenarioError(_KEY, cause, f"Give Λ1 to Λ(n-1) without the leading 1, as {shape}.")
        return [require_hurwitz(np.append(1.0, row)) for row in given]

    def warnings(self, design: Design) -> list[str]:
        return plan(design).nominal.notes if design.plant.output_map else []

    def notes(self, design: Design) -> list[str]:
        chains, names, notes = Chains.of(design.plant), design.plant.states, []
        for chain, polynomial in zip(chains.states, self.polynomials(chains), strict=True):
            if len(chain) > 1:
                rate = -np.roots(polynomial[::-1]).real.max()
                notes.append(f"On the surface, the error in {names[chain[0]]} decays at {rate:.3g}/s.")
        if design.plant.output_map:
            return notes
        times = np.linspace(0, design.duration, 101)
        values, rates = design.targets(times), design.targets(times, 1)
        links = [link for chain in chains.states for link in pairwise(chain)]
        for low, high in (link for link in links if max(link) < len(design.plant.outputs)):
            if np.abs(rates[:, low] - values[:, high]).max() > 0.05 * np.abs(rates[:, low]).max() + 1e-9:
                notes.append(
                    f"The target of {names[high]} is not the rate of the target of {names[low]},"
                    " so the error cannot vanish. Check the leader and the offsets."
                )
        return notes

    def control(self, agent: Agent) -> SX:
        p, (f, g) = agent.parameters, agent.affine()
        error, wanted = _own_error(agent) if agent.plant.output_map else _local_error(agent)
        s = p["surface"] @ error
        agent.show("surface", s)

        mean = ca.if_else(agent.degree > 0, s / agent.degree, 0)
        sharp = self.boundary_layer == 0 or self.switching_gain == 0
        switch = ca.sign(mean) if sharp else clip(mean / p["layer"], 1)
        demand = p["surface"] @ wanted - p["known"] @ f - p["gain"] * mean - p["reach"] * switch
        return ca.solve(p["surface"] @ g, demand)


def _local_error(agent: Agent) -> tuple[SX, SX]:
    """e, and the rate of the state's target."""
    error, leader = current_error(agent), relay(agent, horizon=HORIZON)
    return error, leader.heard * stack(leader.velocity, leader.acceleration)[: error.numel()]


def _own_error(agent: Agent) -> tuple[SX, SX]:
    """Likewise with h (x - x_ref) for e, where x_ref is the state that holds the outputs on target."""
    held = holding(agent)
    rate = agent.plant.disturbed(agent.t, held.state, held.input, agent.plant_parameters)
    return agent.degree * held.error, rate


def require_hurwitz(polynomial: Array) -> Array:
    """Routh's test of ascending coefficients that start at 1. Rounding does not pass a root on the axis."""
    upper, lower = polynomial[0::2], polynomial[1::2]
    while len(lower) and lower[0] > 0:
        kept = upper[1:]
        row = kept - upper[0] / lower[0] * np.append(lower[1:], 0)[: len(kept)]
        upper, lower = lower, np.where(np.abs(row) > 1e-12 * np.abs(kept), row, 0)
    if not len(lower):
        return polynomial
    if polynomial[-1] == 0:
        cause = "The last coefficient is zero, so the input does not reach the surface."
    else:
        root = max(np.roots(polynomial[::-1]), key=lambda z: (z.real, z.imag))
        pair = f"{round(root.real, 9) + 0:.3g} ± {abs(root.imag):.3g}i"
        where = pair if root.imag else f"{root.real:.3g}"
        cause = f"1 + Λ1 z + ... is not Hurwitz: it has a root at {where}, so the error would not decay."
    fix = "Positive coefficients are enough only up to Λ2. Remove the key and set `bandwidth` instead."
    raise ScenarioError(_KEY, cause, fix)


def _lag(design: Design) -> float:
    """Seconds from a change in a state until an input answers it."""
    tick, links = design.sample_time or 0.0, design.links
    hearing = (
        links.longest_delay + links.longest_period(tick) / max(1 - links.worst_loss, 0.05) if links else 0.0
    )
    estimating = 2 * tick / (1 - VELOCITY_POLE) if design.sensors and design.sensors.encoder_bits else 0.0
    return tick + estimating + LINK_MARGIN * hearing + (design.actuators.latency if design.actuators else 0.0)

"""Each agent's own Riccati gain, and the input that holds it in formation."""

import numpy as np
from casadi import SX

from followsuit.engine.tape import stack
from followsuit.laws.agent import Agent
from followsuit.laws.feedforward import holding, plan
from followsuit.laws.law import Design, Law
from followsuit.laws.lqr.gains import LqrGains, gains
from followsuit.laws.lqr.large_errors import gravity_remainder, shortened
from followsuit.laws.lqr.schedule import scheduled
from followsuit.laws.riccati import decay_rates
from followsuit.laws.tracking import ageing, current_error
from followsuit.options import Options
from followsuit.parameters import Parameters

LARGEST_GRAPH = 300
"""Agents. Larger graphs are not examined for weak cycles."""


def cycle_notes(design: Design, gains: LqrGains) -> list[str]:
    """Like agents on this graph have the modes A - μ B K, for each eigenvalue μ of diag(h)⁻¹ (L + B)."""
    graph = design.graph
    if graph.agents > LARGEST_GRAPH or design.phases:
        return []
    shares = np.linalg.eigvals(graph.pinned_laplacian().toarray() / graph.degree[:, None])
    weakest = shares[shares.real.argmin()]
    steady = (gains.A[0] == gains.A).all() and (gains.feedback[0] == gains.feedback).all()
    times = slice(1 if steady else None)
    if (
        weakest.real > 0.5
        or decay_rates(gains.A[times] - weakest * gains.feedback[times], gains.step).min() > 0
    ):
        return []
    return [
        f"The graph's cycles leave its slowest mode {weakest.real:.2g} of the designed gain, which may be "
        "too little to keep it stable. Pin more agents, or name plant.outputs, which relays the leader."
    ]


class Lqr(Options, Law):
    """K = R⁻¹ (h B)ᵀ P, where P solves the Riccati equation of (A, h B, Q, R) and h = l_ii + b_i.

    A and B linearise the model about x_ref and u_ref, the state and the input that hold the agent on its
    target. Q and R are the scenario's cost. With e the local error,

        u = -K e                              if zero input holds the formation
        u = u_ref - K (e + h (x - x_ref)) / 2   if it takes an input
        u = u_ref - K h (x - x_ref)             with `plant.outputs`

    In the first, each gain ignores what the neighbours do, so a network with cycles need not be stable.
    In the second, neighbours have half the weight, which the gain margin of the regulator covers.
    """

    def parameters(self, design: Design) -> Parameters:
        planned = plan(design)
        relayed = {**planned.parameters, **ageing(design)} if planned.needed else {}
        return {**gains(design, planned).parameters, **relayed}

    def warnings(self, design: Design) -> list[str]:
        planned = plan(design)
        return [*planned.nominal.notes, *gains(design, planned).notes]

    def notes(self, design: Design) -> list[str]:
        planned = plan(design)
        return [] if planned.needed else cycle_notes(design, gains(design, planned))

    def control(self, agent: Agent) -> SX:
        p = agent.parameters
        if "planned target" not in p:
            return -scheduled(p, stack(agent.x, SX.zeros(len(agent.plant.inputs)), agent.t)) @ agent.error
        held = holding(agent)
        error = agent.degree * held.error
        if held.whole:
            error = (error + current_error(agent)) / 2
        K = scheduled(p, stack(held.state, held.input, agent.t))
        return held.input - K @ shortened(p, error) + gravity_remainder(agent, held.error)

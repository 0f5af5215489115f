"""Integral action on the local error, with the effort shared between neighbours."""

import numpy as np
from casadi import SX
from pydantic import Field, PositiveFloat

from followsuit.errors import ScenarioError
from followsuit.laws.agent import Agent
from followsuit.laws.law import Design
from followsuit.laws.linear import Gain, Linear, gain_matrix
from followsuit.parameters import Parameters, PerAgent
from followsuit.phrases import count


class Pi(Linear):
    """u = -K e + c z, with z' = -Ki e - sharing Σ a_ij (z_i - z_j).

    z takes up a constant load that the agent does not know. With `sharing`, neighbours also agree on z, so
    they bear the load in proportion to their `shares` c. That suits agents that push on one another, as the
    generators of a grid do. `Ki` has the shape of `K`.
    """

    Ki: Gain
    sharing: float = Field(0.0, ge=0)
    shares: PositiveFloat | list[PositiveFloat] = 1.0

    def parameters(self, design: Design) -> Parameters:
        agents = design.graph.agents
        if isinstance(self.shares, list) and len(self.shares) != agents:
            cause = f"It has {count(len(self.shares), 'number')} for {count(agents, 'agent')}."
            raise ScenarioError("controller.shares", cause, "Give one for each agent.")
        shares = PerAgent(np.full(agents, self.shares)[design.agents])
        own: Parameters = {"Ki": gain_matrix(self.Ki, design, "Ki"), "sharing": self.sharing}
        return {**super().parameters(design), **own, "shares": shares}

    def control(self, agent: Agent) -> SX:
        p = agent.parameters
        z = agent.memory("integral", SX.zeros(len(agent.plant.inputs)))
        shared = p["sharing"] * agent.disagreement(z) if self.sharing else 0
        agent.rate("integral", -p["Ki"] @ agent.error - shared)
        return -p["K"] @ agent.error + p["shares"] * z

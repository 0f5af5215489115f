"""Consensus in which an agent speaks only when it has news."""

import casadi as ca
from casadi import SX
from pydantic import Field

from followsuit.engine.arithmetic import wrap
from followsuit.laws.agent import Agent
from followsuit.laws.law import Design
from followsuit.laws.linear import Linear
from followsuit.parameters import Parameters


class EventTriggered(Linear):
    """u = -K ê, where ê is the local error in the values that were last sent.

    An agent sends its outputs, less its offset, when one of them is over `threshold` from what it last sent.
    A larger threshold gives fewer messages and a larger error.
    """

    threshold: float = Field(gt=0)

    def parameters(self, design: Design) -> Parameters:
        return {**super().parameters(design), "threshold": self.threshold}

    def control(self, agent: Agent) -> SX:
        p, angles = agent.parameters, agent.plant.wrapped

        def news(last: SX) -> SX:
            return ca.norm_inf(wrap(agent.placed - last, angles)) > p["threshold"]

        return -p["K"] @ agent.hear(agent.placed, lambda leader: leader(), when=news).disagreement(angles)

"""Cooperative adaptive cruise control with a constant time headway."""

import casadi as ca
from casadi import SX
from pydantic import Field

from followsuit.errors import ScenarioError
from followsuit.laws.agent import Agent
from followsuit.laws.law import Design, Law
from followsuit.options import Options
from followsuit.parameters import Parameters


class Headway(Options, Law):
    """h u' = -u + kp e + kd e' + r, with the spacing error e = d - gap - h v.

    u is the acceleration asked for, v the speed and h the `headway` in seconds. A radar gives the distance d
    to the vehicle ahead, and its rate. r is that vehicle's own u, by radio, or the leader's acceleration.
    Without `radio` it is zero. A longer headway damps disturbances more as they pass down the line.

    The law is that of Ploeg, van de Wouw and Nijmeijer, "Lp string stability of cascaded systems" (2014).
    """

    headway: float = Field(gt=0)
    gap: float = Field(0.0, ge=0, description="The distance at a standstill.")
    kp: float = Field(0.2, gt=0)
    kd: float = Field(0.7, gt=0)
    radio: bool = True

    def parameters(self, design: Design) -> Parameters:
        plant, graph = design.plant, design.graph
        if len(plant.inputs) != 1 or len(plant.states) < 2 or plant.shared[0] != plant.states[0]:
            fix = "Give it one input, and the position and the speed as its first two states."
            raise ScenarioError("plant", "This law is for a vehicle on a line.", fix)
        if len(graph.weights) != graph.agents or graph.unusual:
            cause = "Under this law each vehicle follows just one other."
            raise ScenarioError("graph", cause, 'Use kind = "chain".')
        if plant.states[1] not in (*plant.shared, *design.leader.others):
            cause = f"The first vehicle's radar needs the leader's {plant.states[1]}."
            raise ScenarioError("leader", cause, "Give it as `state`, with an `input`.")
        return {"h": self.headway, "gap": self.gap, "kp": self.kp, "kd": self.kd}

    def control(self, agent: Agent) -> SX:
        p, u = agent.parameters, agent.memory("command")
        radar = agent.sense(*agent.plant.states[:2])
        distance, closing = ca.vertsplit(radar.sum(radar.value))
        error, rate = distance - p["gap"] - p["h"] * agent.x[1], closing - p["h"] * agent.model(u)[1]
        ahead = agent.neighbour_mean(u, lambda leader: leader(2)[0]) if self.radio else 0
        agent.rate("command", (p["kp"] * error + p["kd"] * rate + ahead - u) / p["h"])
        agent.show("spacing_error", error)
        return u

"""Sharing the load: each arm shifts its reference until it bears as much as its neighbours do."""

import casadi as ca
from casadi import SX

from followsuit.engine.tape import stack
from followsuit.laws.agent import Agent
from followsuit.laws.edge import Edge
from followsuit.plants.rigid.posture import solve_definite
from followsuit.plants.tool import Tool, turned

SMOOTHING = 300.0
"""The pole (rad/s) of the filter on the wrench."""
RETURN, STRETCH = 0.14, 0.005
"""The spring k, over the arm's own stiffness, and the shift (m, or rad) at which it pulls hardest."""
SPARE_RETURN = 0.05
"""How quickly (1/s) a shift fades that does not move the tool."""


class Sharing:
    """Each arm sends its `load`: its wrench beyond the planned one, over its portion of the weight.

    With d its portion times the difference from its neighbours' mean load, the shift δ of its joints follows

        K_d δ'' + K_p δ' = -κ Jᵀ (d + k J δ)

    K_d and K_p are the damping and the stiffness of the arm's own feedback. They cancel it, so that d fades
    at about the rate κ on any arm. The weak spring k is alike in all directions, and prevents drift.
    """

    def __init__(self, agent: Agent) -> None:
        self.agent, n = agent, len(agent.plant.inputs)
        self.shift, self._rate = (agent.memory(name, SX.zeros(n)) for name in ("shift", "_shift_rate"))
        self.load = agent.memory("_load", SX.zeros(6))

    def hear(self, edge: Edge, heard: SX) -> SX:
        """`heard` is its part of the edge's value. Gives the squeeze (N) as the arm sees it.

        If the neighbours fall silent, their last loads stand.
        """
        agent, portion = self.agent, self.agent.parameters["portion"]
        total, last = edge.sum(edge.weight * stack(heard, SX(1))), agent.memory("_others", SX.zeros(7))
        others = ca.if_else(total[6] > 0, total / ca.fmax(total[6], 1e-30), last)
        agent.update("_others", others)
        self._difference = others[6] * portion * (self.load - others[:6])
        return ca.norm_2(self._difference[:3]) * (1 - portion)

    def measure(self, tool: Tool, J: SX, planned: SX, beyond: SX, trusted: SX) -> None:
        """By a wrist sensor that is `trusted`, or else by the torque `beyond` the model's."""
        agent, p, rows = self.agent, self.agent.parameters, J.shape[0]
        weighed = J @ ca.diag(p["torque weights"])
        wrench = solve_definite(weighed @ J.T + 1e-5 * SX.eye(rows), weighed @ beyond)
        wrench = stack(wrench, SX.zeros(6 - rows))
        if agent.trace.wrench.numel():
            wrench = ca.if_else(trusted, -turned(tool.rotation, agent.trace.wrench) - planned, wrench)
        load = agent.plant_parameters["grip freedoms"] @ wrench / p["portion"]
        agent.update("_load", self.load + ca.fmin(SMOOTHING * agent.dt, 1) * (load - self.load))

    def advance(self, J: SX, giving_way: SX, locked: SX) -> SX:
        """The next shift. J has three rows for a ball grip, and six for a welded one.

        `giving_way` adds to κ Jᵀ d. While `locked`, the shift stays as it is.
        """
        agent, p, h = self.agent, self.agent.parameters, self.agent.dt
        damping, stiffness, spring = p["servo damping"], p["servo stiffness"], []
        for rows in ca.vertsplit(J, 3):
            moved, compliance = rows @ self.shift, ca.sum1(rows**2 @ (1 / stiffness)) / 3 + 1e-12
            spring.append(moved * (RETURN / (compliance * ca.fmax(1, ca.norm_2(moved) / STRETCH))))
        push = J.T @ (p["sharing rate"] * (self._difference[: J.shape[0]] + stack(*spring))) + giving_way
        rate = (damping * self._rate - h * (1 - locked) * push) / (damping + h * stiffness)
        agent.update("_shift_rate", rate)
        return self.shift + h * (rate - (1 - locked) * SPARE_RETURN * self.shift)

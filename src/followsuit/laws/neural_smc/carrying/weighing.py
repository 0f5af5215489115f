"""An arm with a wrist sensor weighs itself as it starts, before a wrong model has moved it far."""

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import between, clip
from followsuit.laws.agent import Agent

BEGINS, ENDS = 0.015, 0.25
"""Seconds from the start between which it estimates. It begins later with coarse encoders or late drives."""
FADING = 0.5
"""How quickly (1/s) it then leaves the torque to the law's own learning."""
MOST = 0.2
"""Of a torque limit."""


class Weighing:
    """A constant torque d that the model lacks moves the joints by δ, where D δ = d t²/2 + ∬ (other torques).

    `torque` cancels d. The feedback would do so too, but later, and partly by pressing on the object.
    """

    def __init__(self, agent: Agent) -> None:
        self.agent, zeros = agent, SX.zeros(len(agent.plant.inputs))
        self.torque, self._once, self._twice = (
            agent.memory(name, zeros) for name in ("_weighed", "_impulse", "_impulse_sum")
        )

    def advance(self, moved: SX, others: SX, age: SX) -> None:
        """`moved` is D δ, and `others` the known torques beyond the model's."""
        agent, h, going = self.agent, self.agent.dt, age < ENDS
        lacking = clip(
            2 * (moved - self._twice) / ca.fmax(age, h) ** 2, MOST * agent.parameters["torque_limit"]
        )
        found = -between(age / agent.parameters["weighing begins"] - 1, 0, 1) * lacking
        step = going * h * (others + self.torque)
        agent.update("_weighed", ca.if_else(going, found, (1 - FADING * h) * self.torque))
        agent.update("_impulse", self._once + step)
        agent.update("_impulse_sum", self._twice + going * h * (self._once + step / 2))

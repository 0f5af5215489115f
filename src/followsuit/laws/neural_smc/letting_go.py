"""A stopped arm that presses on something gives way, and then holds where it has come to."""

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import between
from followsuit.laws.agent import Agent

TIME, TRAVEL = 0.7, 0.05
"""For so long (s), the held pose follows the arm, by at most so much (rad): it may be bearing a load."""


class LettingGo:
    def __init__(self, agent: Agent) -> None:
        self.agent, self._since = agent, agent.memory("_letting_go")
        self.begun = self._since > 0
        """Whether it has let go, now or earlier. What it has learned is then no longer applied."""
        self.now = ca.logic_and(self.begun, self._since < TIME)

    def begin_if(self, pressing: SX) -> None:
        self.agent.update("_letting_go", self._since + ca.logic_or(self.begun, pressing) * self.agent.dt)

    def yielded(self, q: SX) -> SX:
        """Where the held pose may follow the arm to."""
        start = ca.if_else(self._since > self.agent.dt, self.agent.memory("_pressed_at", q), q)
        self.agent.update("_pressed_at", start)
        return between(q, start - TRAVEL, start + TRAVEL)

"""The tracking error, estimated from angles alone, and the sliding surface on it."""

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import clip
from followsuit.laws.agent import Agent


class ErrorFilter:
    """e and e', from an alpha-beta filter with a double pole.

    Filtering the error rather than the angle means that the reference's own motion causes no lag.
    """

    def __init__(self, agent: Agent, measured: SX) -> None:
        self.agent, h = agent, SX(agent.dt)
        step = h * agent.parameters["pole"]
        pole = 1 / (1 + step * (1 + step / 2))
        e, rate = (agent.memory(name, SX.zeros(measured.shape)) for name in ("_error", "_error_rate"))
        surprise = measured - (e + h * rate)
        self.e, self.rate = measured - pole**2 * surprise, rate + (1 - pole) ** 2 / h * surprise

    def advance(self, moved: SX, slowed: SX) -> None:
        """The reference is about to jump by `moved`, and its velocity to fall by `slowed`."""
        self.agent.update("_error", self.e - moved)
        self.agent.update("_error_rate", self.rate + slowed)


class Surface:
    """s = e' + λ e + μ ∫e, or without the integral.

    Beyond `linear_error`, e counts as a square root, so an arm that was pushed far returns no faster than it
    can brake.
    """

    def __init__(self, agent: Agent, e: SX, rate: SX, integral: bool) -> None:
        self.agent, self.integral, p = agent, integral, agent.parameters
        near = clip(e, p["linear_error"])
        self.e = ca.sign(e) * ca.sqrt(near * (2 * e - near))
        self.s = rate + p["slope"] * self.e
        self.small = ca.mmax(ca.fabs(self.s) - p["small_speed"]) <= 0
        if integral:  # It is stored in proportion to the gains, so that lowering those keeps its torque.
            self.s += agent.memory("_integral", SX.zeros(e.shape)) / p["lowered"]
        agent.show("surface", self.s)

    def advance(self, learning: SX, kept: SX) -> None:
        """The integral grows while `learning`, and is dropped unless it is `kept`."""
        if self.integral:
            agent, p = self.agent, self.agent.parameters
            grown = agent.trace.memory["_integral"].symbols + learning * agent.dt * p["integral"] * self.e
            agent.update("_integral", ca.if_else(kept, grown, 0))

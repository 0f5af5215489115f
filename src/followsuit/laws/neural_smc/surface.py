"""The tracking error, estimated from angles alone, and the sliding surface on it."""

from casadi import SX

from followsuit.laws.agent import Agent


def filtered_error(agent: Agent, measured: SX) -> tuple[SX, SX]:
    """e and e', from an alpha-beta filter with a double pole at 5ω.

    Filtering the error rather than the angle means that the reference's own motion causes no lag.
    """
    h, pole = agent.dt, agent.parameters["decay"] ** 2
    e, rate = (agent.memory(name, SX.zeros(measured.shape)) for name in ("_error", "_error_rate"))
    surprise = measured - (e + h * rate)
    e, rate = measured - pole**2 * surprise, rate + (1 - pole) ** 2 / h * surprise
    agent.update("_error", e)
    agent.update("_error_rate", rate)
    return e, rate


class Surface:
    """s = e' + 0.4ω e + 0.02ω² ∫e, or without the integral. `sliding` is the e'' that keeps s as it is."""

    def __init__(self, agent: Agent, e: SX, rate: SX, integral: bool) -> None:
        self.agent, self.e, self.integral = agent, e, integral
        w = agent.parameters["bandwidth"]
        self.s, self.sliding = rate + 0.4 * w * e, -0.4 * w * rate
        if integral:
            self.s += 0.02 * w**2 * agent.memory("_integral", SX.zeros(e.shape))
            self.sliding -= 0.02 * w**2 * e
        agent.show("surface", self.s)

    def advance(self, unsaturated: SX) -> None:
        if self.integral:
            self.agent.rate("_integral", unsaturated * self.e)

"""The force at the tool that neither the model nor its recent errors explain."""

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import clip
from followsuit.laws.agent import Agent
from followsuit.laws.neural_smc.signals import low_pass
from followsuit.plants.rigid.posture import solve_definite

QUICK, FOLLOWING, RECENT, LASTING = 0.015, 0.05, 0.5, 3.0
"""The time constants (s) of the means of the torque."""
WEIGHING_TIME = 0.5
"""Seconds from the start in which the arm finds its own weight, and no force is a fault."""
NEAR_SINGULAR = 0.08
"""A force is not looked for along which the joints have less than this share of the reach as a lever."""


class Contact:
    """`extra` is the torque beyond the model's, and `doubted` what it would be on an arm twice as heavy.

    A change of `extra` from its lasting mean is unexplained as far as it exceeds the change of `doubted`.
    """

    def __init__(self, agent: Agent, extra: SX, doubted: SX, age: SX, frozen: SX) -> None:
        def mean(name: str, value: SX, time: float) -> SX:
            # Young means cover the later half of the time so far, and so forget the start.
            return low_pass(agent, name, value, (1 - frozen) / ca.fmin(age / 3 + agent.dt, time))

        self.agent, self.age, usual = agent, age, mean("_usual_torque", extra, LASTING)
        allowed = ca.fabs(doubted - mean("_usual_model", doubted, LASTING))
        # The model's torque can jump, and the arm's follows it only as quickly as the feedback does.
        allowed = ca.fmax(allowed, low_pass(agent, "_allowed_change", allowed, 1 / FOLLOWING))
        change = low_pass(agent, "_quick_torque", extra, 1 / QUICK) - usual
        self.unexplained = change - clip(change, allowed)
        self.holding = usual + clip(mean("_recent_torque", extra, RECENT) - usual, allowed)
        """The torque, beyond the model's, that would hold the arm if it touched nothing."""

    def force(self, J: SX) -> SX:
        """Its size over `max_force`, by damped least squares through the tool's Jacobian."""
        p = self.agent.parameters
        if p["max_force"].is_zero():
            return SX(0)
        force = solve_definite(J @ J.T + (NEAR_SINGULAR * p["reach"]) ** 2 * SX.eye(3), J @ self.unexplained)
        return (self.age > WEIGHING_TIME) * ca.norm_2(force) / p["max_force"]

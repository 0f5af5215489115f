"""Faults: when an arm stops following, and where it then holds."""

from enum import IntEnum

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import between
from followsuit.laws.agent import Agent
from followsuit.laws.neural_smc.governor import Governor
from followsuit.laws.neural_smc.signals import Motion
from followsuit.laws.relay import Reference

SETTLING_TIME = 0.5
"""An arm has settled once it has been within half of `max_error` of its path for this long (s)."""
GRACE_TIME, STARTING_SLACK = 3.0, 1.0
"""Before that, once it has had this long (s) to learn its weight, it may pass `max_error` by this (rad)."""


class Status(IntEnum):
    """The signal `status`. Every value above TRACKING is a stop."""

    STARTING = 0
    TRACKING = 1
    LEADER_SILENT = 2
    ERROR_TOO_LARGE = 3
    NEIGHBOUR_STOPPED = 4


CAUSES = {
    Status.LEADER_SILENT: "the leader was silent past controller.timeout",
    Status.ERROR_TOO_LARGE: "the error passed controller.max_error",
    Status.NEIGHBOUR_STOPPED: "a neighbour had stopped",
}


class Supervisor:
    """The memory `stop` latches the cause of a stop, or is zero. Anything that writes it stops the arm.

    With `relays` (on_fault = "stop-all") every stop is latched, sent on and obeyed. Without, only a large
    error latches, and an arm that lost the leader rejoins when it hears it again.
    """

    def __init__(self, agent: Agent, relays: bool) -> None:
        self.agent, self.relays = agent, relays
        self.latched = agent.memory("stop")
        self.alarm = self.latched > 0 if relays else SX(0)
        """What the arm tells its neighbours."""

    def stopped(self, leader: Reference, error: SX, gap: SX, alarmed: SX) -> SX:
        """1 if the arm must stop. `error` is from its reference, and `gap` from there to the target."""
        agent, p = self.agent, self.agent.parameters
        excess = ca.mmax(ca.fabs(error) - p["max_error"])
        calm = agent.memory("_calm")
        settled = calm >= SETTLING_TIME
        near = ca.mmax(ca.fmax(ca.fabs(error), ca.fabs(gap)) - p["max_error"] / 2) < 0
        agent.update("_calm", ca.if_else(settled, calm, leader.heard * near * (calm + agent.dt)))

        late = agent.t - agent.memory("_started", agent.t) > GRACE_TIME
        astray = ca.if_else(settled, excess > 0, ca.logic_and(late, excess > STARTING_SLACK))

        cause = self.relays * (alarmed > 0) * Status.NEIGHBOUR_STOPPED.value
        silent = ca.logic_and(leader.heard, leader.silence > p["timeout"])
        cause = ca.if_else(silent, Status.LEADER_SILENT.value, cause)
        cause = ca.if_else(astray, Status.ERROR_TOO_LARGE.value, cause)
        cause = ca.if_else(self.latched > 0, self.latched, cause)
        agent.update("stop", cause if self.relays else cause * (cause != Status.LEADER_SILENT.value))
        agent.show("status", ca.if_else(cause > 0, cause, settled))
        return cause > 0

    def hold(self, holding: SX, governor: Governor, q: SX, v: SX) -> Motion:
        """The place where the arm comes to rest, fixed as `holding` begins.

        It is measured from the arm and not from its reference, so a blocked arm stays where it is.
        """
        agent, reference = self.agent, governor.velocity
        onward = between(v, ca.fmin(reference, 0), ca.fmax(reference, 0))
        place = ca.if_else(
            agent.memory("_holding"), agent.memory("_hold", q), q + governor.stopping_distance(onward)
        )
        agent.update("_holding", holding)
        agent.update("_hold", place)
        return Motion.at_rest(place)

"""Faults: when an arm stops following, and when it lets go of what it presses on."""

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import between
from followsuit.laws.agent import Agent
from followsuit.laws.neural_smc import shaking
from followsuit.laws.neural_smc.contact import Contact
from followsuit.laws.neural_smc.signals import duration
from followsuit.laws.relay import Reference
from followsuit.laws.supervision import Status, Supervision

SETTLING_TIME = 0.5
"""An arm has settled once it has been within half of `max_error` of its path for this long (s)."""
GRACE_TIME, STARTING_SLACK = 3.0, 1.0
"""Before that, once it has had this long (s) to learn its weight, it may pass `max_error` by this (rad)."""
WEIGHING_TIME = 0.5
"""Seconds from the start in which the arm finds its own weight, and no force is a fault."""
SATURATION_TIME = 1.0
PRESSING = 0.5
"""A stopped arm lets go at this share of `max_force`."""
LETTING_GO_TIME, LETTING_GO_TRAVEL = 0.7, 0.05
"""For so long (s), its held pose follows it, by at most so much (rad): it may be bearing a load."""
REJOINING_SPEED, RETURNING_SPEED = 0.25, 0.6
"""rad/s on top of the path's own speed: after a stop was reset, and after one that ends by itself."""
JOINED = 0.005
"""rad"""


class Supervisor:
    """The memory `stop` latches the cause of a stop, or is zero. Anything that writes it stops the arm.

    With `relays` (on_fault = "stop-all") every stop is latched, sent on and obeyed. Without, an arm that lost
    the leader rejoins when it hears it again. What `watch` finds in the torque acts from the next tick.
    """

    def __init__(self, agent: Agent, relays: bool) -> None:
        self.agent, self.relays, p = agent, relays, agent.parameters
        self.latched, self.found = agent.memory("stop"), agent.memory("_found")
        self.cause = ca.if_else(self.latched > 0, self.latched, self.found)
        self.alarm = self.latched > 0 if relays else SX(0)
        """What the arm tells its neighbours."""
        self.age, self.calm = agent.memory("_age"), agent.memory("_calm")
        agent.rate("_age", 1)
        self.settled = self.calm >= SETTLING_TIME

        self._since = agent.memory("_letting_go")
        self.let_go = self._since > 0
        """Whether it has let go, now or earlier. What it has learned is then no longer applied."""
        self.letting_go = ca.logic_and(self.let_go, self._since < LETTING_GO_TIME)
        self._rejoining, self._returning = agent.memory("_rejoining"), agent.memory("_returning")
        slow = ca.if_else(
            self._rejoining, REJOINING_SPEED, ca.if_else(self._returning, RETURNING_SPEED, ca.inf)
        )
        self.catch_up_speed = ca.fmin(p["catch_up_speed"], slow)

        self.share = agent.memory("gain_share", 1.0)
        late = ca.if_else(agent.dt > p["tick"], ca.fmax(p["tick"], 0.08 / p["bandwidth"]) / agent.dt, 1)
        agent.parameters = shaking.lowered_gains(p, ca.fmin(self.share, late))
        self.channel: str | None = None
        """The one that carries `alarm`."""

    @property
    def stopped(self) -> SX:
        return self.cause > 0

    def _add(self, condition: SX, cause: Status) -> None:
        self.cause = ca.if_else(ca.logic_and(self.cause == 0, condition), cause.value, self.cause)

    def listen(self, leader: Reference, error: SX, speed: SX, gap: SX, alarmed: SX) -> None:
        """Looks for faults in the motion and the network. `gap` is from the reference to the target."""
        agent, p = self.agent, self.agent.parameters
        near = ca.mmax(ca.fmax(ca.fabs(error), ca.fabs(gap)) - p["max_error"] / 2) < 0
        agent.update(
            "_calm", ca.if_else(self.settled, self.calm, leader.heard * near * (self.calm + agent.dt))
        )
        excess = ca.mmax(ca.fabs(error) - p["max_error"])
        lost = ca.logic_and(self.age > GRACE_TIME, excess > STARTING_SLACK)
        self._add(ca.if_else(self.settled, excess > 0, lost), Status.ERROR_TOO_LARGE)
        slack = ca.if_else(self.age > WEIGHING_TIME, 1, 3)
        self._add(ca.mmax(ca.fabs(speed) - slack * p["max_speed"]) > 0, Status.TOO_FAST)

        def silent(seconds: SX) -> SX:
            return ca.logic_and(leader.heard, leader.silence > seconds)

        self._add(silent(p["timeout"]), Status.LEADER_SILENT)
        if self.relays:
            self._add(alarmed > 0, Status.NEIGHBOUR_STOPPED)
            deserted = agent.silence[1] > p["timeout"]
            self._add(ca.logic_and(deserted, silent(p["timeout"] / 2)), Status.LEADER_SILENT)
            self._add(deserted, Status.NEIGHBOUR_SILENT)
        joined = ca.logic_and(leader.heard, ca.mmax(ca.fabs(gap)) < JOINED)
        agent.update("_rejoining", self._rejoining * (1 - joined))
        agent.update("_returning", ca.if_else(self.stopped, 1, self._returning * (1 - joined)))

    def watch(self, contact: Contact, J: SX, feedback: SX, saturated: SX) -> None:
        """Looks for faults in the torque."""
        agent, limit = self.agent, self.agent.parameters["max_force"]
        force = SX(0) if limit.is_zero() else (self.age > WEIGHING_TIME) * contact.force(J) / limit
        shakes, share = shaking.watch(agent, feedback, self.share, self.stopped)
        found = (duration(agent, "_saturated", saturated) > SATURATION_TIME) * Status.SATURATED.value
        found = ca.if_else(shakes, Status.SHAKING.value, found)
        agent.update("_found", ca.if_else(force > 1, Status.FORCE_TOO_LARGE.value, found))
        agent.update("gain_share", share)
        blocked = ca.logic_or(
            self.cause == Status.ERROR_TOO_LARGE.value, self.cause == Status.SATURATED.value
        )
        pressing = ca.logic_or(force > ca.if_else(self._lasting, PRESSING, 1), blocked)
        agent.update("_letting_go", self._since + ca.logic_or(self.let_go, pressing) * agent.dt)

    @property
    def _lasting(self) -> SX:
        """The cause, if it stays until a reset."""
        return self.cause if self.relays else self.cause * (self.cause != Status.LEADER_SILENT.value)

    def yielded(self, q: SX) -> SX:
        """Where the held pose may follow the arm to."""
        start = ca.if_else(self._since > self.agent.dt, self.agent.memory("_pressed_at", q), q)
        self.agent.update("_pressed_at", start)
        return between(q, start - LETTING_GO_TRAVEL, start + LETTING_GO_TRAVEL)

    def declare(self, expected: SX, pausable: bool) -> None:
        agent, memory = self.agent, self.agent.trace.memory
        status = ca.if_else(self.stopped, self.cause, self.settled)
        agent.update("stop", self._lasting)
        agent.show("status", status)
        first = agent.memory("_history", [0.0] * 3)
        stop = ca.if_else(ca.logic_and(self.stopped, first[0] == 0), ca.vertcat(status, agent.t), first[:2])
        shook = ca.if_else(ca.logic_and(self.share < 1, first[2] == 0), agent.t, first[2])
        agent.update("_history", ca.vertcat(stop, shook))
        agent.trace.supervision = Supervision(
            stop=memory["stop"],
            status=status,
            expected=expected,
            reference=memory["reference"],
            of_input=tuple(
                memory[name] for name in ("_found", "_letting_go", "gain_share", "_twist_of_gears")
            ),
            rejoining=memory["_rejoining"],
            alarm=self.channel if self.relays else None,
            history=memory["_history"],
            pausable=pausable,
        )

"""An arm's status: whether it has settled or stopped, and how quickly it may join its path."""

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import between
from followsuit.laws.agent import Agent
from followsuit.laws.neural_smc import faults, shaking
from followsuit.laws.neural_smc.faults import Faults
from followsuit.laws.supervision import Status, Supervision

TIME, TRAVEL = 0.7, 0.05
"""For so long (s), the held pose follows the arm, by at most so much (rad): it may be bearing a load."""
SETTLING_TIME = 0.5
"""An arm has settled once it has been within half of `max_error` of its path for this long (s)."""
PRESSING = 0.5
"""A stopped arm lets go at this share of `max_force`."""
REJOINING_SPEED, RETURNING_SPEED = 0.25, 0.6
"""rad/s on top of the path's own speed: after a stop was reset, and after one that ends by itself."""
JOINED = 0.005
"""rad"""
EASING, RECOVERY = 30.0, 4.0
"""How quickly (1/s) a starting arm asks for less acceleration while it saturates, and for more after."""
SLEWING_FALL, SLEWING_SHARE = 12.0, 0.2
"""How quickly (1/s), and to what share, the bandwidth falls while the torque slews."""
OF_INPUT = ("_found", "_letting_go", "_effort", "gain_share", "_twist_of_gears")


class LettingGo:
    """A stopped arm that presses on something gives way, and then holds where it has come to."""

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


class Supervisor:
    """The memory `stop` latches the cause of a stop, or is zero. Anything that writes it stops the arm.

    With `relays` (on_fault = "stop-all") every stop is latched, sent on and obeyed. Without, an arm that lost
    the leader rejoins when it hears it again. It also lowers `agent.parameters` if the arm has shaken.
    """

    def __init__(self, agent: Agent, relays: bool, slews: bool) -> None:
        self.agent, self.relays, p = agent, relays, agent.parameters
        self.latched = agent.memory("stop")
        self.cause = ca.if_else(self.latched > 0, self.latched, agent.memory("_found"))
        self.alarm = self.latched > 0 if relays else SX(0)
        """What the arm tells its neighbours."""
        self.channel: str | None = None
        """The one that carries `alarm`."""
        self.age, self._calm = agent.memory("_age"), agent.memory("_calm")
        agent.rate("_age", 1)
        self.settled, self.letting_go = self._calm >= SETTLING_TIME, LettingGo(agent)

        self._rejoining, self._returning = agent.memory("_rejoining"), agent.memory("_returning")
        slow = ca.if_else(self._returning, RETURNING_SPEED, ca.inf)
        self.catch_up_speed = ca.fmin(p["catch_up_speed"], ca.if_else(self._rejoining, REJOINING_SPEED, slow))
        self.effort = agent.memory("_effort", 1.0)
        """The share of the wanted acceleration that the reference takes."""
        self._share = agent.memory("gain_share", 1.0)
        self._eased = agent.memory("_eased", 1.0) if slews else SX(1)
        agent.parameters = shaking.lowered_gains(p, ca.fmin(self._share, self._eased), agent.dt)

    @property
    def stopped(self) -> SX:
        return self.cause > 0

    def stop_for(self, found: Faults) -> None:
        """Acts in this tick. Call it before the governor moves."""
        self.cause = ca.if_else(self.stopped, self.cause, faults.first(found))

    def follow_progress(self, heard: SX, error: SX, gap: SX) -> None:
        """`error` is from the reference to the arm, and `gap` from the target to the reference."""
        agent, half = self.agent, self.agent.parameters["max_error"] / 2
        near = heard * (ca.mmax(ca.fmax(ca.fabs(error), ca.fabs(gap)) - half) < 0)
        agent.update("_calm", ca.if_else(self.settled, self._calm, near * (self._calm + agent.dt)))
        apart = 1 - heard * (ca.mmax(ca.fabs(gap)) < JOINED)
        agent.update("_rejoining", self._rejoining * apart)
        agent.update("_returning", ca.if_else(self.stopped, 1, self._returning * apart))

    def watch_torque(self, force: SX, feedback: SX, saturated: SX) -> None:
        """What this finds acts from the next tick. `force` is over `max_force`."""
        agent = self.agent
        shakes, share = shaking.watch(agent, feedback, self._share, self.stopped)
        agent.update("gain_share", share)
        agent.update("_found", faults.first(faults.of_torque(agent, force, shakes, saturated)))
        easing = ca.logic_and(saturated, ca.logic_not(self.settled))
        change = ca.if_else(easing, -EASING * self.effort, RECOVERY * (1 - self.effort))
        agent.update("_effort", self.effort + ca.fmin(agent.dt, 1 / EASING) * change)
        blocked = (self.cause == Status.ERROR_TOO_LARGE.value) + (self.cause == Status.SATURATED.value)
        self.letting_go.begin_if(ca.logic_or(force > ca.if_else(self._lasting, PRESSING, 1), blocked))

    def ease_gains(self, slewing: SX) -> None:
        """A torque that slews comes late, and full gains would then swing the arm for good."""
        change = ca.if_else(slewing, SLEWING_FALL * (SLEWING_SHARE - self._eased), 1 - self._eased)
        self.agent.update("_eased", self._eased + ca.fmin(self.agent.dt, 1 / SLEWING_FALL) * change)

    @property
    def _lasting(self) -> SX:
        """The cause, if it stays until a reset."""
        return self.cause if self.relays else self.cause * (self.cause != Status.LEADER_SILENT.value)

    def declare(self, expected: SX, pausable: bool) -> None:
        agent, memory = self.agent, self.agent.trace.memory
        status, history = (
            ca.if_else(self.stopped, self.cause, self.settled),
            agent.memory("_history", [0.0] * 3),
        )
        stop = ca.if_else(history[0] == 0, self.stopped * ca.vertcat(status, agent.t), history[:2])
        shook = ca.if_else(history[2] == 0, (self._share < 1) * agent.t, history[2])
        agent.update("_history", ca.vertcat(stop, shook))
        agent.update("stop", self._lasting)
        agent.show("status", status)
        agent.trace.supervision = Supervision(
            stop=memory["stop"],
            status=status,
            expected=expected,
            reference=memory["reference"],
            of_input=tuple(memory[name] for name in OF_INPUT),
            rejoining=memory["_rejoining"],
            alarm=self.channel if self.relays else None,
            history=memory["_history"],
            pausable=pausable,
        )

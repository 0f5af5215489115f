"""When the arms start and stop. They agree on the times, so that each can work out the same motion alone."""

import casadi as ca
from casadi import SX

from followsuit.carrying.kinematics import joined, joining_time
from followsuit.engine.arithmetic import between, clip
from followsuit.engine.tape import stack
from followsuit.laws.agent import Agent
from followsuit.laws.edge import Edge
from followsuit.laws.relay import Reference

UNSET = -1e9
SIZE = 6
"""Of its part of the message."""
MISFIT, MISFIT_RATE = [0.005] * 3 + [0.01] * 3, 1.0
"""So much (m, rad) of the way to the path may be the arm's own error. It fades slowly, at this rate."""


class Timetable:
    """Each arm passes on the greatest that it knows of five numbers, which thus become the same for all:

        when an arm first heard the leader, and how long the way to the path should take
        minus the time at which braking begins, and how long that should take
        when an arm last missed a neighbour

    Its `level` is 1 once it hears the leader, and then 1 more than the least of the arms that it hears. So
    at a level above the graph's diameter, every arm is ready and has been counted. The start and the stop
    are set far enough ahead for all to hear of them.
    """

    def __init__(self, agent: Agent) -> None:
        self.agent, p = agent, agent.parameters
        self.known, self.level = agent.memory("_timetable", [UNSET] * 5), agent.memory("_level")
        self.ready = self.level > p["diameter"]
        self.message = stack(self.known, self.level)

    def hear(self, edge: Edge, alarm: SX, heard: SX) -> SX:
        """`heard` is its part of the edge's value. Gives whether a neighbour has stopped, or started afresh.

        An arm that has just started, or been reset, waits for one that is stopped.
        """
        counts = ca.logic_or(alarm == 0, self.level > 1)
        self._greatest = edge.max(ca.if_else(counts, stack(heard[:5], -heard[5], alarm), UNSET))
        self._complete = edge.sum(counts) >= self.agent.parameters["senders"]
        return ca.logic_or(self._greatest[6] > 0, self.ready * (self._greatest[0] > self.known[0]))

    @property
    def wary(self) -> SX:
        """Whether some arm's neighbour may have died, though that is not yet a fault."""
        return self.agent.t < self.known[4] + self.agent.parameters["notice"]

    @property
    def at_rest_for(self) -> SX:
        """Seconds since the braking ended. Negative until then."""
        return self.agent.t + self.known[2] - ca.fmax(self.known[3], 0)

    def halt_if(self, stopped: SX, braking: SX, at_once: SX) -> None:
        """`braking` is how long this arm would need. With `at_once`, the others brake as they hear."""
        agent, halt = self.agent, ca.fmax(self.known[2:4], self._greatest[2:4])
        own = stack(ca.if_else(at_once, agent.dt, -agent.parameters["notice"]) - agent.t, braking)
        has_a_say = stopped * (agent.memory("_halting") == 0) * (agent.t < -halt[0])
        self._halt = ca.if_else(has_a_say, ca.fmax(halt, own), halt)
        agent.update("_halting", stopped)

    def motion(self, leader: Reference, held: SX, stopped: SX, missing: SX) -> tuple[list[SX], SX]:
        """The object's pose with two derivatives, and the share of the path's speed that it has.

        `held` is where the object is now, and `missing` whether this arm misses a neighbour.
        """
        agent, p, known, halt = self.agent, self.agent.parameters, self.known, self._halt
        first = ca.logic_and(leader.heard, self.level == 0)
        own = stack(agent.t - leader.age, joining_time(leader.position - held, leader.velocity))
        begin = ca.fmax(ca.fmax(known[:2], self._greatest[:2]), ca.if_else(first, own, UNSET))
        level = leader.heard * ca.fmin(
            1 + self._complete * ca.fmin(-self._greatest[5], 1e6), p["diameter"] + 1
        )
        missed = ca.fmax(ca.fmax(known[4], self._greatest[4]), ca.if_else(missing, agent.t, UNSET))
        agent.update("_timetable", stack(ca.if_else(self.ready, known[:2], begin), halt, missed))
        agent.update("_level", ca.if_else(stopped, self.level, ca.fmax(self.level, level)))

        misfit = ca.if_else(
            first, clip(held - leader.position, SX(MISFIT)), agent.memory("_misfit", SX.zeros(6))
        )
        agent.update("_misfit", misfit * (1 - self.ready * (1 - stopped) * MISFIT_RATE * agent.dt))
        start = ca.if_else(self.ready, agent.memory("_start_pose", SX.zeros(6)), held - misfit)
        agent.update("_start_pose", start)
        path = [leader.position, leader.velocity, leader.acceleration]
        elapsed = self.ready * (agent.t - known[0] - p["starting notice"])
        pose, done = joined(start, path, elapsed, ca.fmax(known[1], agent.dt))
        return self._braked(stack(pose[0] + misfit, *pose[1:], done), -halt[0], ca.fmax(halt[1], agent.dt))

    def _braked(self, motion: SX, begins: SX, duration: SX) -> tuple[list[SX], SX]:
        """From `begins` on, the motion of that moment is carried forward by a clock that runs down."""
        agent = self.agent
        kept = agent.memory("_last_motion", SX.zeros(20))
        kept = ca.if_else(
            ca.logic_and(agent.t > begins, agent.memory("_moved")), kept, stack(motion, agent.t)
        )
        agent.update("_last_motion", kept)
        agent.update("_moved", 1)
        (p, v, a), done, stamp = ca.vertsplit(kept[:18], 6), kept[18], kept[19]
        u = between((agent.t - begins) / duration, 0, 1)
        ahead = ca.if_else(u > 0, begins + duration * u * (1 - u**2 * (1 - u / 2)) - stamp, 0)
        rate, change = 1 - u**2 * (3 - 2 * u), -6 * u * (1 - u) / duration
        speed = v + ahead * a
        return [p + ahead * (v + speed) / 2, rate * speed, rate**2 * a + change * speed], done * rate

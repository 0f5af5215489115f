"""The reference of an arm that carries an object with others."""

import casadi as ca
from casadi import SX

from followsuit.carrying.kinematics import CORRECTION, Kinematics, length
from followsuit.carrying.load import Moving, share
from followsuit.engine.arithmetic import clip, wrap
from followsuit.engine.tape import stack
from followsuit.laws.agent import Agent
from followsuit.laws.neural_smc import faults
from followsuit.laws.neural_smc.carrying import timetable, weighing
from followsuit.laws.neural_smc.carrying.sharing import Sharing
from followsuit.laws.neural_smc.carrying.timetable import Timetable
from followsuit.laws.neural_smc.governor import Governor
from followsuit.laws.neural_smc.signals import JointMotion, LoadTorques, duration, low_pass
from followsuit.laws.neural_smc.supervisor import Supervisor
from followsuit.laws.relay import Reference
from followsuit.laws.supervision import Status
from followsuit.plants.arm import Arm, require_arm
from followsuit.plants.plant import Plant
from followsuit.plants.tool import Tool

USUAL_TIME = 0.5
"""The time constant (s) of the usual load and torque."""
LOAD_BAND, TORQUE_BAND = 0.15, 0.1
"""How far the load and the torque may stray before the arm gives way, as shares of `max_squeeze`."""
LEVER, LEAST_LEVER = 0.2, 0.1
"""Metres, which turn the first band into a moment, and the second into a torque near the tool."""
LOAD_RATE, TORQUE_RATE = 5.0, 20.0
"""Times the rate of sharing. No link is in these loops, so they can be quicker."""
OFF_GRIP = 0.01
"""If the planned tool is this far (m) from its grip, or the pose jumps so far, that is a fault."""
SQUEEZING_TIME, DISTRUST_TIME = 0.03, 0.1
"""Seconds for which a squeeze must last to be a fault, and for the wrist sensor to be set aside."""
FARTHEST_SHIFT = 0.04
"""If sharing and giving way take the tool this far (m) from its plan, that is a fault too."""
FAINT = 7.0
"""A weight (N) so small that it says nothing of the wrist sensor's sign."""
PATIENCE, SUSPICIOUS = 3.0, 0.2
"""A neighbour is missed after so many messages, or after one if the squeeze has this share of its limit."""
DRAGGING, DRAGGING_PATIENCE = 0.4, 4.0
"""An arm is dragging if its load changes by this share of the limit while it misses so many messages."""
GIVING_WAY_TIME = 0.5
"""Seconds after a stop for which the arm still gives way to a silent one. Then it holds the object firmly."""
BRAKING, SHORTEST_BRAKING = 1.5, 0.25
"""The object's greatest deceleration at a stop (m/s²), and the least time (s) that a stop takes."""
SUDDEN = 0.35
"""The share of that time in which arms stop that drag a dead one."""


def giving_way(agent: Agent, J: SX, load: SX, beyond: SX, wary: SX, supervisor: Supervisor) -> SX:
    """What to add to κ Jᵀ d in `Sharing`. `beyond` is the torque beyond the model's.

    If another arm may have died with the object in its grip, this one goes where that one lets it.
    An arm that gave way for long would give way to gravity too. So it does not while it still finds its own
    weight, or once a dead neighbour would have stopped it.
    """
    p, age = agent.parameters, supervisor.age
    needless = duration(agent, "_wary_for", wary) > p["timeout"] + p["notice"]
    wary = wary * (age > USUAL_TIME) * ca.logic_or(supervisor.stopped, 1 - needless)
    forgetting = (1 - wary) / ca.fmin(age / 3 + agent.dt, USUAL_TIME)
    change = p["portion"] * (load - low_pass(agent, "_usual_load", load, forgetting))
    excess = [
        part * ca.fmax(1 - LOAD_BAND * p["max_squeeze"] * lever / (ca.norm_2(part) + 1e-9), 0)
        for part, lever in zip(ca.vertsplit(change, 3), (1, LEVER), strict=True)
    ]
    extra = beyond - low_pass(agent, "_usual_beyond", beyond, forgetting)
    band = TORQUE_BAND * p["max_squeeze"] * ca.sqrt(ca.sum1(J[:3, :] ** 2).T + LEAST_LEVER**2)
    push = LOAD_RATE * (J.T @ stack(*excess)[: J.shape[0]]) + TORQUE_RATE * (extra - clip(extra, band))
    return wary * p["sharing rate"] * push


def holds(plant: Plant) -> bool:
    return isinstance(plant, Arm) and plant.holding


class Carrier(Governor):
    """The reference is a plan, which follows the object by inverse kinematics, plus a shift for sharing.

    Feedforward follows the plan alone. Cancelling friction along the shift would make the arms hunt.
    """

    def __init__(self, agent: Agent, supervisor: Supervisor) -> None:
        p, known = agent.parameters, agent.plant_parameters
        self.arm, q = require_arm(agent.plant), agent.x[: len(agent.plant.inputs)]
        self.tool = Tool(self.arm, q, known)
        self._at_rest = -self.tool.J.T @ self.tool.weight()
        twist = p["compliance"] * (p["mass_scale"] * self.arm.gravity_torque(q, known) + self._at_rest)
        super().__init__(agent, supervisor, twist)
        self.plan, self.timetable, self.sharing = (
            agent.memory("_plan", q - twist),
            Timetable(agent),
            Sharing(agent),
        )
        self.kinematics = Kinematics(self.arm, self.plan, known)
        self.weighing = weighing.Weighing(agent) if agent.trace.wrench.numel() else None
        self._distrust = agent.memory("_distrust")
        self.wrench = SX.zeros(6)
        """What it should put on the object."""

    def carry(self, leader: Reference, v: SX, e: SX) -> JointMotion:
        """`v` is the arm's velocity, and `e` its error."""
        agent, supervisor, own = self.agent, self.supervisor, self.kinematics
        known = agent.plant_parameters
        edge = agent.hear(stack(supervisor.alarm, self.timetable.message, self.sharing.load))
        supervisor.channel = agent.trace.channels[-1].name
        alarm, times, load = ca.vertsplit(edge.value, [0, 1, 1 + timetable.SIZE, edge.value.numel()])
        alarmed = self.timetable.hear(edge, alarm, times)

        squeeze = self.sharing.hear(edge, load) / agent.parameters["max_squeeze"]
        missing = agent.silence[1] > agent.parameters["period"] * ca.if_else(
            squeeze > SUSPICIOUS, 1, PATIENCE
        )
        supervisor.stop_for(faults.of_motion(agent, e, v, supervisor.age, supervisor.settled))
        supervisor.stop_for(faults.of_network(agent, leader, alarmed))
        dragging = self._dragging()
        supervisor.stop_for([(Status.NEIGHBOUR_SILENT, dragging)])
        jumps = self._jumps(leader)
        off_grip = ca.logic_or(agent.memory("_cannot_follow"), jumps)
        supervisor.stop_for(
            [(Status.SQUEEZED, self._squeezes(squeeze, missing)), (Status.OUT_OF_REACH, off_grip)]
        )

        near = ca.if_else(leader.heard, leader.position, stack(SX.zeros(3), known["object angles"]))
        self.timetable.halt_if(supervisor.stopped, self._braking_time(dragging), ca.logic_or(dragging, jumps))
        pose, pace = self.timetable.motion(leader, own.tool.held(near), supervisor.stopped, missing)
        body = Moving.of(*pose)
        grip = body.at(known["grip"])
        miss = length(own.error(grip.position, grip.rotation))
        agent.update("_cannot_follow", ca.fmax(miss / OFF_GRIP, own.room_needed(grip)) > 1)
        supervisor.follow_progress(pace >= 1, e, 0 * e)
        self.wrench = share(body, self.tool.gravity, known)
        weighed = self.weighing.torque if self.weighing else 0
        self.load = LoadTorques(self.tool.J.T @ self.wrench + weighed, self._at_rest)
        return self.within_limits(own.acceleration(self.velocity, grip, pace))

    def _squeezes(self, squeeze: SX, missing: SX) -> SX:
        """It also sets aside a sensor that is lost or has the wrong sign, which would make things worse."""
        agent, supervisor = self.agent, self.supervisor
        squeezed = duration(agent, "_squeezed", squeeze > 1)
        wrong = (length(self.kinematics.tool.J @ self.sharing.shift) > FARTHEST_SHIFT) * (1 - missing)
        if self.weighing:
            weight, felt = self.tool.weight()[:3], self.tool.rotation @ agent.trace.wrench[:3]
            lifts = (supervisor.age < weighing.ENDS) * (
                ca.dot(felt, weight) < -ca.sumsqr(weight) / 2 - FAINT**2
            )
            wrong = ca.logic_or(wrong, duration(agent, "_reversed", lifts) > SQUEEZING_TIME)
        lost = supervisor.latched == Status.BAD_MEASUREMENT.value
        agent.update("_distrust", self._distrust + wrong + lost + (squeezed > DISTRUST_TIME) > 0)
        return ca.logic_or(wrong, squeezed > SQUEEZING_TIME)

    def _dragging(self) -> SX:
        """Whether a neighbour has died and its arm holds back. That cannot wait for the timeout."""
        agent, p, load = self.agent, self.agent.parameters, self.sharing.load[:3]
        before = ca.if_else(agent.silence[1] > 0, agent.memory("_load_when_heard", SX.zeros(3)), load)
        agent.update("_load_when_heard", before)
        strained = ca.norm_2(load - before) * (1 - p["portion"]) > DRAGGING * p["max_squeeze"]
        return self.supervisor.settled * strained * (agent.silence[1] > DRAGGING_PATIENCE * p["period"])

    def _jumps(self, leader: Reference) -> SX:
        """Whether the pose or its rate has jumped, as a faulty planner's may. The arms do not go after it."""
        agent, now = self.agent, stack(leader.position, leader.velocity, leader.age)
        last = agent.memory("_last_pose", SX.zeros(13))
        agent.update("_last_pose", now)
        step, change = ca.vertsplit((now - last)[:12], 6)
        gap = length(wrap(step - agent.dt * leader.velocity, (3, 4, 5))) + length(change) / CORRECTION
        # An old sample knew nothing of the acceleration since.
        return self.timetable.ready * (gap > OFF_GRIP + BRAKING * last[12] * (last[12] / 2 + 1 / CORRECTION))

    def _braking_time(self, sudden: SX) -> SX:
        """At its peak, the deceleration is 1.5 times the speed over this."""
        speed, p = length(self.kinematics.tool.J @ self.velocity), self.agent.parameters
        for_joints = 2 * ca.mmax(ca.fabs(self.velocity) / p["acceleration_limit"])
        for_object = ca.fmax(SHORTEST_BRAKING, 1.5 * speed / BRAKING) * ca.if_else(sudden, SUDDEN, 1)
        return ca.fmax(for_object, 1.5 * for_joints)

    def advance(self, e: SX) -> tuple[SX, SX]:
        """While the arm lets go, its shift takes it to where it is."""
        agent, letting_go, (position, velocity) = self.agent, self.supervisor.letting_go, self._next
        plan = self.plan + position - self.position
        J, wary = self.tool.J[: self.kinematics.rows, :], self.timetable.wary
        self.sharing.measure(self.tool, J, self.wrench, self.beyond, trusted=1 - self._distrust)
        if self.weighing:
            moved = self.arm.inertial_torque(self.plan, self.position + e - self.plan, agent.plant_parameters)
            pressed = self.tool.J.T @ (agent.parameters["portion"] * self.sharing.load)
            self.weighing.advance(moved, self.beyond - pressed, self.supervisor.age)
        push = giving_way(agent, J, self.sharing.load, self.beyond, wary, self.supervisor)
        # A dead arm holds the object back by no more than the plan has moved. Beyond that, it is falling.
        travel = wary * (agent.memory("_travel") + agent.dt * length(J @ self.velocity))
        agent.update("_travel", travel)
        falling = length(J @ self.sharing.shift) > travel + FARTHEST_SHIFT / 2
        locked = wary * ca.logic_or(falling, self.timetable.at_rest_for > GIVING_WAY_TIME)
        shift = self.sharing.advance(J, push, locked)
        jump = letting_go.now * (letting_go.yielded(self.position + e) - self.position)
        agent.update("_plan", plan)
        agent.update("shift", shift + jump)
        agent.update("reference", plan + shift + jump)
        agent.update("_reference_velocity", velocity)
        return jump, 0 * jump

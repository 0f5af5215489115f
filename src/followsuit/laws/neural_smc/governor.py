"""The reference governor: a motion that the arm can make, which joins the target and then is the target."""

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import between, clip, reciprocal
from followsuit.laws.agent import Agent
from followsuit.laws.neural_smc.signals import JointMotion, LoadTorques
from followsuit.laws.neural_smc.supervisor import Supervisor

STOPPING = 0.9


class Governor:
    """The reference r starts at the arm's own state. With the target (p, v, a) and d = r - p,

        r'' = a + clip(2ω (v - r' - sign(d) min(√(A|d| + A²/ω²) - A/ω, V)), ±A)

    where A and V are the acceleration and speed allowed for catching up. r'' is then cut so that r keeps
    within the arm's limits on position, velocity and acceleration.
    """

    def __init__(self, agent: Agent, supervisor: Supervisor, first_twist: SX | float = 0.0) -> None:
        self.agent, self.supervisor = agent, supervisor
        q, v = ca.vertsplit(agent.x, len(agent.plant.inputs))
        self.first_twist = first_twist + SX.zeros(q.shape)
        """How far the motors are taken to be ahead of the links at the start."""
        self.position = agent.memory("reference", q - first_twist)
        self.velocity = agent.memory("_reference_velocity", clip(v, agent.parameters["velocity_limit"]))
        self._next, self.load = (self.position, self.velocity), LoadTorques()
        self.beyond = SX.zeros(q.shape)
        """The torque beyond the model's, once the law has found it."""

    def follow(self, target: JointMotion, stopping: SX, v: SX) -> JointMotion:
        """The reference at this tick. While `stopping`, it brakes with nearly all of A instead of half.

        While a starting arm saturates, it slows to the arm's speed `v`, or the arm would later race after it.
        """
        p, h = self.agent.parameters, SX(self.agent.dt)
        w, A = p["bandwidth"], p["catch_up_acceleration"]
        d = self.position - target.position
        speed = approach_speed(ca.fabs(d), ca.if_else(stopping, STOPPING, 0.5) * A, w / 2)
        most = ca.if_else(stopping, p["catch_up_speed"], self.supervisor.catch_up_speed)
        closing = ca.sign(d) * ca.fmin(speed, most)
        wanted = target.acceleration + clip(
            ca.fmin(2 * w, 1 / h) * (target.velocity - self.velocity - closing), A
        )
        waiting = clip(w / 2 * (self._onward(v) - self.velocity), A)
        effort = ca.if_else(ca.logic_or(stopping, wanted * self.velocity < 0), 1, self.supervisor.effort)
        return self.within_limits(effort * wanted + (1 - effort) * waiting)

    def _onward(self, v: SX) -> SX:
        """As much of `v` as lies between rest and the reference's velocity."""
        return between(v, ca.fmin(self.velocity, 0), ca.fmax(self.velocity, 0))

    def within_limits(self, wanted: SX) -> JointMotion:
        """The reference at this tick, with as much of the wanted acceleration as the limits allow."""
        p, h = self.agent.parameters, SX(self.agent.dt)
        w = p["bandwidth"]
        ahead = self.position + h * self.velocity
        backward, forward = (
            ca.fmin(approach_speed(ca.fmax(room, 0), p["end_stop_braking"], 2 * w), p["velocity_limit"])
            for room in (ahead - p["lower"], p["upper"] - ahead)
        )
        allowed = between(self.velocity + h * wanted, -backward, forward)
        acceleration = clip((allowed - self.velocity) * reciprocal(h), p["acceleration_limit"])
        self._next = ahead + h * h / 2 * acceleration, self.velocity + h * acceleration
        return JointMotion(self.position, self.velocity, acceleration)

    def hold(self, holding: SX, q: SX, v: SX) -> JointMotion:
        """The place where the arm comes to rest, fixed as `holding` begins.

        It is measured from the arm and not from its reference, so a blocked arm stays where it is.
        """
        agent, p = self.agent, self.agent.parameters
        onward = self._onward(v)
        braking = onward * (
            ca.fabs(onward) / (2 * STOPPING * p["catch_up_acceleration"]) + 2 / p["bandwidth"]
        )
        place = ca.if_else(agent.memory("_holding"), agent.memory("_hold", q), q + braking)
        place = ca.if_else(self.supervisor.letting_go.now, self.position, place)
        agent.update("_holding", holding)
        agent.update("_hold", place)
        return JointMotion.at_rest(place)

    def advance(self, e: SX) -> tuple[SX, SX]:
        """Moves on a tick. While the arm lets go, the reference is at rest and goes where the arm does.

        Gives how far that makes it jump, and how much speed it loses.
        """
        letting_go, (position, velocity) = self.supervisor.letting_go, self._next
        yielded = letting_go.yielded(self.position + e)
        self.agent.update("reference", ca.if_else(letting_go.now, yielded, position))
        self.agent.update("_reference_velocity", ca.if_else(letting_go.now, 0, velocity))
        return letting_go.now * (yielded - self.position), letting_go.now * velocity


def approach_speed(distance: SX, braking: SX, rate: SX) -> SX:
    """A speed from which less than `braking` stops within `distance`. Close in, it is `rate` * `distance`."""
    easing = braking * reciprocal(rate)
    return ca.sqrt(easing**2 + 2 * braking * distance) - easing

"""The reference governor: a motion that the arm can make, which joins the target and then is the target."""

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import between, clip, reciprocal
from followsuit.laws.agent import Agent
from followsuit.laws.neural_smc.signals import Motion

STOPPING = 0.9


class Governor:
    """The reference r starts at the arm's own state. With the target (p, v, a) and d = r - p,

        r'' = a + clip(2ω (v - r' - sign(d) min(√(A|d| + A²/ω²) - A/ω, V)), ±A)

    where A and V are the acceleration and speed allowed for catching up. r'' is then cut so that r keeps
    within the arm's limits on position, velocity and acceleration.
    """

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        q, v = ca.vertsplit(agent.x, len(agent.plant.outputs))
        self.position = agent.memory("reference", q)
        self.velocity = agent.memory("_reference_velocity", clip(v, agent.parameters["velocity_limit"]))

    def follow(self, target: Motion, stopping: SX) -> Motion:
        """The reference at this tick. While `stopping`, it brakes with nearly all of A instead of half."""
        p, h = self.agent.parameters, SX(self.agent.dt)
        w, A = p["bandwidth"], p["catch_up_acceleration"]
        d = self.position - target.position
        speed = approach_speed(ca.fabs(d), ca.if_else(stopping, STOPPING, 0.5) * A, w / 2)
        closing = ca.sign(d) * ca.fmin(speed, p["catch_up_speed"])
        wanted = target.acceleration + clip(2 * w * (target.velocity - self.velocity - closing), A)

        ahead = self.position + h * self.velocity
        backward, forward = (
            ca.fmin(approach_speed(ca.fmax(room, 0), p["end_stop_braking"], 2 * w), p["velocity_limit"])
            for room in (ahead - p["lower"], p["upper"] - ahead)
        )
        allowed = between(self.velocity + h * wanted, -backward, forward)
        acceleration = clip((allowed - self.velocity) * reciprocal(h), p["acceleration_limit"])
        self.agent.update("reference", ahead + h * h / 2 * acceleration)
        self.agent.update("_reference_velocity", self.velocity + h * acceleration)
        return Motion(self.position, self.velocity, acceleration)

    def stopping_distance(self, velocity: SX) -> SX:
        """The distance at which `follow`, while stopping, asks for this velocity."""
        p = self.agent.parameters
        return velocity * (
            ca.fabs(velocity) / (2 * STOPPING * p["catch_up_acceleration"]) + 2 / p["bandwidth"]
        )


def approach_speed(distance: SX, braking: SX, rate: SX) -> SX:
    """A speed from which less than `braking` stops within `distance`. Close in, it is `rate` * `distance`."""
    easing = braking * reciprocal(rate)
    return ca.sqrt(easing**2 + 2 * braking * distance) - easing

"""The reference governor: a motion that the arm can make, which joins the target and then is the target."""

import casadi as ca
from casadi import SX

from followsuit.laws.agent import Agent
from followsuit.laws.neural_smc.signals import Motion, clip


class Governor:
    """The reference r starts at the arm's own state. With the target (p, v, a) and d = r - p,

        r'' = a + clip(2ω (v - r' - sign(d) min(ω|d|/2, √(A|d|), V)), ±A)

    where A and V are the acceleration and speed allowed for catching up. r'' is then cut so that r keeps
    within the arm's limits on position, velocity and acceleration.
    """

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        q, v = ca.vertsplit(agent.x, agent.plant.tracked)
        self.position = agent.memory("reference", q)
        self.velocity = agent.memory("_reference_velocity", clip(v, agent.parameters["velocity_limit"]))

    def follow(self, target: Motion, braking: SX) -> Motion:
        """The reference at this tick. `braking` doubles A, so that the arm slows at the single A."""
        p, h = self.agent.parameters, SX(self.agent.dt)
        w, A = p["bandwidth"], (1 + braking) * p["catch_up_acceleration"]
        d = self.position - target.position
        closing = clip(w / 2 * d, ca.fmin(ca.sqrt(A * ca.fabs(d)), p["catch_up_speed"]))
        wanted = target.acceleration + clip(2 * w * (target.velocity - self.velocity - closing), A)

        ahead = self.position + h * self.velocity
        slowest, fastest = -self._top_speed(ahead - p["lower"]), self._top_speed(p["upper"] - ahead)
        allowed = ca.fmin(ca.fmax(wanted, (slowest - self.velocity) / h), (fastest - self.velocity) / h)
        acceleration = clip(allowed, p["acceleration_limit"])
        self.agent.update("reference", ahead + h * h / 2 * acceleration)
        self.agent.update("_reference_velocity", self.velocity + h * acceleration)
        return Motion(self.position, self.velocity, acceleration)

    def stopping_distance(self, velocity: SX) -> SX:
        return velocity * ca.fabs(velocity) / (2 * self.agent.parameters["catch_up_acceleration"])

    def _top_speed(self, room: SX) -> SX:
        """The speed from which a joint can stop within `room`, easing in at the end."""
        p = self.agent.parameters
        easing = p["end_stop_braking"] / (2 * p["bandwidth"])
        speed = ca.sqrt(easing**2 + 2 * p["end_stop_braking"] * ca.fmax(room, 0)) - easing
        return ca.fmin(speed, p["velocity_limit"])

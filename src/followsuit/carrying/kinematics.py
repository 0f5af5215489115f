"""Differential inverse kinematics: the joints' motion that keeps a tool on a moving grip."""

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.carrying.load import Moving
from followsuit.engine.arithmetic import between, clip
from followsuit.engine.points import Points
from followsuit.engine.tape import column
from followsuit.parameters import Array, Parameters
from followsuit.plants.arm import Arm
from followsuit.plants.plant import Symbols
from followsuit.plants.rigid.posture import solve_definite
from followsuit.plants.rigid.rotations import turn_to
from followsuit.plants.tool import Tool

CORRECTION = 30.0
"""The double pole (rad/s) with which a tool's error from its grip decays."""
DAMPING = 1e-6
"""Of the least squares, so that a singular arm's motion stays finite."""
SPARE_RATE, SPARE_SPEED = 6.0, 0.5
"""How quickly (1/s) the spare joints take up their speed away from the limits, and its most (rad/s)."""
JOINING_SPEED, JOINING_ACCELERATION, SHORTEST_JOINING = 0.15, 0.8, 0.3
"""For the way from where the object is to its path: m/s, m/s² and s. A radian counts as `TURN_LENGTH`."""
TURN_LENGTH = 0.3


def freedoms(arm: Arm) -> tuple[bool, Array]:
    """Whether the arm can turn its tool, in the ways that it turns at all, without moving it.

    Also the projector (6, 6) on the part of a pose that it can follow. Without that freedom, it is the
    position alone, and its grip is a ball joint.
    """
    q, n = SX.sym("q", len(arm.joints)), len(arm.joints)
    poses = np.random.default_rng(0).uniform(-1, 1, (n, 6))
    J = Points([q], column(Tool(arm, q, arm.constants()).J))(6, poses).T.reshape(-1, 6, n)
    whole, moving, turning = (np.linalg.matrix_rank(part, 1e-7).max() for part in (J, J[:, :3], J[:, 3:]))
    welded, projector = bool(whole == moving + turning), np.zeros((6, 6))
    for rows in (slice(0, 3), slice(3, 6))[: 1 + welded]:
        directions = np.hstack(list(J[:, rows]))
        projector[rows, rows] = directions @ np.linalg.pinv(directions, 1e-7)
    return welded, projector.round(12) + 0.0


def joint_numbers(arm: Arm) -> Parameters:
    """What `Kinematics` needs to know of the arm's limits."""
    limits = arm.limits
    limited, speeds = np.isfinite(limits.upper - limits.lower), np.minimum(limits.velocity, 10.0)
    lower, upper = np.where(limited, limits.lower, -1), np.where(limited, limits.upper, 1)
    return {
        "joint middle": (lower + upper) / 2,
        "joint nearness": limited * 2 / (upper - lower),
        "joint quickness": (speeds / speeds.max()) ** 2,
    }


class Kinematics:
    """An arm at the angles q, which are symbols. With J⁺ a weighted and damped inverse of its Jacobian,

        q'' = z + J⁺ (A + 2c (V - J q') + c² error - J' q' - J z)

    V and A are the grip's velocity and acceleration, and c is `CORRECTION`. z steers the spare joints away
    from their limits. A joint has less weight in J⁺ the slower it is, and the nearer it is to a limit.
    """

    def __init__(self, arm: Arm, q: SX, p: Symbols) -> None:
        self.q, self.p, self.tool, self.rows = q, p, Tool(arm, q, p), 6 if arm.welded else 3
        self.J = self.tool.J[: self.rows, :]
        nearness = clip((q - p["joint middle"]) * p["joint nearness"], 1)
        square = nearness**2
        self.weights = p["joint quickness"] * (1.01 - square**4)
        self.away = -clip(0.3 * nearness * square / (1.02 - square), SPARE_SPEED)

    def error(self, position: SX, R: SX) -> SX:
        """From the tool to this frame, as far as the arm can follow it."""
        whole = ca.vertcat(position - self.tool.position, turn_to(R, self.tool.rotation))
        return (self.p["grip freedoms"] @ whole)[: self.rows]

    def solve(self, motion: SX, damping: SX | float = DAMPING) -> SX:
        """J⁺ times a motion of the tool."""
        weighed = ca.diag(self.weights) @ self.J.T
        return weighed @ solve_definite(self.J @ weighed + damping * SX.eye(self.rows), motion)

    def acceleration(self, v: SX, grip: Moving, spare: SX | float) -> SX:
        """q'' at the velocity v, which is symbols too. `spare` scales the speed of the spare joints."""
        z, c = SPARE_RATE * (spare * self.away - v), CORRECTION
        wanted = (self.p["grip freedoms"] @ (grip.acceleration + 2 * c * grip.velocity))[: self.rows]
        wanted += c**2 * self.error(grip.position, grip.rotation) - ca.jtimes(self.J @ v, self.q, v)
        return z + self.solve(wanted - self.J @ (z + 2 * c * v))

    def room_needed(self, grip: Moving) -> SX:
        """The share of its room that the arm would use up in `News.foresight`, if the grip moved on so.

        The room is det(J W Jᵀ), which falls in proportion to the distance from full stretch or a limit.
        """
        time = self.p["object foresight"]
        way = self.p["grip freedoms"] @ (time * (grip.velocity + time / 2 * grip.acceleration))
        pivots = ca.ldl(self.J @ ca.diag(self.weights) @ self.J.T + DAMPING * SX.eye(self.rows), False)[0]
        return -ca.sum1(ca.jtimes(pivots, self.q, self.solve(way[: self.rows])) / pivots)


def length(motion: SX) -> SX:
    """Of three linear rows and any angular ones."""
    return ca.norm_2(ca.vertcat(motion[:3], TURN_LENGTH * motion[3:, 0]))


def joining_time(gap: SX, rates: SX) -> SX:
    """Seconds in which an object at rest can gently join a path that is `gap` away, and has these rates."""
    distance, speed = length(gap), length(rates)
    for_gap = ca.fmax(1.9 * distance / JOINING_SPEED, ca.sqrt(5.8 * distance / JOINING_ACCELERATION))
    return ca.fmax(SHORTEST_JOINING, for_gap + 5 * speed / JOINING_ACCELERATION)


def joined(start: SX, path: list[SX], elapsed: SX, duration: SX) -> tuple[list[SX], SX]:
    """A pose and two derivatives that leave `start` at rest, and are those of `path` after `duration`.

    Also how far that has come, from 0 to 1.
    """
    s, gap = between(elapsed / duration, 0, 1), path[0] - start
    done = s**3 * (10 - s * (15 - 6 * s))
    rate, curve = 30 * (s * (1 - s)) ** 2 / duration, 60 * s * (1 - s) * (1 - 2 * s) / duration**2
    acceleration = done * path[2] + 2 * rate * path[1] + curve * gap
    return [start + done * gap, done * path[1] + rate * gap, acceleration], done

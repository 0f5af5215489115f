"""Walks one arm along the object's path, as its controller would, and finds where it cannot follow."""

from typing import NamedTuple

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.carrying.kinematics import Kinematics, joined, joining_time
from followsuit.carrying.load import Moving, share
from followsuit.carrying.reaching import Reaching
from followsuit.engine.arithmetic import clip
from followsuit.engine.points import Points
from followsuit.engine.tape import stack
from followsuit.parameters import Array
from followsuit.plants.arm import Arm
from followsuit.plants.drive import friction

STEP = 0.01
"""Seconds."""
OFF_PATH = 0.003
"""A tool this far from its grip (m, or rad) has left the path."""
SINGULAR = 0.01
"""An arm is singular where some motion of its tool needs a hundred times that of its joints."""
MOST_ROOM = 0.9
"""The share of its room that an arm may need. The law stops at 1."""
_CHUNK, _FASTEST, _LOOK_AHEAD = 250, 50.0, 300


class PathProblem(NamedTuple):
    """`cause` follows the words "arm 2"."""

    time: float
    cause: str
    fix: str


class Walk(NamedTuple):
    """`angles` (joint, time) and the object's `poses` (6, time) are `STEP` apart, and end at any problem."""

    angles: Array
    poses: Array
    problem: PathProblem | None


class Walker:
    """`arm` is one agent's model. `path` (3, 6, time) has the object's pose and two derivatives."""

    def __init__(self, arm: Arm, path: Array) -> None:
        self.arm, self.path, self.reaching = arm, path, Reaching(arm)
        n, p = len(arm.joints), arm.constants()
        q, v, given, start = SX.sym("q", n), SX.sym("v", n), SX.sym("path", 19), SX.sym("start", 7)
        own, leader = Kinematics(arm, q, p), ca.vertsplit(given[:18], 6)
        held = own.tool.held(leader[0])
        self._start = Points([q, given], stack(held, joining_time(leader[0] - held, leader[1])))
        pose, done = joined(start[:6], leader, given[18], start[6])
        body = Moving.of(*pose)
        grip = body.at(p["grip"])
        a = own.acceleration(v, grip, done)
        torque = arm.inverse_dynamics(q, v, v, a, p) + friction(v, p)
        torque += own.tool.J.T @ share(body, own.tool.gravity, p)
        miss = ca.norm_inf(own.error(grip.position, grip.rotation))
        following = stack(q + STEP * v + STEP**2 / 2 * a, clip(v + STEP * a, _FASTEST))
        found = [following, ca.densify(stack(q, v, a, torque, pose[0], miss, own.room_needed(grip)))]
        self._steps = ca.Function("step", [stack(q, v), stack(given, start)], found, {"cse": True}).mapaccum(
            _CHUNK
        )

    def walk(self, angles: Array) -> Walk:
        """From rest at these angles."""
        n, count = len(angles), self.path.shape[2]
        given = np.vstack([self.path.reshape(18, -1), STEP * np.arange(count)])
        given = np.vstack([given, np.repeat(self._start(1, angles[:, None], given[:, :1]), count, axis=1)])
        given = np.pad(given, ((0, 0), (0, -count % _CHUNK)), "edge").T.copy()
        states, rows = np.tile(np.append(angles, 0 * angles), (_CHUNK, 1)), np.zeros((len(given), 4 * n + 8))
        buffer, run = self._steps.buffer()
        for first in range(0, count, _CHUNK):
            state = states[-1].copy()
            for place, (argument, result) in enumerate([(state, states), (given[first:], rows[first:])]):
                buffer.set_arg(place, argument.data)
                buffer.set_res(place, result.data)
            run()
        q, v, a, torque, poses, (miss, room) = np.split(rows[:count].T, [n, 2 * n, 3 * n, 4 * n, 4 * n + 6])
        end, problem = self._first_problem(q, v, a, torque, miss)
        if not problem and room.max() > MOST_ROOM:
            end = int((room > MOST_ROOM).argmax())
            problem = self._cramped(q[:, end], v[:, end], STEP * end)
        return Walk(q[:, : end + 1], poses[:, : end + 1], problem)

    def _first_problem(
        self, q: Array, v: Array, a: Array, torque: Array, miss: Array
    ) -> tuple[int, PathProblem | None]:
        arm, limits, count = self.arm, self.arm.limits, len(miss)
        faults = {
            "position": ~((q >= limits.lower[:, None]) & (q <= limits.upper[:, None])),
            "velocity": np.abs(v) > np.minimum(limits.velocity, 0.9 * _FASTEST)[:, None],
            "acceleration": np.abs(a) > limits.acceleration[:, None],
            "torque": np.abs(torque) > arm.torque_limit[:, None],
        }
        faulty = np.vstack([*faults.values(), ~(miss <= OFF_PATH)]).any(axis=0)
        end = int(np.append(faulty, True).argmax())
        ease, busiest = self.reaching.ease(q[:, : max(end, 1)])
        if not faulty.any() and ease.min() >= SINGULAR:
            return count - 1, None
        end = min(end, int(np.append(ease < SINGULAR, True).argmax()))
        last = min(end, len(ease) - 1)
        joint = repr(arm.joints[busiest[last]])

        # Joints race as an arm nears the end of its reach, so look for that first.
        later = np.arange(end, min(end + _LOOK_AHEAD, count), 2)
        guess = np.repeat(q[:, [max(last - 20, 0)]], len(later), axis=1)
        short = self.reaching.solved(guess, self.path[0][:, later], limited=False)[1] > 1e-4
        if short.any():
            cause = f"finds its grip out of reach, with the joint {joint} at full stretch"
            return end, PathProblem(
                STEP * later[short.argmax()], cause, "Keep the path nearer, or move the base."
            )
        if ease[last] < SINGULAR or (ease[last] < 5 * SINGULAR and not faults["position"][:, end].any()):
            cause = f"is singular: the joint {joint} would have to race for the tool to follow"
            return end, PathProblem(STEP * end, cause, "Change the path, the grip, or the arm's start.")
        for (kind, beyond), values in zip(faults.items(), (q, v, a, torque), strict=True):
            if beyond[:, end].any() and (kind == "position" or miss[end] <= OFF_PATH):
                worst = int(beyond[:, end].argmax())
                return end, self._beyond(kind, worst, values[worst, end], STEP * end)
        cause = f"finds the path too fast for the joint {arm.joints[np.abs(a[:, end]).argmax()]!r}: it jumps"
        return end, PathProblem(STEP * end, cause, "Make the pose and its velocity continuous.")

    def _cramped(self, q: Array, v: Array, time: float) -> PathProblem:
        ahead = q + self.arm.value("object foresight") * v
        nearness = (ahead - self.arm.value("joint middle")) * self.arm.value("joint nearness")
        joint, end = self.reaching.ease(q[:, None])[1][0], "a singular pose"
        if np.abs(nearness).max() > MOST_ROOM:
            joint, end = np.abs(nearness).argmax(), "its limit"
        cause = f"nears {end} too fast with the joint {self.arm.joints[joint]!r}, and could not stop in time"
        return PathProblem(time, cause, "Slow the path there, or keep it farther away.")

    def _beyond(self, kind: str, joint: int, value: float, time: float) -> PathProblem:
        arm, name = self.arm, repr(self.arm.joints[joint])
        if kind == "position":
            ends = f"{arm.limits.lower[joint]:.4g} to {arm.limits.upper[joint]:.4g}"
            cause = f"finds its grip out of reach: the joint {name} would leave its travel of {ends}"
            return PathProblem(time, cause, "Change the path, the grip, or the arm's base or start.")
        most = arm.torque_limit[joint] if kind == "torque" else getattr(arm.limits, kind)[joint]
        need = f"the joint {name} would need the {kind} {abs(value):.4g}, and its limit is {most:.4g}"
        if kind == "torque":
            fix = "Lighten the object, slow the path, bring it nearer, or set object.shares."
            return PathProblem(time, f"finds the load too heavy: {need}", fix)
        return PathProblem(time, f"finds the path too fast: {need}", "Slow the path.")

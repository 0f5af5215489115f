"""The angles at which an arm's tool is at its grip, for an object that stands still."""

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.carrying.clearance import body_frames
from followsuit.carrying.kinematics import Kinematics
from followsuit.carrying.load import Moving
from followsuit.engine.points import Points
from followsuit.engine.tape import column, stack
from followsuit.parameters import Array
from followsuit.plants.arm import Arm

_GUESSES, _ITERATIONS, _LONGEST_STEP = 64, 60, 0.4
_ALIKE = 0.5
"""Radians. Postures that are this close count as one."""


class Reaching:
    """Newton's method with damped least squares, from many guesses at once."""

    def __init__(self, arm: Arm) -> None:
        self.arm, p = arm, arm.constants()
        q, pose, spare = SX.sym("q", len(arm.joints)), SX.sym("pose", 6), SX.sym("spare")
        own, grip = Kinematics(arm, q, p), Moving.of(pose, SX.zeros(6), SX.zeros(6)).at(p["grip"])
        error, away = own.error(grip.position, grip.rotation), spare * own.away
        step = away + own.solve(error - own.J @ away, 1e-9 + 0.01 * ca.sumsqr(error))
        step /= ca.fmax(1, ca.norm_inf(step) / _LONGEST_STEP)
        self._step = Points([q, pose, spare], stack(q + step, ca.norm_inf(error)))
        self.length = float(np.linalg.norm([*arm.value("origins"), arm.value("tool")], axis=1).sum()) or 1.0
        self._jacobian = Points([q], column(ca.vertcat(own.J[:3, :] / self.length, own.J[3:, :])))
        self._rank = round(np.trace(arm.value("grip freedoms")))

    def solved(self, q: Array, poses: Array, limited: bool = True, spare: float = 0.0) -> tuple[Array, Array]:
        """Angles (joint, guess) near q for the object's poses (6, guess), and how far each misses."""
        lower, upper = self.arm.limits.lower[:, None], self.arm.limits.upper[:, None]
        for iteration in range(_ITERATIONS):
            found = self._step(q.shape[1], q, poses, spare * (iteration < 0.7 * _ITERATIONS))
            q = found[:-1].clip(lower, upper) if limited else found[:-1]
        return q, np.nan_to_num(found[-1], nan=np.inf)

    def ease(self, q: Array) -> tuple[Array, Array]:
        """For angles (joint, time): the Jacobian's least singular value, and the joint that it moves most."""
        J = self._jacobian(q.shape[1], np.nan_to_num(q)).T.reshape(q.shape[1], -1, len(q))
        _, first, places = np.unique(
            np.cumsum(np.abs(np.diff(q, prepend=0)).max(axis=0)) // 0.005, True, True
        )
        _, sizes, motions = np.linalg.svd(J[first])
        return sizes[places, self._rank - 1], np.abs(motions[places, self._rank - 1]).argmax(axis=1)

    def postures(self, pose: Array, up: Array) -> tuple[list[Array], Array, float]:
        """The ways to hold the object at this pose: first those that are high, deft and far from limits.

        Also the angles that come nearest to it, and how far those miss.
        """
        arm, (middle, half) = self.arm, self.arm.limits.travel
        guesses = middle + half * np.random.default_rng(0).uniform(-0.8, 0.8, (_GUESSES, len(middle)))
        q, miss = self.solved(guesses.T, pose[:, None], spare=1.0)
        nearness = np.abs((q.T - arm.value("joint middle")) * arm.value("joint nearness")).max(axis=1)
        height = (body_frames(arm, q)[..., 3] @ up).mean(axis=1) / self.length
        merit = 5 * np.minimum(self.ease(q)[0], 0.1) + 3 * height - nearness**4 - 0.01 * (q**2).sum(axis=0)
        found: list[Array] = []
        for guess in np.argsort(-merit):
            if miss[guess] < 1e-8 and all(np.abs(q[:, guess] - other).max() > _ALIKE for other in found):
                found.append(q[:, guess])
        return found, q[:, miss.argmin()], float(miss.min())

"""A path within an arm's limits, along which a log reveals the drive and the links' masses."""

from dataclasses import dataclass, replace

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.points import Points
from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.plants.arm import Arm
from followsuit.plants.drive import friction

FREQUENCIES = np.array([0.6, 1.6, 4.2])
"""rad/s. The slow wave shows gravity, the fast one inertia, and their many speeds show friction."""
SPEED, ACCELERATION = 1.0, 4.0
"""The most that any joint is given, in rad and s."""
SHARE = 0.5
"""Of a joint's limits on speed and acceleration, and of the torque that gravity leaves it at the start."""
MARGIN = 0.05
"""The share of its travel that a joint keeps from each end."""
METRES = 0.2
"""What a sliding joint is given for each radian of a turning one."""
RAMP = 3.0
"""The seconds over which the motion fades in, and out."""
STEP = 0.01
"""The seconds between the instants at which the limits are checked."""


@dataclass(frozen=True, eq=False)
class Waves:
    """q = start + fade(t) (shift + Σ amplitude sin(frequency t + phase)), at rest after `duration`.

    `start` and `shift` are (joint,), and the rest (joint, wave).
    """

    duration: float
    start: Array
    shift: Array
    amplitude: Array
    frequency: Array
    phase: Array

    def expressions(self) -> list[str]:
        """For `leader.trajectory`."""
        share = f"clip(min(t, {self.duration:g} - t) / {RAMP:g}, 0, 1)"
        fade = f"({share} - sin(2 * pi * {share}) / (2 * pi))"
        waves = np.stack([self.amplitude, self.frequency, self.phase], axis=2)
        sums = (" + ".join("{:.6g} * sin({:.6g} * t + {:.6g})".format(*w) for w in row) for row in waves)
        parts = zip(self.start.tolist(), self.shift, sums, strict=True)
        return [f"{start!r} + {fade} * ({shift:.6g} + {waves})" for start, shift, waves in parts]

    def motion(self) -> Array:
        """q, q' and q'', each (joint, time), STEP apart."""
        t = np.arange(0, self.duration, STEP)
        share = np.minimum(np.minimum(t, self.duration - t) / RAMP, 1)
        waves = self.amplitude[..., None] * np.sin(self.frequency[..., None] * t + self.phase[..., None])
        fade = share - np.sin(2 * np.pi * share) / (2 * np.pi)
        q = self.start[:, None] + fade * (self.shift[:, None] + waves.sum(axis=1))
        v = np.gradient(q, STEP, axis=1)
        return np.array([q, v, np.gradient(v, STEP, axis=1)])

    def scaled(self, factors: Array) -> "Waves":
        return replace(self, shift=self.shift * factors, amplitude=self.amplitude * factors[:, None])


def exciting_waves(arm: Arm, start: Array, reach: float, duration: float) -> Waves:
    """From rest at `start` and back, with no joint further from it than `reach` (rad)."""
    n, limits, unit = len(arm.joints), arm.limits, np.where(arm.sliding, METRES, 1.0)
    margin = 2 * MARGIN * limits.travel[1]
    low = np.clip(limits.lower + margin - start, -reach * unit, 0)
    high = np.clip(limits.upper - margin - start, 0, reach * unit)
    speed = np.minimum(SHARE * limits.velocity, SPEED * unit)
    acceleration = np.minimum(SHARE * limits.acceleration, ACCELERATION * unit)

    # No two waves have the same frequency, so no joint's motion can pass for another's.
    rng = np.random.default_rng(0)
    frequency = FREQUENCIES * 2 ** np.column_stack([rng.permutation(n) / n - 0.5 for _ in FREQUENCIES])
    half = (high - low) / 2
    amplitude = np.min(
        [bound[:, None] / frequency**k for k, bound in enumerate([half, speed, acceleration])], 0
    )
    amplitude *= (half / amplitude.sum(axis=1)).clip(max=1)[:, None]
    waves = Waves(
        duration, start, low + half, amplitude, frequency, rng.uniform(0, 2 * np.pi, frequency.shape)
    )
    _, fastest, hardest = np.abs(waves.motion()).max(axis=2)
    waves = waves.scaled(0.99 * np.min([np.ones(n), speed / fastest, acceleration / hardest], axis=0))
    return _within_torque(arm, waves)


def _within_torque(arm: Arm, waves: Waves) -> Waves:
    """The waves, made smaller until the model's torque leaves room for the drive that it does not know."""
    q, v, a, p = *(SX.sym(letter, len(arm.joints)) for letter in "qva"), arm.constants()
    torque = Points([q, v, a], ca.fabs(arm.inverse_dynamics(q, v, v, a, p) + friction(v, p)))
    limit, still = arm.torque_limit, waves.scaled(np.zeros(len(arm.joints))).motion()[..., :1]
    holding = torque(1, *still)[:, 0] + arm.value("coulomb")
    for _ in range(12):
        motion = waves.motion()[..., ::4]
        if not (
            over := torque(motion.shape[2], *motion).max(axis=1) > holding + SHARE * (limit - holding)
        ).any():
            return waves
        waves = waves.scaled(np.full(len(arm.joints), 0.8))
    joint = over.argmax()
    cause = (
        f"The joint {arm.joints[joint]!r} needs {holding[joint]:.3g} of its {limit[joint]:.3g} "
        "to leave the pose where its path begins, so it has too little torque left to move about."
    )
    raise ScenarioError(
        "plant.torque_limit", cause, "Raise it, or begin the leader's path at an easier pose."
    )

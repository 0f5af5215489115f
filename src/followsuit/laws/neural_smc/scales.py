"""The sizes of an arm that set the gains, found over a fixed sample of its poses."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from casadi import SX

from followsuit.caching import by_value
from followsuit.engine.points import Points
from followsuit.engine.tape import column
from followsuit.parameters import Array
from followsuit.plants.arm import Arm
from followsuit.plants.rigid.body import Body
from followsuit.plants.rigid.posture import Posture

POSES = 64
DAMPING_TIME = 0.005
"""Over so short a time (s), a joint's damping resists a torque as inertia would."""
WIDEST_RANGE = 45
"""M is at least a joint's mean inertia over this. Lower gains lose the arm; these ring in a few poses."""
CATCH_UP = (2.0, 6.0)
"""The least and the most acceleration (rad/s²) with which an arm joins its path."""


@dataclass(frozen=True, eq=False)
class Scales:
    least_inertia: Array
    """M (joint,): the least inertia that each joint's motor meets. The gains are in proportion to it."""
    mean_inertia: Array
    """(joint,): the mean of D's diagonal."""
    acceleration: float
    """What half of the torque left over from gravity gives all joints at once, in a typical pose."""


def scales(arm: Arm, mass_scale: float) -> Scales:
    names = "origins", "moments", "gravity", "viscous"
    armature = arm.value("rotor_inertia")
    return _scales(
        arm.bodies, mass_scale, *arm.limits.travel, armature, *map(arm.value, names), arm.torque_limit
    )


@by_value
def _scales(
    bodies: tuple[Body, ...],
    mass_scale: float,
    middle: Array,
    half: Array,
    armature: Array,
    origins: Array,
    moments: Array,
    gravity: Array,
    damping: Array,
    torque_limit: Array,
) -> Scales:
    poses, n = _poses(middle, half), len(middle)
    numbers = (values.reshape(-1, 1) for values in (origins, moments, gravity))
    found = mass_scale * _inertia_and_gravity(bodies, n)(len(poses), poses.T, *numbers).T
    D, G = found[:, : n * n].reshape(-1, n, n) + mass_scale * np.diag(armature), found[:, n * n :]

    inverse = np.linalg.pinv(D, hermitian=True)
    M = 1 / np.diagonal(inverse, axis1=1, axis2=2).max(axis=0)
    # Joints that push on one light link add their gains. More than a doubling is scaled down.
    M /= max(1.0, np.linalg.eigvalsh(inverse * np.sqrt(np.outer(M, M))).max() / 2)
    mean = D[:POSES].mean(axis=0).diagonal()
    spare = (torque_limit - np.abs(G[:POSES])) / np.abs(D[:POSES]).sum(axis=2)
    return Scales(
        least_inertia=np.maximum(M + DAMPING_TIME * damping, mean / WIDEST_RANGE),
        mean_inertia=mean,
        acceleration=float(np.clip(np.median(spare.min(axis=1)) / 2, *CATCH_UP)),
    )


def _poses(middle: Array, half: Array) -> Array:
    """(pose, joint). The least inertia is often where axes line up, so half of them are at right angles."""
    random = middle + half * np.random.default_rng(0).uniform(-1, 1, (POSES, len(middle)))
    square = np.round(random / (np.pi / 2)) * np.pi / 2
    return np.clip(np.vstack([random, square, middle, 0 * middle]), middle - half, middle + half)


@lru_cache(maxsize=32)
def _inertia_and_gravity(bodies: tuple[Body, ...], joints: int) -> Points:
    """(q, origins, moments, gravity) -> D, then G. Matrices run row by row."""
    q, gravity, rest = SX.sym("q", joints), SX.sym("gravity", 3), SX.zeros(joints)
    origins, moments = (SX.sym("body", size, len(bodies)).T for size in (3, 10))
    posture = Posture(bodies, origins, q)
    found = column([column(posture.inertia(moments)), posture.torques(moments, gravity, rest, rest)])
    return Points([q, column(origins), column(moments), gravity], found)

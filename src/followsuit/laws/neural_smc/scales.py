"""The sizes of an arm that set the gains, found over a fixed sample of its poses."""

from dataclasses import dataclass
from functools import lru_cache

import casadi as ca
import numpy as np
from casadi import SX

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


def workspace(arm: Arm) -> tuple[Array, Array]:
    """The middle and the half-width of each joint's travel, of which one turn is enough."""
    lower, upper = arm.limits.lower, arm.limits.upper
    half = np.minimum((upper - lower) / 2, np.pi)
    return np.clip(0.0, lower + half, upper - half), half


def scales(arm: Arm, mass_scale: float) -> Scales:
    # The least inertia is often where axes line up, so half of the poses are at right angles.
    (middle, half), rng, shape = workspace(arm), np.random.default_rng(0), (POSES, arm.tracked)
    random = middle + half * rng.uniform(-1, 1, shape)
    square = np.round(random / (np.pi / 2)) * np.pi / 2
    poses = np.clip(np.vstack([random, square, middle, 0 * middle]), middle - half, middle + half)
    arrays = poses, arm.value("origins"), arm.value("model_moments"), arm.value("gravity")
    D, G = _sample(arm.bodies, *((array.tobytes(), array.shape) for array in arrays))
    if "model_armature" in arm.parameters:
        D = D + np.diag(arm.value("model_armature"))
    D, G = mass_scale * D, mass_scale * G

    inverse = np.linalg.pinv(D, hermitian=True)
    M = 1 / np.diagonal(inverse, axis1=1, axis2=2).max(axis=0)
    # Joints that push on one light link add their gains. More than a doubling is scaled down.
    M /= max(1.0, np.linalg.eigvalsh(inverse * np.sqrt(np.outer(M, M))).max() / 2)
    mean = D[:POSES].mean(axis=0).diagonal()
    spare = (arm.value("torque_limit") - np.abs(G[:POSES])) / np.abs(D[:POSES]).sum(axis=2)
    return Scales(
        least_inertia=np.maximum(M + DAMPING_TIME * arm.value("model_damping"), mean / WIDEST_RANGE),
        mean_inertia=mean,
        acceleration=float(np.clip(np.median(spare.min(axis=1)) / 2, *CATCH_UP)),
    )


@lru_cache(maxsize=32)
def _sample(bodies: tuple[Body, ...], *arrays: tuple[bytes, tuple[int, ...]]) -> tuple[Array, Array]:
    """D (pose, joint, joint) and G (pose, joint). The arrays come as bytes, so that they can be hashed."""
    poses, origins, moments, gravity = (np.frombuffer(data).reshape(shape) for data, shape in arrays)
    count, n = poses.shape
    q = SX.sym("q", n)
    posture = Posture(bodies, SX(origins), q)
    G = posture.torques(SX(moments), SX(gravity), SX.zeros(n), SX.zeros(n))
    D, G = ca.Function("sample", [q], [posture.inertia(SX(moments)), G]).map(count)(poses.T)
    return D.full().T.reshape(count, n, n), G.full().T

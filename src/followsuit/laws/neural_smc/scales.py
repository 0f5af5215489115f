"""The sizes of an arm that set the gains, found over a fixed sample of its poses."""

from dataclasses import dataclass
from functools import lru_cache

import casadi as ca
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
"""The least inertia counts as at least a joint's mean inertia over this."""
CATCH_UP = (2.0, 6.0)
"""The least and the most acceleration (rad/s²) with which an arm joins its path."""


@dataclass(frozen=True, eq=False)
class Scales:
    inertia: Array
    """(pose, joint, joint): D, of the links alone."""
    gravity: Array
    """(pose, joint)"""
    jacobian: Array
    """(pose, 3, joint): of the tool's point."""
    reach: float
    """The furthest that a radian of any joint moves the tool (m)."""
    least_inertia: Array
    """(joint,): the least inertia that each joint's motor meets."""
    mean_inertia: Array
    """(joint,): the mean of D's diagonal."""
    acceleration: float
    """What half of the torque left over from gravity gives all joints at once, in a typical pose."""


def scales(arm: Arm, mass_scale: float) -> Scales:
    numbers = map(arm.value, ("origins", "moments", "gravity", "tool", "rotor_inertia", "viscous"))
    return _scales(arm.bodies, arm.tool_body, mass_scale, *arm.limits.travel, arm.torque_limit, *numbers)


@by_value
def _scales(
    bodies: tuple[Body, ...],
    tool_body: int,
    mass_scale: float,
    middle: Array,
    half: Array,
    torque_limit: Array,
    origins: Array,
    moments: Array,
    gravity: Array,
    tool: Array,
    rotors: Array,
    viscous: Array,
) -> Scales:
    poses, n = _poses(middle, half), len(middle)
    numbers = (values.reshape(-1, 1) for values in (origins, mass_scale * moments, gravity, tool))
    found = _mechanics(bodies, tool_body, n)(len(poses), poses.T, *numbers).T.reshape(len(poses), -1, n)
    D, G, J = found[:, :n], found[:POSES, n], found[:POSES, n + 1 :]

    whole = D + np.diag(rotors)
    inverse = np.linalg.pinv(whole, hermitian=True)
    least = 1 / np.diagonal(inverse, axis1=1, axis2=2).max(axis=0)
    # Joints that push on one light link add their gains. More than a doubling is scaled down.
    least /= max(1.0, np.linalg.eigvalsh(inverse * np.sqrt(np.outer(least, least))).max() / 2)
    mean = D[:POSES].mean(axis=0).diagonal()
    spare = (torque_limit - np.abs(G)) / np.abs(whole[:POSES]).sum(axis=2)
    return Scales(
        inertia=D[:POSES],
        gravity=G,
        jacobian=J,
        reach=float(np.linalg.norm(J, axis=1).max()),
        least_inertia=np.maximum(least + DAMPING_TIME * viscous, mean / WIDEST_RANGE),
        mean_inertia=mean,
        acceleration=float(np.clip(np.median(spare.min(axis=1)) / 2, *CATCH_UP)),
    )


def _poses(middle: Array, half: Array) -> Array:
    """(pose, joint). The least inertia is often where axes line up, so half of them are at right angles."""
    random = middle + half * np.random.default_rng(0).uniform(-1, 1, (POSES, len(middle)))
    square = np.round(random / (np.pi / 2)) * np.pi / 2
    return np.clip(np.vstack([random, square, middle, 0 * middle]), middle - half, middle + half)


@lru_cache(maxsize=32)
def _mechanics(bodies: tuple[Body, ...], tool_body: int, joints: int) -> Points:
    """(q, origins, moments, gravity, tool) -> D, G and the tool's Jacobian. Matrices run row by row."""
    q, gravity, tool, rest = SX.sym("q", joints), SX.sym("gravity", 3), SX.sym("tool", 3), SX.zeros(joints)
    origins, moments = (SX.sym("body", size, len(bodies)).T for size in (3, 10))
    posture = Posture(bodies, origins, q)
    D, G = posture.inertia(moments), posture.torques(moments, gravity, rest, rest)
    J = ca.densify(ca.jacobian(posture.locate(tool_body, tool), q))
    return Points([q, column(origins), column(moments), gravity, tool], column([column(D), G, column(J)]))

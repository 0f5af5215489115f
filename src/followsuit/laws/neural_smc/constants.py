"""The law's constants, for a geared arm and for a direct drive. An arm in between gets a blend.

They were found by a search over simulated arms, which docs/neural-smc.md names.
"""

from typing import NamedTuple


class LawConstants(NamedTuple):
    coupled: float
    """κ / ω."""
    least: float
    """The share of its least inertia that a joint with no rotor has in K / ω."""
    slope: float
    """The largest λ / ω."""
    stiffness: float
    """The largest stiffness of a joint over its damping, as a share of ω."""
    swing: float
    """That ratio is also at most so many times the damping over the inertia, which keeps the joint damped."""
    bias: float
    """How quickly the weight of 1 learns, as a share of the stiffness."""
    sign: float
    speed: float
    acceleration: float
    node: float
    """The same for the other features of a joint."""
    mass: float
    payload: float
    """The stiffness that learning each of the two masses may add, over ω K."""
    creep: float
    """The speed (rad/s) over which Coulomb friction is taken to change its sign."""
    lead: float
    """Seconds by which the model's torque comes early, unless a longer delay is declared."""
    pole: float
    """Of the filter that finds e', over ω."""


GEARED = LawConstants(
    coupled=0.0,
    least=1.3,
    slope=0.3,
    stiffness=1.1,
    swing=6.0,
    bias=0.018,
    sign=0.09,
    speed=0.45,
    acceleration=0.75,
    node=0.005,
    mass=1.2,
    payload=0.06,
    creep=0.002,
    lead=0.0037,
    pole=0.0,
)
DIRECT = LawConstants(
    coupled=0.76,
    least=0.9,
    slope=0.6,
    stiffness=1.0,
    swing=7.0,
    bias=0.035,
    sign=0.006,
    speed=0.28,
    acceleration=0.08,
    node=0.025,
    mass=0.33,
    payload=0.06,
    creep=0.012,
    lead=0.0,
    pole=4.9,
)


def blend(direct: float) -> LawConstants:
    return LawConstants(*(a + direct * (b - a) for a, b in zip(GEARED, DIRECT, strict=True)))

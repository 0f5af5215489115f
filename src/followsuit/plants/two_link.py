"""The planar arm of Nguyen Trong and Nguyen Duc, equation (31)."""

from collections.abc import Sequence

from followsuit.plants.arm import Arm
from followsuit.plants.rigid.body import BASE, Body, point_mass


def two_link(
    masses: Sequence[float] = (1.0, 1.0),
    lengths: Sequence[float] = (1.0, 1.0),
    gravity: float = 9.81,
) -> Arm:
    """Two links (m) in the x-y plane, each with a point mass (kg) at its end.

    Gravity (m/s²) acts along -y, and the arm lies along +x at zero angles.
    """
    ends = [(length, 0.0, 0.0) for length in lengths]
    return Arm(
        joints=("shoulder", "elbow"),
        bodies=(Body(parent=BASE, coordinate=0), Body(parent=0, coordinate=1)),
        origins=[(0.0, 0.0, 0.0), ends[0]],
        moments=[point_mass(mass, end) for mass, end in zip(masses, ends, strict=True)],
        gravity=(0.0, -gravity, 0.0),
        tool=(1, ends[1]),
    )

"""`np.interp` as an expression."""

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import between

MOST_ROWS = 10_000


def interpolate(x: SX, xp: SX, fp: SX, left: SX | None, right: SX | None) -> SX:
    """A sum of a ramp for each interval, so that the integrator sees each corner. A repeated x is a jump."""
    rows = xp.numel()
    if rows != fp.numel() or not 0 < rows <= MOST_ROWS:
        most = f"{MOST_ROWS:,}"
        raise ValueError(f"np.interp has {rows:,} and {fp.numel():,} values, and takes 1 to {most} of each")
    y = fp[0]
    if rows > 1:
        low, high = xp[:-1], xp[1:]
        width = high - low
        if width.is_constant() and not (ca.evalf(width).full() >= 0).all():
            raise ValueError("np.interp needs its x values in rising order")
        ramps = (between(x, low, high) - low) / ca.if_else(width > 0, width, 1)
        y += ca.dot(fp[1:] - fp[:-1], ca.if_else(width > 0, ramps, 1 - (x < low)))
    y = y if left is None else ca.if_else(x < xp[0], left, y)
    return y if right is None else ca.if_else(xp[-1] < x, right, y)

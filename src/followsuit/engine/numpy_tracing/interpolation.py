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
    xs, ys = ca.vertsplit(xp), ca.vertsplit(fp)
    y = ys[0]
    for low, high, start, end in zip(xs, xs[1:], ys, ys[1:], strict=False):
        width = high - low
        if width.is_constant() and not float(width) >= 0:
            raise ValueError("np.interp needs its x values in rising order")
        y = y + (end - start) * (1 - (x < low) if width.is_zero() else (between(x, low, high) - low) / width)
    y = y if left is None else ca.if_else(x < xs[0], left, y)
    return y if right is None else ca.if_else(xs[-1] < x, right, y)

"""Whether a node is stepped as often as its law was designed for."""

import casadi as ca
from casadi import SX

from followsuit.deploy.program import NodeProgram
from followsuit.engine.arithmetic import between
from followsuit.engine.program import Assign
from followsuit.engine.tape import stack

MEMORY, TOLERANCE = 100, 0.2
"""The ticks are wrong once the last hundred or so are a fifth too long or too short, on average."""
LONGEST = 5.0
"""One gap counts as at most so many ticks, so that a single stall is no fault."""
FAR = 1.5
"""The law is told the true tick once two in a row are off by this factor."""


class Ticks:
    """`watch` sets `dt`, the law's tick, and `wrong`."""

    def __init__(self, node_program: NodeProgram, dt: SX) -> None:
        nominal, now = node_program.clock.dt, node_program.now
        before, last, excess, begun = (node_program.table.field() for _ in range(4))
        span = ca.if_else(begun, (now - before) / nominal, 1)
        earlier = ca.if_else(begun > 1, last, span)
        short, long = ca.fmin(span, earlier), ca.fmax(span, earlier)
        ratio = ca.if_else(short > FAR, short, ca.if_else(long < 1 / FAR, long, 1))
        self.wrong = ca.fabs(excess) > TOLERANCE
        mean = excess + (ca.fmin(span, LONGEST) - 1 - excess) / MEMORY
        self.watch = Assign(
            (dt, nominal * between(ratio, 0.1, 50)),
            (stack(before, last, excess, begun), stack(now, span, mean, ca.fmin(begun + 1, 2))),
        )

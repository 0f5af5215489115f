"""The time of the leader's path, which a pause, a speed override or a stop holds back."""

import casadi as ca
from casadi import SX

from followsuit.deploy.inbox import slots
from followsuit.deploy.program import NodeProgram
from followsuit.deploy.status import Count
from followsuit.deploy.wire import HEADER, Wire
from followsuit.engine.program import Assign, Edges, If, Load, Statement, Store
from followsuit.engine.tape import stack

OVERRIDE = ("slowness", "paused")
"""The port `override`. The slowness is 1 less the speed, so that zeros leave the path alone."""
RAMP = 6.0
"""The double pole (rad/s) through which the speed changes."""
REJOINING_TIME = 2.0
"""Seconds for which the path stays paused once a stop is over."""


class PathClock:
    """The path's time is t - delay. `delay` holds that and its three derivatives.

    delay' is the wanted slowness through two equal lags, so the speed stays within 0 to 1. The lags are
    solved exactly, because the leader may not have been stepped for long.
    """

    def __init__(self, node_program: NodeProgram) -> None:
        self.node_program, table = node_program, node_program.table
        self.lasting = table.field(6)
        delay, self._slow, self._first, self._wanted, self._last, self._resumes = ca.vertsplit(self.lasting)
        change = RAMP * (self._first - self._slow)
        self.delay = [delay, self._slow, change, RAMP**2 * (self._wanted - self._first) - RAMP * change]

    def advance(self, begun: SX, stopped: SX) -> list[Statement]:
        """`begun` is 0 at the first step after a reset. If t has then gone back, a new run begins."""
        node_program, t = self.node_program, self.node_program.t
        override = node_program.table.field(len(OVERRIDE))
        wanted = ca.if_else(ca.logic_or(override[1], t < self._resumes), 1, override[0])
        span = ca.fmax(t - self._last, 0)
        decay, first, slow = ca.exp(-RAMP * span), self._first - self._wanted, self._slow - self._wanted
        following = decay * stack(slow + RAMP * span * first, first)
        delay = self.delay[0] + self._wanted * span + (slow + first - ca.sum1(following)) / RAMP
        afresh = ca.logic_and(ca.logic_not(begun), ca.logic_or(t < self._last, self._last == 0))
        return [
            Load(override, node_program.port("override", len(OVERRIDE)), 0),
            If(
                afresh,
                [
                    Assign((self.lasting, stack(SX(0), SX.zeros(3), t, t))),
                    Assign((self.lasting[1:4], wanted * SX.ones(3))),
                ],
            ),
            Assign((self._resumes, ca.if_else(stopped, t + REJOINING_TIME, self._resumes))),
            Assign((self.lasting[:5], stack(delay, following + self._wanted, wanted, t))),
        ]


def hear_stops(node_program: NodeProgram, wire: Wire, alarm: int, held: SX) -> list[Statement]:
    """Sets `held` once all the agents that the leader hears have stopped, until none of them has.

    By then the stop reaches every agent, so the pause changes nothing for one that still moves.
    """
    table, edges = node_program.table, node_program.table.edges
    mail = node_program.port(
        "inbox", lambda node_layout: max(slots(wire, node_layout).values()) + 1 + wire.size(1)
    )
    port, counts = node_program.port("counts", len(Count)), table.field(len(Count))
    sender = node_program.on_edges(lambda node_layout: node_layout.followers)
    start = node_program.on_edges(
        lambda node_layout: [slots(wire, node_layout)[k] for k in node_layout.followers]
    )
    slot, says, stopped, every, some = (
        edges.field(len(HEADER)),
        edges.field(),
        edges.field(),
        table.field(),
        table.field(),
    )
    sound = ca.logic_and(slot[1] == float(wire.tag), slot[2] == sender)
    count = ca.if_else(sound, Count.ACCEPTED.value, Count.MALFORMED.value)
    arrival: list[Statement] = [
        Store(mail, start, 0),
        Load(says, mail, start + 1 + alarm),
        Assign(
            (stopped, ca.if_else(sound, says > 0, stopped)),
            (counts, counts + (count == SX(range(len(Count))))),
        ),
    ]
    tally = Assign((every, ca.fmin(every, stopped)), (some, ca.fmax(some, stopped)))
    return [
        Load(counts, port, 0),
        Assign((every, 1), (some, 0)),
        Edges(table, [Load(slot, mail, start), If(slot[0], arrival), tally]),
        Store(port, 0, counts),
        Assign((held, ca.if_else(held, some, every))),
    ]

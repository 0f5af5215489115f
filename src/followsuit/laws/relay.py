"""Learning the leader's motion from time-stamped samples that every agent passes on."""

from dataclasses import dataclass

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import remainder
from followsuit.engine.program import Assign, Body, Buffer, If, Load, Store, While
from followsuit.engine.tape import stack
from followsuit.laws.agent import Agent
from followsuit.laws.leader_samples import slowed
from followsuit.laws.trace import NEVER

KEPT_SAMPLES = 256
"""At most this many samples span the playout."""
_CAPACITY = KEPT_SAMPLES + 8


@dataclass(frozen=True, eq=False)
class Reference:
    """Where the agent's outputs should be, its own offset included."""

    position: SX
    velocity: SX
    acceleration: SX
    heard: SX
    """1 once a sample has arrived. Until then the rest means nothing."""
    age: SX
    """Seconds since the newest sample was stamped."""
    silence: SX
    """Seconds since a newer sample last arrived, or since the start."""


def relay(
    agent: Agent, playout: SX | None = None, horizon: SX | float = ca.inf, *, pausable: bool = False
) -> Reference:
    """The leader sends (stamp, position, velocity, acceleration, jerk), and each agent forwards the newest
    sample that it has, one hop a tick.

    The reference is that sample carried forward by its age, for at most `horizon` seconds. With `playout`
    it is the leader of that many seconds ago, interpolated: agents lag the leader but agree with each other.
    If `pausable`, an offset that moves goes by the time of the leader's path, which the samples then carry.
    """
    samples, outputs = agent.samples, len(agent.plant.outputs)
    timed = pausable and agent.path is not None
    size = outputs + timed

    def carried(ahead: SX) -> SX:
        delay = samples.delay(ahead) if timed else [stack()] * 3
        return stack(
            *(stack(own[:outputs], d) for own, d in zip(samples.carried(ahead, 2), delay, strict=True))
        )

    arrival = agent.t
    if agent.dt is not None:
        arrival = ca.if_else(samples.stamp > samples.last_stamp, agent.t, agent.memory("_arrival", agent.t))
        agent.update("_arrival", arrival)

    ahead = samples.ahead(agent.t if playout is None else agent.t - playout, horizon)
    motion = carried(ahead)
    time, moving = samples.stamp + ahead, SX(1)
    if playout is not None:
        newest = stack(samples.stamp, carried(SX(0)))
        before, after = _bracket(agent, newest, time, playout)
        moving = before[0] > NEVER
        waiting = stack(after[1 : 1 + size], SX.zeros(2 * size))
        motion = ca.if_else(ahead >= 0, motion, ca.if_else(moving, _hermite(before, after, time), waiting))
        moving = ca.logic_or(moving, ahead >= 0)
        time = ca.if_else(moving, time, after[0])
    p, v, a = (each[:outputs] for each in ca.vertsplit(motion, size))
    delay = ca.vertsplit(motion[outputs::size] if timed else SX.zeros(3))
    offset, rate, curve = slowed(agent.offsets(time - delay[0], 2), delay)
    age, silence = agent.t - samples.stamp, agent.t - arrival
    return Reference(p + offset, v + moving * rate, a + moving * curve, samples.heard, age, silence)


def _bracket(agent: Agent, newest: SX, time: SX, playout: SX) -> tuple[SX, SX]:
    """The samples on either side of `time`, from a ring of those that have arrived."""
    ring, rows = Buffer(), newest.numel()
    agent.trace.stores[ring] = _CAPACITY * rows
    fields = [agent.trace.new_field(size) for size in (1, 1, 1, rows, rows, rows)]
    stored, taken, stamp, left, right, loaded = fields

    def index(count: SX) -> SX:
        return (agent.trace.lane * _CAPACITY + remainder(count, _CAPACITY)) * rows

    due = ca.if_else(stored, newest[0] >= stamp + playout / KEPT_SAMPLES, newest[0] > NEVER)
    due = ca.logic_and(due, stored - taken < _CAPACITY - 1)
    passed = ca.logic_and(taken < stored, ca.logic_or(ca.logic_not(taken), right[0] <= time))
    advance = Assign((left, right), (right, loaded), (taken, taken + 1), where=passed)
    body: Body = [
        Assign((right[0], ca.if_else(taken, right[0], NEVER))),
        If(
            due,
            [Store(ring, index(stored), newest), Assign((stamp, newest[0]), (stored, stored + 1), where=due)],
        ),
        While(passed, [Load(loaded, ring, index(taken)), advance]),
    ]
    agent.trace.run(body, fields)
    return ca.if_else(right[0] > time, left, right), ca.if_else(right[0] > time, right, newest)


def _hermite(before: SX, after: SX, time: SX) -> SX:
    """Position, velocity and acceleration of the quintic that meets those of both samples."""
    size, span = before.numel() // 3, after[0] - before[0]
    (p0, v0, a0), (p1, v1, a1) = ca.vertsplit(before[1:], size), ca.vertsplit(after[1:], size)
    dp = p1 - p0 - span * (v0 + span * a0 / 2)
    dv, da = span * (v1 - v0 - span * a0), span**2 * (a1 - a0)
    c3, c4, c5 = 10 * dp - 4 * dv + da / 2, 7 * dv - 15 * dp - da, 6 * dp - 3 * dv + da / 2
    since, rate = time - before[0], 1 / span
    s = since * rate
    return stack(
        p0 + since * (v0 + since * a0 / 2) + s**3 * (c3 + s * (c4 + s * c5)),
        v0 + since * a0 + rate * s**2 * (3 * c3 + s * (4 * c4 + 5 * s * c5)),
        a0 + rate**2 * s * (6 * c3 + s * (12 * c4 + 20 * s * c5)),
    )

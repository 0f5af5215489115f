"""What an agent keeps of one sender's messages. The simulator and the nodes share this."""

from collections.abc import Sequence

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import wrap
from followsuit.engine.program import Assign, Body, LaneTable
from followsuit.laws.trace import Channel
from followsuit.simulation.loops.folding import Heard, split


class Receiver:
    """One sender's last message, which counts until it expires: its stamp, then each channel's value.

    `silence` is how long its edge has been in the graph without a message, since it was first `known`.
    """

    def __init__(self, table: LaneTable, channels: Sequence[Channel], extrapolate: bool) -> None:
        self.channels, rows = channels, 1 + sum(channel.heard.numel() for channel in channels)
        self.incoming, self.held, self.expiry = table.field(rows), table.field(rows, kept=True), table.field()
        self.slopes = {c.name: table.field(c.heard.numel()) for c in channels if c.smooth and extrapolate}
        self.known, self.silence = table.field(), table.field()

    def accept(self, arrived: SX, now: SX, lifetime: SX) -> Assign:
        span = self.incoming[0] - self.held[0]
        changes = split((self.incoming - self.held)[1:, 0], self.channels)
        changes = {channel.name: wrap(changes[channel.name], channel.wrapped) for channel in self.channels}
        known = ca.logic_and(now < self.expiry, span > 0)
        slopes = ((slope, ca.if_else(known, changes[name] / span, 0)) for name, slope in self.slopes.items())
        return Assign((self.held, self.incoming), (self.expiry, now + lifetime), *slopes, where=arrived)

    def wait(self, weight: SX, dt: SX) -> Assign:
        """Counts a tick of silence, ahead of what arrives at it."""
        return Assign((self.silence, self.silence + self.known * (weight != 0) * dt))

    def break_silence(self, arrived: SX) -> Assign:
        return Assign((self.known, 1), (self.silence, 0), where=arrived)

    def drop(self, weight: SX) -> Assign:
        """A message does not outlast its edge."""
        return Assign((self.expiry, ca.if_else(weight != 0, self.expiry, 0)))

    def heard(self, body: Body, weight: SX, now: SX, clock: SX) -> Heard:
        """`now` counts from the start, and `clock` is what the stamps are compared with."""
        values, age = split(self.held[1:, 0], self.channels), clock - self.held[0]
        values |= {name: values[name] + age * slope for name, slope in self.slopes.items()}
        silence = ca.if_else(self.known, self.silence, -1)
        return Heard(body, values, ca.if_else(now < self.expiry, weight, 0), age, silence)

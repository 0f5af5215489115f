"""The layout of messages: little-endian doubles, a header and then the values of the law's channels."""

import hashlib
from collections.abc import Sequence
from itertools import accumulate

from casadi import SX

from followsuit.engine.tape import stack
from followsuit.errors import ScenarioError
from followsuit.laws.trace import EVENT, Channel, Trace, common_shape, shape_of
from followsuit.simulation.setup import Setup

VERSION = 1
HEADER = ("tag", "sender", "stamp")


def _ordered(channels: Sequence[Channel]) -> list[Channel]:
    return sorted({c.name: c for c in channels}.values(), key=lambda c: (c.round, c.name))


def sent(trace: Trace) -> list[Channel]:
    """The channels in a follower's message. One message holds all the rounds of a tick."""
    return _ordered([channel for channel in trace.channels if channel.sent])


def pausable(setup: Setup) -> bool:
    """Whether every law follows the leader's clock."""
    return all((own := group.equations.trace.supervision) and own.pausable for group in setup.groups)


def shared_alarm(setup: Setup) -> str | None:
    """The channel in which every agent says that it has stopped, if the path can be paused for that."""
    supervisions = (group.equations.trace.supervision for group in setup.groups)
    alarms = {own.alarm if own else None for own in supervisions}
    return alarms.pop() if pausable(setup) and len(alarms) == 1 else None


class Wire:
    """The messages of one network. `tag` is a whole number that differs wherever their layout does."""

    def __init__(self, setup: Setup) -> None:
        traces = [group.equations.trace for group in setup.groups]
        if setup.system.leaders:
            cause = "There are several, and deployed nodes know only one."
            raise ScenarioError("leader", cause, "Make the others agents that hear only the first.")
        if setup.system.by_distance or any(c.nearby for trace in traces for c in trace.channels):
            cause = "The controller uses the agents that are nearby, and a node has no sensor for those."
            raise ScenarioError(
                "nearby", cause, "Deploy a law on a graph with fixed edges, without [safety]."
            )
        if any(channel.sensed for trace in traces for channel in trace.channels):
            cause = "The law senses its neighbours, and a node measures only its own robot."
            fix = "Have the neighbours send those signals with agent.hear, or make them states of the plant."
            raise ScenarioError("controller", cause, fix)
        shape = common_shape(map(sent, traces))
        self.sent = sent(traces[0])
        self.spoken = _ordered([c for trace in traces for c in trace.channels if c.leader is not None])
        """The channels in the leader's message."""
        ends = accumulate((channel.heard.numel() for channel in self.sent), initial=len(HEADER))
        places = {channel.name: k for channel, k in zip(self.sent, ends, strict=False)}
        self.event = places.get(EVENT)
        """If the agents send only at events, the place in a message of the number that counts those."""
        alarm = shared_alarm(setup)
        self.alarm = places[alarm] if alarm else None
        """The place of the number by which an agent says that it has stopped, if the leader heeds that."""
        described = repr((VERSION, shape, shape_of(self.spoken)))
        self.tag = int.from_bytes(hashlib.sha256(described.encode()).digest()[:6])

    def channels(self, sender: int) -> list[Channel]:
        return self.sent if sender else self.spoken

    def size(self, sender: int) -> int:
        """How many numbers a message from this node has."""
        return len(HEADER) + sum(channel.heard.numel() for channel in self.channels(sender))

    def message(self, sender: SX, stamp: SX, values: Sequence[SX]) -> SX:
        return stack(SX(float(self.tag)), sender, stamp, *values)

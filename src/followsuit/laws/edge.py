"""What a law can do with the edges on which it hears."""

from typing import Any

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import wrap
from followsuit.engine.tape import column, keys, stack
from followsuit.errors import ScenarioError
from followsuit.laws.trace import Channel, Fold, Memory, Trace


class Edge:
    """One symbolic incoming edge, which stands for all of an agent's edges. `Agent.hear` returns it.

    Write an expression for this edge, then gather it over all of them with `sum`, `min` or `max`. An edge
    counts while it is in the graph and its last message has not expired.

    Attributes:
        value: What the sender sent.
        weight: a_ij, or b_i on the edge from the leader.
        age: Seconds since the sender took that value, by the two clocks. It is zero on ideal links.
        from_leader: 1 on the edge from the leader, and 0 on the others.
        sent: What this agent's own neighbours are given. With `when`, it is the value at its last event.
    """

    def __init__(self, trace: Trace, channel: Channel) -> None:
        self._trace, self._channel = trace, channel
        self.value, self.age, self.sent = channel.heard, channel.age, channel.value
        self.weight, self.from_leader = channel.weight, channel.from_leader

    def sum(self, value: Any) -> SX:
        """The plain sum over the edges, with no weight of its own."""
        return self._reduce(value, 0, lambda total, each: total + each)

    def min(self, value: Any) -> SX:
        """The least over the edges, row by row. It is infinite if no edge counts."""
        return self._reduce(value, ca.inf, ca.fmin)

    def max(self, value: Any) -> SX:
        """The greatest over the edges, row by row. It is minus infinity if no edge counts."""
        return self._reduce(value, -ca.inf, ca.fmax)

    def _reduce(self, value: Any, start: float, join: Any) -> SX:
        each = column(value)
        found = self.fold(
            SX.ones(each.shape) * start, lambda r: ca.if_else(self.weight != 0, join(r, each), r)
        )
        return shaped_like(found, value)

    def fold(self, start: Any, step: Any) -> SX:
        """`start`, then `step(result so far)` at each edge. It also visits edges that do not count.

        Those have a weight of zero, and any value.
        """
        trace, first = self._trace, column(start)
        result = SX.sym("fold", first.numel())
        following = column(step(result))
        round_ = max(self._channel.round, trace.round_of(stack(first, following)))
        trace.folds.append(Fold(result, first, following, round_, trace.heard_in(following, self._channel)))
        trace.known_in |= dict.fromkeys(keys(result), round_ + 1)
        return result

    def weighted_sum(self, value: SX) -> SX:
        """Σ a_ij value. It is quicker than `sum`, but `value` must be finite on edges that do not count."""
        return self.fold(SX.zeros(value.shape), lambda total: total + self.weight * value)

    def disagreement(self, angles: tuple[int, ...] = ()) -> SX:
        """Σ |a_ij| (v_i - sign(a_ij) v_j), in which the differences in the rows `angles` wrap."""
        sign = 1 - 2 * (self.weight < 0) if self._trace.signed else 1
        return self.weighted_sum(sign * wrap(self.sent - sign * self.value, angles or self._channel.wrapped))

    def memory(self, name: str, initial: Any = 0.0) -> SX:
        """State of the law's own on each edge, shaped like `initial`, which may use the edge's weight."""
        trace, start = self._trace, column(initial)
        taken = name in trace.memory or any(name in channel.memory for channel in trace.channels)
        if (
            taken
            or trace.round_of(start)
            or ca.depends_on(start, stack(self._channel.heard, self._channel.age))
        ):
            cause = f"The memory '{name}' is declared twice, or starts from a message."
            raise ScenarioError("controller", cause, "Declare it once, from numbers or the edge's weight.")
        self._channel.memory[name] = Memory(SX.sym(name, start.numel()), start)
        return shaped_like(self._channel.memory[name].symbols, initial)

    def rate(self, name: str, value: Any) -> None:
        """Sets how fast an edge's memory changes while the edge counts."""
        memory_for(self._channel.memory, name, value, "edge").rate = column(value)

    def update(self, name: str, value: Any) -> None:
        """Sets the value of an edge's memory at the next tick, if the edge counts."""
        self._trace.needs_ticks = True
        memory_for(self._channel.memory, name, value, "edge").update = column(value)


def measure_silence(trace: Trace, result: SX) -> None:
    """Adds the fold that gives `Agent.silence`, on a channel in which as many nodes as possible take part."""
    heard = [channel for channel in trace.channels if channel.round == 0 and not channel.sensed]
    if not heard:
        raise ScenarioError("controller", "The law asks for silence, and hears nothing.", "Send something.")
    channel = max(heard, key=lambda channel: channel.sent + (channel.leader is not None))
    quiet, leader = channel.silence, channel.from_leader
    shortest = ca.logic_and(quiet >= 0, ca.logic_or(result[2] < 0, quiet < result[2]))
    longest = ca.fmax(result[:2], stack(leader, 1 - leader) * quiet)
    step = stack(longest, ca.if_else(shortest, quiet, result[2]))
    trace.folds.append(Fold(result, SX([0, 0, -1]), step, 0, (channel.name,)))


def shaped_like(values: SX, example: Any) -> SX:
    """A column, as the matrix that it holds row by row."""
    rows, columns = (values.numel(), 1) if isinstance(example, list | tuple) else SX(example).shape
    return ca.reshape(values, columns, rows).T


def memory_for(memories: dict[str, Memory], name: str, value: Any, owner: str) -> Memory:
    """The memory that `value` is meant for."""
    size = column(value).numel()
    if name not in memories or memories[name].symbols.numel() != size:
        cause = f"The law has no memory '{name}' of {size} numbers."
        raise ScenarioError("controller", cause, f"Declare it, in that shape, with `{owner}.memory`.")
    return memories[name]

"""A law's equations for one agent: all that the simulator, a node and exported code need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import casadi as ca
from casadi import SX

from followsuit.engine.program import Body, Buffer, Statement, walk
from followsuit.engine.storage import reads
from followsuit.engine.tape import keys, stack
from followsuit.errors import ScenarioError
from followsuit.laws.supervision import InputParts, Supervision
from followsuit.parameters import Array

NEVER = -1e9
"""The stamp of a message that has not been heard."""


EVENT = "event"
"""The channel in which an event-triggered agent counts the times that it had something to send."""


@dataclass(eq=False)
class Memory:
    symbols: SX
    initial: SX
    rate: SX | None = None
    update: SX | None = None

    def after(self, dt: SX) -> SX:
        """The value at the next tick."""
        if self.update is not None:
            return self.update
        return self.symbols if self.rate is None else self.symbols + dt * self.rate


@dataclass(frozen=True, eq=False)
class Channel:
    """A part of the message that an agent sends in one round, with symbols for one edge that hears it."""

    name: str
    value: SX
    """Empty if only the leader sends."""
    leader: SX | None
    """The leader's value, in `Trace.leader_time` and `Trace.leader_state`. None if it takes no part."""
    round: int
    heard: SX
    smooth: bool = False
    """Whether a late value may be carried forward along its slope."""
    wrapped: tuple[int, ...] = ()
    """The rows that are angles, whose differences wrap at ±π."""
    sensed: bool = False
    """Whether a sensor reads it off the neighbour, so that it passes no link."""
    nearby: bool = False
    """Whether it is sensed from the agents in range, and not from those in the graph."""
    weight: SX = field(default_factory=lambda: SX.sym("weight"))
    """Zero on an edge that does not count."""
    age: SX = field(default_factory=lambda: SX.sym("age"))
    silence: SX = field(default_factory=lambda: SX.sym("silence"))
    """Seconds that the edge has been in the graph since its last message, or -1 before its first."""
    from_leader: SX = field(default_factory=lambda: SX.sym("from_leader"))
    memory: dict[str, Memory] = field(default_factory=dict)

    @property
    def sent(self) -> bool:
        """Whether the agents send it, and not the leader alone."""
        return self.value.numel() > 0

    def symbols(self) -> SX:
        """All that differs from edge to edge."""
        own = self.heard, self.weight, self.age, self.silence, self.from_leader
        return stack(*own, *(memory.symbols for memory in self.memory.values()))

    def changes(self) -> SX:
        """The rates and updates of its memory."""
        return stack(*(part for m in self.memory.values() for part in (m.rate, m.update) if part is not None))


@dataclass(frozen=True, eq=False)
class Fold:
    """`result` begins as `start`, and becomes `step` at each edge: the leader's, then those of the agents.

    `step` uses `result` and the edge symbols of the `channels`. A sender must take part in all of those.
    """

    result: SX
    start: SX
    step: SX
    round: int
    channels: tuple[str, ...]


Shape: TypeAlias = tuple[tuple[str, int, int], ...]


def shape_of(channels: Iterable[Channel]) -> Shape:
    return tuple((c.name, c.round, c.heard.numel()) for c in channels)


def common_shape(messages: Iterable[Iterable[Channel]]) -> Shape:
    """The shape of each group's message, which must be the same for all."""
    shape, *others = set(map(shape_of, messages))
    if others:
        cause = "Some agents run a law whose messages the others do not send."
        raise ScenarioError("agents.overrides", cause, "Give all agents the same kind of controller.")
    return shape


@dataclass(frozen=True, eq=False)
class Step:
    """Engine statements that a law runs in a round, before it sends. `pure` ones may be repeated."""

    body: Body
    round: int
    pure: bool


@dataclass(eq=False)
class Trace:
    """Expressions of these symbols, the parameters, the memory, the folds' results and `fields`."""

    t: SX
    dt: SX | None
    measurement: SX
    wrench: SX = field(default_factory=stack)
    """What a wrist sensor reads, if there is one: the force and the moment on the tool, in its axes."""
    degree: SX = field(default_factory=lambda: SX.sym("degree"))
    lane: SX = field(default_factory=lambda: SX.sym("lane"))
    """Which share of each of `stores` is this agent's."""
    leader_time: SX = field(default_factory=lambda: SX.sym("leader_time"))
    leader_state: dict[int, SX] = field(default_factory=dict)
    """The leader's state and its derivatives, by order."""
    channels: list[Channel] = field(default_factory=list)
    folds: list[Fold] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    fields: list[SX] = field(default_factory=list)
    """What the steps write."""
    tables: dict[Buffer, Array] = field(default_factory=dict)
    stores: dict[Buffer, int] = field(default_factory=dict)
    """Buffers that start at zero, with so many numbers for each agent."""
    memory: dict[str, Memory] = field(default_factory=dict)
    shown: dict[str, SX] = field(default_factory=dict)
    input: SX = field(default_factory=stack)
    input_parts: InputParts = field(default_factory=InputParts)
    supervision: Supervision | None = None
    sensed: dict[str, SX] = field(default_factory=dict)
    """Symbols for the true values of the agent's signals that its neighbours sense, by name."""
    signed: bool = False
    """Whether a weight may be negative."""
    needs_ticks: bool = False
    """Set if the law does something that continuous feedback cannot."""
    needs_pinning: bool = False
    """Set if the law must hear the leader itself."""
    listens_for_silence: bool = False
    known_in: dict[int, int] = field(default_factory=dict, compare=False)
    """The round in which a symbol gets its value, if not the first."""

    @property
    def rounds(self) -> int:
        last = [max(channel.round, self.round_of(channel.changes())) for channel in self.channels]
        return 1 + max([*last, *(fold.round for fold in self.folds)], default=-1)

    @property
    def triggered(self) -> bool:
        """Whether the agent sends only at events."""
        return any(channel.name == EVENT for channel in self.channels)

    def add_channel(self, name: str, value: SX, leader: SX | None, **options: Any) -> Channel:
        size = value.numel() or (0 if leader is None else leader.numel())
        channel = Channel(name, value, leader, self.round_of(value), SX.sym(name, size), **options)
        self.channels.append(channel)
        self.known_in |= dict.fromkeys(keys(channel.symbols()), channel.round)
        return channel

    def heard_in(self, value: SX, own: Channel) -> tuple[str, ...]:
        """The name of `own`, then those of the other channels whose edges an expression uses."""
        others = [c for c in self.channels if c is not own and ca.depends_on(value, c.symbols())]
        if any((channel.sensed, channel.nearby) != (own.sensed, own.nearby) for channel in others):
            cause = "One expression on an edge mixes what is heard, what is sensed and what is nearby."
            raise ScenarioError(
                "controller", cause, "Gather each with its own edge, and combine the results."
            )
        return own.name, *(channel.name for channel in others)

    def leader(self, order: int, size: int) -> SX:
        """A derivative of the leader's state, for the leader's part of a message."""
        return self.leader_state.setdefault(order, SX.sym(f"leader{order}", size))

    def round_of(self, value: SX) -> int:
        return max((self.known_in.get(key, 0) for key in keys(stack(*ca.symvar(value)))), default=0)

    def new_field(self, size: int = 1) -> SX:
        """Symbols for `run` to write. They start at zero and keep their values."""
        self.fields.append(SX.sym("field", size))
        return self.fields[-1]

    def run(self, body: Body, outputs: Sequence[SX], *, pure: bool = False) -> None:
        """Runs engine statements once a tick, for what needs a loop or an index. They write `outputs`."""
        known = self.known_in
        round_ = max((known.get(key, 0) for statement in walk(body) for key in reads(statement)), default=0)
        self.steps.append(Step(body, round_, pure))
        known |= dict.fromkeys(keys(stack(*outputs)), round_)

    def statements(self, round_: int, *, pure: bool = False) -> list[Statement]:
        """Of the steps in one round. With `pure`, only those that may be repeated."""
        chosen = [step for step in self.steps if step.round == round_ and (step.pure or not pure)]
        return [statement for step in chosen for statement in step.body]

    def symbols(self) -> SX:
        """All that the expressions may use, apart from the parameters."""
        own = [self.t, self.measurement, self.wrench, self.degree, self.lane, self.leader_time]
        own += [*self.leader_state.values(), *self.fields, *(m.symbols for m in self.memory.values())]
        own += [*self.sensed.values(), *(channel.symbols() for channel in self.channels)]
        return stack(*own, self.heard(), *([] if self.dt is None else [self.dt]))

    def heard(self) -> SX:
        """The symbols that messages fill."""
        return stack(*(fold.result for fold in self.folds))

    def signals(self) -> dict[str, SX]:
        return {name: memory.symbols for name, memory in self.memory.items()} | self.shown

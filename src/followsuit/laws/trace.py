"""A law's equations for one agent: all that the simulator, a node and exported code need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import casadi as ca
from casadi import SX

from followsuit.engine.program import Body, Buffer, Statement, walk
from followsuit.engine.storage import reads
from followsuit.engine.tape import keys, stack
from followsuit.errors import ScenarioError
from followsuit.parameters import Array

NEVER = -1e9
"""The stamp of a message that has not been heard."""


@dataclass(frozen=True, eq=False)
class Channel:
    """A part of the message that an agent sends in one round, and how it combines those that it hears.

    difference  Σ a_ij (v_i - v_j) + b_i (v_i - v_0)
    sum         Σ a_ij v_j + b_i v_0
    total       Σ v_j, whatever the weights
    leader      v_0, or the agent's own value until it has heard the leader
    instant     v_0, whatever the graph
    newest      the value whose first row is largest, the agent's own included
    """

    name: str
    kind: Literal["difference", "sum", "total", "leader", "instant", "newest"]
    value: SX
    leader: SX | None
    """v_0, in `Trace.leader_time` and `Trace.leader_state`. None if the leader takes no part."""
    result: SX
    weight: SX
    """The total weight of the senders that count."""
    round: int
    smooth: bool = False
    """Whether a late value may be carried forward along its slope."""
    wrapped: tuple[int, ...] = ()
    """The rows that are angles, whose differences wrap at ±π."""

    @property
    def sent(self) -> bool:
        """Whether the agents send it, and not the leader alone."""
        return self.kind not in ("leader", "instant")


Shape: TypeAlias = tuple[tuple[str, str, int, int], ...]


def shape_of(channels: Iterable[Channel]) -> Shape:
    return tuple((c.name, c.kind, c.round, c.value.numel()) for c in channels)


def common_shape(messages: Iterable[Iterable[Channel]]) -> Shape:
    """The shape of each cohort's message, which must be the same for all."""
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


@dataclass(eq=False)
class Trace:
    """Expressions of these symbols, the parameters, the memory, the channels' results and `fields`."""

    t: SX
    dt: SX | None
    measurement: SX
    degree: SX = field(default_factory=lambda: SX.sym("degree"))
    lane: SX = field(default_factory=lambda: SX.sym("lane"))
    """Which share of each of `stores` is this agent's."""
    leader_time: SX = field(default_factory=lambda: SX.sym("leader_time"))
    leader_state: dict[int, SX] = field(default_factory=dict)
    """The leader's state and its derivatives, by order."""
    channels: list[Channel] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    fields: list[SX] = field(default_factory=list)
    """What the steps write."""
    tables: dict[Buffer, Array] = field(default_factory=dict)
    stores: dict[Buffer, int] = field(default_factory=dict)
    """Buffers that start at zero, with so many numbers for each agent."""
    memory: dict[str, Memory] = field(default_factory=dict)
    shown: dict[str, SX] = field(default_factory=dict)
    input: SX = field(default_factory=stack)
    known_in: dict[int, int] = field(default_factory=dict, compare=False)
    """The round in which a symbol gets its value, if not the first."""

    @property
    def rounds(self) -> int:
        return max((channel.round + 1 for channel in self.channels), default=0)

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
        own = [self.t, self.measurement, self.degree, self.lane, self.leader_time]
        own += [*self.leader_state.values(), *self.fields, *(m.symbols for m in self.memory.values())]
        return stack(*own, self.heard(), *([] if self.dt is None else [self.dt]))

    def heard(self) -> SX:
        """The symbols that messages fill."""
        return stack(*(stack(channel.result, channel.weight) for channel in self.channels))

    def signals(self) -> dict[str, SX]:
        return {name: memory.symbols for name, memory in self.memory.items()} | self.shown

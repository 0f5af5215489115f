"""What the sampled and the continuous loop have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING

import casadi as ca
from casadi import SX

from followsuit.engine.integration.stepper import Stiffness
from followsuit.engine.machine import Compiled, Machine
from followsuit.engine.program import Assign, Body, Each, Edges, LaneTable, Statement
from followsuit.engine.tape import stack
from followsuit.laws.edge import Edge
from followsuit.laws.trace import Channel, Fold, Trace
from followsuit.simulation.layout import Layout
from followsuit.simulation.loops.clock import Clock
from followsuit.simulation.loops.folding import EdgeMemory, Folding
from followsuit.simulation.loops.mailbox import IdealMailbox, Mailbox
from followsuit.simulation.loops.mean import Mean
from followsuit.simulation.loops.members import GroupFields, LeaderTrack
from followsuit.simulation.loops.meter import Meter
from followsuit.simulation.loops.nearby import NearbyMailbox
from followsuit.simulation.loops.recorder import Recorder
from followsuit.simulation.loops.topology import Cycle, Neighbours, PhysicalEdges
from followsuit.simulation.loops.wiring import Wiring
from followsuit.simulation.structure import Structure

if TYPE_CHECKING:
    from followsuit.simulation.loops.carried import CarriedObject


class Passes:
    """Collects statements. Work on the groups shares one pass over memory until the hub has a turn."""

    def __init__(self, groups: Sequence[GroupFields]) -> None:
        self._groups = groups
        self._body: list[Statement] = []
        self._open: dict[LaneTable, list[Statement]] = {}

    def each(self, work: Callable[[GroupFields], Body]) -> "Passes":
        for group in self._groups:
            self._open.setdefault(group.table, []).extend(work(group))
        return self

    def hub(self, *statements: Statement) -> "Passes":
        self._body += [Each(self._open), *statements] if self._open else statements
        self._open = {}
        return self

    @property
    def body(self) -> list[Statement]:
        return self.hub()._body


@dataclass(frozen=True, eq=False)
class FailureFields:
    """Fields that say why and when a lane failed. The culprit is the earliest, and then the most to blame."""

    breakdown: SX
    time: SX
    blame: SX | None = None


class Loop(ABC):
    """The machine code for all runs with one structure. Its entries are "start" and "advance"."""

    states: dict[GroupFields, SX]
    """Each group's true state, and then `memory`, its law's, at the clock's time."""
    memory: dict[GroupFields, dict[str, SX]]
    verdicts: dict[GroupFields | None, FailureFields]
    """The leader's is under None."""
    retries: dict[GroupFields, SX]
    messages: Mapping[GroupFields, SX] = MappingProxyType({})
    """How many each agent has sent, if it sends only at events."""
    carried: "CarriedObject | None" = None
    nearby: NearbyMailbox | None = None
    alarms: Sequence[SX] = ()
    """Fields of the hub, one of which is `Breakdown.STIFF` if a stiff plant has been reported."""

    def __init__(
        self, structure: Structure, across_runs: bool, keep: bool, stiffness: Stiffness = Stiffness.ENDURE
    ) -> None:
        self.structure, self.stiffness = structure, stiffness
        wiring = self.wiring = Wiring(len(structure.groups), across_runs)
        self.hub, self.clock = wiring.hub, Clock(wiring)
        traces = [trace for equations in structure.groups for trace in (equations.trace, equations.truth)]
        order = max((order for trace in traces for order in trace.leader_state), default=0)
        leaders, size = structure.leaders or 1, structure.groups[0].shared.numel()
        self.leader = self.followed = LeaderTrack(wiring, structure.leader, order, leaders)
        """`followed` is the leader that the agents should be beside, which is behind if the laws lag."""
        if structure.lagged:
            self.followed = LeaderTrack(
                wiring, structure.leader, max(traces[1].leader_state, default=0), leaders
            )
        self.mean = None if structure.leaders else Mean(wiring, size)
        self.groups = [
            GroupFields(wiring, index, structure, self.followed, self.mean)
            for index in range(len(structure.groups))
        ]
        self.cycle = Cycle(wiring, structure.phases)
        self.neighbours = {group: Neighbours(wiring, group, self.cycle) for group in self.groups}
        self.meter = Meter(wiring, self.groups, structure)
        self.recorder = Recorder(wiring, self.clock, structure.signals, keep)
        self.stored_orders = 1 + max(traces[1].leader_state, default=0)
        """A sample holds the leader's state, and as many derivatives as the offsets use."""
        self.truth_round = int(bool(traces[1].leader_state))
        """Offsets that follow the leader are known only once it has been evaluated."""
        self.rounds = max(1 + self.truth_round, *(group.trace.rounds for group in self.groups))
        self.mailboxes: list[Mailbox] = []
        self.coupled = structure.groups[0].terms.numel() > 0
        self.errors: dict[GroupFields, SX] = {}
        """The true local errors, which the cost weighs."""
        wiring.program.entries |= self.entries()
        self.compiled = Compiled(wiring.program, structure.target if across_runs else structure.target_alone)

    @abstractmethod
    def entries(self) -> dict[str, Body]: ...

    def machine(self, layout: Layout, threads: int = 1) -> Machine:
        """Memory for the layout's runs, filled with their numbers."""
        lanes = {group.table: layout.lanes[group.index] for group in self.groups}
        lists = [(p.index, own, own is not p.table.edges) for p in self.groups for own in p.table.lists]
        slots = {edges: layout.slots(index, physical) for index, edges, physical in lists}
        machine = Machine(self.compiled, lanes, slots, threads)
        for index, edges, physical in lists:
            machine.route(edges, layout.sources(index, physical))
        machine.overlap_passes()
        self.wiring.load(machine, layout)
        return machine

    def says(self, time: SX) -> dict[str, SX]:
        """The leader's part of each of the laws' channels."""
        channels = [(group, c) for group in self.groups for c in group.trace.channels if c.leader is not None]
        return {channel.name: self.leader.says(group.trace, channel, time) for group, channel in channels}

    def connect(self, states: dict[GroupFields, SX], time: SX) -> None:
        """Opens the ideal mailbox, for the true local errors, for what is sensed, and for ideal links.

        `states` are the fields that hold the true states when the groups speak.
        """
        ideal, self._speaking = self.structure.links is None, states
        channels = {group: [c for c in group.trace.channels if ideal or c.sensed] for group in self.groups}
        known = {group: self._own_error(group) if ideal else None for group in self.groups}
        carried = {}
        for group in self.groups:
            folds, error = list(group.trace.folds), known[group]
            if error is None or any(each is None for each in known.values()):
                error, channel, own = self.true_error(group, self.truth_round)
                channels[group], folds = [*channels[group], channel], [*folds, *own]
            self.errors[group] = error
            carried[group] = channels[group], folds
        says, by_distance = self.says(time) | self.true_leader(), self.structure.by_distance

        def chosen(nearby: bool) -> dict[GroupFields, tuple[list[Channel], list[Fold]]]:
            return {
                group: ([c for c in own if (c.nearby or by_distance) == nearby], folds)
                for group, (own, folds) in carried.items()
            }

        foldings = {group: Folding(group.table, group.trace, *own) for group, own in chosen(False).items()}
        self.mailboxes.append(IdealMailbox(self.wiring, self.neighbours, foldings, says))
        if self.groups[0].equations.position.numel():
            self.nearby = NearbyMailbox(self.wiring, self.neighbours, chosen(True), says, states, by_distance)
            self.mailboxes.append(self.nearby)

    def couple(self, points: Mapping[GroupFields, tuple[SX, SX]]) -> Mailbox:
        """The mailbox that sums the coupling's terms, at each group's fields for the time and the state."""
        foldings = {}
        for group, point in points.items():
            own, old = group.equations.coupling, stack(group.equations.t, group.equations.x)
            assert own is not None
            (channel,), (fold,) = own.channels, own.folds
            value, step = ca.substitute([channel.value, fold.step], [old], [stack(*point)])
            foldings[group] = Folding(
                group.table, own, [replace(channel, value=value)], [replace(fold, step=step)]
            )
        edges = {group: PhysicalEdges(self.wiring, group) for group in points}
        return IdealMailbox(self.wiring, edges, foldings, {})

    def true_error(self, group: GroupFields, round_: int) -> tuple[SX, Channel, list[Fold]]:
        """A new field for the true local error, with the channel and the folds that fill it."""
        truth = Trace(self.clock.t, None, stack(), signed=group.trace.signed)
        value = group.shared(self._speaking[group]) - group.offset
        heard = SX.sym("truth", value.numel())
        channel = Channel("truth", value, None, round_, heard, wrapped=group.equations.wrapped)
        return Edge(truth, channel).disagreement(), channel, truth.folds

    def true_leader(self) -> dict[str, SX]:
        return {"truth": self.leader.each()[: self.groups[0].offset.numel(), :]}

    @staticmethod
    def _own_error(group: GroupFields) -> SX | None:
        """The law's local error, if on ideal links that is the true one."""
        found = [fold.result for fold in group.trace.folds if fold.channels == ("state",)]
        return found[0] if found and group.exact and group.equations.plain else None

    def begin_mean(self) -> Body:
        """For the end of the start."""

        def add(work: Callable[[SX, SX], Statement]) -> Body:
            def each(group: GroupFields) -> Body:
                gap = group.shared(self.states[group]) - group.offset
                return [*group.at(self.clock.t), work(gap, group.shares)]

            return self.passes().each(each).body

        return self.mean.begin(add, self.groups[0].equations.wrapped) if self.mean else []

    def edge_memory(self, group: GroupFields) -> dict[tuple[str, bool], EdgeMemory]:
        """By its name, and whether it is on the edge from the leader."""
        return {key: kept for box in self.mailboxes for key, kept in box.foldings[group].kept.items()}

    def initialise(self, group: GroupFields) -> list[Statement]:
        """Sets the law's memory, on the agent and on its edges."""
        near = self.neighbours[group]
        edges = (
            s for box in self.mailboxes for s in box.foldings[group].initialise(near.pinning, near.weight)
        )
        return [*group.initialise(), *edges]

    def store_edges(self, group: GroupFields, sample: SX) -> list[Statement]:
        """Adds the memory on the edges to a sample."""
        body: list[Statement] = []
        for (name, leader), kept in self.edge_memory(group).items():
            if name in self.structure.signals:
                shelf = {f"{'pinned' if leader else 'edge'} {name}": kept.value}
                store = self.recorder.store(group, sample, shelf, edges=not leader)
                body.append(store if leader else Edges(group.table, [store]))
        return body

    def passes(self) -> Passes:
        return Passes(self.groups)

    def speak(self, group: GroupFields, round_: int, idle: Collection[Mailbox] = ()) -> list[Statement]:
        sensed = ca.substitute(group.equations.sensed, group.equations.x, self._speaking[group])
        return [
            *(
                [Assign((stack(*group.trace.sensed.values()), sensed))]
                if sensed.numel() and not round_
                else []
            ),
            *group.trace.statements(round_),
            *(s for mailbox in self.mailboxes if mailbox not in idle for s in mailbox.send(group, round_)),
        ]

    def deliver(self, idle: Collection[Mailbox] = ()) -> list[Statement]:
        return [s for mailbox in self.mailboxes if mailbox not in idle for s in mailbox.deliver()]

    def converse(
        self, passes: Passes, begin: Callable[[GroupFields], Body], idle: Collection[Mailbox] = ()
    ) -> None:
        """Every round from the first one's delivery on. The last pass stays open, with all results known.
        Those of the `idle` mailboxes are zero.
        """
        for round_ in range(self.rounds):
            passes.hub().each(begin)
            for mailbox in self.mailboxes:
                passes.each(mailbox.skip if mailbox in idle else partial(mailbox.receive, round_=round_))
            passes.each(lambda group: self.speak(group, round_ + 1, idle))  # noqa: B023

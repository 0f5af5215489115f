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
from followsuit.engine.program import Assign, Body, Each, Edges, Statement, Table
from followsuit.engine.tape import stack
from followsuit.laws.edge import Edge
from followsuit.laws.trace import Channel, Fold, Trace
from followsuit.simulation.layout import Layout
from followsuit.simulation.loops.clock import Clock
from followsuit.simulation.loops.folding import Folding, Kept
from followsuit.simulation.loops.mailbox import IdealMailbox, Mailbox
from followsuit.simulation.loops.mean import Mean
from followsuit.simulation.loops.members import LeaderTrack, Part
from followsuit.simulation.loops.meter import Meter
from followsuit.simulation.loops.nearby import NearbyMailbox
from followsuit.simulation.loops.recorder import Recorder
from followsuit.simulation.loops.topology import Cycle, Neighbours, PhysicalEdges
from followsuit.simulation.loops.wiring import Wiring
from followsuit.simulation.structure import Structure

if TYPE_CHECKING:
    from followsuit.simulation.loops.carried import CarriedObject


class Passes:
    """Collects statements. Work on the cohorts shares one pass over memory until the hub has a turn."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self._body: list[Statement] = []
        self._open: dict[Table, list[Statement]] = {}

    def each(self, work: Callable[[Part], Body]) -> "Passes":
        for part in self._parts:
            self._open.setdefault(part.table, []).extend(work(part))
        return self

    def hub(self, *statements: Statement) -> "Passes":
        self._body += [Each(self._open), *statements] if self._open else statements
        self._open = {}
        return self

    @property
    def body(self) -> list[Statement]:
        return self.hub()._body


@dataclass(frozen=True, eq=False)
class Verdict:
    """Fields that say why and when a lane failed. The culprit is the earliest, and then the most to blame."""

    breakdown: SX
    time: SX
    blame: SX | None = None


class Loop(ABC):
    """The machine code for all runs with one structure. Its entries are "start" and "advance"."""

    states: dict[Part, SX]
    """Each cohort's true state, and then `memory`, its law's, at the clock's time."""
    memory: dict[Part, dict[str, SX]]
    verdicts: dict[Part | None, Verdict]
    """The leader's is under None."""
    retries: dict[Part, SX]
    messages: Mapping[Part, SX] = MappingProxyType({})
    """How many each agent has sent, if it sends only at events."""
    carried: "CarriedObject | None" = None
    nearby: NearbyMailbox | None = None
    alarms: Sequence[SX] = ()
    """Fields of the hub, one of which is `Breakdown.STIFF` if a stiff plant has been reported."""

    def __init__(
        self, structure: Structure, across_runs: bool, keep: bool, stiffness: Stiffness = Stiffness.ENDURE
    ) -> None:
        self.structure, self.stiffness = structure, stiffness
        wiring = self.wiring = Wiring(len(structure.cohorts), across_runs)
        self.hub, self.clock = wiring.hub, Clock(wiring)
        traces = [trace for equations in structure.cohorts for trace in (equations.trace, equations.truth)]
        order = max((order for trace in traces for order in trace.leader_state), default=0)
        leaders, size = structure.leaders or 1, structure.cohorts[0].shared.numel()
        self.leader = self.followed = LeaderTrack(wiring, structure.leader, order, leaders)
        """`followed` is the leader that the agents should be beside, which is behind if the laws lag."""
        if structure.lagged:
            self.followed = LeaderTrack(
                wiring, structure.leader, max(traces[1].leader_state, default=0), leaders
            )
        self.mean = None if structure.leaders else Mean(wiring, size)
        self.parts = [
            Part(wiring, index, structure, self.followed, self.mean)
            for index in range(len(structure.cohorts))
        ]
        self.cycle = Cycle(wiring, structure.phases)
        self.neighbours = {part: Neighbours(wiring, part, self.cycle) for part in self.parts}
        self.meter = Meter(wiring, self.parts, structure)
        self.recorder = Recorder(wiring, self.clock, structure.signals, keep)
        self.stored_orders = 1 + max(traces[1].leader_state, default=0)
        """A sample holds the leader's state, and as many derivatives as the offsets use."""
        self.truth_round = int(bool(traces[1].leader_state))
        """Offsets that follow the leader are known only once it has been evaluated."""
        self.rounds = max(1 + self.truth_round, *(part.trace.rounds for part in self.parts))
        self.mailboxes: list[Mailbox] = []
        self.coupled = structure.cohorts[0].terms.numel() > 0
        self.errors: dict[Part, SX] = {}
        """The true local errors, which the cost weighs."""
        wiring.program.entries |= self.entries()
        self.compiled = Compiled(wiring.program, structure.target if across_runs else structure.target_alone)

    @abstractmethod
    def entries(self) -> dict[str, Body]: ...

    def machine(self, layout: Layout, threads: int = 1) -> Machine:
        """Memory for the layout's runs, filled with their numbers."""
        lanes = {part.table: layout.lanes[part.index] for part in self.parts}
        lists = [(p.index, own, own is not p.table.edges) for p in self.parts for own in p.table.lists]
        slots = {edges: layout.slots(index, physical) for index, edges, physical in lists}
        machine = Machine(self.compiled, lanes, slots, threads)
        for index, edges, physical in lists:
            machine.route(edges, layout.sources(index, physical))
        machine.overlap_passes()
        self.wiring.load(machine, layout)
        return machine

    def says(self, time: SX) -> dict[str, SX]:
        """The leader's part of each of the laws' channels."""
        channels = [(part, c) for part in self.parts for c in part.trace.channels if c.leader is not None]
        return {channel.name: self.leader.says(part.trace, channel, time) for part, channel in channels}

    def connect(self, states: dict[Part, SX], time: SX) -> None:
        """Opens the ideal mailbox, for the true local errors, for what is sensed, and for ideal links.

        `states` are the fields that hold the true states when the cohorts speak.
        """
        ideal, self._speaking = self.structure.links is None, states
        channels = {part: [c for c in part.trace.channels if ideal or c.sensed] for part in self.parts}
        known = {part: self._own_error(part) if ideal else None for part in self.parts}
        carried = {}
        for part in self.parts:
            folds, error = list(part.trace.folds), known[part]
            if error is None or any(each is None for each in known.values()):
                error, channel, own = self.true_error(part, self.truth_round)
                channels[part], folds = [*channels[part], channel], [*folds, *own]
            self.errors[part] = error
            carried[part] = channels[part], folds
        says, by_distance = self.says(time) | self.true_leader(), self.structure.by_distance

        def chosen(nearby: bool) -> dict[Part, tuple[list[Channel], list[Fold]]]:
            return {
                part: ([c for c in own if (c.nearby or by_distance) == nearby], folds)
                for part, (own, folds) in carried.items()
            }

        foldings = {part: Folding(part.table, part.trace, *own) for part, own in chosen(False).items()}
        self.mailboxes.append(IdealMailbox(self.wiring, self.neighbours, foldings, says))
        if self.parts[0].equations.position.numel():
            self.nearby = NearbyMailbox(self.wiring, self.neighbours, chosen(True), says, states, by_distance)
            self.mailboxes.append(self.nearby)

    def couple(self, points: Mapping[Part, tuple[SX, SX]]) -> Mailbox:
        """The mailbox that sums the coupling's terms, at each cohort's fields for the time and the state."""
        foldings = {}
        for part, point in points.items():
            own, old = part.equations.coupling, stack(part.equations.t, part.equations.x)
            assert own is not None
            (channel,), (fold,) = own.channels, own.folds
            value, step = ca.substitute([channel.value, fold.step], [old], [stack(*point)])
            foldings[part] = Folding(
                part.table, own, [replace(channel, value=value)], [replace(fold, step=step)]
            )
        edges = {part: PhysicalEdges(self.wiring, part) for part in points}
        return IdealMailbox(self.wiring, edges, foldings, {})

    def true_error(self, part: Part, round_: int) -> tuple[SX, Channel, list[Fold]]:
        """A new field for the true local error, with the channel and the folds that fill it."""
        truth = Trace(self.clock.t, None, stack(), signed=part.trace.signed)
        value = part.shared(self._speaking[part]) - part.offset
        heard = SX.sym("truth", value.numel())
        channel = Channel("truth", value, None, round_, heard, wrapped=part.equations.wrapped)
        return Edge(truth, channel).disagreement(), channel, truth.folds

    def true_leader(self) -> dict[str, SX]:
        return {"truth": self.leader.each()[: self.parts[0].offset.numel(), :]}

    @staticmethod
    def _own_error(part: Part) -> SX | None:
        """The law's local error, if on ideal links that is the true one."""
        found = [fold.result for fold in part.trace.folds if fold.channels == ("state",)]
        return found[0] if found and part.exact and part.equations.plain else None

    def begin_mean(self) -> Body:
        """For the end of the start."""

        def add(work: Callable[[SX, SX], Statement]) -> Body:
            def each(part: Part) -> Body:
                gap = part.shared(self.states[part]) - part.offset
                return [*part.at(self.clock.t), work(gap, part.shares)]

            return self.passes().each(each).body

        return self.mean.begin(add, self.parts[0].equations.wrapped) if self.mean else []

    def edge_memory(self, part: Part) -> dict[tuple[str, bool], Kept]:
        """By its name, and whether it is on the edge from the leader."""
        return {key: kept for box in self.mailboxes for key, kept in box.foldings[part].kept.items()}

    def initialise(self, part: Part) -> list[Statement]:
        """Sets the law's memory, on the agent and on its edges."""
        near = self.neighbours[part]
        edges = (
            s for box in self.mailboxes for s in box.foldings[part].initialise(near.pinning, near.weight)
        )
        return [*part.initialise(), *edges]

    def store_edges(self, part: Part, sample: SX) -> list[Statement]:
        """Adds the memory on the edges to a sample."""
        body: list[Statement] = []
        for (name, leader), kept in self.edge_memory(part).items():
            if name in self.structure.signals:
                shelf = {f"{'pinned' if leader else 'edge'} {name}": kept.value}
                store = self.recorder.store(part, sample, shelf, edges=not leader)
                body.append(store if leader else Edges(part.table, [store]))
        return body

    def passes(self) -> Passes:
        return Passes(self.parts)

    def speak(self, part: Part, round_: int, idle: Collection[Mailbox] = ()) -> list[Statement]:
        sensed = ca.substitute(part.equations.sensed, part.equations.x, self._speaking[part])
        return [
            *(
                [Assign((stack(*part.trace.sensed.values()), sensed))]
                if sensed.numel() and not round_
                else []
            ),
            *part.trace.statements(round_),
            *(s for mailbox in self.mailboxes if mailbox not in idle for s in mailbox.send(part, round_)),
        ]

    def deliver(self, idle: Collection[Mailbox] = ()) -> list[Statement]:
        return [s for mailbox in self.mailboxes if mailbox not in idle for s in mailbox.deliver()]

    def converse(self, passes: Passes, begin: Callable[[Part], Body], idle: Collection[Mailbox] = ()) -> None:
        """Every round from the first one's delivery on. The last pass stays open, with all results known.
        Those of the `idle` mailboxes are zero.
        """
        for round_ in range(self.rounds):
            passes.hub().each(begin)
            for mailbox in self.mailboxes:
                passes.each(mailbox.skip if mailbox in idle else partial(mailbox.receive, round_=round_))
            passes.each(lambda part: self.speak(part, round_ + 1, idle))  # noqa: B023

"""Listens in on the simulator: what one agent was given at each tick, and what it answered."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import numpy as np
from casadi import SX

from followsuit import limits
from followsuit.deploy.layout import NodeLayout
from followsuit.deploy.wire import Wire, sent
from followsuit.engine.program import Assign, Body
from followsuit.engine.tape import stack
from followsuit.parameters import Array
from followsuit.simulation.loops.links import LinkedMailbox
from followsuit.simulation.loops.members import GroupFields
from followsuit.simulation.loops.meter import Tick
from followsuit.simulation.loops.sampled import SampledLoop
from followsuit.simulation.setup import Setup
from followsuit.simulation.simulation import Simulation
from followsuit.simulation.timing import SLACK, whole_ticks


@dataclass(frozen=True)
class Exchange:
    """The arguments of one `Node.step`, and its results as the simulator had them."""

    t: float
    measurement: Array | None
    inbox: dict[int, bytes]
    input: Array
    message: bytes


class ExchangeLoop(SampledLoop):
    """Keeps each tick's measurements, messages and commands where they can be read."""

    def __init__(self, setup: Setup) -> None:
        self.wire = Wire(setup)
        self.kept: dict[str, dict[GroupFields, SX]] = {
            name: {} for name in ("measured", "said", "command", "leader")
        }
        super().__init__(setup.structure, across_runs=False, keep=False)

    def act(self, group: GroupFields, tick: Tick) -> Body:
        def keep(name: str, value: SX) -> Assign:
            field = self.kept[name][group] = group.table.field(value.numel(), kept=True)
            return Assign((field, value))

        trace, says = group.trace, self.says(tick.time)
        return [
            keep("measured", stack(trace.measurement, trace.wrench)),
            keep("said", self.wire.message(group.number, trace.t, [c.value for c in sent(trace)])),
            keep("leader", self.wire.message(SX(0), tick.time, [says[c.name] for c in self.wire.spoken])),
            *super().act(group, tick),
            keep("command", self.instruments[group].command),
        ]


class ExchangeRecorder:
    """One simulation serves as many agents as are exported at once."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.loop = setup, ExchangeLoop(setup)
        self._recorded = lru_cache(1)(self._record)

    def exchanges(self, agent: int, ticks: int | None = None) -> Iterator[Exchange]:
        """To the run's end or its failure, and at most `ticks`. Agent 0 is the leader."""
        node_layout = NodeLayout(self.setup, agent)
        found = self._recorded(max(agent - 1, 0) // limits.EXPORTED_AGENTS, ticks)
        said = {k: [row.tobytes() for row in found["said", k]] for k in (agent, *node_layout.senders)}
        inboxes: list[dict[int, bytes]] = [{} for _ in said[agent]]
        for sender in node_layout.senders:
            arrivals: Iterator[tuple[int, bytes]] = enumerate(said[sender])
            if node_layout.system.links and agent:
                # A receiver's expiry moves on exactly when a message gets through.
                ends, stamps = found.get((sender, agent), np.zeros((0, 2))).T[:2]
                by_stamp = dict(zip(found["said", sender][:, 2].tolist(), said[sender], strict=True))
                arrivals = (
                    (int(k), by_stamp[stamps[k]]) for k in np.flatnonzero(np.diff(ends, prepend=0) > 0)
                )
            for tick, message in arrivals:
                inboxes[tick][sender] = message
        for tick, t in enumerate(found["said", agent][:, 2].tolist()):
            measurement = found["measured", agent][tick] if agent else None
            u = found["command", agent][tick] if agent else np.zeros(0)
            yield Exchange(t, measurement, inboxes[tick], u, said[agent][tick])

    def _record(self, batch: int, ticks: int | None) -> dict[Hashable, Array]:
        """(tick, number) for each of `_places`."""
        system, simulation = self.setup.system, Simulation([self.setup], self.loop, threads=1)
        machine, dt, first = simulation.machine, system.sample_time or 0.0, batch * limits.EXPORTED_AGENTS
        agents = range(first + 1, min(first + limits.EXPORTED_AGENTS, system.graph.agents) + 1)
        places, wanted = dict(self._places(simulation, agents)), defaultdict[int, list](list)
        for key, (fields, lane) in places.items():
            wanted[id(fields[0])].append((key, lane))
        groups = [(places[own[0][0]][0], np.array([lane for _, lane in own])) for own in wanted.values()]

        def read() -> list[Array]:
            return [
                np.vstack([machine.read(field)[:, lanes] for field in fields]) for fields, lanes in groups
            ]

        rows, run, length = [read()], machine.bare("advance"), whole_ticks(system.settings.duration, dt)
        for tick in range(min(length, ticks or length)):
            machine.write(self.loop.clock.until, (tick + 2 * SLACK) * dt)
            run()
            if simulation.failed:
                break
            rows.append(read())
        stacks = (np.array(own)[1:].transpose(2, 0, 1).copy() for own in zip(*rows, strict=True))
        keys = (key for own in wanted.values() for key, _ in own)
        return dict(zip(keys, chain.from_iterable(stacks), strict=True))

    def _places(
        self, simulation: Simulation, agents: range
    ) -> Iterator[tuple[Hashable, tuple[list[SX], int]]]:
        """The fields and the lane of each (recorder, node) that these agents and the leader need.

        And for each (sender, receiver), of when its last message expires and of that message's stamp.
        """
        loop, layout, graph = self.loop, simulation.layout, self.setup.system.graph
        yield ("said", 0), ([loop.kept["leader"][loop.groups[0]]], 0)
        heard = graph.senders[np.isin(graph.receivers, agents)].tolist()
        for number in {*agents, *heard, *NodeLayout(self.setup, 0).senders} - {0}:
            index, lane = layout.place(number)
            for name in ("measured", "said", "command"):
                yield (name, number), ([loop.kept[name][loop.groups[index]]], lane)
        mailbox = next((box for box in loop.mailboxes if isinstance(box, LinkedMailbox)), None)
        for (group, _, from_leader), receiver in mailbox.receivers.items() if mailbox else ():
            if not simulation.machine.holds(receiver.expiry):
                continue
            fields = [receiver.expiry, receiver.held]
            if from_leader:
                own = {k: lane for k in agents for index, lane in [layout.place(k)] if index == group.index}
                yield from (((0, k), (fields, lane)) for k, lane in own.items())
            else:
                senders, receivers = layout.on_edges(group.index, [[graph.senders, graph.receivers]])
                for lane in np.flatnonzero(np.isin(receivers, agents)).tolist():
                    yield (int(senders[lane]), int(receivers[lane])), (fields, lane)

"""Writes a run's closed loop as a `SymbolicLoop`, less its noise."""

import dataclasses
from collections.abc import Sequence

import casadi as ca
import numpy as np
from casadi import SX
from pydantic import BaseModel
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from followsuit.engine.affine import affine_rows
from followsuit.engine.arithmetic import clip
from followsuit.engine.tape import stack
from followsuit.laws.trace import Channel, Fold, Memory
from followsuit.network.graph import Graph
from followsuit.parameters import Array, Indices
from followsuit.simulation.setup import Setup, TracedGroup
from followsuit.simulation.symbolic_loop import Binding, Equation, Role, SymbolicLoop, Unsupported
from followsuit.simulation.timing import SLACK

RELAY, RELAYED = "relay", "_newest"
"""The channel and the memory that pass the leader's samples on."""

_COVERED = {
    "System": "graph groups leader believed_leader initial offsets spread settings paths metrics links"
    " coupling implied leaders sensors actuators capture designed_for",
    "Group": "agents plant model law cost",
    "Graph": "agents senders receivers weights mix",
    "Structure": "groups per_agent leader leaders sampled pairs lagged signals metrics between_ticks links"
    " implied sensor_noise latency actuator_lag large",
    "Links": "rate delay jitter loss overrides extrapolate heartbeat expiry",
    "Link": "edges rate delay jitter loss",
    "Sensors": "noise side",
    "Actuators": "latency lag gain",
}
"""The fields that are modelled here, or do not bear on the loop. Any other must be empty or as by default."""
_REASONS = {
    "phases": "the graph switches",
    "nearby": "neighbours are found by distance",
    "carried": "the arms carry an object",
    "outages": "the links have outages",
    "clock_error": "the clocks differ",
    "encoder_bits": "encoders round the angles",
}


def require_covered(setup: Setup) -> None:
    """Raises `Unsupported` unless the loop is one fixed set of equations, all of which are written here."""
    system, links = setup.system, setup.system.links
    parts = system, links, system.sensors, system.actuators, system.graph, setup.structure
    for part in filter(None, (*parts, *system.groups, *(links.overrides if links else ()))):
        if isinstance(part, BaseModel):
            stated = list(part.model_dump(exclude_defaults=True))
        else:
            values = ((field.name, getattr(part, field.name)) for field in dataclasses.fields(part))
            stated = [name for name, value in values if isinstance(value, np.ndarray) or value]
        for name in stated:
            if name not in _COVERED.get(type(part).__name__, "").split():
                raise Unsupported(_REASONS.get(name, f"the linearisation does not cover its {name}"))
    if links:
        rate, jitter, loss = (links.on_edges(system.graph, key) for key in ("rate", "jitter", "loss"))
        if loss.any() or jitter.any():
            raise Unsupported("messages are lost or late at random")
        if (rate * (system.sample_time or 0) < 1 - SLACK).any():
            raise Unsupported("the links send less often than the laws tick")
    for group in setup.groups:
        if group.equations.trace.triggered:
            raise Unsupported("messages are sent at events")
        if group.equations.trace.steps:
            raise Unsupported("the law looks values up in tables")


class GroupVariables:
    """Indices (agent, row) of a group's variables, and `bindings` for the symbols of its equations."""

    def __init__(self, loop: SymbolicLoop, group: TracedGroup, time: Indices, setup: Setup) -> None:
        self.agents, self.equations, self.trace = group.agents, group.equations, group.equations.trace
        equations, trace, count = self.equations, self.trace, len(group.agents)
        self.x = loop.variables(Role.PLANT, count, equations.x.numel())
        self.lagged = loop.variables(Role.PLANT, count, equations.u.numel() * (setup.timing.lag > 0))
        self.bindings: list[Binding] = [
            (equations.x, self.x),
            (equations.t, time),
            (trace.t, time),
            (equations.noise, np.zeros((1, 1))),
            (trace.degree, setup.system.graph.degree[group.agents, None]),
        ]
        if trace.dt is not None:
            self.bindings.append((trace.dt, np.full((1, 1), float(setup.system.sample_time or 0))))
        for name, symbols in equations.symbols.items():
            values = np.asarray(group.values[name], float)
            self.bindings.append((symbols, values.reshape(len(values), -1)[:, equations.used[name]]))
        self.outputs = self.command = self.limited = self.applied = self.acting = self.x[:, :0]

    def at(self, rows: Indices) -> list[Binding]:
        """The bindings for some of its agents, which may repeat."""
        return [(symbols, own if len(own) == 1 else own[rows]) for symbols, own in self.bindings]


@dataclasses.dataclass(frozen=True, eq=False)
class Remembered:
    """A law's memory: its variables (place, row), and the equation of its start."""

    name: str
    agents: Indices
    edges: Indices | None
    """The graph's edges that it is on, if it is not the agents' own."""
    start: Equation


class NetworkEquations:
    """`loop`, and where the network's signals are in it.

    Every input is multiplied by `gain`, and every link takes `link_delay` seconds longer.
    """

    def __init__(self, setup: Setup, gain: float = 1.0, link_delay: float = 0.0) -> None:
        require_covered(setup)
        self.setup, system = setup, setup.system
        self.graph, self.tick = system.graph, system.sample_time
        loop = self.loop = SymbolicLoop()
        self.time = loop.variables(Role.GIVEN, 1, 1)
        orders = 1 + max((k for c in setup.groups for k in c.equations.trace.leader_state), default=0)
        self.leader = loop.variables(Role.GIVEN, orders, len(system.leader_labels))
        """(derivative, signal)"""
        self.groups = [GroupVariables(loop, group, self.time, setup) for group in setup.groups]
        self.memories: list[Remembered] = []
        self._delays = np.full(len(self.graph.weights), float(link_delay))
        if system.links and self.tick:
            ticks = np.ceil(system.links.on_edges(self.graph, "delay") / self.tick - SLACK)
            self._delays += ticks * self.tick
        self._said: dict[str, Indices] = {}
        self.heard: dict[str, Indices] = {}
        """For each channel, the variables (edge, row) in which it is heard. -1 marks none."""
        self._on_edges: dict[str, Indices] = {}

        for own in self.groups:
            self._measure(own)
        for round_ in range(max(own.trace.rounds for own in self.groups)):
            self._send(round_)
            for own in self.groups:
                for channel in own.trace.channels:
                    if channel.round == round_:
                        self._keep_on_edges(own, channel)
                for fold in own.trace.folds:
                    if fold.round == round_:
                        self._fold(own, fold)
        first = loop.size
        if system.coupling:
            self._couple(system.coupling.graph)
        self.physical = np.arange(first, loop.size)
        """The signals by which plants act on each other. Unlike the rest, they are not sampled."""
        for own in self.groups:
            self._act(own, gain)

    def _signal(self, own: GroupVariables, value: SX) -> Indices:
        targets = self.loop.variables(Role.SIGNAL, len(own.agents), value.numel())
        return self.loop.add(value, targets, own.bindings)

    def _measure(self, own: GroupVariables) -> None:
        equations, trace = own.equations, own.trace
        own.outputs = self._signal(own, equations.shared)
        own.bindings.append((trace.measurement, self._signal(own, equations.measured)))
        if trace.sensed:
            own.bindings.append((stack(*trace.sensed.values()), self._signal(own, equations.sensed)))
        for name, memory in trace.memory.items():
            if name == RELAYED:
                own.bindings.append((memory.symbols, self._relayed(own, self.tick or 0.0)))
            else:
                own.bindings.append((memory.symbols, self._state(memory, len(own.agents))))
        for name, memory in trace.memory.items():
            if name != RELAYED:
                start = Equation(memory.initial, self._place(own, memory), own.bindings)
                self.memories.append(Remembered(name, own.agents, None, start))

    def _state(self, memory: Memory, count: int) -> Indices:
        fixed = memory.rate is None and memory.update is None
        return self.loop.variables(Role.GIVEN if fixed else Role.MEMORY, count, memory.symbols.numel())

    def _place(self, own: GroupVariables, memory: Memory) -> Indices:
        return next(rows for symbols, rows in own.bindings if symbols is memory.symbols)

    def _move(self, memory: Memory, targets: Indices, bindings: Sequence[Binding]) -> None:
        if memory.update is not None:
            self.loop.add((memory.update - memory.symbols) / self.tick, targets, bindings)
        elif memory.rate is not None:
            self.loop.add(memory.rate, targets, bindings)

    def _says(self, own: GroupVariables, channel: Channel) -> Indices:
        """The leader's part of a channel, (1, row)."""
        if channel.name not in self._said:
            state = [(symbols, self.leader[[order]]) for order, symbols in own.trace.leader_state.items()]
            bindings = [(own.trace.leader_time, self.time), *state, *own.at(np.zeros(1, int))]
            targets = self.loop.variables(Role.GIVEN, 1, channel.heard.numel())
            self._said[channel.name] = self.loop.add(channel.leader, targets, bindings)
        return self._said[channel.name]

    def _relayed(self, own: GroupVariables, earlier: float) -> Indices:
        """The newest sample of the leader that each agent has, or had some seconds `earlier`."""
        graph, age = self.graph, np.zeros(len(own.agents))
        if self.tick:  # A sample waits a tick at each agent that passes it on.
            hops = (self._delays + self.tick, (graph.senders, graph.receivers))
            paths = dijkstra(sparse.csr_array(hops, shape=(graph.agents + 1,) * 2), indices=0)
            age = paths[own.agents + 1] - self.tick
        said = self._says(own, next(channel for channel in own.trace.channels if channel.name == RELAY))
        return self.loop.delayed(Role.GIVEN, said.repeat(len(age), axis=0), age + earlier)

    def _send(self, round_: int) -> None:
        """Adds a round's channels to `heard`."""
        graph, links, senders = self.graph, self.setup.system.links, self.graph.senders
        channels = [(own, c) for own in self.groups for c in own.trace.channels if c.round == round_]
        for name in dict.fromkeys(channel.name for _, channel in channels if channel.name != RELAY):
            users = [(own, channel) for own, channel in channels if channel.name == name]
            first = users[0][1]
            sent = np.full((graph.agents + 1, first.heard.numel()), -1)
            for own, channel in users:
                if channel.sent:
                    sent[own.agents + 1] = self._signal(own, channel.value)
                if channel.leader is not None:
                    sent[0] = self._says(own, channel)
            heard = self.heard[name] = sent[senders]
            seconds = 0 * self._delays if first.sensed else self._delays
            carried = bool(links and links.extrapolate and first.smooth)
            led, rest = (np.flatnonzero((heard[:, 0] >= 0) & which) for which in (senders == 0, senders > 0))
            heard[led] = self.loop.delayed(Role.GIVEN, heard[led], seconds[led], carried=carried)
            if not first.sensed:  # Those who hear one sender equally late share the variables.
                pairs = np.column_stack([senders[rest], seconds[rest]])
                _, one, each = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
                late = self.loop.delayed(Role.HEARD, heard[rest[one]], seconds[rest[one]], carried=carried)
                heard[rest] = late[each.ravel()]

    def from_leader(self, agent: int) -> Indices:
        """The variables in which an agent, counted from zero, hears or senses the leader itself."""
        edge = (self.graph.senders == 0) & (self.graph.receivers == agent + 1)
        found = np.concatenate([np.zeros(0, int), *(heard[edge].ravel() for heard in self.heard.values())])
        return found[found >= 0]

    def _edges(self, own: GroupVariables, names: Sequence[str]) -> Indices:
        """Those into a group whose senders take part in these channels, with the leader's first."""
        chosen = np.isin(self.graph.receivers, own.agents + 1)
        for name in names:
            chosen &= self.heard[name][:, 0] >= 0
        edges = np.flatnonzero(chosen)
        return edges[np.lexsort((self.graph.senders[edges] > 0, self.graph.receivers[edges]))]

    def _rows(self, own: GroupVariables, edges: Indices) -> Indices:
        return np.searchsorted(own.agents, self.graph.receivers[edges] - 1)

    def _on(self, own: GroupVariables, names: Sequence[str], edges: Indices) -> list[Binding]:
        """The bindings for an expression on these edges."""
        graph, bindings = self.graph, own.at(self._rows(own, edges))
        for channel in (channel for channel in own.trace.channels if channel.name in names):
            age = self._delays[edges] * (not channel.sensed)
            numbers = np.column_stack([graph.weights[edges], age, 0 * age, graph.senders[edges] == 0])
            bindings.append(
                (stack(channel.weight, channel.age, channel.silence, channel.from_leader), numbers)
            )
            bindings.append((channel.heard, self.heard[channel.name][edges]))
            bindings += [(m.symbols, self._on_edges[name][edges]) for name, m in channel.memory.items()]
        return bindings

    def _keep_on_edges(self, own: GroupVariables, channel: Channel) -> None:
        if not channel.memory:
            return
        edges = self._edges(own, [channel.name])
        for name, memory in channel.memory.items():
            unset = np.full((len(self.graph.weights), memory.symbols.numel()), -1)
            self._on_edges.setdefault(name, unset)[edges] = self._state(memory, len(edges))
        for name, memory in channel.memory.items():
            start = Equation(
                memory.initial, self._on_edges[name][edges], self._on(own, [channel.name], edges)
            )
            self.memories.append(Remembered(name, self.graph.receivers[edges] - 1, edges, start))

    def _fold(self, own: GroupVariables, fold: Fold) -> None:
        """A sum is one equation on all the edges. Any other fold goes through each agent's in turn."""
        if RELAY in fold.channels:
            if len(fold.channels) > 1 or sum(RELAY in other.channels for other in own.trace.folds) > 1:
                raise Unsupported("the law reads more than the newest sample from the relay")
            own.bindings.append((fold.result, self._relayed(own, 0.0)))
            return
        edges = self._edges(own, fold.channels)
        rows, result = self._rows(own, edges), self._signal(own, clip(fold.start, 1e100))
        if _adds(fold, stack(*(channel.weight for channel in own.trace.channels))):
            self.loop.add(_term(fold), result[rows], self._on(own, fold.channels, edges))
        else:
            result, turns = result.copy(), np.arange(len(rows)) - np.searchsorted(rows, rows)
            for now in (turns == turn for turn in np.unique(turns)):
                bindings = [*self._on(own, fold.channels, edges[now]), (fold.result, result[rows[now]])]
                targets = self.loop.variables(Role.SIGNAL, int(now.sum()), result.shape[1])
                result[rows[now]] = self.loop.add(fold.step, targets, bindings)
        own.bindings.append((fold.result, result))

    def _couple(self, graph: Graph) -> None:
        """Sums the coupling's terms over each agent's physical edges."""
        traces = {own: own.equations.coupling for own in self.groups if own.equations.coupling}
        far = [self._signal(own, trace.channels[0].value) for own, trace in traces.items()]
        sent = np.vstack(far)[np.argsort(np.concatenate([own.agents for own in traces]))]
        for own, trace in traces.items():
            (channel,), (fold,) = trace.channels, trace.folds
            edges = np.flatnonzero(np.isin(graph.receivers, own.agents + 1))
            rows = np.searchsorted(own.agents, graph.receivers[edges] - 1)
            edge = (
                (channel.heard, sent[graph.senders[edges] - 1]),
                (channel.weight, graph.weights[edges, None]),
            )
            result = self._signal(own, fold.start)
            self.loop.add(_term(fold), result[rows], [*own.at(rows), *edge])
            own.bindings.append((fold.result, result))

    def _act(self, own: GroupVariables, gain: float) -> None:
        equations, trace, timing, u = own.equations, own.trace, self.setup.timing, own.equations.u
        for name, memory in trace.memory.items():
            if name != RELAYED:
                self._move(memory, self._place(own, memory), own.bindings)
        for channel in (channel for channel in trace.channels if channel.memory):
            names = trace.heard_in(channel.changes(), channel)
            edges = self._edges(own, names)
            for name, memory in channel.memory.items():
                self._move(memory, self._on_edges[name][edges], self._on(own, names, edges))

        own.command = self._signal(own, trace.input)
        own.limited = self.loop.variables(Role.SIGNAL, *own.command.shape)
        self.loop.add(equations.limited(u), own.limited, [*own.bindings, (u, own.command)])
        latency = timing.latency * (self.tick or 0.0)
        own.applied = own.acting = self.loop.delayed(Role.INPUT, own.limited, latency, gain)
        if timing.lag:
            own.acting, reached = own.lagged, SX.sym("reached", u.numel())
            self.loop.add((u - reached) / timing.lag, own.lagged, [(u, own.applied), (reached, own.lagged)])
        self.loop.add(equations.rate, own.x, [*own.bindings, (u, own.acting)])

    def given(self, times: Array) -> tuple[Array, Array]:
        """Variables (time, variable) that hold only the time and the leader, and their rates."""
        w, rates = np.zeros((2, len(times), self.loop.size))
        w[:, self.time[0, 0]], rates[:, self.time[0, 0]] = times, 1
        motion = [self.setup.system.leader.states(times, order).T for order in range(len(self.leader) + 1)]
        for order, variables in enumerate(self.leader):
            w[:, variables], rates[:, variables] = motion[order], motion[order + 1]
        return w, rates


def _term(fold: Fold) -> SX:
    """What one edge adds to a sum."""
    return ca.substitute(fold.step, fold.result, SX.zeros(fold.result.shape))


def _adds(fold: Fold, weights: SX) -> bool:
    """Whether each step adds to the result something that does not depend on it, on an edge that counts."""
    step = ca.substitute(fold.step, weights, SX.ones(weights.shape) * np.pi)
    slope = ca.sparsify(ca.jacobian(step, fold.result))
    return all(affine_rows(step, fold.result)) and bool(slope.is_eye())

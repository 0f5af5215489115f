"""The simulator's closed loop, stepped by RK4 from many starts, with its slopes recorded for an adjoint."""

from enum import IntEnum
from functools import cached_property

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.affine import affine_rows
from followsuit.engine.arithmetic import wrap
from followsuit.engine.program import Assign, Body, Buffer, If, Load, Reduce, Store, While
from followsuit.engine.tape import keys, stack
from followsuit.games.frozen import HEARD, SEEN
from followsuit.games.rollouts.quick_tanh import with_quick_tanh
from followsuit.games.rollouts.slopes import Matrices, Slopes, refuse_law, through_coupling, through_edges
from followsuit.games.rollouts.time_grid import StageCounter
from followsuit.laws.feedforward import HELD_INPUT, HELD_STATE
from followsuit.simulation.loops.loop import Loop
from followsuit.simulation.loops.members import GroupFields
from followsuit.simulation.structure import Structure

BAND = 0.02
"""A start has settled once every tracking error stays within this share of the box's half-width."""
LOST = 1e12
"""A start that is this many half-widths away is not followed further."""


class Kept(IntEnum):
    """What a rollout keeps of its steps."""

    NOTHING = 0
    SLOPES = 1
    FORMATION = 2


def _rows(sizes: dict[str, int]) -> dict[str, slice]:
    ends = np.cumsum(list(sizes.values())).tolist()
    return dict(zip(sizes, map(slice, [0, *ends], ends), strict=False))


def _padded(values: SX, size: int) -> SX:
    return stack(values, SX.zeros(size - values.numel()))


class RolloutLoop(Loop):
    """A lane for each start. The entry "roll" takes one block of starts after another.

    A history is (block, step, agent, row, lane), with the `rows` of what is `Kept`. The slopes come last.
    """

    def __init__(self, structure: Structure) -> None:
        if structure.sampled:
            refuse_law()
        super().__init__(structure, across_runs=True, keep=False)

    def entries(self) -> dict[str, Body]:
        hub, leader, self.stages = self.hub, self.leader, StageCounter(self.wiring.program)
        self.leaders, self.starts, self.pushes, self.history, self.ends = (Buffer() for _ in range(5))
        self.settings, self.sizes = hub.field(7), hub.field(self.groups[0].offset.numel())
        self.count, self.agents, self.kept, self.every, self.afresh, self.pusher, floor = ca.vertsplit(
            self.settings
        )
        self.whole = hub.field()
        """1 if the costs count the feedforward too."""
        self.first, self.began, self.largest = hub.field(), hub.field(), hub.field()
        self.stop = hub.field()
        """When a start's clock stops, which it does at the end of a recording."""
        self.lane, stages = self.first + hub.position, self.stages
        points = {
            group: ca.substitute(group.equations.x, group.equations.measured, group.trace.measurement)
            for group in self.groups
        }
        self.connect(points, leader.t)
        if self.coupled:
            self.mailboxes.append(self.couple({group: (group.trace.t, x) for group, x in points.items()}))
        self.inputs = max(group.equations.u.numel() for group in self.groups)
        self.members = members = {group: _GroupRollout(self, group, points[group]) for group in self.groups}
        self.rows = {
            kept: _rows({name: max(own[name].numel() for own in values) for name in values[0]})
            for kept in (Kept.SLOPES, Kept.FORMATION)
            if (values := [member.records[kept] for member in members.values()])
        }
        self.heights = {kept: max(rows.stop for rows in own.values()) for kept, own in self.rows.items()}

        start, move = stages.advance(hub, leader.point, leader.rate)
        begin = self.passes().hub(
            Load(self.began, self.leaders, self.lane, dense=True),
            Load(self.stop, self.leaders, self.lane + self.count, dense=True),
            *self._unless_empty(leader.point, self.leaders, self.lane + 2 * self.count),
            start,
            Assign((stages.stage, 0), (stages.index, 0), (self.largest, 1)),
        )
        begin.each(lambda group: members[group].begin())
        stage = self.passes().hub(
            stages.timing,
            Assign((leader.t, self.time_after(stages.time)), (leader.y, leader.point)),
            *leader.look_up,
            Assign((stack(*leader.derivatives), leader.values)),
            move,
            *self.deliver(),
        )
        self.converse(stage, lambda group: [])
        stage.each(lambda group: members[group].stage()).hub(stages.count())
        # The first stage of one more step records the end.
        unfinished = stages.index + stages.stage / 4 <= stages.steps
        moving = ca.logic_or(self.kept, ca.logic_and(self.largest >= floor, self.largest < LOST))
        block = begin.hub(While(ca.logic_and(unfinished, moving), stage.body))
        block.each(lambda group: [members[group].end()])
        block.hub(Assign((self.first, self.first + self.structure.target.width)))
        return {"roll": [Assign((self.first, 0)), While(self.first < self.count, block.body)]}

    def time_after(self, elapsed: SX) -> SX:
        return self.began + ca.fmin(elapsed, self.stop)

    @staticmethod
    def _unless_empty(field: SX, buffer: Buffer, index: SX) -> Body:
        return [Load(field, buffer, index, dense=True)] if field.numel() else []

    @cached_property
    def linear(self) -> bool:
        """Whether every rate and message is affine in the agents' states, with constant slopes."""
        return all(member.linear() for member in self.members.values())


class _GroupRollout:
    """`point` is the true state and then the law's memory."""

    def __init__(self, loop: RolloutLoop, group: GroupFields, x: SX) -> None:
        self.loop, self.group, self.x = loop, group, x
        table, trace, equations, shown = group.table, group.trace, group.equations, group.trace.shown
        self.folding, m = loop.mailboxes[0].foldings[group], equations.u.numel()
        self.memory = stack(*(memory.symbols for memory in trace.memory.values()))
        self.changes = stack(*(0 * k.symbols if k.rate is None else k.rate for k in trace.memory.values()))
        self.point, self.push = table.adopt(stack(x, self.memory)), table.field(m)
        self.lane = (group.number - 1) * loop.count + loop.lane
        self.error, held = loop.errors[group], shown.get(HELD_INPUT, SX.zeros(m))
        u = equations.limited(equations.limited(trace.input) + (group.number == loop.pusher) * self.push)
        self.v, self.held = u - held, held
        given = stack(equations.t, equations.x, equations.u)
        slopes = [
            ca.jacobian(equations.rate, symbols) for symbols in (equations.x, equations.u, equations.terms)
        ]
        self.rate, drift, g, on_terms = ca.substitute(
            [equations.rate, *slopes], [given], [stack(trace.t, x, u)]
        )
        if HELD_STATE in shown and (loop.leader.look_up or trace.steps):
            # Once the clock stops, the formation's own rate is taken off: errors go on as at that instant.
            stopped, terms = loop.stages.step_end > loop.stop, equations.terms
            in_place = stack(trace.t, shown[HELD_STATE], held, SX.zeros(terms.shape))
            self.rate -= ca.if_else(stopped, ca.substitute(equations.rate, stack(given, terms), in_place), 0)
            self.changes = ca.if_else(stopped, 0, self.changes)

        mailbox, heard = loop.mailboxes[0], shown.get(HEARD, stack())
        rounds = [mailbox.sent(group, round_) for round_ in range(mailbox.rounds)]
        sent = [channel for channels in rounds for channel in channels]
        self.messages = stack(*(channel.value for channel in sent))
        values = self.v, self.error, self.messages, heard
        found = through_edges(
            stack(*values, self.changes), x, self.folding, sent, loop.neighbours[group].pinning, mailbox.says
        )
        *local, remembering = ca.vertsplit(
            found, np.cumsum([0, *(each.numel() for each in (*values, self.changes))]).tolist()
        )
        own_memory = any(not name.startswith("_holding") for name in trace.memory) or remembering.nnz()
        if (
            own_memory
            or self.folding.kept
            or trace.sensed
            or loop.nearby
            or not all(step.pure for step in trace.steps)
        ):
            refuse_law()
        sizes = [size for channels in rounds if (size := sum(c.value.numel() for c in channels))]
        matrices = Matrices(ca.horzcat(drift, SX(x.numel(), sum(sizes))), g, *local)
        if loop.coupled:
            matrices = through_coupling(matrices, on_terms, x, loop.mailboxes[-1].foldings[group])
            sizes.append(matrices.message.size1() - sum(sizes))
        self.slopes = Slopes(matrices, sizes)

        target = loop.leader.state[: group.offset.numel()] + group.offset
        self.gap = wrap(group.shared(x) - target, equations.wrapped)
        least, most = (
            (stack(), stack()) if equations.limits is None else (end - held for end in equations.limits)
        )
        self.records = {
            Kept.SLOPES: {
                "x": shown.get(SEEN, stack()),
                "heard": heard,
                "least": least,
                "most": most,
                "terms": equations.terms,
                "v": self.v,
                "error": self.error,
                "slopes": self.slopes.entries,
            },
            Kept.FORMATION: {
                "z": loop.leader.y,
                "memory": self.memory,
                "state": shown.get(HELD_STATE, target),
            },
        }
        self.sums = table.field(1 + loop.inputs**2)
        """∫ eᵀQe, and then ∫ v vᵀ."""
        self.watch = table.field(4)
        """The last time outside the band; the largest scaled error now; the largest late |e| and |y|."""
        self.rates = table.field(self.point.numel())
        self.start, self.move = loop.stages.advance(table, self.point, self.rates)

    def linear(self) -> bool:
        moving = stack(self.x, *(fold.result for fold in self.folding.folds))
        numbers = stack(
            self.group.trace.degree,
            self.loop.neighbours[self.group].pinning,
            *self.group.equations.symbols.values(),
        )
        constant = set(keys(stack(*ca.symvar(self.slopes.entries)))) <= set(keys(numbers))
        return constant and all(affine_rows(stack(self.rate, self.v, self.messages), moving))

    def begin(self) -> Body:
        loop, group = self.loop, self.group
        return [
            Load(self.point, loop.starts, self.lane, dense=True),
            *group.at(loop.began),
            If(loop.afresh, group.initialise()),
            self.start,
            Assign((self.sums, 0), (self.watch, 0)),
            *loop.speak(group, 0),
        ]

    def stage(self) -> Body:
        loop, group, stages, n = self.loop, self.group, self.loop.stages, self.x.numel()
        v, held = (group.table.field(self.v.numel()) for _ in range(2))
        found, computed = stack(self.rates[:n], v, held), stack(self.rate, self.v, self.held)
        scaled = ca.norm_inf(self.gap / loop.sizes)
        scaled = ca.if_else(scaled + 0 * ca.sum1(self.x) < LOST, scaled, LOST)
        norms = stack(ca.norm_2(self.error), ca.norm_2(self.gap))
        late = ca.fmax(self.watch[2:], ca.if_else(stages.time >= 2 / 3 * stages.horizon, norms, 0))
        watch = stack(ca.if_else(scaled <= BAND, self.watch[0], stages.step_end), scaled, late)
        share = stages.share * stages.weight * (stages.index < stages.steps)
        inputs = _padded(v + loop.whole * held, loop.inputs)
        costs = stack(share * group.state_cost(self.error), ca.kron(share * inputs, inputs))

        def keeping(kept: Kept) -> tuple[SX, SX, SX, Store]:
            """When it is due, its field and values, and the statement that stores the field."""
            values = stack(
                *(_padded(self.records[kept][k], at.stop - at.start) for k, at in loop.rows[kept].items())
            )
            sample, field = ca.floor(stages.index / loop.every), group.table.field(values.numel())
            samples, width = ca.floor(stages.steps / loop.every) + 1, loop.structure.target.width
            item = (loop.first / width * samples + sample) * loop.agents + group.number - 1
            due = stages.first * (loop.kept == int(kept)) * (sample * loop.every == stages.index)
            index = item * loop.heights[kept] * width + loop.hub.position
            return due, field, values, Store(loop.history, index, field, dense=True)

        recording, slopes, values, store = keeping(Kept.SLOPES)
        placing, formation, places, store_places = keeping(Kept.FORMATION)
        return [
            Load(self.push, loop.pushes, loop.lane + stages.index * loop.inputs * loop.count, dense=True),
            If(stages.first, [Assign((self.watch, watch))]),
            Reduce("max", loop.largest, self.watch[1]),
            If(1 - recording, [Assign((found, with_quick_tanh(computed)))]),
            If(
                recording,
                [Assign((stack(found, slopes), with_quick_tanh(stack(computed, values)))), store],
            ),
            If(placing, [Assign((formation, places)), store_places]),
            Assign((self.sums, self.sums + costs), (self.rates[n:, 0], self.changes)),
            self.move,
            *group.at(loop.time_after(stages.next_time)),
            *loop.speak(group, 0),
        ]

    def end(self) -> Store:
        return Store(self.loop.ends, self.lane, stack(self.watch, self.sums), dense=True)

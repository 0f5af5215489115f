"""The engine program that rolls a network out from many starts, by RK4."""

from collections.abc import Sequence

import casadi as ca

from followsuit.engine.machine import Compiled
from followsuit.engine.program import Assign, Body, Buffer, Each, If, Load, Program, Reduce, Store, While
from followsuit.games.game import Game
from followsuit.games.leader_samples import motion
from followsuit.games.rollouts.closed_loop import Control, Slopes, stage_function
from followsuit.games.rollouts.lanes import EdgeSums
from followsuit.games.rollouts.time_grid import Stages

BAND = 0.02
"""A start has settled once every tracking error stays within this share of the box's half-width."""


class RolloutProgram:
    """A table for each group. Tracking errors pass through a buffer with two halves, used in turn."""

    def __init__(self, game: Game, controls: Sequence[Control]) -> None:
        self.program = program = Program()
        self.inputs = max(model.inputs for model in game.models)
        self.slopes = Slopes(game.states, controls[0].heard.numel(), self.inputs)
        self.leader, self.spread = motion(game.system.leader), game.sizes
        self.stages = stages = Stages(program)
        self.errors, self.history, self.pushes = Buffer(), Buffer(), Buffer()
        self.settings, self.largest = program.hub.field(5), program.hub.field()
        self.half, self.history_step, self.push_step, self.recording, floor = ca.vertsplit(self.settings)
        self.groups = [GroupKernel(self, control) for control in controls]
        stage: Body = [
            stages.timing,
            Each({group.table: group.stage for group in self.groups}),
            stages.count(),
        ]
        # The first stage of one more step records the end.
        unfinished = stages.index + stages.stage / 4 <= stages.steps
        program.entries["roll"] = [
            Each({group.table: group.begin for group in self.groups}),
            Assign((self.largest, 1)),
            While(ca.logic_and(unfinished, self.largest >= floor), stage),
        ]
        self.compiled = Compiled(program)


class GroupKernel:
    """Every lane carries its own copy of the leader, which costs less than fetching it."""

    def __init__(self, shared: RolloutProgram, control: Control) -> None:
        self.table = table = shared.program.table()
        stages, n, size = shared.stages, control.model.states, control.heard.numel()
        self.lane, self.history_lane, self.push_lane, self.pushed, self.t = (table.field() for _ in range(5))
        self.offset, self.point = table.field(n), table.field(n + shared.leader.numel_in(1))
        self.plant = table.field(control.model.parameters.vector.numel())
        self.law = table.field(control.parameters.vector.numel())
        self.error_moments = table.field(n * n, kept=True)
        self.input_moments = table.field(shared.inputs**2, kept=True)
        self.watch = table.field(4, kept=True)
        """The last time outside the band; the largest scaled error now; the largest late |e| and |y|."""
        self.neighbours = edges = EdgeSums(table, size // n, n)
        x, z = self.point[:n, 0], self.point[n:, 0]
        heard, push = table.field(size), table.field(shared.inputs)

        def error(elapsed: ca.SX) -> ca.SX:
            return x - self.offset - shared.leader(self.t + elapsed, z)[1]

        t, y, e = self.t + stages.time, error(stages.time), heard[:n]
        function = stage_function(control, shared.inputs)
        rate, u, slopes = function(t, x, heard, self.plant, self.law, self.pushed * push)
        rates, inputs = table.field(self.point.numel()), table.field(shared.inputs)
        found = (rates, ca.vertcat(rate, shared.leader(t, z)[0])), (inputs, u)
        recorded = table.field(shared.slopes.size)
        recording = ca.logic_and(stages.first, shared.recording)
        share = stages.share * stages.weight * (stages.index < stages.steps)
        start, move = stages.advance(table, self.point, rates)
        scaled = ca.norm_inf(y / shared.spread) + 0 * ca.sum1(y)
        late = ca.if_else(stages.time >= 2 / 3 * stages.horizon, ca.vertcat(ca.norm_2(e), ca.norm_2(y)), 0)
        outside = ca.if_else(scaled <= BAND, self.watch[0], stages.step_end)

        self.begin: Body = [start, Store(shared.errors, self.lane, error(ca.SX(0)), dense=True)]
        term = ca.kron(edges.weights, edges.value)
        watch = Assign((self.watch, ca.vertcat(outside, scaled, ca.fmax(self.watch[2:], late))))
        record = Store(
            shared.history, self.history_lane + stages.index * shared.history_step, recorded, dense=True
        )
        self.stage: Body = [
            *edges.gather(heard, term, shared.errors, stages.parity * shared.half),
            Load(push, shared.pushes, self.push_lane + stages.index * shared.push_step, dense=True),
            If(stages.first, [watch]),
            Reduce("max", shared.largest, self.watch[1]),
            If(1 - recording, [Assign(*found)]),
            If(recording, [Assign(*found, (recorded, slopes)), record]),
            Assign(
                (self.error_moments, self.error_moments + ca.kron(share * e, e)),
                (self.input_moments, self.input_moments + ca.kron(share * inputs, inputs)),
            ),
            move,
            Store(
                shared.errors,
                self.lane + (1 - stages.parity) * shared.half,
                error(stages.next_time),
                dense=True,
            ),
        ]

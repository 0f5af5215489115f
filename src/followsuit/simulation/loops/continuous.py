"""The loop for continuous feedback: one step size for the whole network, and messages at every stage."""

from collections.abc import Callable, Sequence
from functools import partial

import casadi as ca
from casadi import SX

from followsuit.engine.integration import dormand_prince as scheme
from followsuit.engine.integration.control import fit_step, next_step
from followsuit.engine.integration.slope import Slope
from followsuit.engine.program import Assign, Body, If, Reduce, While
from followsuit.engine.tape import stack
from followsuit.simulation.loops.edge_states import EdgeStates
from followsuit.simulation.loops.loop import Loop, Passes
from followsuit.simulation.loops.members import Part
from followsuit.simulation.loops.meter import Seen, Tick
from followsuit.simulation.loops.mover import Mover

LEAST_STEPS = 200
"""The metrics look twice a step, so even a quiet run takes this many."""


class ContinuousLoop(Loop):
    """Dormand-Prince steps. Their midpoints and ends are the metrics' ticks, summed by Simpson's rule.

    A step is `fresh` if its first slope cannot be the last one's: at the start, or after anything jumped.
    """

    def entries(self) -> dict[str, Body]:
        clock, hub, leader = self.clock, self.hub, self.leader
        self.wanted = self.wiring.shared(lambda setup: 1e-4 * setup.system.settings.duration)
        self.dt, self.new_time, self.fresh, self.accepted, self.debt = (hub.field() for _ in range(5))
        self.error, self.last_error, self.hopeless = (hub.field() for _ in range(3))
        self.overshoot, self.approach = hub.field(), hub.field()
        # The state at a stage. Its measured entries are the law's own symbols.
        self.points = {
            part: ca.substitute(part.equations.x, part.equations.measured, part.trace.measurement)
            for part in self.parts
        }
        self.connect(self.points, leader.t)
        self.edges = {
            part: EdgeStates(part.table, self.edge_memory(part).values(), self.dt, clock.accuracy.tolerance)
            for part in self.parts
        }
        values = stack(leader.rate, leader.values)
        slope = Slope(hub, leader.t, leader.point, values, clock.accuracy, self.wanted)
        self.lead = Mover(hub, leader.y, slope, clock.t, self.dt)
        self.states, self.memory, self.retries = {}, {}, {}
        self.movers = {part: self._mover(part) for part in self.parts}
        movers = [(None, self.lead), *self.movers.items()]
        self.verdicts = {part: mover.verdict for part, mover in movers}
        slopes = [mover.slope for _, mover in movers]
        self.switched = any(slope.switches or slope.located for slope in slopes)
        self.watched = any(slope.levels.numel() for slope in slopes)
        self.longest = clock.duration / LEAST_STEPS
        timed = any(ca.depends_on(c.value, part.trace.t) for part in self.parts for c in part.trace.channels)
        if timed or self.parts[0].equations.moves or any(slope.varies for slope in slopes):
            self.longest = ca.fmin(self.longest, clock.accuracy.watchful)

        def start(part: Part) -> Body:
            mover = self.movers[part]
            return [
                *part.at(clock.t),
                Assign((mover.point, mover.y)),
                *self.initialise(part),
                *self.edges[part].begin(),
                Assign((mover.y, mover.point)),
            ]

        early = clock.t < ca.fmin(clock.until, clock.duration)
        go_on = Assign((clock.running, ca.logic_and(early, ca.logic_not(clock.failed))))
        loop = While(clock.running, [*self._step(), go_on])
        return {"start": self.passes().each(start).body, "advance": [Assign((self.fresh, 1)), go_on, loop]}

    def _mover(self, part: Part) -> Mover:
        table, trace, equations = part.table, part.trace, part.equations
        states, error, x = equations.x.numel(), self.errors[part], self.points[part]
        self.states[part] = part.own(lambda setup: setup.system.initial[:, :states], states, kept=True)
        self.memory[part] = {
            name: table.field(m.symbols.numel(), kept=True) for name, m in trace.memory.items()
        }
        point = table.adopt(stack(x, *(memory.symbols for memory in trace.memory.values())))
        u = equations.limited(trace.input)
        rate = ca.substitute(
            equations.rate, stack(equations.t, equations.x, equations.u), stack(trace.t, x, u)
        )
        rates = [SX.zeros(m.symbols.shape) if m.rate is None else m.rate for m in trace.memory.values()]
        metrics = part.metrics(trace.t, x, u, error, equations.watched_values)
        values = stack(
            rate, *rates, u, part.state_cost(error), metrics, part.offset if equations.moves else stack()
        )
        others = stack(
            *trace.fields, trace.heard(), *([error, self.leader.state] if equations.metrics else [])
        )
        slope = Slope(
            table,
            trace.t,
            point,
            values,
            self.clock.accuracy,
            self.wanted,
            others,
            least=equations.least_scales,
        )
        y = stack(self.states[part], *self.memory[part].values())
        return Mover(table, y, slope, self.clock.t, self.dt)

    def _place(self, passes: Passes, share: SX | float, weights: Sequence[SX | float]) -> None:
        """Puts the cohorts at a point of the step, and sends the first round."""
        passes.each(lambda part: part.at(self.clock.t + share * self.dt))
        passes.each(lambda part: [self.movers[part].move(weights), *self.speak(part, 0)])
        passes.each(lambda part: self.edges[part].move(weights))

    def _evaluate(
        self, passes: Passes, share: SX | float, weights: Sequence[SX | float], keep: Callable[[Mover], Body]
    ) -> None:
        """Finds the slopes where `_place` put the cohorts. With no weights, a step starts here."""
        leader, lead, time = self.leader, self.lead, self.clock.t + share * self.dt

        def slope(mover: Mover) -> Body:
            return [*(mover.slope.later if weights else mover.slope.first), *keep(mover)]

        passes.hub(Assign((leader.t, time)), lead.move(weights), *leader.look_up, *slope(lead))
        passes.hub(Assign((stack(*leader.derivatives), lead.extras)), *self.deliver())
        self.converse(
            passes, lambda part: [*part.at(time), *([] if weights else self.neighbours[part].refresh)]
        )
        passes.each(lambda part: slope(self.movers[part]))

    def _observe(self, tick: Tick, part: Part, state: SX, extras: SX, leader: SX) -> Body:
        n, m = part.equations.x.numel(), part.equations.u.numel()
        end = m + 1 + len(part.equations.metrics)
        offset, metrics = extras[end:] if part.equations.moves else part.offset, extras[m + 1 : end, 0]
        target = leader[: offset.numel()] + offset
        return self.meter.observe(
            tick, part, Seen(state[:n], target, extras[:m], extras[m], extras[m], metrics, metrics)
        )

    def _tick(self, time: SX, active: SX, varied: SX, last: SX | float, now: SX | float) -> Tick:
        in_window = self.clock.t >= self.clock.window
        return Tick(time, active, in_window, varied, self.cycle.phase, (last, now), (last, now), (last, now))

    def _restart(self) -> Body:
        clock, movers = self.clock, self.movers
        tick = self._tick(clock.t, ca.logic_and(self.fresh, clock.running), clock.t > clock.window, 0, 0)
        passes = self.passes().hub(*self.cycle.move_to(clock.t))
        self._place(passes, 0, ())
        self._evaluate(passes, 0, (), lambda mover: mover.keep(0, where=self.fresh))
        passes.each(lambda part: self.edges[part].keep(0, self.fresh))
        passes.each(
            lambda part: self._observe(tick, part, movers[part].y, movers[part].extras, self.leader.state)
        )
        if self.switched:
            passes.each(lambda part: [Reduce("max", self.approach, movers[part].slope.approach)])
            passes.hub(Assign((self.approach, ca.fmax(self.approach, self.lead.slope.approach))))
        return passes.hub(*self.meter.absorb(tick)).body

    def _step(self) -> Body:
        clock, accuracy, lead, movers = self.clock, self.clock.accuracy, self.lead, self.movers
        stop = ca.fmin(ca.fmin(clock.until, clock.duration), self.cycle.end)
        stop = ca.if_else(clock.t < clock.window, ca.fmin(stop, clock.window), stop)
        dt = fit_step(self.wanted, stop - clock.t, self.approach if self.switched else SX(0))
        dt = ca.if_else(clock.running, dt, 0)
        passes = self.passes().hub(
            If(self.fresh, self._restart()),
            Assign((self.dt, dt), (self.new_time, ca.if_else(dt >= stop - clock.t, stop, clock.t + dt))),
        )

        for stage in range(1, len(scheme.NODES)):
            share, weights = scheme.NODES[stage], scheme.ROWS[stage]
            self._place(passes, share, weights)
            self._evaluate(passes, share, weights, partial(Mover.keep, stage=stage))
            passes.each(lambda part: self.edges[part].keep(stage))  # noqa: B023
        passes.each(lambda part: self.edges[part].end(self.error))
        passes.each(lambda part: movers[part].review(self.longest))
        passes.each(lambda part: [Reduce("max", self.error, movers[part].error)])
        if self.watched:
            passes.each(lambda part: [Reduce("max", self.overshoot, movers[part].overshoot)])
        self._place(passes, 0.5, scheme.interpolation(0.5))
        worst = ca.if_else(accuracy.bounded(self.leader.state), ca.fmax(self.error, lead.error), ca.inf)
        overshoot = ca.fmax(self.overshoot, lead.overshoot) if self.watched else SX(0)
        accepted = ca.logic_and(clock.running, ca.logic_and(worst <= 1, ca.logic_not(overshoot)))
        growth, last_error = scheme.growth(worst, self.last_error)
        wanted = ca.fmin(next_step(self.wanted, self.dt, growth, overshoot, accepted), self.longest)
        debt = accuracy.debt(self.debt, accepted * self.dt)
        uncut = accepted * (self.dt >= self.wanted)
        passes.hub(
            *lead.review(self.longest),
            Assign(
                (self.accepted, accepted),
                (self.fresh, 1 if self.switched else ca.logic_and(accepted, self.new_time >= stop)),
                (self.hopeless, ca.logic_and(clock.running, accuracy.hopeless(debt, wanted, clock.t))),
                (self.wanted, wanted),
                (self.debt, debt),
                (self.last_error, ca.if_else(uncut, last_error, self.last_error)),
                (clock.tick, clock.tick + clock.running),
            ),
            If(self.hopeless, self._blame()),
            If(self.accepted, self._commit()),
            If(ca.logic_and(clock.running, ca.logic_not(self.accepted)), self._allow_for_noise()),
        )
        return passes.body

    def _allow_for_noise(self) -> Body:
        clock, doubted, probe = self.clock, self.hub.field(), self.passes()
        share = self.lead.slope.scale.probe(clock.t, self.dt)
        probe.hub(self.lead.save()).each(lambda part: [self.movers[part].save()])
        self._place(probe, share, [share])
        self._evaluate(probe, share, [share], lambda mover: mover.allow_for_noise(doubted))
        passes = self.passes().each(lambda part: [Reduce("max", doubted, self.movers[part].may_be_noise())])
        failed = ca.logic_and(clock.running, ca.logic_not(self.accepted))
        found = ca.logic_and(failed, ca.logic_or(doubted, self.lead.may_be_noise()))
        return passes.hub(Assign((doubted, found)), If(doubted, probe.body)).body

    def _commit(self) -> Body:
        clock, recorder, movers, dt = self.clock, self.recorder, self.movers, self.dt
        in_window = clock.t >= clock.window
        middle = self._tick(clock.t + dt / 2, self.accepted, in_window, dt * (1 / 6), dt * (2 / 3))
        end = self._tick(self.new_time, self.accepted, in_window, 0, dt * (1 / 6))
        passes, half = self.passes(), scheme.interpolation(0.5)
        if recorder.keep:
            due = recorder.before(self.new_time * (1 - 1e-12), self.new_time >= clock.duration)
            again = self.passes().hub(
                *recorder.each(self.hub, self._store), Assign((recorder.taken, recorder.due))
            )
            self._place(again, 0.5, half)
            passes.hub(
                Assign((recorder.due, due), where=self.accepted),
                If(recorder.due > recorder.taken, again.body),
            )

        where = self.accepted if self.wiring.program.across_runs else None

        def observe(part: Part) -> Body:
            mover = movers[part]
            return [
                *self._observe(middle, part, mover.point, mover.extras, self.leader.state),
                *self._observe(end, part, mover.end_state, mover.end, self.lead.end),
                mover.accept(where),
                *self.edges[part].accept(where),
            ]

        self._evaluate(passes, 0.5, half, lambda _: [])
        passes.each(observe).hub(*self.meter.absorb(middle, end), self.lead.accept(where))
        return passes.hub(Assign((clock.t, self.new_time), where=self.accepted)).body

    def _store(self, sample: SX) -> Body:
        recorder, share, weights = self.recorder, self.hub.field(), self.hub.field(len(scheme.NODES))
        found = ca.if_else(sample < recorder.due, (recorder.time(sample) - self.clock.t) / self.dt, 0)
        passes = self.passes().hub(Assign((share, found), (weights, scheme.interpolation(found))))
        self._place(passes, share, weights.nonzeros())
        self._evaluate(passes, share, weights.nonzeros(), lambda _: [])

        def store(part: Part) -> Body:
            values = part.arrays(self.points[part], self.movers[part].extras[: part.equations.u.numel()])
            values |= recorder.law_signals(part, part.trace.signals())
            return [recorder.store(part, sample, values), *self.store_edges(part, sample)]

        leader = stack(*self.leader.derivatives[: self.stored_orders])
        return passes.each(store).hub(recorder.store(None, sample, {"leader": leader})).body

    def _blame(self) -> Body:
        time, hopeless = self.clock.t, self.hopeless
        passes = self.passes().each(lambda part: [self.movers[part].judge(time, stack(), hopeless)])
        failed = Assign((self.clock.failed, 1), (self.accepted, 0), where=hopeless)
        return passes.hub(self.lead.judge(time, self.leader.state, hopeless), failed).body

"""The loop for continuous feedback: one step size for the whole network, and messages at every stage."""

from collections.abc import Callable
from functools import partial

import casadi as ca
from casadi import SX

from followsuit.engine.integration import dormand_prince as scheme
from followsuit.engine.integration.slope import Slope
from followsuit.engine.program import Assign, Body, If, While
from followsuit.engine.tape import stack
from followsuit.simulation.loops.edge_states import EdgeStates
from followsuit.simulation.loops.loop import Loop, Passes
from followsuit.simulation.loops.mailbox import Mailbox
from followsuit.simulation.loops.members import Part
from followsuit.simulation.loops.meter import Seen, Tick
from followsuit.simulation.loops.mover import Mover
from followsuit.simulation.loops.network_step import Keep, NetworkStep, Weights, slope_of

LEAST_STEPS = 200
"""The metrics look twice a step, so even a quiet run takes this many."""


class ContinuousLoop(Loop):
    """Dormand-Prince steps. Their midpoints and ends are the metrics' ticks, summed by Simpson's rule."""

    def entries(self) -> dict[str, Body]:
        clock, hub, leader = self.clock, self.hub, self.leader
        first = self.wiring.shared(lambda setup: 1e-4 * setup.system.settings.duration)
        step = self.step = NetworkStep(self, self, clock.t, clock.running, clock.failed, first)
        self.dt, self.movers, self.edges = step.dt, step.movers, step.edges
        # The state at a stage. Its measured entries are the law's own symbols.
        self.points = {
            part: ca.substitute(part.equations.x, part.equations.measured, part.trace.measurement)
            for part in self.parts
        }
        self.connect(self.points, leader.t)
        if self.coupled:
            self.mailboxes.append(self.couple({part: (part.trace.t, x) for part, x in self.points.items()}))
        values = stack(leader.rate, leader.values)
        slope = Slope(hub, leader.t, leader.point, values, clock.accuracy, step.wanted)
        self.lead = Mover(hub, leader.y, slope, clock.t, self.dt)
        step.hub[self.lead] = leader.state
        self.states, self.memory, self.retries = {}, {}, {}
        for part in self.parts:
            memory = self.edge_memory(part).values()
            self.edges[part] = EdgeStates(part.table, memory, self.dt, clock.accuracy.tolerance)
            self.movers[part] = self._mover(part)
        self._idle_within, self._idle_between = self._unused(self._integrated), self._unused(self._observed)
        self.verdicts = {part: mover.verdict for part, mover in [(None, self.lead), *self.movers.items()]}
        self.longest = clock.duration / LEAST_STEPS
        timed = any(ca.depends_on(c.value, part.trace.t) for part in self.parts for c in part.trace.channels)
        if timed or self.parts[0].equations.moves or any(slope.varies for slope in step.slopes):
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
        return {
            "start": self.passes().each(start).hub(*self.begin_mean()).body,
            "advance": [Assign((step.fresh, 1)), go_on, loop],
        }

    def _mover(self, part: Part) -> Mover:
        table, trace, equations = part.table, part.trace, part.equations
        states, error, x = equations.x.numel(), self.errors[part], self.points[part]
        self.states[part] = part.own(lambda setup: setup.system.initial[:, :states], states, kept=True)
        self.memory[part] = {
            name: table.field(m.symbols.numel(), kept=True) for name, m in trace.memory.items()
        }
        point = table.adopt(stack(x, *(memory.symbols for memory in trace.memory.values())))
        u = equations.limited(trace.input)
        old, new = stack(equations.t, equations.x, equations.u), stack(trace.t, x, u)
        rate, timed = ca.substitute([equations.rate, equations.timed_terms], [old], [new])
        rates = [SX.zeros(m.symbols.shape) if m.rate is None else m.rate for m in trace.memory.values()]
        metrics = part.metrics(trace.t, x, u, error, equations.watched_values)
        offset = part.target if self.structure.implied else part.offset if equations.moves else stack()
        values = stack(rate, *rates, u, part.state_cost(error), metrics, offset, timed)
        watched = [error, self.leader.state, *(ca.symvar(self.mean.value) if self.mean else [])]
        watched = watched if equations.metrics else []
        others = stack(*trace.fields, trace.heard(), equations.terms, *watched)
        accuracy, least = self.clock.accuracy, equations.least_scales
        slope = Slope(table, trace.t, point, values, accuracy, self.step.wanted, others, least=least)
        y = stack(self.states[part], *self.memory[part].values())
        return Mover(table, y, slope, self.clock.t, self.dt)

    def _integrated(self, part: Part) -> SX:
        slope = self.movers[part].slope
        return stack(slope.values[: slope.y.numel(), 0], slope.levels, *(f.argument for f in slope.features))

    def _observed(self, part: Part) -> SX:
        """Sliding ties everything to the rates."""
        slope = self.movers[part].slope
        return stack(slope.values[0 if slope.switches else slope.y.numel() :, 0], slope.levels)

    def _unused(self, values: Callable[[Part], SX]) -> list[Mailbox]:
        """The mailboxes that neither the laws nor these values need."""

        def needs(part: Part, box: Mailbox) -> bool:
            used = stack(values(part), part.equations.sensed, part.equations.shared, part.equations.position)
            heard = any(channel in part.trace.channels for channel in box.foldings[part].channels)
            return heard or box is self.nearby or bool(ca.depends_on(used, box.results(part)))

        return [box for box in self.mailboxes if not any(needs(part, box) for part in self.parts)]

    def _idle(self, weights: Weights) -> list[Mailbox]:
        """Only the integrator looks at an inner stage, and only the metrics at an interpolated point."""
        if 0 < len(weights) < len(scheme.ROWS[-1]):
            return self._idle_within
        return self._idle_between if len(weights) == len(scheme.NODES) else []

    def place(self, passes: Passes, share: SX | float, weights: Weights) -> None:
        passes.each(lambda part: part.at(self.clock.t + share * self.dt))
        passes.each(lambda part: [self.movers[part].move(weights), *self.speak(part, 0, self._idle(weights))])
        passes.each(lambda part: self.edges[part].move(weights))
        if not 0 < len(weights) < len(scheme.ROWS[-1]):  # The metrics look at no inner stage.
            passes.each(lambda part: part.add_to_mean(self.points[part]))

    def evaluate(self, passes: Passes, share: SX | float, weights: Weights, keep: Keep) -> None:
        leader, lead, time = self.leader, self.lead, self.clock.t + share * self.dt
        passes.hub(
            Assign((leader.t, time)), lead.move(weights), *leader.look_up, *slope_of(lead, weights, keep)
        )
        passes.hub(Assign((stack(*leader.derivatives), lead.extras)), *self.deliver(self._idle(weights)))
        self.converse(
            passes,
            lambda part: [*part.at(time), *([] if weights else self.neighbours[part].refresh)],
            self._idle(weights),
        )
        passes.each(lambda part: slope_of(self.movers[part], weights, keep))

    def _observe(self, tick: Tick, part: Part, state: SX, extras: SX, leader: SX) -> Body:
        n, m = part.equations.x.numel(), part.equations.u.numel()
        end = m + 1 + len(part.equations.metrics)
        size, metrics = part.offset.numel(), extras[m + 1 : end, 0]
        target = extras[end : end + size] if self.structure.implied or part.equations.moves else part.offset
        target = target if self.structure.implied else leader[:size] + target
        return self.meter.observe(
            tick, part, Seen(state[:n], target, extras[:m], extras[m], extras[m], metrics, metrics)
        )

    def _tick(self, time: SX, active: SX, varied: SX, last: SX | float, now: SX | float) -> Tick:
        in_window = self.clock.t >= self.clock.window
        return Tick(time, active, in_window, varied, self.cycle.phase, (last, now), (last, now), (last, now))

    def _restart(self) -> Body:
        clock, movers = self.clock, self.movers
        tick = self._tick(clock.t, ca.logic_and(self.step.fresh, clock.running), clock.t > clock.window, 0, 0)
        passes = self.passes().hub(*self.cycle.move_to(clock.t))
        self.step.restart(passes)
        passes.each(
            lambda part: self._observe(tick, part, movers[part].y, movers[part].extras, self.leader.state)
        )
        return passes.hub(*self.meter.absorb(tick)).body

    def _step(self) -> Body:
        clock, step, half = self.clock, self.step, scheme.interpolation(0.5)
        stop = ca.fmin(ca.fmin(clock.until, clock.duration), self.cycle.end)
        stop = ca.if_else(clock.t < clock.window, ca.fmin(stop, clock.window), stop)
        middle = partial(self.place, share=0.5, weights=half)
        attempt = step.attempt(stop, self.longest, self._restart(), self._commit(), middle)
        return [*attempt, Assign((clock.tick, clock.tick + clock.running))]

    def _commit(self) -> Body:
        clock, recorder, movers, dt = self.clock, self.recorder, self.movers, self.dt
        in_window = clock.t >= clock.window
        middle = self._tick(clock.t + dt / 2, self.step.accepted, in_window, dt * (1 / 6), dt * (2 / 3))
        end = self._tick(self.step.new_time, self.step.accepted, in_window, 0, dt * (1 / 6))
        passes, half = self.passes(), scheme.interpolation(0.5)
        if recorder.keep:
            due = recorder.before(self.step.new_time * (1 - 1e-12), self.step.new_time >= clock.duration)
            again = self.passes().hub(
                *recorder.each(self.hub, self._store), Assign((recorder.taken, recorder.due))
            )
            self.place(again, 0.5, half)
            passes.hub(
                Assign((recorder.due, due), where=self.step.accepted),
                If(recorder.due > recorder.taken, again.body),
            )

        def observe(part: Part) -> Body:
            mover = movers[part]
            return [
                *self._observe(middle, part, mover.point, mover.extras, self.leader.state),
                *self._observe(end, part, mover.end_state, mover.end, self.lead.end),
            ]

        self.evaluate(passes, 0.5, half, lambda _: [])
        mean = [self.mean.keep(self.step.where)] if self.mean else []
        self.step.accept(passes.each(observe), *self.meter.absorb(middle, end), *mean)
        return passes.body

    def _store(self, sample: SX) -> Body:
        recorder, share, weights = self.recorder, self.hub.field(), self.hub.field(len(scheme.NODES))
        found = ca.if_else(sample < recorder.due, (recorder.time(sample) - self.clock.t) / self.dt, 0)
        passes = self.passes().hub(Assign((share, found), (weights, scheme.interpolation(found))))
        self.place(passes, share, weights.nonzeros())
        self.evaluate(passes, share, weights.nonzeros(), lambda _: [])

        def store(part: Part) -> Body:
            values = part.arrays(self.points[part], self.movers[part].extras[: part.equations.u.numel()])
            values |= recorder.law_signals(part, part.trace.signals())
            return [recorder.store(part, sample, values), *self.store_edges(part, sample)]

        leader = stack(*self.leader.derivatives[: self.stored_orders])
        return passes.each(store).hub(recorder.store(None, sample, {"leader": leader})).body

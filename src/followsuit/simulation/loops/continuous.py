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
from followsuit.simulation.loops.members import GroupFields
from followsuit.simulation.loops.meter import Seen, Tick
from followsuit.simulation.loops.network_step import Keep, NetworkStep, Weights, slope_of
from followsuit.simulation.loops.step_state import StepState

LEAST_STEPS = 200
"""The metrics look twice a step, so even a quiet run takes this many."""


class ContinuousLoop(Loop):
    """Dormand-Prince steps. Their midpoints and ends are the metrics' ticks, summed by Simpson's rule."""

    def entries(self) -> dict[str, Body]:
        clock, hub, leader = self.clock, self.hub, self.leader
        first = self.wiring.shared(lambda setup: 1e-4 * setup.system.settings.duration)
        step = self.step = NetworkStep(self, self, clock.t, clock.running, clock.failed, first)
        self.dt, self.step_states, self.edges = step.dt, step.step_states, step.edges
        # The state at a stage. Its measured entries are the law's own symbols.
        self.points = {
            group: ca.substitute(group.equations.x, group.equations.measured, group.trace.measurement)
            for group in self.groups
        }
        self.connect(self.points, leader.t)
        if self.coupled:
            self.mailboxes.append(
                self.couple({group: (group.trace.t, x) for group, x in self.points.items()})
            )
        values = stack(leader.rate, leader.values)
        slope = Slope(hub, leader.t, leader.point, values, clock.accuracy, step.wanted)
        self.lead = StepState(hub, leader.y, slope, clock.t, self.dt)
        step.hub[self.lead] = leader.state
        self.states, self.memory, self.retries = {}, {}, {}
        for group in self.groups:
            memory = self.edge_memory(group).values()
            self.edges[group] = EdgeStates(group.table, memory, self.dt, clock.accuracy.tolerance)
            self.step_states[group] = self._step_state(group)
        self._idle_within, self._idle_between = self._unused(self._integrated), self._unused(self._observed)
        self.verdicts = {
            group: step_state.verdict for group, step_state in [(None, self.lead), *self.step_states.items()]
        }
        self.longest = clock.duration / LEAST_STEPS
        timed = any(
            ca.depends_on(c.value, group.trace.t) for group in self.groups for c in group.trace.channels
        )
        if timed or self.groups[0].equations.moves or any(slope.varies for slope in step.slopes):
            self.longest = ca.fmin(self.longest, clock.accuracy.watchful)

        def start(group: GroupFields) -> Body:
            step_state = self.step_states[group]
            return [
                *group.at(clock.t),
                Assign((step_state.point, step_state.y)),
                *self.initialise(group),
                *self.edges[group].begin(),
                Assign((step_state.y, step_state.point)),
            ]

        early = clock.t < ca.fmin(clock.until, clock.duration)
        go_on = Assign((clock.running, ca.logic_and(early, ca.logic_not(clock.failed))))
        loop = While(clock.running, [*self._step(), go_on])
        return {
            "start": self.passes().each(start).hub(*self.begin_mean()).body,
            "advance": [Assign((step.fresh, 1)), go_on, loop],
        }

    def _step_state(self, group: GroupFields) -> StepState:
        table, trace, equations = group.table, group.trace, group.equations
        states, error, x = equations.x.numel(), self.errors[group], self.points[group]
        self.states[group] = group.own(lambda setup: setup.system.initial[:, :states], states, kept=True)
        self.memory[group] = {
            name: table.field(m.symbols.numel(), kept=True) for name, m in trace.memory.items()
        }
        point = table.adopt(stack(x, *(memory.symbols for memory in trace.memory.values())))
        u = equations.limited(trace.input)
        old, new = stack(equations.t, equations.x, equations.u), stack(trace.t, x, u)
        rate, timed = ca.substitute([equations.rate, equations.timed_terms], [old], [new])
        rates = [SX.zeros(m.symbols.shape) if m.rate is None else m.rate for m in trace.memory.values()]
        metrics = group.metrics(trace.t, x, u, error, equations.watched_values)
        offset = group.target if self.structure.implied else group.offset if equations.moves else stack()
        values = stack(rate, *rates, u, group.state_cost(error), metrics, offset, timed)
        watched = [error, self.leader.state, *(ca.symvar(self.mean.value) if self.mean else [])]
        watched = watched if equations.metrics else []
        others = stack(*trace.fields, trace.heard(), equations.terms, *watched)
        accuracy, least = self.clock.accuracy, equations.least_scales
        slope = Slope(table, trace.t, point, values, accuracy, self.step.wanted, others, least=least)
        y = stack(self.states[group], *self.memory[group].values())
        return StepState(table, y, slope, self.clock.t, self.dt)

    def _integrated(self, group: GroupFields) -> SX:
        slope = self.step_states[group].slope
        return stack(slope.values[: slope.y.numel(), 0], slope.levels, *(f.argument for f in slope.features))

    def _observed(self, group: GroupFields) -> SX:
        """Sliding ties everything to the rates."""
        slope = self.step_states[group].slope
        return stack(slope.values[0 if slope.switches else slope.y.numel() :, 0], slope.levels)

    def _unused(self, values: Callable[[GroupFields], SX]) -> list[Mailbox]:
        """The mailboxes that neither the laws nor these values need."""

        def needs(group: GroupFields, box: Mailbox) -> bool:
            used = stack(
                values(group), group.equations.sensed, group.equations.shared, group.equations.position
            )
            heard = any(channel in group.trace.channels for channel in box.foldings[group].channels)
            return heard or box is self.nearby or bool(ca.depends_on(used, box.results(group)))

        return [box for box in self.mailboxes if not any(needs(group, box) for group in self.groups)]

    def _idle(self, weights: Weights) -> list[Mailbox]:
        """Only the integrator looks at an inner stage, and only the metrics at an interpolated point."""
        if 0 < len(weights) < len(scheme.ROWS[-1]):
            return self._idle_within
        return self._idle_between if len(weights) == len(scheme.NODES) else []

    def place(self, passes: Passes, share: SX | float, weights: Weights) -> None:
        passes.each(lambda group: group.at(self.clock.t + share * self.dt))
        passes.each(
            lambda group: [self.step_states[group].move(weights), *self.speak(group, 0, self._idle(weights))]
        )
        passes.each(lambda group: self.edges[group].move(weights))
        if not 0 < len(weights) < len(scheme.ROWS[-1]):  # The metrics look at no inner stage.
            passes.each(lambda group: group.add_to_mean(self.points[group]))

    def evaluate(self, passes: Passes, share: SX | float, weights: Weights, keep: Keep) -> None:
        leader, lead, time = self.leader, self.lead, self.clock.t + share * self.dt
        passes.hub(
            Assign((leader.t, time)), lead.move(weights), *leader.look_up, *slope_of(lead, weights, keep)
        )
        passes.hub(Assign((stack(*leader.derivatives), lead.extras)), *self.deliver(self._idle(weights)))
        self.converse(
            passes,
            lambda group: [*group.at(time), *([] if weights else self.neighbours[group].refresh)],
            self._idle(weights),
        )
        passes.each(lambda group: slope_of(self.step_states[group], weights, keep))

    def _observe(self, tick: Tick, group: GroupFields, state: SX, extras: SX, leader: SX) -> Body:
        n, m = group.equations.x.numel(), group.equations.u.numel()
        end = m + 1 + len(group.equations.metrics)
        size, metrics = group.offset.numel(), extras[m + 1 : end, 0]
        target = extras[end : end + size] if self.structure.implied or group.equations.moves else group.offset
        target = target if self.structure.implied else leader[:size] + target
        return self.meter.observe(
            tick, group, Seen(state[:n], target, extras[:m], extras[m], extras[m], metrics, metrics)
        )

    def _tick(self, time: SX, active: SX, varied: SX, last: SX | float, now: SX | float) -> Tick:
        in_window = self.clock.t >= self.clock.window
        return Tick(time, active, in_window, varied, self.cycle.phase, (last, now), (last, now), (last, now))

    def _restart(self) -> Body:
        clock, step_states = self.clock, self.step_states
        tick = self._tick(clock.t, ca.logic_and(self.step.fresh, clock.running), clock.t > clock.window, 0, 0)
        passes = self.passes().hub(*self.cycle.move_to(clock.t))
        self.step.restart(passes)
        passes.each(
            lambda group: self._observe(
                tick, group, step_states[group].y, step_states[group].extras, self.leader.state
            )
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
        clock, recorder, step_states, dt = self.clock, self.recorder, self.step_states, self.dt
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

        def observe(group: GroupFields) -> Body:
            step_state = step_states[group]
            return [
                *self._observe(middle, group, step_state.point, step_state.extras, self.leader.state),
                *self._observe(end, group, step_state.end_state, step_state.end, self.lead.end),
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

        def store(group: GroupFields) -> Body:
            values = group.arrays(
                self.points[group], self.step_states[group].extras[: group.equations.u.numel()]
            )
            values |= recorder.law_signals(group, group.trace.signals())
            return [recorder.store(group, sample, values), *self.store_edges(group, sample)]

        leader = stack(*self.leader.derivatives[: self.stored_orders])
        return passes.each(store).hub(recorder.store(None, sample, {"leader": leader})).body

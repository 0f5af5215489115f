"""The loop for sampled control: laws run at ticks, and the plants are integrated between them."""

from collections.abc import Callable
from functools import partial

import casadi as ca
from casadi import SX

from followsuit.engine.integration.control import Breakdown
from followsuit.engine.integration.stepper import Stepper
from followsuit.engine.program import Assign, Body, If, LaneTable, Reduce, Statement, While
from followsuit.engine.tape import stack
from followsuit.laws.trace import EVENT
from followsuit.simulation.loops.coupled import CoupledPlants
from followsuit.simulation.loops.folding import Folding
from followsuit.simulation.loops.instruments import Instruments, process_noise
from followsuit.simulation.loops.links import LinkedMailbox, sends_at
from followsuit.simulation.loops.loop import FailureFields, Loop
from followsuit.simulation.loops.mailbox import IdealMailbox
from followsuit.simulation.loops.members import GroupFields, LeaderTrack
from followsuit.simulation.loops.meter import Seen, Tick
from followsuit.simulation.timing import SLACK


class SampledLoop(Loop):
    """Ticks fall at multiples of the sample time. The last is at the run's end, and only observes.

    A subclass may listen in on `act`, or replace it and `sense` with a recording.
    """

    def entries(self) -> dict[str, Body]:
        clock, hub = self.clock, self.hub
        self.next, self.elapsed, self.last_phase, self.was_in_window, self.broken = (
            hub.field() for _ in range(5)
        )
        self.messages = self._messages = dict[GroupFields, SX]()
        self._old_errors: dict[GroupFields, SX] = {}
        self.instruments = {group: Instruments(group, clock, self.structure) for group in self.groups}
        self.states = {group: own.x for group, own in self.instruments.items()}
        how = clock.accuracy, clock.dt, self.stiffness
        self.memory, self.steppers = {}, dict[GroupFields, Stepper]()
        for group, own in self.instruments.items():
            table, equations = group.table, group.equations
            self.wiring.shared(lambda setup: setup.system.sample_time or 0, group.trace.dt)
            self.memory[group] = {
                name: table.adopt(m.symbols, kept=True) for name, m in group.trace.memory.items()
            }
            if not self.coupled:
                t, point = table.adopt(equations.t), table.adopt(equations.x)
                self.steppers[group] = Stepper(table, own.x, t, point, own.rate, *how, equations.least_scales)
        self.retries = {group: stepper.tries for group, stepper in self.steppers.items()}
        self.together: CoupledPlants | None = None
        if self.groups[0].equations.grip:
            from followsuit.simulation.loops.carried import CarriedObject

            self.together = self.carried = CarriedObject(self, self.instruments, self.broken)
        elif self.coupled:
            self.together = CoupledPlants(self, self.instruments, self.broken)

        self.lags = {self.leader: SX(0)}
        if self.structure.lagged:
            self.lags[self.followed] = self.wiring.shared(lambda setup: setup.lag)
        self.leaders = {
            track: Stepper(hub, track.y, track.t, track.point, track.rate, *how) for track in self.lags
        }
        steppers = [(None, self.leaders[self.leader]), *self.steppers.items()]
        self.verdicts = {
            group: FailureFields(stepper.breakdown, stepper.failed_at) for group, stepper in steppers
        }
        if self.together:
            self.retries = {group: group.table.field(kept=True) for group in self.groups}
            self.verdicts |= {
                group: step_state.verdict for group, step_state in self.together.step.step_states.items()
            }
        self.alarms = [self.broken, *(stepper.breakdown for stepper in self.leaders.values())]

        links, rewind = self.structure.links, list[Statement]()
        self.connect(self.states, clock.t)
        if links:
            foldings = {
                group: Folding(group.table, group.trace, [c for c in group.trace.channels if not c.sensed])
                for group in self.groups
            }
            mailbox = LinkedMailbox(self.wiring, self.neighbours, foldings, self.says(clock.t), clock, links)
            self.mailboxes.append(mailbox)
            rewind = mailbox.rewind()

        start = self.passes().each(lambda group: self.instruments[group].set_clock())
        start.each(lambda group: [*self.sense(group, clock.t, clock.tick), *self.initialise(group)])
        paused = ca.logic_and(clock.until < clock.duration, clock.t >= clock.until - SLACK * clock.dt)
        go_on = Assign((clock.running, ca.logic_not(clock.finished + clock.failed + paused)))
        advance = self.passes().hub(*rewind)
        advance.each(lambda group: self._open(group, clock.t, clock.tick))
        return {
            "start": start.hub(*(self.together.start() if self.together else []), *self.begin_mean()).body,
            "advance": advance.hub(go_on, While(clock.running, [*self._tick(), go_on])).body,
        }

    def sense(self, group: GroupFields, time: SX, tick: SX) -> list[Statement]:
        """Sets the group's clocks and its measurement."""
        own = self.instruments[group]
        return [*group.at(time, own.skew), *own.measure(tick)]

    def _open(self, group: GroupFields, time: SX, tick: SX) -> Body:
        """A tick's first work, which the tick before it does."""
        return [*self.sense(group, time, tick), *group.add_to_mean(self.states[group]), *self.speak(group, 0)]

    def _tick(self) -> Body:
        clock, recorder, leader = self.clock, self.recorder, self.leaders[self.leader]
        slack, final = SLACK * clock.dt, clock.t >= clock.duration
        following = (clock.tick + 1) * clock.dt
        following = ca.if_else(following > clock.duration - slack, clock.duration, following)
        in_window = clock.t >= clock.window - slack
        tick = Tick(
            time=clock.t,
            active=clock.running,
            in_window=in_window,
            varied=self.was_in_window,
            phase=self.last_phase if self.cycle.phases else SX(0),
            states=(self.elapsed / 2, self.elapsed / 2),
            inputs=(self.elapsed, 0),
            means=(0, 1),
        )
        passes = self.passes().hub(
            Assign((self.next, ca.if_else(clock.running, following, clock.t))),
            *self.cycle.move_to(clock.t + slack),
        )
        if recorder.keep:
            due = recorder.before(self.next - slack, final)
            passes.hub(Assign((recorder.due, ca.if_else(clock.running, due, recorder.taken))))
        passes.hub(*recorder.each(self.hub, self._store_leader))
        for track, lag in self.lags.items():
            passes.hub(*track.evaluate(ca.fmax(clock.t - lag, 0)))
        lost = ca.logic_and(clock.running, ca.logic_not(clock.accuracy.bounded(self.leader.state)))
        why = clock.accuracy.breakdown(self.leader.state, SX(ca.inf))
        passes.hub(Assign((leader.breakdown, why), (leader.failed_at, clock.t), where=lost), *self.deliver())
        passes.hub(*([self.mean.keep()] if self.mean else []))

        def begin(group: GroupFields) -> Body:
            return [*group.at(clock.t, self.instruments[group].skew), *self.neighbours[group].refresh]

        for_edges = {
            group: partial(self.store_edges, group) for group in self.groups if self.edge_memory(group)
        }
        passes.each(lambda group: recorder.each(group.table, for_edges[group]) if group in for_edges else [])
        if self.cycle.phases:
            passes.hub(If(self.cycle.changed, self._measure_by_old_graph()))
        self.converse(passes, begin)
        passes.each(lambda group: self.act(group, tick))
        if carried := self.carried:
            passes.each(lambda group: carried.observe(group, tick)).hub(*carried.absorb(tick))
        if together := self.together:
            passes.hub(*together.advance(self.next))
            passes.each(lambda group: [Assign((self.retries[group], together.tries))])
        passes.each(lambda group: self._open(group, self.next, clock.tick + 1))
        passes.hub(*self.meter.absorb(tick))
        for track, lag in self.lags.items():
            passes.hub(*self._move(self.leaders[track], self.next, lag))
        crowded = self.nearby.cells.crowded if self.nearby else 0
        return passes.hub(
            Assign(
                (clock.t, self.next),
                (clock.finished, final),
                (clock.failed, self.broken + leader.breakdown + crowded > 0),
                (self.elapsed, self.next - clock.t),
                (self.last_phase, self.cycle.phase),
                (self.was_in_window, in_window),
                (recorder.taken, recorder.due),
                where=clock.running,
            ),
            Assign((clock.tick, clock.tick + 1)),
        ).body

    def _measure_by_old_graph(self) -> Body:
        """The local errors jump where the graph switches. The tick that ends there needs the old ones."""
        foldings, time = {}, self.clock.t
        for group in self.groups:
            self._old_errors[group], channel, folds = self.true_error(group, 0)
            foldings[group] = Folding(group.table, group.trace, [channel], folds)
        mailbox = IdealMailbox(self.wiring, self.neighbours, foldings, self.true_leader())
        passes = self.passes().each(
            lambda group: [*group.at(time, self.instruments[group].skew), *mailbox.send(group, 0)]
        )
        return passes.hub(*mailbox.deliver()).each(lambda group: mailbox.receive(group, 0)).body

    def act(self, group: GroupFields, tick: Tick) -> Body:
        """Runs the law. A plant that is not coupled then moves on to the next tick."""
        own, recorder, table = self.instruments[group], self.recorder, group.table
        shown = recorder.law_signals(
            group, group.trace.shown | (self.carried.signals(group) if self.carried else {})
        )
        fields = {name: table.field(value.numel()) for name, value in shown.items()}
        law = Assign(
            (own.command, group.equations.limited(group.trace.input)),
            *((fields[name], value) for name, value in shown.items()),
            (table.adopt(group.equations.watched), group.equations.watched_values),
            *((memory.symbols, memory.after(group.trace.dt)) for memory in group.trace.memory.values()),
        )
        remembered = recorder.law_signals(group, self.memory[group])

        def store(sample: SX, x: SX = own.x) -> Body:
            errors = {"errors": self.errors[group]} if self.structure.by_distance else {}
            return [recorder.store(group, sample, group.arrays(x, own.u) | fields | errors)]

        if self.together:
            samples, move = self.together.samples(group, store), list[Statement]()
        else:
            stepper = self.steppers[group]
            samples = recorder.each(
                table, lambda k: self._visit(table, stepper, own.x, k, lambda _: store(k))
            )
            move = [*self._move(stepper, self.next), Reduce("max", self.broken, stepper.breakdown)]

        def store_memory(sample: SX) -> Body:
            return [recorder.store(group, sample, remembered)]

        return [
            *(recorder.each(table, store_memory) if remembered else []),
            *self._count_messages(group),
            law,
            *own.actuate(),
            *process_noise(table, group.equations, self.clock, group.number, self.clock.tick),
            *samples,
            *self.observe(group, tick),
            *move,
        ]

    def _count_messages(self, group: GroupFields) -> Body:
        """An event-triggered agent sends at its link's next turn after an event."""
        events = [channel.value for channel in group.trace.channels if channel.name == EVENT]
        if not events:
            return []
        clock, told, total = self.clock, group.table.field(), group.table.field(kept=True)
        self._messages[group] = total
        turn = sends_at(clock.tick, self.wiring.shared(lambda setup: setup.timing.sending_share))
        sends = turn * clock.running * (clock.t < clock.duration) * (events[0] > told)
        return [Assign((total, total + 1), (told, events[0]), where=sends)]

    def observe(self, group: GroupFields, tick: Tick) -> Body:
        """Feeds the meter. Until this tick, the last input was acting."""
        own, error, last = self.instruments[group], self.errors[group], self.meter.tallies[group].last_input
        old = ca.if_else(self.cycle.changed, self._old_errors[group], error) if self.cycle.phases else error
        before, now = (
            group.metrics(tick.time, own.x, u, e, group.equations.watched)
            for u, e in ((last, old), (own.u, error))
        )
        seen = Seen(own.x, group.target, own.u, group.state_cost(old), group.state_cost(error), before, now)
        return self.meter.observe(tick, group, seen)

    def _move(self, stepper: Stepper, end: SX, lag: SX | float = 0) -> list[Statement]:
        span = [time if SX(lag).is_zero() else ca.fmax(time - lag, 0) for time in (self.clock.t, end)]
        return [Assign((stepper.now, span[0]), (stepper.end, span[1])), stepper.advance]

    def _store_leader(self, sample: SX) -> Body:
        body: list[Statement] = []
        for name, (track, lag) in zip(("leader", "delayed"), self.lags.items(), strict=False):

            def store(time: SX, name: str = name, track: LeaderTrack = track, lag: SX = lag) -> Body:
                return [
                    *track.evaluate(ca.fmax(time - lag, 0)),
                    self.recorder.store(
                        None, sample, {name: stack(*track.derivatives[: self.stored_orders])}
                    ),
                ]

            body += self._visit(self.hub, self.leaders[track], track.y, sample, store, lag)
        return body

    def _visit(
        self,
        table: LaneTable,
        stepper: Stepper,
        y: SX,
        sample: SX,
        work: Callable[[SX], Body],
        lag: SX | float = 0,
    ) -> Body:
        """Does `work` at a sample's time. One inside a tick is reached by a detour that leaves no trace."""
        clock = self.clock
        if not self.structure.between_ticks:
            return work(clock.t)
        time = self.recorder.time(sample)
        time = ca.if_else(
            ca.logic_and(sample < self.recorder.due, time > clock.t + SLACK * clock.dt), time, clock.t
        )
        state = stack(y, *stepper.history)
        saved = table.field(state.numel())
        back = Assign((state, saved), where=stepper.breakdown != Breakdown.STIFF)
        return [Assign((saved, state)), *self._move(stepper, time, lag), *work(time), back]

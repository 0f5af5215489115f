"""Moves plants that are physically coupled from one tick to the next, all with one step size."""

from collections.abc import Callable, Mapping

import casadi as ca
from casadi import SX

from followsuit.engine.integration import dormand_prince as scheme
from followsuit.engine.integration.slope import Slope
from followsuit.engine.program import Assign, Body, While
from followsuit.engine.tape import stack
from followsuit.simulation.loops.instruments import Instruments
from followsuit.simulation.loops.loop import Loop, Passes
from followsuit.simulation.loops.members import GroupFields
from followsuit.simulation.loops.network_step import Keep, NetworkStep, Weights, slope_of
from followsuit.simulation.loops.step_state import StepState
from followsuit.simulation.timing import SLACK


class CoupledPlants:
    """The inputs are held. `failed` is set if the steps get nowhere, and `tries` counts the extra ones."""

    def __init__(self, loop: Loop, instruments: Mapping[GroupFields, Instruments], failed: SX) -> None:
        self.loop, clock, hub = loop, loop.clock, loop.hub
        first = loop.wiring.shared(lambda setup: setup.system.sample_time or 0)
        step = self.step = NetworkStep(loop, self, hub.field(), hub.field(), failed, first)
        self.tries, self._samples = hub.field(), dict[GroupFields, Body]()
        for group, own in instruments.items():
            table, equations = group.table, group.equations
            t, point = table.adopt(equations.t), table.adopt(equations.x)
            values, least = stack(own.rate, equations.timed_terms), equations.least_scales
            slope = Slope(table, t, point, values, clock.accuracy, step.wanted, equations.terms, least=least)
            step.step_states[group] = StepState(table, own.x, slope, step.t, step.dt)
        self.join(loop, instruments)

    def join(self, loop: Loop, instruments: Mapping[GroupFields, Instruments]) -> None:
        """Makes what joins the plants."""
        self.edges = loop.couple({group: (group.equations.t, group.equations.x) for group in instruments})

    def place(self, passes: Passes, share: SX | float, weights: Weights) -> None:
        passes.each(lambda group: [self.step.step_states[group].move(weights), *self.edges.send(group, 0)])

    def _receive(self, passes: Passes, share: SX | float) -> None:
        time = self.step.t + share * self.step.dt
        passes.hub(*self.edges.deliver())
        passes.each(lambda group: [Assign((group.equations.t, time)), *self.edges.receive(group, 0)])

    def evaluate(self, passes: Passes, share: SX | float, weights: Weights, keep: Keep) -> None:
        self._receive(passes, share)
        passes.each(lambda group: slope_of(self.step.step_states[group], weights, keep))

    def start(self) -> Body:
        """Sums the terms at the start, for the metrics. Each later step leaves them at its end."""
        passes = self.loop.passes()
        self.place(passes, 0, ())
        self._receive(passes, 0)
        return passes.body

    def samples(self, group: GroupFields, store: Callable[[SX, SX], Body]) -> Body:
        """Runs `store(sample, state)` for the samples that are due.

        One inside the tick is stored again after each step, until a step has passed it.
        """
        step, step_state, recorder = self.step, self.step.step_states[group], self.loop.recorder
        if not self.loop.structure.between_ticks:
            return recorder.each(group.table, lambda sample: store(sample, step_state.y))

        def between(sample: SX) -> Body:
            ahead, slack = recorder.time(sample) - step.t, SLACK * self.loop.clock.dt
            state = step_state.at(scheme.interpolation(ca.fmin(ahead / step.dt, 1)))
            due = ca.if_else(ahead >= -slack, sample, recorder.due)
            return store(due, ca.if_else(ca.logic_and(ahead > 0, step.dt > 0), state, step_state.y))

        self._samples[group] = recorder.each(group.table, between)
        return self._samples[group]

    def advance(self, end: SX) -> Body:
        step, clock, loop = self.step, self.loop.clock, self.loop
        varies = any(slope.varies for slope in step.slopes)
        longest = 1.01 * (ca.fmin(clock.dt, clock.accuracy.watchful) if varies else clock.dt)
        restart, commit = loop.passes(), loop.passes().each(lambda group: self._samples.get(group, []))
        step.restart(restart)
        step.accept(commit)
        going = ca.logic_and(step.t < end, ca.logic_not(step.failed))
        attempt = [
            *step.attempt(end, longest, restart.body, commit.body, lambda _: None),
            Assign((step.running, going), (self.tries, self.tries + going)),
        ]
        return [Assign((step.fresh, 1), (step.running, going)), While(step.running, attempt)]

"""One Dormand-Prince step of all groups at once, for agents that act on each other within a step."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol, TypeAlias

import casadi as ca
from casadi import SX

from followsuit.engine.integration import dormand_prince as scheme
from followsuit.engine.integration.control import fit_step, largest, next_step
from followsuit.engine.integration.slope import Slope
from followsuit.engine.pipeline import pipelined
from followsuit.engine.program import Assign, Body, If, Reduce, Statement
from followsuit.simulation.loops.edge_states import EdgeStates
from followsuit.simulation.loops.loop import Loop, Passes
from followsuit.simulation.loops.members import GroupFields
from followsuit.simulation.loops.step_state import StepState

Weights: TypeAlias = Sequence[SX | float]
"""Of the slopes so far, in the state at a point of the step. At its start there are none."""
Keep: TypeAlias = Callable[[StepState], Body]


class Stages(Protocol):
    def place(self, passes: Passes, share: SX | float, weights: Weights) -> None:
        """Puts the groups at a point of the step, and sends what their neighbours need."""

    def evaluate(self, passes: Passes, share: SX | float, weights: Weights, keep: Keep) -> None:
        """Finds every step state's slope at that point, and lets each `keep` it."""


def slope_of(step_state: StepState, weights: Weights, keep: Keep) -> Body:
    return [*(step_state.slope.later if weights else step_state.slope.first), *keep(step_state)]


class NetworkStep:
    """A step from `t` to `new_time`, while `running`. Its owner fills `step_states` and `hub`.

    A step is `fresh` if its first slope cannot be the last one's: at the start, or after anything jumped.
    """

    def __init__(self, loop: Loop, stages: Stages, t: SX, running: SX, failed: SX, wanted: SX) -> None:
        self.loop, self.stages, self.accuracy = loop, stages, loop.clock.accuracy
        self.t, self.running, self.failed, self.wanted = t, running, failed, wanted
        field = loop.hub.field
        self.dt, self.new_time, self.fresh, self.accepted, self.debt = (field() for _ in range(5))
        self.error, self.last_error, self.hopeless, self.overshoot, self.approach = (
            field() for _ in range(5)
        )
        self.where = self.accepted if loop.wiring.program.across_runs else None
        """The lanes that take the step. One run alone only commits a step that it has accepted."""
        self.step_states: dict[GroupFields, StepState] = {}
        self.edges: dict[GroupFields, EdgeStates] = {}
        self.hub: dict[StepState, SX] = {}
        """Each with what else must stay bounded."""

    @property
    def slopes(self) -> list[Slope]:
        return [step_state.slope for step_state in (*self.hub, *self.step_states.values())]

    @property
    def _switched(self) -> bool:
        return any(slope.switches or slope.located for slope in self.slopes)

    def _on_edges(self, passes: Passes, work: Callable[[EdgeStates], Body]) -> None:
        passes.each(lambda group: work(self.edges[group]) if group in self.edges else [])

    def restart(self, passes: Passes) -> None:
        """Finds the first slope of a fresh step. The last pass stays open."""
        self.stages.place(passes, 0, ())
        self.stages.evaluate(passes, 0, (), lambda step_state: step_state.keep(0, where=self.fresh))
        self._on_edges(passes, lambda edges: edges.keep(0, self.fresh))
        if self._switched:
            passes.each(lambda group: [Reduce("max", self.approach, self.step_states[group].slope.approach)])

    def attempt(
        self, stop: SX, longest: SX, restart: Body, commit: Body, ahead: Callable[[Passes], object]
    ) -> Body:
        """Tries a step towards `stop`, and runs `commit` if it is good. `ahead` may add to the last pass."""
        step_states, passes = self.step_states, self.loop.passes()
        approach = largest(self.approach, *(step_state.slope.approach for step_state in self.hub))
        dt = fit_step(self.wanted, stop - self.t, approach if self._switched else SX(0))
        dt = ca.if_else(self.running, dt, 0)
        passes.hub(
            If(self.fresh, restart),
            Assign((self.dt, dt), (self.new_time, ca.if_else(dt >= stop - self.t, stop, self.t + dt))),
        )
        for stage in range(1, len(scheme.NODES)):
            share, weights = scheme.NODES[stage], scheme.ROWS[stage]
            self.stages.place(passes, share, weights)
            self.stages.evaluate(passes, share, weights, partial(StepState.keep, stage=stage))
            self._on_edges(passes, partial(EdgeStates.keep, stage=stage))
        self._on_edges(passes, lambda edges: edges.end(self.error))
        passes.each(
            lambda group: [
                *step_states[group].review(longest),
                Reduce("max", self.error, step_states[group].error),
            ]
        )
        overshoot = SX(0)
        if any(slope.levels.numel() for slope in self.slopes):
            passes.each(lambda group: [Reduce("max", self.overshoot, step_states[group].overshoot)])
            overshoot = largest(self.overshoot, *(step_state.overshoot for step_state in self.hub))
        ahead(passes)
        passes.hub(
            *(statement for step_state in self.hub for statement in step_state.review(longest)),
            self._control(stop, longest, overshoot),
            If(self.hopeless, self._blame()),
            If(self.accepted, commit),
            If(ca.logic_and(self.running, ca.logic_not(self.accepted)), self._allow_for_noise()),
        )
        return pipelined(self.loop.hub, passes.body) if self.loop.structure.large else passes.body

    def _control(self, stop: SX, longest: SX, overshoot: SX) -> Assign:
        accuracy, worst = self.accuracy, self.error
        for step_state, watched in self.hub.items():
            worst = ca.if_else(accuracy.bounded(watched), ca.fmax(worst, step_state.error), ca.inf)
        accepted = ca.logic_and(self.running, ca.logic_and(worst <= 1, ca.logic_not(overshoot)))
        growth, last_error = scheme.growth(worst, self.last_error)
        wanted = ca.fmin(next_step(self.wanted, self.dt, growth, overshoot, accepted), longest)
        debt, uncut = accuracy.debt(self.debt, accepted * self.dt), accepted * (self.dt >= self.wanted)
        return Assign(
            (self.accepted, accepted),
            (self.fresh, 1 if self._switched else ca.logic_and(accepted, self.new_time >= stop)),
            (self.hopeless, ca.logic_and(self.running, accuracy.hopeless(debt, wanted, self.t))),
            (self.wanted, ca.if_else(self.running, wanted, self.wanted)),
            (self.debt, ca.if_else(self.running, debt, self.debt)),
            (self.last_error, ca.if_else(uncut, last_error, self.last_error)),
        )

    def accept(self, passes: Passes, *absorb: Statement) -> None:
        """Moves everything on to `new_time`. `absorb` runs in the hub, before that moves too."""
        passes.each(lambda group: [self.step_states[group].accept(self.where)])
        self._on_edges(passes, lambda edges: edges.accept(self.where))
        moved = (step_state.accept(self.where) for step_state in self.hub)
        passes.hub(*absorb, *moved, Assign((self.t, self.new_time), where=self.accepted))

    def _allow_for_noise(self) -> Body:
        doubted, probe, passes = self.loop.hub.field(), self.loop.passes(), self.loop.passes()
        share = self.slopes[0].scale.probe(self.t, self.dt)
        probe.hub(*(step_state.save() for step_state in self.hub)).each(
            lambda group: [self.step_states[group].save()]
        )
        self.stages.place(probe, share, [share])
        self.stages.evaluate(probe, share, [share], lambda step_state: step_state.allow_for_noise(doubted))
        passes.each(lambda group: [Reduce("max", doubted, self.step_states[group].may_be_noise())])
        failed = ca.logic_and(self.running, ca.logic_not(self.accepted))
        found = ca.logic_and(
            failed, largest(doubted, *(step_state.may_be_noise() for step_state in self.hub))
        )
        return passes.hub(Assign((doubted, found)), If(doubted, probe.body), *self._pool_scales(failed)).body

    def _pool_scales(self, failed: SX) -> Body:
        """Where a root has made the steps short, agents that have hardly left rest take their group's."""
        floors = {
            group: step_state.slope.scale.floor
            for group, step_state in self.step_states.items()
            if step_state.slope.steep
        }
        pooled = {group: self.loop.hub.field(floor.numel()) for group, floor in floors.items()}
        short = ca.logic_and(failed, self.dt < 100 * self.accuracy.brief)
        passes = Passes(list(floors)).each(lambda group: [Reduce("max", pooled[group], floors[group])])
        return passes.hub().each(lambda group: [Assign((floors[group], pooled[group]), where=short)]).body

    def _blame(self) -> Body:
        time, hopeless = self.t, self.hopeless
        passes = self.loop.passes().each(
            lambda group: [self.step_states[group].judge(time, SX(0, 1), hopeless)]
        )
        failed = Assign((self.failed, 1), (self.accepted, 0), where=hopeless)
        return passes.hub(*(m.judge(time, watched, hopeless) for m, watched in self.hub.items()), failed).body

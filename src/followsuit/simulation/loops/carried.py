"""Moves arms together with the object that they hold. Its state is in the hub."""

from collections.abc import Mapping

import casadi as ca
from casadi import SX

from followsuit.carrying import grips
from followsuit.carrying.grips import GripEquations
from followsuit.engine.integration.slope import Slope
from followsuit.engine.program import Assign, Body, Reduce
from followsuit.plants.rigid.rotations import angles_of
from followsuit.simulation.loops.coupled import CoupledPlants
from followsuit.simulation.loops.instruments import Instruments
from followsuit.simulation.loops.loop import Loop, Passes
from followsuit.simulation.loops.members import GroupFields
from followsuit.simulation.loops.meter import Tick
from followsuit.simulation.loops.network_step import Keep, Weights, slope_of
from followsuit.simulation.loops.step_state import StepState


class CarriedObject(CoupledPlants):
    """`whole` is the sum of the grips' wrenches on it. `squeeze` and `error` are the metrics' peaks."""

    def join(self, loop: Loop, instruments: Mapping[GroupFields, Instruments]) -> None:
        hub, step, shared = loop.hub, self.step, loop.wiring.shared
        self.state = shared(lambda setup: setup.carried.start, grips.STATES)
        self.followed = ca.reshape(shared(lambda setup: setup.carried.followed, 9), 3, 3)
        self.point, self.whole, self.error = hub.field(grips.STATES), hub.field(6), hub.field(kept=True)
        rate = grips.rate(self.point, self.whole, shared(lambda setup: setup.carried.body.numbers, 13))
        how = loop.clock.accuracy, step.wanted, self.whole
        slope = Slope(hub, hub.field(), self.point, rate, *how, least=[1.0] * grips.STATES)
        self.body = StepState(hub, self.state, slope, step.t, step.dt)
        step.hub[self.body] = self.state
        self.squeeze = {group: group.table.field(kept=True) for group in instruments}
        for group in instruments:
            group.table.adopt(group.equations.terms)

    def _grip(self, group: GroupFields, state: SX) -> GripEquations:
        assert group.equations.grip
        return group.equations.grip.at(state, self.whole)

    def place(self, passes: Passes, share: SX | float, weights: Weights) -> None:
        def pull(group: GroupFields) -> Body:
            grip = self._grip(group, self.point)
            reaction = group.table.field(6)
            return [
                Assign((group.equations.t, self.step.t + share * self.step.dt)),
                self.step.step_states[group].move(weights),
                Assign((group.equations.terms, grip.pull), (reaction, grip.reaction)),
                Reduce("sum", self.whole, reaction),
            ]

        passes.hub(self.body.move(weights)).each(pull)

    def evaluate(self, passes: Passes, share: SX | float, weights: Weights, keep: Keep) -> None:
        passes.each(lambda group: slope_of(self.step.step_states[group], weights, keep))
        passes.hub(*slope_of(self.body, weights, keep))

    def start(self) -> Body:
        passes = self.loop.passes()
        self.place(passes, 0, ())
        return passes.body

    def signals(self, group: GroupFields) -> dict[str, SX]:
        body, near = grips.moving(self.state), self.loop.followed.state[3:6]
        pose = ca.vertcat(body.position, angles_of(body.rotation, near))
        grip = self._grip(group, self.state)
        return dict(zip(grips.SIGNALS, (pose, grip.squeeze, group.equations.terms), strict=True))

    def observe(self, group: GroupFields, tick: Tick) -> Body:
        peak = self.squeeze[group]
        return [Assign((peak, ca.fmax(peak, self._grip(group, self.state).squeeze)), where=tick.active)]

    def absorb(self, tick: Tick) -> Body:
        off = ca.norm_2(self.followed @ (self.state[:3] - self.loop.followed.state[:3]))
        return [Assign((self.error, ca.fmax(self.error, off)), where=tick.active * tick.in_window)]

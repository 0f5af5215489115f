"""One tick of the leader: it says where it is, by the scenario or by a planner."""

import casadi as ca
from casadi import SX

from followsuit.deploy.layout import NodeLayout
from followsuit.deploy.path_clock import PathClock, hear_stops
from followsuit.deploy.program import NodeProgram, finite
from followsuit.deploy.wire import Wire, pausable
from followsuit.engine.arithmetic import wrap
from followsuit.engine.integration.stepper import Stepper
from followsuit.engine.program import Assign, If, Statement, Store
from followsuit.engine.tape import stack
from followsuit.laws.leader_samples import CHANNEL, slowed_sample
from followsuit.laws.supervision import Status
from followsuit.simulation.loops.members import LeaderTrack

SMOOTHING = 0.01
"""The time constant (s) of the filter on the rate of a planner's samples."""
MOST_TICKS = 1e7
"""How far a leader that follows the plant will integrate in one step."""


class LeaderNode(NodeProgram):
    """Once a planner has given a sample, the scenario's path is left for good.

    With nothing new to say, or after a fault, it repeats its last message: to the others that is silence.
    """

    def __init__(self, example: NodeLayout, wire: Wire) -> None:
        super().__init__(example)
        setup, table = example.setup, self.table
        traces = [group.equations.trace for group in setup.groups]
        order = max((order for trace in traces for order in trace.leader_state), default=0)
        self.track = track = LeaderTrack(self.wiring, setup.leader, order)
        self.outputs, self.shared = len(example.system.outputs), len(example.system.shared)
        self.angles = example.system.wrapped
        given, take = self.take(track.state.numel())
        live, fault, fresh, time = (self.hub.field() for _ in range(4))
        path, begun, held = PathClock(self), table.field(), table.field()
        timing: list[Statement] = [] if wire.alarm is None else hear_stops(self, wire, wire.alarm, held)
        if pausable(setup):
            timing += [*path.advance(begun, fault + held), Assign((begun, 1))]
        delay = [ca.if_else(live + self.measured, 0, each) for each in path.delay]

        clock = self.clock
        stepper = Stepper(self.hub, track.y, track.t, track.point, track.rate, clock.accuracy, clock.dt)
        far = ca.logic_and(track.y.numel() > 0, self.t - delay[0] - stepper.now > MOST_TICKS * clock.dt)
        cause = ca.if_else(
            ca.logic_and(self.measured, ca.logic_not(finite(given))), Status.BAD_MEASUREMENT.value, 0
        )
        lost = ca.logic_or(ca.logic_not(self.timely), ca.logic_and(far, ca.logic_not(live + self.measured)))
        cause = ca.if_else(lost, Status.BAD_TIME.value, ca.if_else(self.asked, Status.ASKED.value, cause))
        by_scenario = [
            Assign((stepper.end, time)),
            stepper.advance,
            Assign((stepper.now, ca.fmax(stepper.now, time))),
            *track.evaluate(ca.fmax(time, 0)),
            Assign((fresh, 1)),
        ]

        says = {
            c.name: track.says(trace, c, self.t)
            for trace in traces
            for c in trace.channels
            if c.leader is not None
        }
        if pausable(setup):
            says[CHANNEL] = slowed_sample(says[CHANNEL], self.outputs, delay)
        message = wire.message(SX(0), self.t, [says[channel.name] for channel in wire.spoken])
        broken = ca.logic_or(stepper.breakdown, ca.logic_not(finite(message)))
        self.signals = {"state": track.state, "path_time": time}
        body = [
            *take,
            Assign((fault, ca.if_else(fault, fault, cause)), (fresh, 0)),
            *timing,
            Assign((time, self.t - delay[0])),
            If(ca.logic_and(ca.logic_not(fault), self.measured), self._by_planner(given, live, fresh)),
            If(ca.logic_not(fault + live), by_scenario),
            If(ca.logic_and(fresh, broken), [Assign((fault, Status.LAW_NOT_FINITE.value), (fresh, 0))]),
            If(fresh, [Store(self.port("message", message.numel()), 0, message)]),
            Store(self.port("result", 1), 0, ca.if_else(fault, fault, Status.TRACKING.value)),
        ]
        self.planned = live
        """1 once a planner has spoken."""
        self.set_step(body, path.lasting)

    def _by_planner(self, state: SX, live: SX, fresh: SX) -> list[Statement]:
        """Derivatives that the state itself does not hold come from the rate of its samples, or are zero."""
        n, shared, table = self.outputs, self.shared, self.table
        highest = stack(state[shared - n : shared], state[shared:, 0])
        last, rate, since = table.field(highest.numel()), table.field(highest.numel()), table.field()
        span, state = self.t - since, SX(state)
        for row in self.angles if shared == n else ():  # A planner's angles may jump by a turn.
            state[row] = highest[row] = ca.if_else(
                live, last[row] + wrap(state[row] - last[row], [0]), state[row]
            )
        filtered = rate + (1 - ca.exp(-span / SMOOTHING)) * ((highest - last) / span - rate)
        orders = range(len(self.track.derivatives))
        chain, others = (
            stack(state[:shared], rate[:n], SX.zeros(n * len(orders))),
            [state[shared:, 0], rate[n:, 0]],
        )
        others += [0 * others[0] for _ in orders]
        derivatives = (stack(chain[k * n : k * n + shared], others[k]) for k in orders)
        return [
            Assign((rate, ca.if_else(ca.logic_and(live, span > 0), filtered, rate))),
            Assign((last, highest), (since, self.t), (live, 1), (fresh, 1)),
            Assign((stack(*self.track.derivatives), stack(*derivatives))),
        ]

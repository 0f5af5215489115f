"""What stands between a plant and its law: sensors, actuators and a clock of its own."""

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.arithmetic import remainder
from followsuit.engine.machine import aligned
from followsuit.engine.program import Assign, LaneTable, Load, Random, Statement, Store
from followsuit.errors import ScenarioError
from followsuit.network.conditions import Sensors
from followsuit.parameters import Array
from followsuit.phrases import count
from followsuit.simulation.equations import AgentEquations
from followsuit.simulation.layout import Layout
from followsuit.simulation.loops.clock import Clock, Stream
from followsuit.simulation.loops.members import GroupFields
from followsuit.simulation.loops.wiring import Wiring
from followsuit.simulation.setup import Setup
from followsuit.simulation.structure import Structure


def _sensors(setup: Setup) -> Sensors:
    return setup.system.sensors or Sensors()


def _latency(setup: Setup) -> int:
    return setup.timing.latency


def gaussian(table: LaneTable, size: int, counters: list[SX | int]) -> tuple[Random, SX]:
    """Standard normal numbers, once the statement has run."""
    chances = table.field(2 * size)
    return Random(chances, counters), ca.sqrt(-2 * ca.log(chances[:size])) * ca.cos(
        2 * np.pi * chances[size:]
    )


def process_noise(
    table: LaneTable, equations: AgentEquations, clock: Clock, agent: SX, tick: SX
) -> list[Statement]:
    """Draws the noise that is held over a tick. Its integral there has the variance intensity * tick."""
    if not (size := equations.noise.numel()):
        return []
    draw, normal = gaussian(table, size, [clock.seed, Stream.PROCESS, agent, tick])
    return [draw, Assign((table.adopt(equations.noise), ca.sqrt(equations.intensity / clock.dt) * normal))]


class Lag:
    """A first-order lag on the inputs. A command is held for a tick, so the lag has a closed form there,
    and the integrator needs no states for it. `rate` is the plant's, behind the lag.
    """

    def __init__(self, wiring: Wiring, table: LaneTable, equations: AgentEquations) -> None:
        self.u, self.speed = equations.u, wiring.shared(lambda setup: 1 / setup.timing.lag)
        self.gap, self.reached, self.since = (
            table.field(self.u.numel()),
            table.field(self.u.numel()),
            table.field(),
        )
        self.rate = ca.substitute(equations.rate, self.u, self._acting(equations.t - self.since))

    def _acting(self, elapsed: SX) -> SX:
        return self.u + self.gap * ca.exp(-self.speed * elapsed)

    def begin(self, time: SX, dt: SX, started: SX) -> list[Statement]:
        """Once a tick, when its command is known. Until the run has `started`, that acts at once."""
        return [
            Assign((self.gap, ca.if_else(started, self.reached - self.u, 0)), (self.since, time)),
            Assign((self.reached, self._acting(dt))),
        ]


class Instruments:
    """`x` is the plant's true state, `command` the law's input, and `u` the same after the latency.

    `rate` is the plant's, with the actuators' lag.
    """

    def __init__(self, group: GroupFields, clock: Clock, structure: Structure) -> None:
        self.group, self.clock, self.structure = group, clock, structure
        table, measurement, states = group.table, group.trace.measurement, group.equations.x.numel()
        start = measurement if group.exact else states
        self.x = group.own(lambda setup: setup.system.initial[:, :states], start, kept=True)
        if not group.exact:
            table.adopt(measurement, kept=True)
        table.adopt(group.trace.wrench)
        self.u = table.adopt(group.equations.u)
        self.command = table.field(self.u.numel()) if structure.latency else self.u
        self.lag = Lag(group.wiring, table, group.equations) if structure.actuator_lag else None
        self.rate = self.lag.rate if self.lag else group.equations.rate
        self.skew = table.field() if structure.links else SX(0)

    def set_clock(self) -> list[Statement]:
        if not self.structure.links:
            return []
        error = self.group.wiring.shared(
            lambda setup: setup.system.links.clock_error if setup.system.links else 0
        )
        draw = Random(self.skew, [self.clock.seed, Stream.CLOCK, self.group.number])
        return [draw, Assign((self.skew, error * (2 * self.skew - 1)))]

    def measure(self, tick: SX) -> list[Statement]:
        return [*([] if self.group.exact else self._measure_state(tick)), *self._measure_wrench(tick)]

    def _measure_wrench(self, tick: SX) -> list[Statement]:
        group, own = self.group, self.group.equations
        if not (own.grip and group.trace.wrench.numel()):
            return []
        draw, normal = gaussian(group.table, 6, [self.clock.seed, Stream.NOISE, -group.number, tick])
        noise = group.wiring.shared(lambda setup: _sensors(setup).wrench_noise, 6) * normal
        return [draw, Assign((group.trace.wrench, ca.substitute(own.grip.sensed, own.x, self.x) + noise))]

    def _measure_state(self, tick: SX) -> list[Statement]:
        group = self.group
        size, wiring = group.trace.measurement.numel(), group.wiring
        value, body = (
            ca.substitute(group.equations.measured[:size], group.equations.x, self.x),
            list[Statement](),
        )
        if self.structure.sensor_noise:
            draw, normal = gaussian(group.table, size, [self.clock.seed, Stream.NOISE, group.number, tick])
            value, body = value + wiring.shared(self._noise, size) * normal, [draw]
        if self.structure.encoders:
            step = wiring.shared(lambda setup: _sensors(setup).encoder_step)
            value = step * ca.floor(value / step + 0.5)
        return [*body, Assign((group.trace.measurement, value))]

    def _noise(self, setup: Setup) -> Array:
        noise, size = _sensors(setup).noise, self.group.trace.measurement.numel()
        if isinstance(noise, list) and len(noise) != size:
            cause = f"It has {count(len(noise), 'number')} for {count(size, 'measured signal')}."
            raise ScenarioError("sensors.noise", cause, "Give one number, or one for each.")
        return np.full(size, noise)

    def actuate(self) -> list[Statement]:
        """Delays and lags the command. The first one counts as having been given before the start too."""
        clock = self.clock
        return [*self._delay(), *(self.lag.begin(clock.t, clock.dt, clock.tick) if self.lag else [])]

    def _delay(self) -> list[Statement]:
        if self.command is self.u:
            return []
        group, wiring, tick = self.group, self.group.wiring, self.clock.tick

        def depth(layout: Layout) -> int:
            return 1 + max(map(_latency, layout.setups))

        def memory(layout: Layout) -> tuple[Array, int]:
            lanes = layout.padded[group.index]
            return aligned(depth(layout), self.u.numel(), lanes), lanes

        ring, slots = wiring.buffer(memory), wiring.number(depth)
        pitch = wiring.number(lambda layout: self.u.numel() * layout.padded[group.index])
        given = ca.fmax(tick - wiring.shared(_latency), 0)
        return [
            Store(ring, remainder(tick, slots) * pitch + group.table.position, self.command, dense=True),
            Load(self.u, ring, remainder(given, slots) * pitch + group.table.position),
        ]

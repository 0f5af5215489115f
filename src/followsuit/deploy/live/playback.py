"""Makes a live run's record, by leading the simulator's own meters and recorder through its ticks."""

from dataclasses import dataclass, replace

import numpy as np
from casadi import SX

from followsuit.carrying.grips import SIGNALS
from followsuit.deploy.live.telemetry import Telemetry
from followsuit.engine.program import Body, Load, Statement
from followsuit.laws.agent import Agent
from followsuit.laws.law import Law
from followsuit.parameters import Array
from followsuit.simulation.loops.members import GroupFields
from followsuit.simulation.loops.meter import Tick
from followsuit.simulation.loops.sampled import SampledLoop
from followsuit.simulation.record import Record
from followsuit.simulation.setup import Setup
from followsuit.simulation.simulation import Simulation


@dataclass(frozen=True)
class _Absent(Law):
    """Stands where the law was, with its lag."""

    seconds: float

    def lag(self) -> float:
        return self.seconds

    def control(self, agent: Agent) -> SX:
        return SX.zeros(len(agent.plant.inputs))


class PlaybackLoop(SampledLoop):
    """Looks up each tick's states and inputs in `rows`, which is (node, tick, status + state + input)."""

    def __init__(self, setup: Setup, rows: Array) -> None:
        self.rows, self.longest = rows, setup.system.initial.shape[1]
        super().__init__(setup.structure, across_runs=False, keep=True)

    def sense(self, group: GroupFields, time: SX, tick: SX) -> list[Statement]:
        own, (_, ticks, width) = self.instruments[group], self.rows.shape
        buffer = self.wiring.buffer(lambda _: (self.rows.ravel(), 1))
        start = (group.number * ticks + tick) * width + 1
        return [*group.at(time), Load(own.x, buffer, start), Load(own.u, buffer, start + self.longest)]

    def act(self, group: GroupFields, tick: Tick) -> Body:
        own, recorder = self.instruments[group], self.recorder
        values = group.arrays(own.x, own.u)
        return [
            *recorder.each(group.table, lambda sample: [recorder.store(group, sample, values)]),
            *self.observe(group, tick),
        ]


def record(telemetry: Telemetry, last: int) -> Record:
    """The run up to the tick `last`, which is the run's own last or a multiple of the samples' spacing."""
    system, shape = telemetry.setup.system, telemetry.shape
    for node in range(len(telemetry.rows)):
        telemetry.rest(node, last + 1)
    duration, window = last * shape.dt, system.settings.metrics_from
    changes = {"duration": duration, "record_time": shape.spacing * shape.dt, "record_signals": None}
    changes["metrics_from"] = window if window is not None and window < duration else None
    groups = tuple(replace(group, law=_Absent(telemetry.setup.lag)) for group in system.groups)
    settings = system.settings.model_copy(update=changes)
    # A law's signals are not kept at every tick, so the metrics that use them are left out.
    plain = replace(system, groups=groups, settings=settings, links=None, sensors=None, actuators=None)
    plain = replace(plain, carried=None)
    watched = {name for group in telemetry.setup.groups for name in group.equations.watched_names}
    setup = Setup(replace(plain, metrics=tuple(m for m in system.metrics if watched.isdisjoint(m.names))))

    playback = Simulation([setup], PlaybackLoop(setup, telemetry.rows), threads=1)
    playback.advance()
    found = playback.record()
    samples = telemetry.samples[1:, : len(found.time)].transpose(0, 2, 1)
    signals = {name: samples[:, rows] for name, rows in shape.signals.items()}
    signals = {name: rows for name, rows in signals.items() if not (system.carried and name in SIGNALS)}
    signals["status"] = telemetry.rows[1:, np.rint(found.time / shape.dt).astype(int), 0][:, None]
    return replace(found, signals=signals)

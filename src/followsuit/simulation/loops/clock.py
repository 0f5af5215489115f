"""A run's time and accuracy, as fields of the hub."""

from enum import IntEnum

from followsuit.engine.integration.control import Accuracy
from followsuit.simulation.loops.wiring import Wiring
from followsuit.simulation.setup import Setup

WATCHFUL_STEP = 0.05
"""Seconds. Where time drives the equations, a smooth pulse as short as this is still seen."""


class Stream(IntEnum):
    """Keeps the uses of random numbers apart."""

    LOSS = 1
    NOISE = 2
    CLOCK = 3
    PROCESS = 4
    JITTER = 5


class Clock:
    """A run is `running` until it has `finished`, `failed` or reached `until`. `tick` counts its steps."""

    def __init__(self, wiring: Wiring) -> None:
        hub = wiring.hub
        self.t, self.tick, self.until, self.running, self.finished, self.failed = (
            hub.field() for _ in range(6)
        )
        self.dt = wiring.shared(lambda s: min(s.system.sample_time or 0, s.system.settings.duration))
        self.duration = wiring.shared(lambda setup: setup.system.settings.duration)
        self.seed = wiring.shared(lambda setup: setup.system.settings.seed)
        self.window = wiring.shared(lambda setup: setup.timing.window)
        self.accuracy = Accuracy(*wiring.shared(self._accuracy, 4).nonzeros())

    @staticmethod
    def _accuracy(setup: Setup) -> list[float]:
        settings = setup.system.settings
        usual = min(1e-9 * settings.duration, 1e-5)
        return [settings.tolerance, setup.bound, usual, max(WATCHFUL_STEP, 1e-7 * settings.duration)]

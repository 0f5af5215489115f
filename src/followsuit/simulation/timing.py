"""When ticks and stored samples fall, and how many of them there may be."""

import math

from followsuit.errors import ScenarioError
from followsuit.simulation.system import System

MOST_TICKS = 10**10
MOST_STORED = 5 * 10**8
"""Numbers in one result, or in flight between the agents: 4 GB."""
SLACK = 1e-6
"""Instants closer than this share of a tick are the same."""


def _round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = math.floor(math.log10(value))
    return next(step for m in (1, 2, 5, 10) if (step := float(f"{m}e{power}")) >= value * (1 - 1e-9))


def whole_ticks(span: float, tick: float) -> int:
    return math.ceil(span / tick - SLACK)


class Timing:
    """`signals` is how many numbers a sample holds for each agent."""

    def __init__(self, system: System, signals: int) -> None:
        settings, tick = system.settings, system.sample_time
        duration, numbers = settings.duration, signals * system.graph.agents
        if tick and duration / tick > MOST_TICKS:
            cause = f"The run would take {duration / tick:.3g} ticks, and the limit is {MOST_TICKS:.0e}."
            raise ScenarioError("simulation.sample_time", cause, "Raise it, or shorten the run.")
        self.window = 2 * duration / 3 if settings.metrics_from is None else settings.metrics_from
        if self.window >= duration:
            cause = f"The run is over by {self.window:g} s."
            raise ScenarioError("simulation.metrics_from", cause, f"Set it below {duration:g}.")
        self.spacing = min(settings.record_time or self._default(duration, tick, numbers), duration)
        if (stored := duration / self.spacing * numbers) > MOST_STORED:
            cause = f"The result would hold {stored:.3g} numbers, and the limit is {MOST_STORED:.0e}."
            least = _round_up(duration * numbers / MOST_STORED)
            raise ScenarioError("simulation.record_time", cause, f"Raise it to {least:g} or more.")
        self.samples = whole_ticks(duration, self.spacing) + 1
        ticks = self.spacing / (tick or self.spacing)
        self.between_ticks = self.samples > 2 and abs(ticks - round(ticks)) * self.samples > SLACK
        """Whether some samples fall inside a tick."""
        for key, wait in (
            ("links.delay", system.links.delay if system.links else 0),
            ("actuators.latency", system.actuators.latency if system.actuators else 0),
        ):
            if tick and min(wait, duration) / tick * 8 * max(numbers, 8 * signals) > MOST_STORED:
                cause = f"Too many messages would be under way at once: {wait / tick:.3g} ticks of them."
                raise ScenarioError(key, cause, "Lower it, or raise simulation.sample_time.")

    @staticmethod
    def _default(duration: float, tick: float | None, numbers: int) -> float:
        """Up to 3,000 intervals (1,000 when continuous), and fewer where they would take much memory."""
        intervals = min(3000 if tick else 1000, max(100, 4e6 / numbers), max(1, 2.5e7 / numbers))
        if tick is None:
            return _round_up(duration / intervals)
        return tick * _round_up(max(1, duration / intervals / tick))

"""When ticks and stored samples fall, and how many of them there may be."""

import math

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.simulation.system import System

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
        if tick and duration / tick > limits.TICKS:
            cause = f"The run would take {duration / tick:.3g} ticks, and the limit is {limits.TICKS:.0e}."
            raise ScenarioError("simulation.sample_time", cause, "Raise it, or shorten the run.")
        self.window = settings.window
        if self.window >= duration:
            cause = f"The run is over by {self.window:g} s."
            raise ScenarioError("simulation.metrics_from", cause, f"Set it below {duration:g}.")

        self.spacing = min(settings.record_time or self._default(duration, tick, numbers), duration)
        self.stored = duration / self.spacing * numbers
        self.samples = whole_ticks(duration, max(self.spacing, duration / limits.STORED)) + 1
        ticks = self.spacing / (tick or self.spacing)
        self.between_ticks = self.samples > 2 and abs(ticks - round(ticks)) * self.samples > SLACK
        """Whether some samples fall inside a tick."""

        def wait(key: str, span: float) -> int:
            if not tick:
                return 0
            if min(span, duration) / tick * 8 * max(numbers, 8 * signals) > limits.STORED:
                cause = f"Too many messages would be under way at once: {span / tick:.3g} ticks of them."
                raise ScenarioError(key, cause, "Lower it, or raise simulation.sample_time.")
            return whole_ticks(min(span, duration + 2 * tick), tick)

        self.delay = wait("links.delay", system.links.longest_delay if system.links else 0)
        if system.links and system.links.varied:  # The delay and the jitter are each rounded up.
            self.delay += 1
        rate = system.links.rate if system.links else None
        self.sending_share = min(1.0, rate * tick) if rate and tick else 1.0
        """The share of the ticks at which a link sends."""
        self.latency = wait("actuators.latency", system.actuators.latency if system.actuators else 0)
        """Both in whole ticks. A wait that outlasts the run is cut down to just that."""
        lag = system.actuators.lag if system.actuators else 0.0
        self.lag = lag if lag > SLACK * (tick or 0) else 0.0
        """The actuators' time constant, in seconds."""

    def require_room(self) -> None:
        """Refuses a run whose samples would be too many to store."""
        if self.stored > limits.STORED:
            cause = f"The result would hold {self.stored:.3g} numbers, and the limit is {limits.STORED:.0e}."
            least = _round_up(min(self.spacing * self.stored / limits.STORED, 1e9))
            raise ScenarioError("simulation.record_time", cause, f"Raise it to {least:g} or more.")

    @staticmethod
    def _default(duration: float, tick: float | None, numbers: int) -> float:
        """Up to 3,000 intervals (1,000 when continuous), and fewer where they would take much memory."""
        intervals = min(3000 if tick else 1000, max(100, 4e6 / numbers), max(1, 2.5e7 / numbers))
        if tick is None:
            return _round_up(duration / intervals)
        return tick * _round_up(max(1, duration / intervals / tick))

"""Margins by bisection on simulations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from followsuit.display.text import number
from followsuit.network.graph import wrapped
from followsuit.parameters import Array, Progress
from followsuit.simulation.ensemble import run_many
from followsuit.simulation.record import Record
from followsuit.simulation.system import System
from followsuit.stability.stress import Stress, tick_for

WORSE = 3.0
"""A run stands while its error is at most so many times that of the scenario as it is."""
LOST = 0.5
"""Or while its error does not grow, and is under this share of the size of its task."""
ROUGHER = 10.0
"""And while its inputs move at most so many times as much."""
FADING = 0.8
"""Or while these fall to this share from the middle third of the run to the last."""
RUNAWAY = 100.0
"""A run is given up once a state is so many times larger than any in the scenario's own run."""
GAIN_RANGE = 256.0
PROBES = 8
"""To a round of one search: they share the lanes of one run."""
PRECISION = 0.015


def lean(system: System) -> System:
    """The system, storing just what a trial is judged by."""
    tick, duration = tick_for(system), system.settings.duration
    samples = int(np.clip(2e6 / system.initial.size, 60, 600))
    stored = {"record_time": tick * (int(duration / samples / tick) | 1), "record_signals": []}
    return replace(system, settings=system.settings.model_copy(update=stored), metrics=())


def tracking_errors(system: System, record: Record) -> Array:
    """(agent, output, time)"""
    size = len(system.outputs)
    outputs = (record.states if record.shared is None else record.shared)[:, :size]
    targets = (
        record.leader[:size] + system.offsets[:, :size, None]
        if record.reference is None
        else record.reference
    )
    return wrapped(outputs - targets, [row for row in system.wrapped if row < size])


def _growth(values: Array) -> float:
    """Of the RMS, from the middle third of the run to the last."""
    _, before, last = (
        np.linalg.norm(part) / np.sqrt(part.size) for part in np.array_split(values, 3, axis=-1)
    )
    return float(np.nan_to_num(last / before, nan=np.inf)) if before else np.inf if last else 0.0


def _size_of_task(system: System, record: Record) -> float:
    """The RMS of the leader's motion in the window or, if none moves there, of the errors at the start."""
    led = record.leader[: len(system.outputs), record.time >= min(system.settings.window, record.time[-1])]
    motion, start = np.sqrt([led.var(axis=1).mean(), np.mean(tracking_errors(system, record)[..., 0] ** 2)])
    return float(motion if motion > system.settings.settling_band and not system.leaderless else start)


def _stopped(record: Record) -> bool:
    return any(" stopped, " in alert for alert in record.alerts)


class TrialCheck:
    """Tells whether a run stands, against the `nominal` one. `max_error` is the RMS error that is allowed."""

    def __init__(self, system: System, nominal: Record, max_error: float | None) -> None:
        self.system, self.alerts, settings = system, nominal.alerts, system.settings
        self._stopped = _stopped(nominal)
        self.error = float(nominal.metrics.get("rms_error", np.inf))
        self.small_error = max_error or max(settings.settling_band, WORSE * self.error)
        self.max_error = max_error or max(self.small_error, LOST * _size_of_task(system, nominal))
        # An input that swings once over its whole range, within the window, is never too rough.
        swing = 2 * float(nominal.metrics.get("peak_input", 0)) / (settings.duration - settings.window)
        self.max_variation = ROUGHER * float(nominal.metrics.get("input_variation", 0)) + swing
        self.stable = not nominal.failure and (
            self.error <= (max_error or settings.settling_band)
            or _growth(tracking_errors(system, nominal)) < (FADING if max_error else 1 / FADING)
        )
        """Whether the nominal run stands. Unless an error is stated, it need only not grow."""
        signals = [nominal.states, nominal.leader[None]]
        signals += [nominal.inputs] if system.actuators and system.actuators.lag else []
        size = max(float(np.linalg.norm(each, axis=1).max(initial=0)) for each in signals)
        self._bound = RUNAWAY * max(size, self.small_error)

    def trial(self, stress: Stress) -> System:
        """An arm that spins ever faster takes ever shorter steps, so it is not followed far."""
        system = stress.on(self.system)
        # Under continuous feedback the bound would also cover the law's memory, whose size is not known.
        return replace(system, bound=self._bound) if system.sample_time else system

    def notes(self) -> list[str]:
        settings, found = self.system.settings, list(self.alerts)
        if self.error > settings.settling_band:
            found.append(
                f"The scenario's own run does not settle: its RMS error is {number(self.error)},"
                f" and the settling band is {number(settings.settling_band)}."
            )
        return [
            *found,
            f"A simulated run stands if, from t = {number(settings.window)} s on, its RMS error is steady and"
            f" at most {number(self.max_error)}, and its input variation at most"
            f" {number(self.max_variation)}. It also stands if these are still dying out."
            " For a stricter bound, use --max-error.",
        ]

    def fault(self, record: Record) -> str | None:
        """Why a run does not stand, if it does not."""
        metrics = record.metrics
        if record.failure or not {"rms_error", "input_variation"} <= metrics.keys():
            return "the run breaks down"
        if _stopped(record) and not self._stopped:
            return "an arm stops"
        with np.errstate(all="ignore"):
            if metrics["input_variation"] > self.max_variation and _growth(np.diff(record.inputs)) >= FADING:
                return "the inputs oscillate"
            growth = _growth(tracking_errors(self.system, record))
        if metrics["rms_error"] > self.small_error and growth > 1 / FADING:
            return "the error grows"
        if metrics["rms_error"] > self.max_error and growth >= FADING:
            return "the error is too large"
        return None


@dataclass(eq=False)
class MarginSearch:
    """For the largest amount up to `most` such that all that are tried up to it stand.

    The first round spans `least` to `most`. Each later one divides the gap above the last amount that stood.
    """

    stress: Callable[[float], Stress]
    least: float
    most: float
    whole: bool
    """Whether amounts are whole ticks. If not, they are logarithms of a factor."""
    stood: float = 0.0
    failed: float = np.inf
    fault: str | None = None

    def amounts(self) -> list[float]:
        if self.failed == np.inf:
            spaced = np.geomspace if self.whole else np.linspace
            found = spaced(self.least, self.most, PROBES)
        elif self.failed - self.stood > PRECISION * (self.stood if self.whole else 1):
            found = np.linspace(self.stood, self.failed, PROBES + 2)[1:-1]
        else:
            return []
        found = np.unique(found.round() if self.whole else found)
        return found[(found > self.stood) & (found < self.failed)].tolist()

    def learn(self, amounts: Sequence[float], faults: Sequence[str | None]) -> None:
        for amount, fault in zip(amounts, faults, strict=True):
            if fault:
                self.failed, self.fault = amount, fault
                return
            self.stood = amount


def searches(system: System) -> dict[str, MarginSearch]:
    """Delays go up to a sixth of the run, so that a window still sees a few of them."""
    tick, span = tick_for(system), float(np.log(GAIN_RANGE))
    ticks = max(1, int(system.settings.duration / 6 / tick))
    return {
        "lowest_gain": MarginSearch(
            lambda amount: Stress(gain=float(np.exp(-amount))), span / PROBES, span, False
        ),
        "highest_gain": MarginSearch(
            lambda amount: Stress(gain=float(np.exp(amount))), span / PROBES, span, False
        ),
        "delay": MarginSearch(lambda amount: Stress(delay=amount * tick), min(2, ticks), ticks, True),
        "link_delay": MarginSearch(
            lambda amount: Stress(link_delay=amount * tick), min(2, ticks), ticks, True
        ),
    }


def bisect(
    judge: TrialCheck, open_: Sequence[MarginSearch], threads: int | None, progress: Progress | None
) -> None:
    """Runs the searches to their ends, side by side."""
    rounds = 0

    def tell(_: str, share: float) -> None:
        if progress:
            progress(f"Simulating, round {rounds}", share)

    while plans := [(search, amounts) for search in open_ if (amounts := search.amounts())]:
        systems = [judge.trial(search.stress(amount)) for search, amounts in plans for amount in amounts]
        rounds += 1
        faults = map(judge.fault, run_many(systems, threads=threads, progress=tell))
        for search, amounts in plans:
            search.learn(amounts, [next(faults) for _ in amounts])

"""Chooses how long a log's windows are, and which of them are held out to test a fit."""

import math
from collections.abc import Callable

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.identification import windows
from followsuit.identification.log import Log
from followsuit.identification.windows import Window, WindowMotion

BLOCKS = 12
"""A log is cut into so many. Of each four, the third is held out."""
FEWEST_WINDOWS = 3 * BLOCKS
CLEAN = 0.02
"""The window grows until noise is at most this share of the rates that are fitted."""


def check_seconds(key: str, value: float | None) -> float | None:
    if value is not None and not 1e-4 <= value < math.inf:
        raise ScenarioError(key, f"It is {value}.", "Give a time in seconds, of 0.0001 or more.")
    return value


def split(
    log: Log,
    length: float | None,
    first: float,
    blur: Callable[[list[Window], float], float],
    enough: int = FEWEST_WINDOWS,
    most: float = math.inf,
) -> tuple[float, list[Window]]:
    """The windows' length, and the windows, of which there are at `most` so many.

    Unless the `length` is given, it grows from `first` while that cuts their `blur` and leaves `enough`.
    """

    def cut(length: float) -> list[Window]:
        return windows.cut(length, log.time, log.states.T, log.inputs.T, most)

    chosen = check_seconds("window", length) or first
    found = cut(chosen)
    # Samples that come in bursts need a longer window than their spacing suggests.
    filled = len(found) > min(log.time[-1] / chosen, most / 3)
    for tried in () if length or filled else chosen * 1.5 ** np.arange(1, 5):
        if len(longer := cut(tried)) * tried > 1.5 * len(found) * chosen:
            chosen, found = float(tried), longer
    if len(found) < FEWEST_WINDOWS:
        cause = (
            f"Of {FEWEST_WINDOWS} windows of {chosen:.3g} s that a fit needs, {log.name} fills {len(found)}."
        )
        if chosen < (windows.DEGREE + 3) * log.spacing:
            raise ScenarioError("window", cause, f"Make it {first:.3g} s or more.")
        raise ScenarioError(
            "log", cause, f"Record {chosen * (FEWEST_WINDOWS + 2) / 2:.3g} s or more, without gaps."
        )
    noise = blur(found, chosen)
    while length is None and noise > CLEAN and len(longer := cut(1.5 * chosen)) > enough:
        if (less := blur(longer, 1.5 * chosen)) > 0.7 * noise:
            break
        chosen, found, noise = 1.5 * chosen, longer, less
    return chosen, found


def quarter(motion: WindowMotion, which: int = 2) -> np.ndarray:
    """A quarter of the windows, in three stretches. By default it is the one that is held out."""
    return np.arange(len(motion.time)) * BLOCKS // len(motion.time) % 4 == which


def apart(chosen: np.ndarray) -> np.ndarray:
    """The windows that share no sample with the chosen ones."""
    return np.convolve(chosen, np.ones(3), "same") == 0

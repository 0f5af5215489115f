"""Where values fall along a chart's axis, and its ticks."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from followsuit.display.chart import Axis
from followsuit.display.text import power
from followsuit.parameters import Array

LARGEST = 1e300


class Scale:
    """An axis that takes in `values`, with room for about `most` ticks."""

    def __init__(self, axis: Axis, values: Sequence[Array], most: int) -> None:
        self.axis, self.most = axis, most
        known = self._warped(axis.limits or np.concatenate([*values, []]))
        known = known[np.isfinite(known)]
        low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
        room = 0 if axis.limits else axis.margin * (high - low)
        if high - low <= max(1e-13 * abs(high), 1 / LARGEST):
            room = 0.5 if axis.log or abs(high) < 1 / LARGEST else 0.05 * abs(high)
        self.low, self.high = low - room, high + room

    def share(self, values: ArrayLike) -> Array:
        """From 0 at one end to 1 at the other. NaN for a value that has no place."""
        return (self._warped(values) - self.low) / (self.high - self.low)

    def _warped(self, values: ArrayLike) -> Array:
        values = np.asarray(values, dtype=float)
        shown = np.isfinite(values) & (values > 0 if self.axis.log else True)
        values = np.where(shown, values, np.nan).clip(-LARGEST, LARGEST)
        return np.log10(values) if self.axis.log else values

    def ticks(self) -> Sequence[tuple[float, str]]:
        """Values, each with its label."""
        if self.axis.ticks is not None:
            return self.axis.ticks
        if not self.axis.log:
            return _even(self.low, self.high, self.most, self.axis.whole)
        decades = range(math.floor(self.low), min(math.floor(self.high), 300) + 1)
        stride = math.ceil(len(decades) / (self.most + 2))
        multiples = (1, 2, 5) if self.high - self.low < 2 else (1,)
        values = (float(f"{m}e{decade}") for decade in decades if decade % stride == 0 for m in multiples)
        found = [(value, power(value)) for value in values if 0 <= self.share(value) <= 1]
        return found if len(found) > 1 else _even(10**self.low, 10**self.high, 5, False)


def _even(low: float, high: float, most: int, whole: bool) -> list[tuple[float, str]]:
    """At multiples of 1, 2 or 5 times a power of ten, with just the digits that tell them apart."""
    least = max((high - low) / most, whole)
    exponent = math.floor(math.log10(least))
    step = next(step for m in (1, 2, 5, 10) if (step := float(f"{m}e{exponent}")) >= least * (1 - 1e-9))
    exponent, size = math.floor(math.log10(step) + 1e-9), math.floor(math.log10(max(-low, high)))

    def label(value: float) -> str:
        if -4 <= size < 5 or not value:
            return f"{value:.{max(0, -exponent) if value else 0}f}"
        mantissa, scale = f"{value:.{max(0, size - exponent)}e}".split("e")
        return f"{float(mantissa):.15g}e{int(scale)}"

    counts = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return [(count * step, label(count * step).replace("-", "−", count < 0)) for count in counts]

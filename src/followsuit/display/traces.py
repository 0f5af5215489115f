"""Many signals against time, as an envelope."""

import numpy as np

from followsuit.display import style
from followsuit.display.chart import Band, Line, Mark
from followsuit.parameters import Array

MOST_LINES = len(style.COLOURS)


def envelope(time: Array, values: Array, of: str) -> list[Mark]:
    """The range, the middle 80% and the median of `values`, which is (member, time)."""
    ranked = np.array(values.T, order="C")
    ranked.sort(axis=1)
    last, tenth = len(values) - 1, round(0.1 * (len(values) - 1))
    return [
        Band(time, ranked[:, [0, last]].T, label=f"all {len(values):,} {of}", alpha=0.16),
        Band(time, ranked[:, [tenth, last - tenth]].T, label="middle 80%", alpha=0.3),
        Line(time, ranked[:, last // 2] / 2 + ranked[:, (last + 1) // 2] / 2, label="median"),
    ]


def positive(values: Array) -> Array:
    """Magnitudes for a log scale. Zeros and rounding errors are raised to the least of the rest."""
    largest = values.max(initial=0.0)
    return np.maximum(values, values.min(initial=largest or 1e-12, where=values > 1e-12 * largest))

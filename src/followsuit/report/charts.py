"""A page's charts as the data that `assets/charts.js` draws with BokehJS."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from followsuit.display.chart import TIME, Chart, Mark
from followsuit.display.text import for_json, printable
from followsuit.parameters import Array

BUDGET = 3_100_000
"""Characters for the numbers of all charts together. With the library, a page then stays under 5 MB."""
FEWEST_SLICES = 50


class Columns:
    """Arrays as text. Equal ones, such as the time of every line, are kept once."""

    def __init__(self) -> None:
        self.places: dict[tuple[int, bytes], int] = {}

    def add(self, values: Array, resolution: float) -> int:
        return self.places.setdefault(packed(values, resolution), len(self.places))

    @property
    def size(self) -> int:
        return sum(len(data) for _, data in self.places) * 4 // 3

    def texts(self) -> list[str]:
        """Each is one digit, the bytes to a number, and then those bytes in Base64."""
        return [f"{width}{b64encode(data).decode()}" for width, data in self.places]


def packed(values: Array, resolution: float) -> tuple[int, bytes]:
    """In the fewest bytes that resolve this share of their range: a float32's top 3, all its 4, or 8."""
    low, high = (float(end.reduce(values, initial=np.nan)) for end in (np.fmin, np.fmax))
    largest, step = max(-low, high), resolution * (high - low) or abs(high) * 2**-24
    if not (largest == 0 or 1e-25 < largest < 1e38) or largest * 2**-24 > step:
        return 8, values.astype("<f8").tobytes()
    short = values.astype("<f4")
    if largest * 2**-16 > step:
        return 4, short.tobytes()
    short.view("<u4")[:] += 128  # rounds to the nearest
    return 3, short.view([("dropped", "V1"), ("kept", "V3")])["kept"].tobytes()


def page_data(figures: Sequence[Sequence[Chart]]) -> dict[str, Any]:
    """Every sample if they fit in the budget, and else the extremes of as many slices as do."""
    long = sum(np.size(mark.x) > FEWEST_SLICES for charts in figures for c in charts for mark in c.marks)
    slices = max(BUDGET // (6 * long + 1), FEWEST_SLICES)
    while True:
        columns = Columns()
        data = [[_chart(chart, columns, slices) for chart in charts] for charts in figures]
        if columns.size <= BUDGET or slices <= FEWEST_SLICES:
            return {"figures": data, "columns": columns.texts()}
        slices = int(slices * min(0.4, BUDGET / columns.size))


def _chart(chart: Chart, columns: Columns, slices: int) -> dict[str, Any]:
    marks = [_mark(mark, columns, slices) for mark in chart.marks]
    rest = {"x": vars(chart.x), "y": vars(chart.y), "spans": [vars(span) for span in chart.spans]}
    timed = chart.x.label == TIME.label and chart.x.limits is None
    return {**vars(chart), **for_json(rest), "title": printable(chart.title), "marks": marks, "timed": timed}


def _mark(mark: Mark, columns: Columns, slices: int) -> Mapping[str, Any]:
    x, y = mark.points(slices)
    look = for_json({name: value for name, value in vars(mark).items() if name not in ("x", "y")})
    return {**look, "kind": type(mark).__name__, "x": columns.add(x, 1e-6), "y": columns.add(y, 5e-5)}

"""A page's charts as the data that `assets/charts.js` draws with BokehJS."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps

from followsuit.display.chart import TIME, Chart, Mark
from followsuit.display.text import for_json, printable
from followsuit.parameters import Array

FEWEST_SLICES = 50


class ChartColumns:
    """Arrays as text. Equal ones, such as the time of every line, are kept once."""

    def __init__(self) -> None:
        self.places: dict[tuple[int, bytes], int] = {}

    def add(self, values: Array, resolution: float) -> int:
        return self.places.setdefault(packed(values, resolution), len(self.places))

    @property
    def size(self) -> int:
        return sum(len(data) * 4 // 3 + 8 for _, data in self.places)

    def to_json(self) -> str:
        """Each is one digit, the bytes to a number, and then those bytes in Base64."""
        return "[" + ",".join(f'"{width}{b64encode(data).decode()}"' for width, data in self.places) + "]"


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


def page_data(figures: Sequence[Sequence[Chart]], room: int) -> str:
    """JSON of at most `room` characters: every sample if they fit, and else the extremes of fewer slices."""
    long = sum(np.size(mark.x) > FEWEST_SLICES for charts in figures for c in charts for mark in c.marks)
    slices = room // (6 * long + 1)
    while True:
        columns, slices = ChartColumns(), max(slices, FEWEST_SLICES)
        data = [[_chart(chart, columns, slices) for chart in charts] for charts in figures]
        text = str(htmlsafe_json_dumps(data, separators=(",", ":")))
        if (size := len(text) + columns.size) <= room or slices == FEWEST_SLICES:
            return f'{{"figures":{text},"columns":{columns.to_json()}}}'
        slices = int(slices * min(0.4, room / size))


def _chart(chart: Chart, columns: ChartColumns, slices: int) -> dict[str, Any]:
    marks = [_mark(mark, columns, slices) for mark in chart.marks]
    rest = {"x": vars(chart.x), "y": vars(chart.y), "spans": [vars(span) for span in chart.spans]}
    timed = chart.x.label == TIME.label and chart.x.limits is None
    return {**vars(chart), **for_json(rest), "title": printable(chart.title), "marks": marks, "timed": timed}


def _mark(mark: Mark, columns: ChartColumns, slices: int) -> Mapping[str, Any]:
    x, y = mark.points(slices)
    look = for_json({name: value for name, value in vars(mark).items() if name not in ("x", "y")})
    return {**look, "kind": type(mark).__name__, "x": columns.add(x, 1e-6), "y": columns.add(y, 5e-5)}

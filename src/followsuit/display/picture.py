"""A figure that is drawn only when it is shown or saved."""

import io
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

from followsuit.display import style
from followsuit.display.chart import Chart, Panel
from followsuit.display.labels import check_labels, relabelled
from followsuit.errors import ScenarioError
from followsuit.files import atomic
from followsuit.phrases import quote

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS = 18
FORMATS = {
    "pdf": {"CreationDate": None},
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "png": {},
}
"""With the metadata to leave out, so that the same figure gives the same bytes."""
INCHES = {"in": 1.0, "cm": 1 / 2.54, "mm": 1 / 25.4, "pt": 1 / 72.27}
"""In each unit of a width. The point is that of TeX, in which it prints a column's width."""
TALLEST = 8.5
"""Of a figure for a paper, in inches, if that leaves an inch for each row."""
WIDTHS = 1.5, 30.0
"""The least and the most, in inches."""


@dataclass(frozen=True)
class Picture:
    """`draw` fills an empty Matplotlib figure in the shared style. `name` is the stem of its file."""

    name: str
    caption: str
    draw: Callable[["Figure"], object]
    height: float = style.height(1)
    width: float = style.WIDTH

    def render(self, format: str, *, dpi: int = 200) -> bytes:
        import matplotlib
        from matplotlib.figure import Figure

        from followsuit.display.plotting import settings

        check_format(format)
        data = io.BytesIO()
        with matplotlib.rc_context(settings(self.width)), warnings.catch_warnings():
            if format == "svg":  # the viewer's fonts draw the text
                warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure((self.width, self.height), layout="constrained")
            self.draw(figure)
            figure.savefig(data, format=format, dpi=dpi, metadata=FORMATS[format])
        return data.getvalue()

    def save(self, path: str | PathLike[str]) -> Path:
        """Write it as PDF, SVG or PNG, by the suffix of `path`."""
        path = Path(path)
        data = self.render(path.suffix.lower().removeprefix("."), dpi=max(200, round(1500 / self.width)))
        with atomic(path) as temporary:
            temporary.write_bytes(data)
        return path

    def fitted(self, width: float, labels: Mapping[str, str]) -> Self:
        """A copy so many inches wide. Only a `Grid` has labels to replace."""
        return replace(self, width=width, height=self.height * (width / self.width) ** 0.3)

    def to_html(self) -> str:
        """An inline `<svg>`, with coordinates cut to a tenth of a point."""
        text = self.render("svg").decode()
        text = re.sub(r'(?<=<path d=")[^"]*', _shortened, text[text.index("<svg") :])
        text = text.replace("<svg", '<svg class="mathjax_ignore" style="max-width:100%;height:auto"', 1)
        return text.replace("font-family: 'DejaVu Sans'", "font-family: system-ui, 'DejaVu Sans'")

    def _repr_png_(self) -> bytes:
        return self.render("png", dpi=100)


@dataclass(frozen=True)
class Grid(Picture):
    """Charts side by side. A page draws them itself, and Matplotlib draws them for a file or a notebook."""

    panels: Sequence[Panel] = ()

    @property
    def columns(self) -> int:
        return style.shape(len(self.panels), self.width)[1]

    @property
    def panel_height(self) -> float:
        """In inches, without the legend and the titles."""
        return (self.height - 0.3) / style.shape(len(self.panels), self.width)[0] - 0.3

    def fitted(self, width: float, labels: Mapping[str, str]) -> Self:
        panels: list[Panel] = [partial(lambda each: relabelled(each(), labels), p) for p in self.panels]
        rows, columns = style.shape(len(panels), width)
        height = rows * (min(self.panel_height, 0.45 * width / columns) + 0.3) + 0.4
        return replace(
            self,
            draw=partial(_draw, panels),
            panels=panels,
            width=width,
            height=min(height, max(TALLEST, rows)),
        )


def grid(name: str, caption: str, panels: Sequence[Panel], height: float | None = None) -> Grid:
    shown = panels[:MOST_PANELS]
    if len(shown) < len(panels):
        caption += f" These are the first {len(shown)} of {len(panels)}."
    return Grid(name, caption, partial(_draw, shown), height or style.height(len(shown)), panels=shown)


def _draw(panels: Sequence[Panel], figure: "Figure") -> None:
    from followsuit.display.plotting import draw_grid

    draw_grid([panel() for panel in panels], figure)


def for_paper(
    pictures: Sequence[Picture], width: float | str | None, labels: Mapping[str, str] | None
) -> list[Picture]:
    """The pictures at a column's width, with the user's labels."""
    check_labels(labels or {}, (panel() for p in pictures if isinstance(p, Grid) for panel in p.panels))
    if width is None and not labels:
        return list(pictures)
    return [each.fitted(each.width if width is None else inches(width), labels or {}) for each in pictures]


def inches(width: float | str) -> float:
    """A number is in inches already. Text may end in a unit, as "8.8cm" does."""
    found = re.fullmatch(
        r"\s*(\d+\.?\d*)\s*(in|cm|mm|pt)?\s*", str(width) if isinstance(width, Real | str) else ""
    )
    value = float(found[1]) * INCHES[found[2] or "in"] if found else 0.0
    if not WIDTHS[0] <= value <= WIDTHS[1]:
        cause = "{} is not a width from {:g} to {:g} inches.".format(quote(width), *WIDTHS)
        raise ScenarioError("width", cause, "Write it like 3.5in, 8.8cm, 88mm or 252pt.")
    return value


def plot(chart: Chart, ax: "Axes | None") -> "Axes":
    """On the user's axes, or on new ones."""
    from followsuit.display import plotting

    return plotting.plot(chart, ax)


def check_format(format: str) -> None:
    if format not in FORMATS:
        raise ScenarioError("figures", f"{format!r} is not a figure format.", "Use pdf, svg or png.")


def _shortened(path: re.Match[str]) -> str:
    return re.sub(r"(?<=\.\d)\d+|\s+(?=[A-Za-z])|(?<=[A-Za-z]) ", "", path[0])

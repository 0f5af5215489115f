"""A figure that is drawn only when it is shown or saved."""

import io
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from followsuit.display import style, svg
from followsuit.display.chart import Chart, Panel
from followsuit.errors import ScenarioError
from followsuit.files import atomic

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
        with matplotlib.rc_context(settings()), warnings.catch_warnings():
            if format == "svg":  # the viewer's fonts draw the text
                warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure((self.width, self.height), layout="constrained")
            self.draw(figure)
            figure.savefig(data, format=format, dpi=dpi, metadata=FORMATS[format])
        return data.getvalue()

    def save(self, path: str | PathLike[str]) -> Path:
        """Write it as PDF, SVG or PNG, by the suffix of `path`."""
        path = Path(path)
        data = self.render(path.suffix.lower().removeprefix("."))
        with atomic(path) as temporary:
            temporary.write_bytes(data)
        return path

    def to_html(self) -> str:
        """An inline `<svg>`, with coordinates cut to a tenth of a point."""
        text = self.render("svg").decode()
        text = re.sub(r'(?<=<path d=")[^"]*', _shortened, text[text.index("<svg") :])
        return text.replace("font-family: 'DejaVu Sans'", "font-family: system-ui, 'DejaVu Sans'")

    def _repr_png_(self) -> bytes:
        return self.render("png", dpi=100)


@dataclass(frozen=True)
class Grid(Picture):
    """Charts side by side. Matplotlib draws them only for a file of their own."""

    panels: Sequence[Panel] = ()

    def to_html(self) -> str:
        return svg.to_html([panel() for panel in self.panels], self.width, self.height)


def grid(name: str, caption: str, panels: Sequence[Panel], height: float | None = None) -> Grid:
    shown = panels[:MOST_PANELS]
    if len(shown) < len(panels):
        caption += f" These are the first {len(shown)} of {len(panels)}."

    def draw(figure: "Figure") -> None:
        from followsuit.display.plotting import draw_grid

        draw_grid([panel() for panel in shown], figure)

    return Grid(name, caption, draw, height or style.height(len(shown)), panels=shown)


def plot(chart: Chart, ax: "Axes | None") -> "Axes":
    """On the user's axes, or on new ones."""
    from followsuit.display import plotting

    return plotting.plot(chart, ax)


def check_format(format: str) -> None:
    if format not in FORMATS:
        raise ScenarioError("figures", f"{format!r} is not a figure format.", "Use pdf, svg or png.")


def _shortened(path: re.Match[str]) -> str:
    return re.sub(r"(?<=\.\d)\d+|\s+(?=[A-Za-z])|(?<=[A-Za-z]) ", "", path[0])

"""A figure that is drawn only when it is shown or saved."""

import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from followsuit.display import style
from followsuit.errors import ScenarioError
from followsuit.files import atomic

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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

        check_format(format)
        data = io.BytesIO()
        with matplotlib.rc_context(style.settings()), warnings.catch_warnings():
            if format == "svg":  # the viewer's fonts draw the text
                warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure((self.width, self.height), layout="constrained")
            self.draw(figure)
            style.fix_labels(figure)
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
        svg = self.render("svg").decode()
        svg = re.sub(r'(?<=<path d=")[^"]*', _shortened, svg[svg.index("<svg") :])
        return svg.replace("font-family: 'DejaVu Sans'", "font-family: system-ui, 'DejaVu Sans'")

    def _repr_png_(self) -> bytes:
        return self.render("png", dpi=100)


def check_format(format: str) -> None:
    if format not in FORMATS:
        raise ScenarioError("figures", f"{format!r} is not a figure format.", "Use pdf, svg or png.")


def _shortened(path: re.Match[str]) -> str:
    return re.sub(r"(?<=\.\d)\d+|\s+(?=[A-Za-z])|(?<=[A-Za-z]) ", "", path[0])

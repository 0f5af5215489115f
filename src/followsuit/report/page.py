"""Writes sections as one HTML file that needs no network, and their figures as files of their own."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from followsuit.display import style
from followsuit.display.picture import Grid, Picture, check_format, for_paper
from followsuit.display.text import unbroken
from followsuit.files import write_text
from followsuit.report.charts import page_data
from followsuit.report.section import Section

ASSETS = Path(__file__).with_name("assets")
LARGEST = 4_950_000
"""Bytes of a page. The charts get what its other parts leave."""
CHARTS = '<script type="application/json" id="charts">'
"""Where the template takes their data."""


def write_page(
    path: str | PathLike[str],
    title: str,
    sections: Sequence[Section],
    *,
    subtitle: str = "",
    description: str = "",
) -> Path:
    grids = [part for section in sections for part in section.parts if isinstance(part, Grid)]
    page = _template().render(
        title=title,
        subtitle=subtitle,
        description=description,
        sections=sections,
        first_grid=next(iter(grids), None),
        colours={name: getattr(style, name) for name in ("INK", "MUTED", "EDGE", "RULE")},
        scripts=[file.read_text(encoding="utf-8") for file in _scripts(library=bool(grids))],
    )
    before, _, after = page.rpartition(CHARTS)
    room = max(LARGEST - len(page.encode()), LARGEST // 5)  # A user's own pictures may leave none.
    data = page_data([[panel() for panel in grid.panels] for grid in grids], room)
    return write_text(path, "".join([before, CHARTS, data, after]))


def _scripts(library: bool) -> list[Path]:
    """BokehJS comes from Bokeh's package, which is never imported: that takes longer than most runs."""
    found = find_spec("bokeh")
    assert found and found.origin, "Bokeh is not installed."
    folder = Path(found.origin).parent / "server" / "static" / "js"
    own = sorted(ASSETS.glob("*.js"), key=lambda file: (file.stem != "player", file.stem))
    return [folder / "bokeh.min.js", folder / "bokeh-api.min.js"] * library + own


def figure_files(
    sections: Sequence[Section],
    format: str,
    width: float | str | None = None,
    labels: Mapping[str, str] | None = None,
) -> dict[str, Picture]:
    """Each picture, by a file name of its own."""
    check_format(format)
    files: dict[str, Picture] = {}
    pictures = [part for section in sections for part in section.parts if isinstance(part, Picture)]
    for picture in for_paper(pictures, width, labels):
        stem = re.sub(r"[^a-z0-9]+", "-", picture.name.lower()).strip("-")[:80] or "figure"
        while f"{stem}.{format}" in files:
            stem += f"-{len(files) + 1}"
        files[f"{stem}.{format}"] = picture
    return files


@cache
def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(ASSETS)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["kind"] = lambda part: type(part).__name__
    environment.filters["prose"] = lambda text: Markup(unbroken(str(escape(text))))
    return environment.get_template("page.html")

"""Writes sections as one HTML file that needs no network, and their figures as files of their own."""

import re
from collections.abc import Sequence
from functools import cache
from os import PathLike
from pathlib import Path

import jinja2

from followsuit.display.picture import Picture, check_format
from followsuit.files import write_text
from followsuit.report.section import Section


def write_page(
    path: str | PathLike[str], title: str, sections: Sequence[Section], *, subtitle: str = ""
) -> Path:
    page = _template().render(title=title, subtitle=subtitle, sections=sections)
    return write_text(path, page)


def figure_files(sections: Sequence[Section], format: str) -> dict[str, Picture]:
    """Each picture, by a file name of its own."""
    check_format(format)
    files: dict[str, Picture] = {}
    for picture in (part for section in sections for part in section.parts if isinstance(part, Picture)):
        stem = re.sub(r"[^a-z0-9]+", "-", picture.name.lower()).strip("-")[:80] or "figure"
        while f"{stem}.{format}" in files:
            stem += f"-{len(files) + 1}"
        files[f"{stem}.{format}"] = picture
    return files


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("followsuit.report", "assets")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["kind"] = lambda part: "text" if isinstance(part, str) else type(part).__name__
    return environment.get_template("page.html")

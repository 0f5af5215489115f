"""Sphinx's settings for the docs site. The sources are the Markdown pages as they are, and the docstrings.

sphinx-build -W -c docs/site . site
"""

import re
from pathlib import Path

from pygments.lexers import TextLexer
from sphinx.ext.napoleon import Config, GoogleDocstring

import followsuit as fs

project = html_title = "followsuit"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
root_doc = "docs/site/contents"
include_patterns = ["README.md", "CHANGELOG.md", "docs", "docs/**"]
exclude_patterns = [".*", "docs/site/templates"]
templates_path = [str(Path(__file__).parent / "templates")]

html_theme = "furo"
html_extra_path = ["root"]
html_copy_source = html_show_copyright = False
smartquotes = False  # They would turn the prime of x' into a quotation mark.
highlight_language = "text"
myst_heading_anchors = 4

default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # The docstrings give the shapes, which the annotations of arrays do not.
# `Sweep` and `sweep` are one file name on some systems.
autosummary_filename_map = {f"followsuit.{name}": f"class-{name}" for name in fs.__all__ if name.istitle()}
autosummary_context = {
    # The classes that users make themselves, whose pages show the arguments.
    "constructed": [
        *("Scenario", "Graph", "PerAgent", "FuzzyModel", "Endpoints", "Franka"),
        *("Uniform", "LogUniform", "Normal", "Within"),
    ],
    # A class shows each member that has a docstring, unless most of them serve only the library.
    "shown": {
        "Plant": "dynamics, angles, model",
        "Agent": "t, dt, x, output, offset, error, degree, parameters, model, affine, limited, memory, rate,"
        " update, show, disagreement, neighbour_sum, neighbour_mean, neighbour_total, leader, hear, sense,"
        " nearby",
    },
}


def show_file_names(app, page, source):
    """A block with `title="NAME"` is a file that later commands read."""
    source[0] = re.sub(r'(?m)^```(\w+) title="(.+)"$', r"```{code-block} \1\n:caption: \2\n", source[0])


def convert_docstring(app, kind, name, thing, options, lines):
    """Reads the sections `Args` and `Attributes`, and keeps the bars of a magnitude such as |e|.

    Every docstring is read as a function's. In an attribute's, the words before a colon would become a type.
    """
    plain = [re.sub(r"(`[^`]*`)|\|", lambda found: found[1] or r"\|", line) for line in lines]
    lines[:] = GoogleDocstring(plain, Config(napoleon_use_ivar=True), what="function").lines()
    returned = thing.__annotations__.get("return") if kind == "function" else None
    if getattr(returned, "__module__", "").startswith("followsuit"):
        lines += ["", f":returns: `.{returned.__name__}`", ""]


def setup(app):
    app.add_lexer("csv", TextLexer)
    app.connect("source-read", show_file_names)
    app.connect("autodoc-process-docstring", convert_docstring)

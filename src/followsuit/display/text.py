"""Numbers as people read them, and users' text kept as text in every format."""

import math
import re
from numbers import Integral

LATEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"},
}


def number(value: float | None) -> str:
    """Three significant digits; whole numbers in full; a dash for a value that is absent."""
    if value is None or math.isnan(value):
        return "-"
    if isinstance(value, Integral) or 999.5 <= abs(value) < 1e6:
        return f"{value:,.0f}"
    if value == 0 or 0.1 <= abs(value) < 999.5:
        return f"{value:.3g}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.2e}")


def printable(text: str) -> str:
    """One line, without control characters."""
    return "".join(char if char.isprintable() else " " for char in text)


def for_csv(text: str) -> str:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def for_latex(text: str) -> str:
    return "".join(LATEX.get(char, char) for char in printable(text))


def for_markdown(text: str) -> str:
    """An underscore inside a word is left alone, as it is no markup there."""
    text = re.sub(r"[\\`*\[\]|$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

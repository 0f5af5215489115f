"""Numbers as people read them, and users' text kept as text in every format."""

import math
import re
from collections.abc import Mapping
from numbers import Integral
from typing import Any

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


def unbroken(html: str) -> str:
    """Keeps each number with an exponent on one line. A browser would break it at the minus."""
    return re.sub(r"-?\d[\d.]{0,20}e-\d+", r'<span style="white-space:nowrap">\g<0></span>', html)


def typeset(value: float | None) -> str:
    """`number`, as LaTeX mathematics."""
    text = re.sub(r"e(-?\d+)", r" \\times 10^{\1}", number(value))
    return r"\mbox{--}" if text == "-" else text.replace("inf", r"\infty").replace(",", "{,}")


class Formula(str):
    """A label that the user gave for a figure. Matplotlib typesets what stands between dollar signs."""


def printable(text: str) -> str:
    """One line, without control characters."""
    return "".join(char if char.isprintable() else " " for char in text)


def shortened(text: str, longest: int) -> str:
    """A user's text as a label, short enough to fit."""
    text = printable(text)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def power(value: float) -> str:
    """A tick of a log scale."""
    return f"{value:g}" if 0.005 < value < 9000 else "{}e{}".format(*map(int, f"{value:.0e}".split("e")))


def for_matplotlib(text: str, longest: int = 60) -> str:
    """Never read as mathematics, unless it is a `Formula`."""
    return text if isinstance(text, Formula) else shortened(text, longest).replace("$", r"\$")


def for_csv(text: str) -> str:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def for_json(value: Any) -> Any:
    """Plain data, with lists for arrays, and None for inf and NaN, which JSON lacks."""
    if isinstance(value, Mapping):
        return {name: for_json(item) for name, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [for_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def for_latex(text: str) -> str:
    return "".join(LATEX.get(char, char) for char in printable(text))


def for_markdown(text: str) -> str:
    """An underscore inside a word is left alone, as it is no markup there."""
    text = re.sub(r"[\\`*\[\]|$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

"""Parses TOML, and tells what is wrong with a line that is not."""

import re
import tomllib
from typing import Any

from followsuit.errors import ScenarioError
from followsuit.phrases import quote

_SLIPS = (
    (r"^\s*```", "Remove the lines of backticks."),
    ("[“”„‘’«»]", 'Use straight quotes, ", in place of the curly ones.'),
    ("[\u00a0\u2000-\u200f\u202f\u3000\ufeff]", "Retype its spaces: one is not an ordinary space."),
    (r'"[^"]*\\', "Write a path with '/' in place of '\\', or put it in single quotes."),
    ("[−–]", "Type a minus as '-'."),
    (r"=\s*[+-]?\d+,\d+\s*$", "Write decimals with a point."),
    (r"(?<![\w.])\.\d|\d\.(?![\w.])", "Put a digit on each side of the point, as in 0.5 or 2.0."),
    (r"\b(True|False|TRUE|FALSE)\b", "Write true and false in lower case."),
    (r"\[.*(\d +-?\d|;)", "Part numbers with commas, and bracket each row, as in [[0, 1], [2, 3]]."),
    (r"^\s*(%|//|;)", "Start a comment with '#'."),
    (r"^\s*\w+\s*:", "Write key = value."),
    (r"=\s*[\d.]+ *[a-zA-Z°%]+\s*$", "Leave the unit out: numbers are in SI units."),
)
"""What a line may hold, and the fix. The first that matches is given."""
_USUAL = "Text and expressions take quotes, and lists take commas and a closing bracket."


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ScenarioError("", "It nests too deep.", "Use fewer brackets.") from None
    except ValueError as error:
        cause, fix = f"It is not valid TOML: {error}.", _USUAL
        if place := re.search(r"at line (\d+), column (\d+)", str(error)):
            number, column = map(int, place.groups())
            line = text.split("\n", number)[number - 1][max(0, column - 60) : column + 40]
            cause += f" The line has {quote(line, 120)}."
            fix = next((fix for slip, fix in _SLIPS if re.search(slip, line.partition("#")[0])), fix)
        if re.search("twice|overwrite", str(error)):
            fix = "Give each table and each key once."
        raise ScenarioError("", cause, fix) from None

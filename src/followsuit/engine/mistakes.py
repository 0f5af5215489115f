"""Explains CasADi's errors to whoever wrote a plant or a law."""

import warnings
from collections.abc import Callable
from typing import Any

from casadi import SX

from followsuit.engine.tape import column
from followsuit.errors import ScenarioError

_MISTAKES = {
    "truth value": ("branches on a symbol, which has no value yet", "Use casadi.if_else, fmin or fmax."),
    "matrices are not iterable": (
        "loops over a column, or unpacks one",
        "Index it, or use casadi.vertsplit.",
    ),
    "incompatible dimensions": (
        "multiplies matrices whose shapes do not match",
        "A flat array counts as a column, so write a row as np.array([[1, 2]]).",
    ),
    "not defined for SX": (
        "calls a CasADi function that takes no symbols",
        "Work it out with numbers in `parameters`, or write it with arithmetic.",
    ),
}
"""By the words in CasADi's error: the cause and the fix."""


def column_from(key: str, name: str, method: Callable[..., Any], *arguments: Any) -> SX:
    """What `method` returns, as a column. A usual mistake in it is bad input at `key`, told by `name`."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"\s*casadi: a numpy function was called", FutureWarning)
            return column(method(*arguments))
    except NotImplementedError as error:
        cause = f"{name} returned or used something that CasADi cannot take."
        raise ScenarioError(key, cause, "Return a column or a list, and index by number.") from error
    except Exception as error:  # CasADi raises some as plain exceptions.
        for words, (cause, fix) in _MISTAKES.items():
            if words in str(error):
                raise ScenarioError(key, f"{name} {cause}.", fix) from error
        raise

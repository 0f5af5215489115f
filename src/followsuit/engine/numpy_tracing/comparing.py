"""Compares a function with its trace on numbers, for what tracing cannot see, such as a test of type."""

from collections.abc import Callable, Sequence
from typing import Any

import casadi as ca
import numpy as np

from followsuit.engine.numpy_tracing.symbols import column
from followsuit.engine.numpy_tracing.tracing import PURE, place_of
from followsuit.errors import ScenarioError
from followsuit.parameters import Array

TOLERANCE = 1e-6
"""Relative to the value, or to what is usual in its row. It allows for single precision."""


def nudged(values: Array, share: float = 1e-7) -> Array:
    """Moved off any switch that they lie on, where rounding alone would decide."""
    usual = np.abs(values).max(axis=-1, keepdims=True)
    return values + share * (np.abs(values) + 1e-3 * usual) * np.random.default_rng(0).uniform(
        0.1, 1, values.shape
    )


def compare(
    function: Callable[..., Any], calls: Sequence[Sequence[Any]], traced: Array, times: Array, key: str
) -> None:
    """Refuses the function unless each of its `calls` gives that column of `traced`, (row, call)."""
    plain = np.full(traced.shape, np.nan)
    with np.errstate(all="ignore"):
        for k, arguments in enumerate(calls):
            try:
                plain[:, k] = _numbers(function(*arguments))
            except (ArithmeticError, ValueError):
                continue  # The point is outside the function's domain.
            except Exception as error:
                raised = f"{type(error).__name__}{place_of(error, function)}: {error}"
                cause = f"At t = {times[k]:.6g} the function raised {raised}."
                raise ScenarioError(key, cause, "Correct the function.") from error
        size = np.abs(np.nan_to_num(plain, posinf=0, neginf=0))
        allowed = TOLERANCE * np.maximum(size, np.median(size, axis=1)[:, None]) + 1e-13 * size.max(axis=0)
        wrong = (np.isfinite(plain) & ~(np.abs(traced - plain) <= allowed)).any(axis=0)
    if wrong.any():
        k = int(np.where(wrong, times, np.inf).argmin())
        cause = f"At t = {times[k]:.6g} the function gives {plain[:, k]}, but its trace gives {traced[:, k]}."
        raise ScenarioError(key, cause, PURE)


def _numbers(result: Any) -> Array:
    try:
        return np.ravel(np.asarray(result, dtype=float))
    except ValueError:  # Scalars beside arrays.
        return ca.evalf(column(result)).full().ravel()

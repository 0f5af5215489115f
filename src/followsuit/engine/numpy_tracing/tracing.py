"""Turns a plain NumPy function into a CasADi expression, by calling it on symbols."""

import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import casadi as ca
import numpy as np
from casadi import SX

from followsuit import limits
from followsuit.engine.numpy_tracing.rebinding import rebind
from followsuit.engine.numpy_tracing.symbols import NumberNeeded, Symbol, column, decide, symbols
from followsuit.errors import ScenarioError
from followsuit.parameters import Array


class Untraceable(ScenarioError):
    """The function does something that symbols cannot follow, whatever their shapes."""


def trace(function: Callable[..., Any], arguments: Sequence[Any], key: str) -> SX:
    """The function's result as a column. An argument is a CasADi scalar, or a list or dict of them."""
    # Any failure may be one that the stand-ins mend, and the second try reports those that remain.
    with suppress(Exception):
        return _merge_branches(function, arguments, key)
    try:
        return _merge_branches(rebind(function), arguments, key)
    except Untraceable:
        raise
    except Exception as error:
        place = _place(error, function)
        if any(isinstance(link, NumberNeeded) for link in (error, error.__cause__)):
            fix = (
                "Use NumPy's functions, not float(), int(), math, SciPy or a look-up table, "
                "and gather results in a list or np.zeros_like(x)."
            )
            raise Untraceable(key, f"The function needs a plain number{place}.", fix) from error
        cause = f"Called on symbols, the function raised {type(error).__name__}{place}: {error}"
        fix = "Use arithmetic, element-wise NumPy functions and np.where, and write a lone input as u[0]."
        raise ScenarioError(key, cause.rstrip(".") + ".", fix) from error


def compare(function: Callable[..., Any], arguments: Sequence[Any], traced: Array, key: str) -> None:
    """Refuses the function unless, on these numbers, it gives the values of its trace."""
    try:
        with np.errstate(all="ignore"):
            plain = ca.evalf(column(function(*arguments))).full().ravel()
    except (ArithmeticError, ValueError):
        return  # The point is outside the function's domain.
    finite = np.isfinite(plain)
    scale = np.abs(plain[finite]).max(initial=1.0)
    if not np.allclose(traced[finite], plain[finite], rtol=0, atol=1e-8 * scale):
        cause = f"Near the start the function gives {plain}, but its trace gives {traced}."
        fix = "Let it depend on its arguments alone: no random numbers, stored state or tests of type."
        raise ScenarioError(key, cause, fix)


def _merge_branches(function: Callable[..., Any], arguments: Sequence[Any], key: str) -> SX:
    """Runs the function once for each way through its `if` statements, and joins the results."""
    paths = 0

    def explore(answers: list[bool]) -> SX:
        """The result given the first answers, over all the later ones."""
        conditions: list[SX] = []

        def answer(condition: SX) -> bool:
            nonlocal paths
            conditions.append(condition)
            if len(conditions) <= len(answers):
                return answers[len(conditions) - 1]
            paths += 1
            if paths >= limits.BRANCHES:
                cause = f"There are over {limits.BRANCHES} ways through the function's `if` and `while`."
                raise Untraceable(key, cause, "Use np.where, np.clip or np.sign, and loops of fixed length.")
            return True

        token = decide.set(answer)
        try:
            result = column(function(*map(_symbolic, arguments)))
        finally:
            decide.reset(token)
        for index in reversed(range(len(answers), len(conditions))):
            other = explore([*answers, *[True] * (index - len(answers)), False])
            pairs = zip(ca.vertsplit(result), ca.vertsplit(other), strict=True)
            result = ca.vertcat(
                *(a if ca.is_equal(a, b, 8) else ca.if_else(conditions[index], a, b) for a, b in pairs)
            )
        return result

    return explore([])


def _symbolic(argument: Any) -> Any:
    if isinstance(argument, dict):
        return {name: Symbol(value) if isinstance(value, SX) else value for name, value in argument.items()}
    return symbols(argument) if isinstance(argument, list) else Symbol(argument)


def _place(error: Exception, function: Callable[..., Any]) -> str:
    """The last line of the user's own file that ran."""
    file = getattr(getattr(function, "__code__", None), "co_filename", None)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    if not frames:
        return ""
    line = f" (`{frames[-1].line}`)" if frames[-1].line else ""
    return f" on line {frames[-1].lineno} of {Path(frames[-1].filename).name}{line}"

"""Turns a plain NumPy function into a CasADi expression, by calling it on symbols."""

import pickle
import random
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import casadi as ca
import numpy as np
from casadi import SX

from followsuit import limits
from followsuit.engine.numpy_tracing.capture import Capture, State
from followsuit.engine.numpy_tracing.rebinding import rebind
from followsuit.engine.numpy_tracing.symbols import Call, NumberNeeded, Symbol, column, current, symbols
from followsuit.errors import ScenarioError
from followsuit.phrases import listing

STATES_TRIED = 16
"""How many of the states that its calls leave behind a function is traced again from."""
PURE = "Let it depend on its arguments alone: no random numbers, stored state or tests of type."


class Untraceable(ScenarioError):
    """The function does something that symbols cannot follow, whatever their shapes."""


def trace(function: Callable[..., Any], arguments: Sequence[Any], key: str) -> SX:
    """The function's result as a column. An argument is a CasADi scalar, or a list or dict of them.

    A lone scalar stands for a Python float, and the others for NumPy's. What the function stores is undone.
    """
    # Any failure may be one that the stand-ins mend, and the second try reports those that remain.
    with suppress(Exception):
        return _trace_pure(function, arguments, key)
    try:
        return _trace_pure(rebind(function), arguments, key)
    except Untraceable:
        raise
    except Exception as error:
        place = place_of(error, function)
        if any(isinstance(link, NumberNeeded) for link in (error, error.__cause__)):
            fix = (
                "Use NumPy's functions, not float(), int(), whole-number arrays, math or SciPy. "
                "Look tables up with np.interp, and gather results in a list or np.zeros_like(x)."
            )
            raise Untraceable(key, f"The function needs a plain number{place}.", fix) from error
        cause = f"Called on symbols, the function raised {type(error).__name__}{place}: {error}"
        fix = "Use arithmetic, element-wise NumPy functions and np.where, and write a lone input as u[0]."
        raise ScenarioError(key, cause.rstrip(".") + ".", fix) from error


def _trace_pure(function: Callable[..., Any], arguments: Sequence[Any], key: str) -> SX:
    """Refuses a function that draws random numbers, or whose result depends on its earlier calls.

    One that only counts its calls, logs them or fills a cache gives the same trace again, and passes.
    """
    arguments = [_constants(argument) if isinstance(argument, dict) else argument for argument in arguments]
    capture = Capture(function, *(argument for argument in arguments if isinstance(argument, dict)))
    left: list[tuple[list[str], State]] = []

    def call_from(state: State) -> SX:
        capture.write(state)
        try:
            return column(function(*map(_symbolic, arguments)))
        finally:
            if state is capture.state and (changed := capture.changes()):
                left.append((changed, capture.read()))

    with capture.undoing():
        drawn = _random_states(capture)
        result = _merge_branches(lambda: call_from(capture.state), key)
        if _random_states(capture) != drawn:
            raise Untraceable(key, "The function draws random numbers.", PURE)
        for changed, state in left[:: 1 + len(left) // STATES_TRIED] or [([], capture.state)]:
            again = _merge_branches(lambda state=state: call_from(state), key)  # type: ignore[misc]
            if not _same(result, again):
                kept = f"keeps state between calls, in {listing(sorted(set(changed)))}"
                cause = f"The function {kept if changed else 'gives another result when it is called again'}."
                raise Untraceable(key, cause, f"{PURE} Make what it remembers a state of the plant.")
    return result


def _random_states(capture: Capture) -> bytes:
    own = [each for each in capture.generators if not isinstance(each, random.SystemRandom)]
    return pickle.dumps([own, np.random.get_state(), random.getstate()])  # noqa: NPY002


def _same(first: SX, second: SX) -> bool:
    inputs = ca.symvar(ca.vertcat(first, second))
    texts = {ca.Function("f", inputs, [each], {"cse": True}).serialize() for each in (first, second)}
    return len(texts) == 1


def _merge_branches(run: Callable[[], SX], key: str) -> SX:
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
                call.failures.append(
                    Untraceable(key, cause, "Use np.where, np.clip or np.sign, and loops of fixed length.")
                )
                raise call.failures[-1]
            return True

        token = current.set(call := Call(answer))
        try:
            result = run()
        finally:
            current.reset(token)
        if call.failures:  # The function caught it, and went a way that it would not go on numbers.
            raise call.failures[0]
        for index in reversed(range(len(answers), len(conditions))):
            other = explore([*answers, *[True] * (index - len(answers)), False])
            pairs = zip(ca.vertsplit(result), ca.vertsplit(other), strict=True)
            result = ca.vertcat(
                *(a if ca.is_equal(a, b, 8) else ca.if_else(conditions[index], a, b) for a, b in pairs)
            )
        return result

    return explore([])


def _constants(values: dict[str, Any]) -> dict[str, Any]:
    return {name: Symbol(value) if isinstance(value, SX) else value for name, value in values.items()}


def _symbolic(argument: Any) -> Any:
    if isinstance(argument, dict):
        return argument
    return symbols(argument) if isinstance(argument, list) else Symbol(argument, python=True)


def place_of(error: Exception, function: Callable[..., Any]) -> str:
    """The last line of the user's own file that ran."""
    file = getattr(getattr(function, "__code__", None), "co_filename", None)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    if not frames:
        return ""
    line = f" (`{frames[-1].line}`)" if frames[-1].line else ""
    return f" on line {frames[-1].lineno} of {Path(frames[-1].filename).name}{line}"

"""Scalars and arrays that behave as NumPy's do, and record what is done to them as CasADi expressions."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.numpy_tracing.interpolation import interpolate
from followsuit.engine.ufuncs import UFUNCS

_COMPARISONS = {"less", "greater", "less_equal", "greater_equal", "equal", "not_equal"}
_LOGICAL = {"logical_and", "logical_or", "logical_not"}
_KEEP_TRUTH = {"bitwise_and", "bitwise_or", "invert", "multiply", "minimum", "maximum"}


@dataclass
class Call:
    """One call on symbols: who answers `if`, and what symbols could not do, even if the error was caught."""

    decide: Callable[[SX], bool]
    failures: list[Exception] = field(default_factory=list)


current: ContextVar[Call] = ContextVar("current")


class NumberNeeded(TypeError):
    """Code asked for the value of a symbol."""


@contextmanager
def _noting_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if call := current.get(None):
            call.failures.append(error)
        raise


def expression(value: Any) -> SX:
    """A symbol or a number as a CasADi scalar."""
    return value.value if isinstance(value, Symbol) else SX(float(value))


def column(values: Any) -> SX:
    """Nested lists and arrays of symbols and numbers, flattened."""
    if values is None:
        raise TypeError("it returns nothing")
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if isinstance(values, list | tuple):
        return ca.vertcat(SX(0, 1), *map(column, values))
    return expression(values)


def _bare(value: Any) -> Any:
    """The value with no trace of our types at its top, so that NumPy does not call back."""
    if isinstance(value, list | tuple):
        return type(value)(map(_bare, value))
    return np.asarray(value, dtype=object) if isinstance(value, Symbol | Symbols) else value


def _wrap(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype == object:
        return value.view(Symbols) if value.ndim else value.item()
    return value


def _each(operation: Callable[..., Any], *values: Any) -> Any:
    return _wrap(np.frompyfunc(operation, len(values), 1)(*(np.asarray(v, dtype=object) for v in values)))


def _is_truth(value: Any) -> bool:
    return value.truth if isinstance(value, Symbol) else isinstance(value, bool | np.bool_)


def _is_python(value: Any) -> bool:
    return value.python if isinstance(value, Symbol) else type(value) in (float, int, bool)


def operate(name: str, *values: Any, python: bool = False, counting: bool = False) -> "Symbol":
    """One of NumPy's element-wise functions. It adds truth values as `or`, unless it is `counting` them."""
    truths, parts = all(map(_is_truth, values)), [expression(value) for value in values]
    if name == "add" and truths and not (python or counting):
        name = "bitwise_or"
    if name in _LOGICAL:
        parts = [a if _is_truth(v) else UFUNCS["not_equal"](a, 0) for a, v in zip(parts, values, strict=True)]
    if name == "invert" and python:
        return Symbol(-1 - parts[0], python=True)
    keeps = name in _KEEP_TRUTH and not (python and name == "multiply")
    return Symbol(
        UFUNCS[name](*parts), name in _COMPARISONS or name in _LOGICAL or (truths and keeps), python
    )


def _apply(name: str, *values: Any) -> Any:
    return _each(lambda *items: operate(name, *items), *values)


def _where(*values: Any) -> Any:
    def choose(condition: Any, a: Any, b: Any) -> Symbol:
        return Symbol(ca.if_else(*map(expression, (condition, a, b))), _is_truth(a) and _is_truth(b))

    return _each(choose, *values)


def cast(values: Any, dtype: Any = None) -> Any:
    """Symbols stand for floats already, and a truth value serves as any number. Nothing else converts."""
    truths = all(map(_is_truth, np.asarray(values, dtype=object).flat))
    kind = np.dtype(dtype).kind if dtype is not None else "b" if truths else "f"
    if kind == "b":
        return _each(
            lambda v: Symbol(expression(v), True) if _is_truth(v) else operate("not_equal", v, 0), values
        )
    if kind not in "fO" and not (truths and kind in "iu"):
        _need_number()
    return _each(lambda v: Symbol(v.value) if isinstance(v, Symbol) else v + 0, values)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for bound, name in ((a_min, "maximum"), (min, "maximum"), (a_max, "minimum"), (max, "minimum")):
        a = a if bound is None else _apply(name, a, bound)
    return a


def _solve(a: Any, b: Any) -> Any:
    size = len(a)
    solution = ca.solve(column(a).reshape((size, size)).T, column(b).reshape((-1, size)).T)
    return symbols(ca.vertsplit(ca.vec(ca.densify(solution).T))).reshape(np.shape(b))


def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Any:
    if period is not None:
        order = np.argsort(xp := np.asarray(xp, dtype=float) % (period := abs(period)))
        xp, fp = xp[order], np.asarray(fp, dtype=object)[order]
        xp, fp = [xp[-1] - period, *xp, xp[0] + period], [fp[-1], *fp, fp[0]]
        x, left, right = _apply("remainder", x, period), None, None
    columns = (column(a) if a.dtype == object else SX(a.astype(float)) for a in map(np.asarray, (xp, fp)))
    table = *columns, *(None if end is None else expression(end) for end in (left, right))
    return _each(lambda item: Symbol(interpolate(expression(item), *table)), x)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.clip: _clip,
    np.interp: _interp,
    np.linalg.solve: _solve,
    np.linalg.inv: lambda a: _solve(a, np.eye(len(a))),
    np.linalg.norm: lambda x: Symbol(ca.sqrt(ca.sumsqr(column(x)))),
}


class _NumpyOverrides:
    """Takes over NumPy's functions whenever an argument is one of our types."""

    @_noting_failure()
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *values: Any, **options: Any) -> Any:
        (out,) = options.pop("out", [None])
        if method == "__call__" and ufunc.__name__ in UFUNCS:
            result = _apply(ufunc.__name__, *values)
            if options.get("dtype") is not None:
                result = cast(_apply(ufunc.__name__, *(cast(v, options["dtype"]) for v in values)))
            if (where := options.get("where", True)) is not True:
                if out is None:
                    raise TypeError("`where=` leaves the other entries unset, so it needs `out=`")
                result = _where(where, result, out)
        else:
            result = _wrap(getattr(ufunc, method)(*_bare(values), **_exact(options)))
        if out is None:
            return result
        out[...] = result
        return out

    @_noting_failure()
    def __array_function__(self, function: Any, types: Any, values: Any, options: Any) -> Any:
        if function in FUNCTIONS:
            return FUNCTIONS[function](*values, **options)
        return _wrap(function(*_bare(values), **_exact(options)))

    def astype(self, dtype: Any, *_: Any, **__: Any) -> Any:
        return cast(self, dtype)


def _exact(options: dict[str, Any]) -> dict[str, Any]:
    """With `dtype=float` left out, as an array of floats could not hold symbols."""
    return {k: v for k, v in options.items() if not (k == "dtype" and v is not None and np.dtype(v) == float)}


class Symbols(_NumpyOverrides, np.ndarray):
    """An object array of symbols and numbers."""

    clip = _clip  # type: ignore[assignment]


@_noting_failure()
def _need_number(*_: Any) -> NoReturn:
    raise NumberNeeded


class Symbol(_NumpyOverrides):
    """One traced number. It may be a `truth` value, and may stand for a `python` scalar and not NumPy's."""

    shape, ndim, size = (), 0, 1

    def __init__(self, value: SX, truth: bool = False, python: bool = False) -> None:
        self.value, self.truth, self.python = value, truth, python

    def __bool__(self) -> bool:
        return bool(float(self.value)) if self.value.is_constant() else current.get().decide(self.value)

    __float__ = __int__ = __round__ = __trunc__ = _need_number

    def __index__(self) -> NoReturn:
        raise NumberNeeded  # Not noted, since NumPy asks this of any exponent.


def symbols(scalars: list[SX]) -> Symbols:
    """CasADi scalars as a 1-D array."""
    return np.array([Symbol(scalar) for scalar in scalars], dtype=object).view(Symbols)


def _method(name: str, order: int = 1) -> Callable[..., Any]:
    def method(*values: Any) -> Any:
        if not all(isinstance(value, Symbol | int | float | np.generic) for value in values):
            return _apply(name, *values[::order])
        # NumPy's sums and means reach here through object arrays, and they count truth values.
        counting = sys._getframe(1).f_globals.get("__name__", "").startswith(("numpy.", __name__))
        return operate(name, *values[::order], python=all(map(_is_python, values)), counting=counting)

    return method


# Python's operators, and the methods that NumPy looks for on the items of a plain object array.
_BINARY = (
    "add:add sub:subtract mul:multiply truediv:divide pow:power floordiv:floor_divide mod:remainder "
    "and:bitwise_and or:bitwise_or"
)
_OTHER = (
    "neg:negative pos:positive abs:absolute invert:invert floor:floor ceil:ceil "
    "lt:less gt:greater le:less_equal ge:greater_equal eq:equal ne:not_equal"
)
for _name in UFUNCS:
    setattr(Symbol, _name, _method(_name))
for _special, _name in (pair.split(":") for pair in f"{_BINARY} {_OTHER}".split()):
    setattr(Symbol, f"__{_special}__", _method(_name))
for _special, _name in (pair.split(":") for pair in _BINARY.split()):
    setattr(Symbol, f"__r{_special}__", _method(_name, -1))

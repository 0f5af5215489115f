"""Scalars and arrays that behave as NumPy's do, and record what is done to them as CasADi expressions."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NoReturn

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.ufuncs import UFUNCS

decide: ContextVar[Callable[[SX], bool]] = ContextVar("decide")
"""Answers `if` on a symbol, while a function is being traced."""


class NumberNeeded(TypeError):
    """Code asked for the value of a symbol."""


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


def _each(operation: Callable[..., SX], *values: Any) -> Any:
    scalar = np.frompyfunc(lambda *xs: Symbol(operation(*map(expression, xs))), len(values), 1)
    return _wrap(scalar(*(np.asarray(value, dtype=object) for value in values)))


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for bound, operation in ((a_min, ca.fmax), (min, ca.fmax), (a_max, ca.fmin), (max, ca.fmin)):
        a = a if bound is None else _each(operation, a, bound)
    return a


def _solve(a: Any, b: Any) -> Any:
    size = len(a)
    solution = ca.solve(column(a).reshape((size, size)).T, column(b).reshape((-1, size)).T)
    return symbols(ca.vertsplit(ca.vec(ca.densify(solution).T))).reshape(np.shape(b))


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: lambda *values: _each(ca.if_else, *values),
    np.clip: _clip,
    np.linalg.solve: _solve,
    np.linalg.inv: lambda a: _solve(a, np.eye(len(a))),
    np.linalg.norm: lambda x: Symbol(ca.sqrt(ca.sumsqr(column(x)))),
}


class _Traced:
    """Takes over NumPy's functions whenever an argument is one of our types."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *values: Any, **options: Any) -> Any:
        (out,) = options.pop("out", [None])
        if method == "__call__" and ufunc.__name__ in UFUNCS:
            result = _each(UFUNCS[ufunc.__name__], *values)
        else:
            result = _wrap(getattr(ufunc, method)(*_bare(values), **options))
        if out is None:
            return result
        out[...] = result
        return out

    def __array_function__(self, function: Any, types: Any, values: Any, options: Any) -> Any:
        if function in _FUNCTIONS:
            return _FUNCTIONS[function](*values, **options)
        return _wrap(function(*_bare(values), **options))


class Symbols(_Traced, np.ndarray):
    """An object array of symbols and numbers."""

    clip = _clip  # type: ignore[assignment]

    def astype(self, dtype: Any, *values: Any, **options: Any) -> Any:
        """Symbols stand for floats already."""
        return self.copy() if np.dtype(dtype) == float else super().astype(dtype, *values, **options)


class Symbol(_Traced):
    """One traced number."""

    shape, ndim, size = (), 0, 1

    def __init__(self, value: SX) -> None:
        self.value = value

    def __bool__(self) -> bool:
        return bool(float(self.value)) if self.value.is_constant() else decide.get()(self.value)

    def __float__(self) -> NoReturn:
        raise NumberNeeded

    __int__ = __index__ = __float__


def symbols(scalars: list[SX]) -> Symbols:
    """CasADi scalars as a 1-D array."""
    return np.array([Symbol(scalar) for scalar in scalars], dtype=object).view(Symbols)


def _method(name: str, order: int = 1) -> Callable[..., Any]:
    return lambda *values: _each(UFUNCS[name], *values[::order])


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

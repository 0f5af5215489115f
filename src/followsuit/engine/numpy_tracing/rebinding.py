"""Copies a function so that `math` and NumPy's array makers accept symbols inside it.

`np.zeros(2)` holds floats and `math.sin` takes one, and neither can be overridden by its arguments.
So the copy gets its own globals, with stand-ins for them. The original and NumPy stay untouched.
"""

import math
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from followsuit.engine.numpy_tracing.symbols import FUNCTIONS, Symbol, Symbols, cast, operate
from followsuit.engine.ufuncs import UFUNCS


def _array(values: Any, dtype: Any = None, **options: Any) -> np.ndarray:
    array = np.array(values, **options)
    if array.dtype == object:
        return cast(array, dtype) if any(isinstance(v, Symbol) for v in array.flat) else array.view(Symbols)
    return np.array(values, dtype, **options)


def _maker(make: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """An array of whole numbers would cut off what is put into it, so it takes no symbol."""

    def maker(*values: Any, **options: Any) -> np.ndarray:
        array = make(*values, **options)
        return array.astype(object).view(Symbols) if array.dtype.kind == "f" else array

    return maker


def _interp(*values: Any, **options: Any) -> Any:
    """NumPy does not look for symbols inside lists."""
    traced = any(
        np.asarray(value).dtype == object for value in (*values, *options.values()) if value is not None
    )
    return (FUNCTIONS[np.interp] if traced else np.interp)(*values, **options)


def _scalar(plain: Callable[..., float], name: str) -> Callable[..., Any]:
    def function(*values: Any) -> Any:
        traced = any(isinstance(value, Symbol) for value in values)
        return operate(name, *values, python=True) if traced else plain(*values)

    return function


_MATH = {name.replace("arc", "a"): name for name in UFUNCS if name != "remainder"} | {"pow": "power"}
_STAND_INS: dict[int, Any] = {
    **{id(make): _array for make in (np.array, np.asarray)},
    **{id(make): _maker(make) for make in (np.zeros, np.ones, np.eye, np.full)},
    id(np.interp): _interp,
    id(np.empty): _maker(np.zeros),
    **{
        id(vars(math)[own]): _scalar(vars(math)[own], name)
        for own, name in _MATH.items()
        if own in vars(math)
    },
}


class _ModuleCopy:
    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._module, name)
        return _STAND_INS.get(id(value), value)


def rebind(function: Callable[..., Any]) -> Callable[..., Any]:
    """The copy. The functions of its module that it calls are copied too."""
    if not isinstance(function, FunctionType):
        return function
    home, names = function.__globals__, dict[str, Any]()

    def replace(value: Any) -> Any:
        if value is np or value is math:
            return _ModuleCopy(value)
        if isinstance(value, FunctionType) and value.__globals__ is home:
            copy = FunctionType(value.__code__, names, None, value.__defaults__, value.__closure__)
            copy.__kwdefaults__ = value.__kwdefaults__
            return copy
        return _STAND_INS.get(id(value), value)

    names.update({name: replace(value) for name, value in home.items()})
    return replace(function)

"""Copies a function so that `math` and NumPy's array makers accept symbols inside it.

`np.zeros(2)` holds floats and `math.sin` takes one, and neither can be overridden by its arguments.
So the copy gets its own globals, with stand-ins for them. The original and NumPy stay untouched.
"""

import math
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from followsuit.engine.numpy_tracing.symbols import Symbol, Symbols, expression
from followsuit.engine.ufuncs import UFUNCS


def _array(values: Any, dtype: Any = None, **options: Any) -> np.ndarray:
    array = np.array(values, **options)
    if array.dtype == object:
        return array.view(Symbols)
    return np.array(values, dtype, **options)


def _maker(make: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    return lambda *values, **options: make(*values, **options).astype(object).view(Symbols)


def _scalar(plain: Callable[..., float], name: str) -> Callable[..., Any]:
    def function(*values: Any) -> Any:
        traced = any(isinstance(value, Symbol) for value in values)
        return Symbol(UFUNCS[name](*map(expression, values))) if traced else plain(*values)

    return function


_MATH = {name.replace("arc", "a"): name for name in UFUNCS if name != "remainder"} | {"pow": "power"}
_STAND_INS: dict[int, Any] = {
    **{id(make): _array for make in (np.array, np.asarray)},
    **{id(make): _maker(make) for make in (np.zeros, np.ones, np.eye)},
    id(np.empty): _maker(np.zeros),
    **{
        id(vars(math)[own]): _scalar(vars(math)[own], name)
        for own, name in _MATH.items()
        if own in vars(math)
    },
}


class _Module:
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
            return _Module(value)
        if isinstance(value, FunctionType) and value.__globals__ is home:
            copy = FunctionType(value.__code__, names, None, value.__defaults__, value.__closure__)
            copy.__kwdefaults__ = value.__kwdefaults__
            return copy
        return _STAND_INS.get(id(value), value)

    names.update({name: replace(value) for name, value in home.items()})
    return replace(function)

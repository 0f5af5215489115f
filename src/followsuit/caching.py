"""Keeps what is slow to make, so that the runs of a study do not each make it again."""

import functools
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

REMEMBERED = 128
LARGEST_KEY = 2**16
"""Bytes. Larger arrays are not worth comparing, nor keeping."""

_making = threading.RLock()


def remember(memory: dict[Hashable, T], key: Hashable, make: Callable[[], T]) -> T:
    """A small cache. One thread makes at a time, since CasADi's expressions are not made to be shared."""
    with _making:
        if key not in memory:
            if len(memory) >= REMEMBERED:
                del memory[next(iter(memory))]
            memory[key] = make()
        return memory[key]


def by_value(function: Callable[..., T]) -> Callable[..., T]:
    """Like `functools.cache`, but it takes arrays too. Callers must not change what it returns."""
    memory: dict[Hashable, T] = {}

    @functools.wraps(function)
    def cached(*arguments: Any) -> T:
        if any(isinstance(value, np.ndarray) and value.nbytes > LARGEST_KEY for value in arguments):
            return function(*arguments)
        key = tuple((v.shape, v.dtype, v.tobytes()) if isinstance(v, np.ndarray) else v for v in arguments)
        return remember(memory, key, lambda: function(*arguments))

    return cached

"""Evaluates a CasADi expression at many points, without compiling it. For heavy use, see `batch.py`."""

from collections.abc import Sequence
from functools import cache

import casadi as ca
import numpy as np
from casadi import SX
from numpy.typing import ArrayLike

from followsuit.engine.tape import stack
from followsuit.parameters import Array

CHUNK, NUMBERS = 256, 2**17
"""The most points to a call, and the most numbers. CasADi's time to set up a call grows with both."""


class Points:
    """The column `value`, as a function of the symbols in the columns `inputs`."""

    def __init__(self, inputs: Sequence[SX], value: SX) -> None:
        self.sizes = [symbols.numel() for symbols in inputs]
        self.function = ca.Function("point", [stack(*inputs)], [ca.densify(value)])
        self._mapped = cache(self.function.map)

    def __call__(self, count: int, *arguments: ArrayLike) -> Array:
        """(row, point), from a (size, point) or a (size, 1) for each input."""
        chunk = max(1, min(count, CHUNK, NUMBERS // (1 + sum(self.sizes) + self.function.numel_out(0))))
        chunks = -(-count // chunk)
        points = np.zeros((chunks * chunk, sum(self.sizes)))
        start = 0
        for size, argument in zip(self.sizes, arguments, strict=True):
            points[:count, start : (start := start + size)] = np.transpose(argument)
        values = np.zeros((len(points), self.function.numel_out(0)))
        if values.size:
            # Buffers spare CasADi's conversion of each number from and to NumPy.
            buffer, evaluate = self._mapped(chunk).buffer()
            for given, found in zip(points.reshape(chunks, -1), values.reshape(chunks, -1), strict=True):
                buffer.set_arg(0, given.data)
                buffer.set_res(0, found.data)
                evaluate()
        return values[:count].T

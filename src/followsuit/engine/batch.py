"""Evaluates CasADi expressions on many points at once, in machine code."""

from collections.abc import Sequence

import numpy as np
from casadi import SX, Function
from numpy.typing import ArrayLike

from followsuit.engine.llvm.target import Target
from followsuit.engine.machine import Compiled, Machine
from followsuit.engine.program import Assign, Each, Program
from followsuit.parameters import Array


class Batch:
    """Takes a (size, batch) array for each column of symbols in `inputs`, and gives one for each output.

    An input whose batch is 1 is shared. A matrix output runs row by row.
    """

    def __init__(self, inputs: Sequence[SX], outputs: Sequence[SX], target: Target | None = None) -> None:
        program = Program()
        self.table = program.table()
        self.inputs = [self.table.field(symbols.numel()) for symbols in inputs]
        values = Function("batch", inputs, outputs).call(self.inputs)
        self.outputs = [self.table.field(value.numel(), kept=True) for value in values]
        program.entries["evaluate"] = [Each({self.table: [Assign(*zip(self.outputs, values, strict=True))]})]
        self.compiled = Compiled(program, target)

    def __call__(self, *arguments: ArrayLike) -> list[Array]:
        arrays = [np.atleast_2d(np.asarray(argument, dtype=float)) for argument in arguments]
        (batch,) = np.broadcast_shapes((1,), *(array.shape[1:] for array in arrays))
        machine = Machine(self.compiled, {self.table: batch})
        for field, array in zip(self.inputs, arrays, strict=True):
            machine.write(field, array)
        machine.run("evaluate", brief=True)
        return [machine.read(field) for field in self.outputs]

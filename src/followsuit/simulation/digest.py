"""A digest of traced equations, made from all that they hold, so that nothing can be left out of it."""

import hashlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.program import Buffer, LaneTable, Statement
from followsuit.engine.tape import Tape, column, keys


class Digest:
    """`key` is equal for things that are the same but for which symbols they use.

    Dataclass fields with compare=False are left out. `tape` has every expression, and `symbols` their keys.
    """

    def __init__(self, thing: object) -> None:
        self.symbols: dict[int, int] = {}
        self._expressions: list[SX] = []
        self._objects: dict[int, int] = {}
        described = self._describe(thing)
        self.tape = Tape.of(self._expressions)
        self.key = hashlib.sha256(repr((described, self._describe(self.tape))).encode()).hexdigest()

    def _number(self, key: int) -> int:
        return self.symbols.setdefault(key, len(self.symbols))

    def _describe(self, value: Any) -> Any:
        if value is None or isinstance(value, int | float | str | bytes):
            return value
        if isinstance(value, SX):
            if value.is_valid_input():
                return value.shape, [*map(self._number, keys(value))]
            self._expressions.append(column(value))
            return value.shape
        if isinstance(value, Tape):
            return [(c, a, self._number(int(v)) if c == ca.OP_INPUT else v) for c, a, v in value.operations]
        if isinstance(value, np.ndarray):
            return value.shape, hashlib.sha256(value.tobytes()).digest()
        if isinstance(value, Buffer | LaneTable):
            return self._objects.setdefault(id(value), len(self._objects))
        if isinstance(value, Mapping):
            return [(self._describe(key), self._describe(item)) for key, item in value.items()]
        if isinstance(value, list | tuple):
            return [*map(self._describe, value)]
        if is_dataclass(value):
            parts = {field.name: getattr(value, field.name) for field in fields(value) if field.compare}
        elif isinstance(value, Statement):
            written = {
                name: [*map(self._number, getattr(value, name, ()))] for name in ("targets", "results")
            }
            parts = vars(value) | written
        else:
            raise TypeError(f"A {type(value).__name__} cannot be part of traced equations.")
        return type(value).__name__, self._describe(parts)

"""Tells, without tracing them, that two plants, leaders or laws would give the same equations."""

import io
import pickle
from types import FunctionType
from typing import Any

from casadi import SX, Function

from followsuit.engine.tape import keys
from followsuit.options import Options
from followsuit.plants.leader import Leader
from followsuit.plants.path import Path
from followsuit.plants.plant import Plant


def ours(value: object) -> bool:
    """Whether this package wrote it. Other code may read state that cannot be seen from here."""
    owner = value if isinstance(value, FunctionType) else type(value)
    return (owner.__module__ or "").startswith("followsuit.")


def _blurred(value: Any) -> Any:
    """Built-in laws read their numbers through `parameters`, so only which of them are zero matters."""
    if isinstance(value, list | tuple):
        return [_blurred(item) for item in value]
    return bool(value) if isinstance(value, float) else value


class _Token:
    """Marks a stand-in within a description."""


class _Describer(pickle.Pickler):
    """Writes what an object is made of, less its parameters. Nothing ever reads it back."""

    foreign = False

    def _token(self, value: Any) -> Any:
        """What stands for a value that pickle cannot write, or None."""
        if isinstance(value, SX):
            return keys(value), value.shape
        if isinstance(value, Function):
            return hash(value)
        if isinstance(value, FunctionType) and ours(value):
            return (
                id(value.__code__),
                value.__defaults__,
                [cell.cell_contents for cell in value.__closure__ or ()],
            )
        if isinstance(value, FunctionType | type):
            self.foreign |= isinstance(value, FunctionType) and not value.__module__.startswith("numpy")
            return id(value)
        return None

    def reducer_override(self, value: Any) -> Any:
        # Unlike `persistent_id`, this is not called for each number, string and container.
        if value is _Token:
            return NotImplemented
        if (token := self._token(value)) is not None:
            return _Token, (token,)
        if isinstance(value, Plant | Leader | Path):
            self.foreign |= not ours(value)
            return type(value), (), {name: part for name, part in vars(value).items() if name != "parameters"}
        if isinstance(value, Options) and ours(value):
            return type(value), (), (_blurred(list(vars(value).values())), value.__pydantic_private__)
        return NotImplemented


def identity(*objects: object) -> tuple[bytes, bool] | None:
    """A description of the objects, good while they live, and whether all their code is this package's."""
    text = io.BytesIO()
    describer = _Describer(text)
    try:
        describer.dump(objects)
    except (pickle.PicklingError, TypeError, RecursionError):
        return None
    return text.getvalue(), not describer.foreign and all(value is None or ours(value) for value in objects)

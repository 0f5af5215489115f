"""Tells, without tracing them, that two plants, leaders or laws would give the same equations."""

import io
import pickle
from collections.abc import Callable, Hashable, Sequence
from types import FunctionType
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from casadi import SX, Function

from followsuit.caching import remember
from followsuit.engine.tape import keys
from followsuit.options import Options
from followsuit.plants.leader import Leader
from followsuit.plants.path import Path
from followsuit.plants.plant import Plant

T = TypeVar("T")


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
            enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
            return id(value.__code__), value.__defaults__, enclosed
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


_known: WeakKeyDictionary[object, tuple[bytes, bool]] = WeakKeyDictionary()
_traced: dict[Hashable, Any] = {}


def identity(value: object) -> tuple[bytes | None, bool]:
    """A description of the object, good while it lives, and whether all its code is this package's."""
    if value is None:
        return b"", True
    lasting = isinstance(value, Plant | Leader | Path) and ours(value)
    if lasting and value in _known:
        return _known[value]
    text = io.BytesIO()
    describer = _Describer(text)
    try:
        describer.dump(value)
    except (pickle.PicklingError, TypeError, RecursionError):
        return None, False
    found = text.getvalue(), ours(value) and not describer.foreign
    if lasting and not describer.foreign:
        _known[value] = found
    return found


def traced(
    make: Callable[[], T], objects: Sequence[object], facts: Hashable, memory: dict | None = None
) -> tuple[T, bool]:
    """What `make` traces from the objects, or what it did from ones like them with equal `facts`.

    Also whether that will hold for good. Users' own code is traced anew, unless a `memory` is given for it.
    """
    descriptions, trusted = zip(*map(identity, objects), strict=True)
    memory = _traced if all(trusted) else memory
    if memory is None or None in descriptions:
        memory = {}
    # The objects are kept too: a description holds their addresses.
    return remember(memory, (descriptions, facts), lambda: (make(), objects))[0], all(trusted)

"""Tells, without tracing them, that two plants, leaders or laws would give the same equations.

An object is traced as a copy in which its numbers are hidden, and that copy is the key of the trace. So a
trace cannot depend on anything that its key leaves out. Code that does read a number fails on the copy. It is
then traced as it is, with its numbers in the key.
"""

import copy
import io
import pickle
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any, NoReturn, TypeVar
from weakref import WeakKeyDictionary

from casadi import SX, Function

from followsuit.caching import remember
from followsuit.engine.tape import keys
from followsuit.options import Options
from followsuit.plants.leader import Leader
from followsuit.plants.path import Path
from followsuit.plants.plant import Plant

T = TypeVar("T")
HAS_PARAMETERS = Plant, Leader, Path


class Hidden:
    """Stands for a number that is not zero, or for a table of parameters. Nothing else about it shows."""

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return False if other is None or (isinstance(other, int | float) and not other) else self._refuse()

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("This number is hidden while tracing.")

    __array__ = __float__ = __iter__ = _refuse


@dataclass(frozen=True)
class ObjectKey:
    """A description of an object, good while the object lives. Equal ones mean equal objects."""

    description: bytes | None
    """None if it cannot be described."""
    ours: bool
    """Whether all its code is this package's. Other code may read state that cannot be seen from here."""


def _ours(value: object) -> bool:
    owner = value if isinstance(value, FunctionType) else type(value)
    return (owner.__module__ or "").startswith("followsuit.")


def without_numbers(value: Any) -> Any:
    """A copy with the parameters of a plant, leader or path hidden, or the options of a built-in law."""
    if isinstance(value, HAS_PARAMETERS):
        hidden = copy.copy(value)
        parts = {name: part for name, part in vars(value).items() if isinstance(part, HAS_PARAMETERS)}
        vars(hidden).update(
            {name: without_numbers(part) for name, part in parts.items()}, parameters=Hidden()
        )
        return hidden
    if isinstance(value, Options) and _ours(value):
        return value.model_copy(update={name: without_numbers(part) for name, part in vars(value).items()})
    if type(value) in (list, tuple):
        return type(value)(map(without_numbers, value))
    return Hidden() if isinstance(value, float) and value else value


class _Token:
    """Marks a stand-in within a description."""


class _Describer(pickle.Pickler):
    """Writes what an object is made of. Nothing ever reads it back."""

    foreign = False

    def _token(self, value: Any) -> Any:
        """What stands for a value that pickle cannot write, or None."""
        if isinstance(value, SX):
            return keys(value), value.shape
        if isinstance(value, Function):
            return hash(value)
        if isinstance(value, FunctionType) and _ours(value):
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
        if isinstance(value, Options) and _ours(value):
            return type(value), (), (list(vars(value).values()), value.__pydantic_private__)
        self.foreign |= isinstance(value, HAS_PARAMETERS) and not _ours(value)
        return NotImplemented


def structure(value: object) -> ObjectKey:
    text = io.BytesIO()
    describer = _Describer(text)
    try:
        describer.dump(value)
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError):
        return ObjectKey(None, False)
    return ObjectKey(
        text.getvalue(), (not value or _ours(value) or type(value) is tuple) and not describer.foreign
    )


_known: WeakKeyDictionary[object, tuple[Any, ObjectKey]] = WeakKeyDictionary()
_traced: dict[Hashable, Any] = {}


def _hidden(value: object) -> tuple[Any, ObjectKey]:
    lasting = isinstance(value, HAS_PARAMETERS) and _ours(value)
    if lasting and value in _known:
        return _known[value]
    hidden = without_numbers(value)
    found = hidden, structure(hidden)
    if lasting and found[1].ours:
        _known[value] = found
    return found


def traced(
    make: Callable[..., T], objects: Sequence[object], facts: Hashable, memory: dict | None = None
) -> tuple[T, bool]:
    """`make(*objects)`, or what that gave for objects of the same structure and equal `facts`.

    Also whether that will hold for good. Users' own code is traced anew, unless a `memory` is given for it.
    """
    hidden, structures = zip(*map(_hidden, objects), strict=True)
    lasting = all(each.ours for each in structures)

    def kept(work: Callable[[], Any], given: Sequence[object], key: Sequence[ObjectKey]) -> Any:
        store = _traced if lasting else memory
        if store is None or any(each.description is None for each in key):
            store = {}
        # The objects are kept too: a description holds their addresses.
        return remember(store, (tuple(key), facts), lambda: (work(), given))[0]

    def attempt() -> T | None:
        try:
            return make(*hidden)
        except Exception:  # If hiding was not the cause, it is raised again below.
            return None

    found = kept(attempt, hidden, structures)
    if found is None:
        whole = [*map(structure, objects), ObjectKey(b"with numbers", True)]
        found = kept(lambda: make(*objects), objects, whole)
    return found, lasting

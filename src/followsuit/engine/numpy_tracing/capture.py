"""What a user's code can reach besides its arguments: globals, closures, attributes and what they hold.

A capture notes those values, tells whether they have changed, and can put them back for a while.
"""

import operator
import random
import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

State: TypeAlias = list[Any]
"""The value in each place."""

_ABSENT = object()
_ATOMS = frozenset((float, int, bool, str, bytes, complex, type(None), np.float64))
_CONTAINERS = (list, dict, set, deque, np.ndarray)
_LIBRARY_FOLDERS = ("site-packages", "dist-packages")
_lock = threading.RLock()


class Capture:
    """A place is an owner and the name of one of its attributes, or a container and None.

    Only names that the user's code mentions are followed, and nothing within a library is.
    """

    def __init__(self, *roots: Any) -> None:
        self.places: list[tuple[Any, str | None]] = []
        self.generators: list[Any] = []
        """Of random numbers."""
        self._packages = {_package(getattr(root, "func", root)) for root in roots if root is not None}
        self._packages -= {"followsuit", "numpy", "scipy", *sys.stdlib_module_names}
        self._names, self._seen = {"__call__"}, dict[int, Any]()
        self._owners: list[tuple[Any, set[str]]] = []
        pending = list(roots)
        while pending:
            while pending:
                pending += self._visit(pending.pop())
            pending += self._follow_names()
        self.state = self.read()

    def read(self) -> State:
        return [_get(*place) for place in self.places]

    def write(self, state: State) -> None:
        for place, value in zip(self.places, state, strict=True):
            if not _holds(*place, value):
                _put(*place, value)

    def changes(self) -> list[str]:
        """The name of each place that no longer holds what it did."""
        pairs = zip(self.places, self.state, strict=True)
        return [name or self._name_of(owner) for (owner, name), was in pairs if not _holds(owner, name, was)]

    @contextmanager
    def restored(self) -> Iterator[None]:
        """Within the block, all is as it was captured. After it, all is as it was before the block."""
        with _lock:
            present = self.read()
            self.write(self.state)
            try:
                yield
            finally:
                self.write(present)

    def _name_of(self, container: Any) -> str:
        names = (name for owner, name in self.places if name and _get(owner, name) is container)
        return next(names, f"a {type(container).__name__}")

    def _visit(self, value: Any) -> Iterable[Any]:
        """Gives what it leads to."""
        if type(value) in _ATOMS or id(value) in self._seen:
            return ()
        self._seen[id(value)] = value
        if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
            self.generators.append(value)
        elif isinstance(value, _CONTAINERS):
            self.places.append((value, None))
            return (
                () if isinstance(value, np.ndarray) else value.values() if isinstance(value, dict) else value
            )
        elif isinstance(value, tuple):
            return value
        elif isinstance(value, partial):
            return value.func, value.args, value.keywords
        elif isinstance(value, MethodType | staticmethod | classmethod):
            return value.__func__, getattr(value, "__self__", None)
        elif isinstance(value, property):
            return (value.fget,)
        elif self._is_users(value):
            self._owners.append((value, set()))
            if isinstance(value, FunctionType):
                return self._visit_function(value)
            return value.__bases__ if isinstance(value, type) else (type(value),)
        return ()

    def _visit_function(self, function: FunctionType) -> list[Any]:
        names = _mentioned(function.__code__)
        self._names |= names
        places: list[tuple[Any, str | None]] = [(function.__globals__, name) for name in sorted(names)]
        cells = zip(function.__closure__ or (), function.__code__.co_freevars, strict=True)
        self.places += (places := [*places, *cells])
        return [function.__defaults__, function.__kwdefaults__, *(_get(*place) for place in places)]

    def _follow_names(self) -> list[Any]:
        places = []
        for owner, followed in self._owners:
            places += [
                (owner, name) for name in sorted(self._names - followed) if not _is_special(name, owner)
            ]
            followed |= self._names
        self.places += places
        return [value for place in places if (value := _get(*place)) is not _ABSENT]

    def _is_users(self, value: Any) -> bool:
        package = _package(value)
        if package in self._packages or isinstance(value, SimpleNamespace):
            return True
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        installed = any(folder in file for folder in _LIBRARY_FOLDERS) and package != "__main__"
        return not (installed or package == "followsuit" or package in sys.stdlib_module_names)


def _package(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0]
    owner = value if isinstance(value, FunctionType | MethodType | type) else type(value)
    return (owner.__module__ or "__main__").partition(".")[0]


def _mentioned(code: CodeType) -> set[str]:
    inner = (_mentioned(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _is_special(name: str, owner: Any) -> bool:
    return name.startswith("__") and not (name == "__call__" and isinstance(owner, type))


def _get(owner: Any, name: str | None) -> Any:
    """Runs none of the user's code. What a container holds is copied, but not in depth."""
    if name is None:
        return dict(owner) if isinstance(owner, dict) else owner.copy()
    if isinstance(owner, CellType):
        with suppress(ValueError):
            return owner.cell_contents
        return _ABSENT
    if name in getattr(type(owner), "__slots__", ()):
        return getattr(owner, name, _ABSENT)
    return (owner if isinstance(owner, dict) else getattr(owner, "__dict__", {})).get(name, _ABSENT)


def _holds(owner: Any, name: str | None, value: Any) -> bool:
    if name is not None:
        return _get(owner, name) is value
    if isinstance(owner, np.ndarray):
        return owner.tobytes() == value.tobytes()
    if isinstance(owner, dict):
        owner, value = ([*each, *each.values()] for each in (owner, value))
    return len(owner) == len(value) and all(map(operator.is_, owner, value))


def _put(owner: Any, name: str | None, value: Any) -> None:
    if name is None and isinstance(owner, np.ndarray):
        owner[...] = value
    elif name is None:
        owner.clear()
        (owner.update if isinstance(owner, dict | set) else owner.extend)(value)
    elif isinstance(owner, dict):
        owner.pop(name) if value is _ABSENT else owner.update({name: value})
    else:
        base: Any = type if isinstance(owner, type) else object
        name = "cell_contents" if isinstance(owner, CellType) else name
        base.__delattr__(owner, name) if value is _ABSENT else base.__setattr__(owner, name, value)

"""What a user's code can reach besides its arguments: globals, closures, attributes and what they hold.

A capture notes those values, tells whether they have changed, and can put them back for a while.
"""

import dis
import operator
import random
import sys
import threading
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, Self, TypeAlias

import numpy as np

Place: TypeAlias = tuple[Any, str | None]
"""An owner and the name of one of its attributes, or a container and None."""
State: TypeAlias = list[Any]
"""The value in each place."""

MOST_ITEMS = 1000
"""A longer container is data. Its items are noted, but not what they hold in turn."""
_ABSENT = object()
_ATOMS = frozenset((float, int, bool, str, bytes, complex, type(None), np.float64))
_CONTAINERS = (list, dict, set, deque, np.ndarray)
_LIBRARY_FOLDERS = ("site-packages", "dist-packages")
_lock = threading.RLock()


class Capture:
    """Only names that the user's code mentions are followed, and nothing within a library is."""

    def __init__(self, *roots: Any) -> None:
        self.roots = roots
        self.places: list[Place] = []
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
        with _lock:
            pairs = zip(self.places, self.state, strict=True)
            return sorted({at[1] or self._name_of(at[0]) for at, was in pairs if not _holds(*at, was)})

    def keeping(self, earlier: "Capture") -> Self:
        """Takes over the places of an earlier capture, with the values that they had then."""
        pairs = [*zip(self.places, self.state, strict=True), *zip(earlier.places, earlier.state, strict=True)]
        self._keep({(id(place[0]), place[1]): (place, value) for place, value in pairs}.values())
        return self

    @contextmanager
    def undoing(self) -> Iterator[None]:
        """After the block, all is as it was captured."""
        with _lock:
            try:
                yield
            finally:
                self.write(self.state)

    @contextmanager
    def as_captured(self) -> Iterator[None]:
        """Within the block, what has changed since has its captured value again.

        A place that the block itself writes to is the code's own log or cache, and is let go of.
        """
        with _lock:
            pairs = list(zip(self.places, self.state, strict=True))
            swapped = [(place, was, _get(*place)) for place, was in pairs if not _holds(*place, was)]
            for place, was, _ in swapped:
                _put(*place, was)
            try:
                yield
            finally:
                self._keep([(place, was) for place, was in pairs if _holds(*place, was)])
                for place, _, now in swapped:
                    _put(*place, now)

    def _keep(self, pairs: Collection[tuple[Place, Any]]) -> None:
        self.places, self.state = [place for place, _ in pairs], [value for _, value in pairs]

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
            if not isinstance(value, np.ndarray) and len(value) <= MOST_ITEMS:
                return value.values() if isinstance(value, dict) else value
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
            if isinstance(value, type) and any(isinstance(root, value) for root in self.roots):
                self._names.update(vars(value))  # Whoever is given the object may call any of its methods.
            if isinstance(value, FunctionType):
                return self._visit_function(value)
            return value.__bases__ if isinstance(value, type) else (type(value),)
        return ()

    def _visit_function(self, function: FunctionType) -> list[Any]:
        codes = list(_codes(function.__code__))
        self._names.update(*(code.co_names for code in codes))
        names = set().union(*map(_globals_of, codes))
        places: list[Place] = [(function.__globals__, name) for name in sorted(names)]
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


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


@lru_cache(maxsize=1024)
def _globals_of(code: CodeType) -> frozenset[str]:
    return frozenset(step.argval for step in dis.get_instructions(code) if step.opname.endswith("_GLOBAL"))


def _is_special(name: str, owner: Any) -> bool:
    return name.startswith(("__", "_abc_")) and not (name == "__call__" and isinstance(owner, type))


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
        return _equal(_get(owner, name), value)
    if isinstance(owner, np.ndarray):
        return owner.tobytes() == value.tobytes()
    if isinstance(owner, dict):
        owner, value = ([*each, *each.values()] for each in (owner, value))
    return len(owner) == len(value) and (
        all(map(operator.is_, owner, value)) or all(map(_equal, owner, value))
    )


def _equal(first: Any, second: Any) -> bool:
    return first is second or (type(first) is type(second) and type(first) in _ATOMS and first == second)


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

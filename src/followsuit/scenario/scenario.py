"""A whole experiment: graph, plant, leader, controller and settings."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from os import PathLike
from pathlib import Path, PurePath
from typing import Any, NoReturn, Self

from followsuit.engine.numpy_tracing.capture import Capture
from followsuit.errors import ScenarioError
from followsuit.files import write_text
from followsuit.phrases import listing
from followsuit.scenario import belief, changes
from followsuit.scenario.assembly import Parts, assemble
from followsuit.scenario.context import Context, locate
from followsuit.scenario.format import KINDS_OF, TABLES, check_tables, read
from followsuit.scenario.objects import as_table, own_copy, plain, texts
from followsuit.scenario.own_code import captured
from followsuit.scenario.writing import to_toml
from followsuit.simulation.system import System


class Scenario:
    """A network, its controller and the settings of a run. It is immutable, and checked when made.

    `replace` and `set` give changed copies. Each keyword is a table of the scenario file, as a dict.
    Four tables also take objects:

    - `graph`: a `Graph`, a list of edges, an adjacency matrix, a networkx graph or a CSV file's path
    - `plant`: a NumPy function, (A, B), a python-control system or a `Plant`
    - `leader`: a function of time
    - `controller`: a `Law`, a learned `Policy`, or the kind of a built-in law
    """

    name: str
    source: str | None
    """The file that errors name."""
    _tables: dict[str, Any]
    _folder: Path
    _files: Mapping[str, str]
    _notes: tuple[str, ...]
    _parts: Parts
    _capture: Capture | None = None
    _description: str = ""
    _changes: tuple[str, ...] = ()

    def __init__(self, name: str = "scenario", **tables: Any) -> None:
        vars(self).update(name=name, source=None, _tables={}, _folder=Path.cwd(), _files={}, _parts=Parts())
        vars(self).update(vars(self.replace(**tables)))

    @classmethod
    def unchecked(
        cls,
        tables: Mapping[str, Any],
        name: str,
        source: str | None = None,
        folder: Path | None = None,
        files: Mapping[str, str] | None = None,
        description: str = "",
    ) -> Self:
        """A scenario that reports its faults only when `system` is first used."""
        scenario = cls.__new__(cls)
        given = {table: value for table, value in tables.items() if value is not None}
        vars(scenario).update(
            name=name, source=source, _tables=given, _folder=folder or Path(), _files=files or {}
        )
        vars(scenario).update(_parts=Parts(), _description=description)
        return scenario

    @cached_property
    def system(self) -> System:
        """The numbers and objects that a run needs."""
        context = Context(folder=self._folder, stored=self._files)
        capture = vars(self)["_capture"] = self._capture or captured(self._tables, {}, None)
        with self.blame(), capture.as_captured() if capture else nullcontext():
            system = assemble(self._tables, context, self._parts)
        vars(self).update(_files=context.files, _notes=tuple(dict.fromkeys(context.notes)))
        return dataclasses.replace(system, capture=capture) if capture else system

    @property
    def description(self) -> str:
        """The comment at the top of its file, and which keys have been changed since."""
        changed = f" Changed since: {listing(self._changes)}." * bool(self._changes)
        return self._description and self._description + changed

    @property
    def files(self) -> dict[str, str]:
        """The text of each file that the scenario names, as it was when first read."""
        return dict(self._files)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was smoothed, guessed or left unused as its files were read, and what has changed since."""
        capture = self.system.capture
        if changed := capture and capture.changes():
            kept = f"The scenario keeps {listing(changed)} as when it was built."
            return *self._notes, f"{kept} Build it again to use the change."
        return self._notes

    def replace(self, **tables: Any) -> Self:
        """A copy with these tables replaced whole, or removed with None. `name` renames it."""
        name = tables.pop("name", self.name)
        with self.blame():
            check_tables(tables)
            new = {table: as_table(table, value, self._tables.get(table)) for table, value in tables.items()}
        return self._with({**self._tables, **new}, name, new)

    def set(self, values: Mapping[str, Any]) -> Self:
        """A copy with single keys changed, as in {"cost.R": 2, "plant.masses[0]": 1.5}.

        None removes a key. A new `kind` drops the keys that it does not share with the old one, and
        another source of the graph or the leader (`kind` for `edges`, say) starts its table afresh.
        """
        return self._with(self._changed(self._tables, values), self.name, dict(values))

    def perturb(self, values: Mapping[str, Any]) -> Self:
        """As `set`, but the controller is not told of changes to the plant. It keeps the model that it had.

        Keys under `plant.model` change that model. This is how a study varies a scenario.
        """
        with self.blame():
            true = {key: value for key, value in values.items() if _is_truth(changes.split(key))}
            tables = self._changed(self._tables, {key: values[key] for key in values if key not in true})
            if true:
                changed = self._changed(tables, true)
                read("plant", changed.get("plant"), Context())
                tables = belief.keeping(tables, changed)
            if isinstance(old := self._tables.get("object"), dict) and "object" in tables:
                changed_keys = {
                    path[1] for path in map(changes.split, values) if path[0] == "object" and path[1:]
                }
                kept = {key: old[key] for key in changed_keys & {"mass", "inertia", "grips"} & old.keys()}
                model = kept | (tables["object"].get("model") or {})
                tables["object"] = tables["object"] | ({"model": model} if model else {})
        return self._with(tables, self.name, dict(values))

    def _changed(self, tables: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
        with self.blame():
            paths = {key: changes.split(key) for key in values}
            given = (path for key, path in paths.items() if values[key] is not None)
            tables = changes.without_old_sources(tables, given)
            # Whole tables first, then kinds, so that neither undoes another change.
            for key in sorted(values, key=lambda key: (len(paths[key]), paths[key][-1] != "kind")):
                (name, *path), value = paths[key], values[key]
                if name == "plant" and path[:1] == ["model"] and path[1:]:
                    tables[name] = self._with_model_table(tables.get(name), path, key)
                if not path:
                    tables[name] = as_table(name, value, tables.get(name))
                elif path == ["kind"] and name in KINDS_OF:
                    tables[name] = changes.with_kind(name, tables.get(name), value)
                else:
                    tables[name] = changes.assign(tables.get(name), path, own_copy(value, key), key)
        return tables

    def _with_model_table(self, table: Any, path: list[str], key: str) -> Any:
        """Makes `model` a table. A list of which one entry is about to change starts as the plant's."""
        if not isinstance(table, dict):
            return table
        table = {**table, "model": belief.stated_model(table)}
        if whole := next((path[:k] for k, part in enumerate(path) if part.isdecimal()), None):
            known = read("plant", belief.believed(table), Context())
            table = changes.assign(table, whole, own_copy(changes.look_up(known, whole[1:], key), key), key)
        return table

    def get(self, key: str) -> Any:
        """The value of a key, such as "controller.gain", or its default."""
        with self.blame():
            name, *path = changes.split(key)
            table, context = self._tables.get(name), Context(folder=self._folder, stored=self._files)
            if name == "plant" and path[:1] == ["model"] and path[1:]:
                model = self.system.groups[0].model
                table, path = belief.believed(self._tables[name]), path[1:]
                context = dataclasses.replace(context, labels=(model.states, model.inputs))
            checked = read(name, table, context)
            if name == "simulation":
                with suppress(ScenarioError):  # a reopened scenario may lack its Python objects
                    checked = self.system.settings
            if name == "controller" and path == ["kind"]:
                described = plain(table or checked)
                return described.get("kind", type(checked).__name__)
            return own_copy(changes.look_up(checked, path, key), key)

    def model_differences(self) -> list[str]:
        """The keys of `[plant]` in which the controller's model differs from the plant."""
        return belief.differences(self._tables["plant"])

    def check(self) -> list[str]:
        """Traces the laws without a run, and returns their remarks. Raises `ScenarioError`."""
        from followsuit.simulation.run import check

        with self.blame():
            return [*self.notes, *check(self.system)]

    @contextmanager
    def blame(self) -> Iterator[None]:
        """Names this scenario's file in a `ScenarioError` raised inside."""
        try:
            yield
        except ScenarioError as error:
            error.file = error.file or self.source
            raise

    def to_dict(self) -> dict[str, Any]:
        """Plain data that holds the scenario's files too. A Python function or law is only named."""
        return {"name": self.name, "tables": self._plain(), "files": self.files}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Undoes `to_dict`. A Python object must be put back with `replace` before the scenario can run."""
        tables, description = own_copy(data["tables"], ""), data.get("description", "")
        return cls.unchecked(tables, data["name"], files=dict(data["files"]), description=description)

    def to_toml(self) -> str:
        """The text of a scenario file."""
        return to_toml(self._plain())

    def save(self, path: str | PathLike[str]) -> Path:
        """Writes a scenario file. The files that it names go into the folder `<its name>-files` beside it."""
        path, moved = Path(path), dict[str, str]()
        for index, (name, text) in enumerate(self._files.items()):
            safe = re.sub(r"[^\w.-]", "_", PurePath(name).name)
            # The copy of a bag is CSV text.
            suffix = ".csv" if text.startswith("%time,") and not safe.endswith((".csv", ".txt")) else ""
            moved[name] = f"{path.stem}-files/{index + 1}-{safe}{suffix}"
            write_text(path.parent / moved[name], text)
        return write_text(path, to_toml(self._plain(), moved))

    def _plain(self) -> dict[str, Any]:
        return {name: plain(self._tables[name]) for name in TABLES if name in self._tables}

    def _with(self, tables: Mapping[str, Any], name: str, given: dict[str, Any]) -> Self:
        """A file that is named anew in `given` is read anew, if it is there."""
        fresh = [
            file for file in texts(given) if file in self._files and locate(self._folder, file).is_file()
        ]
        files = {file: text for file, text in self._files.items() if file not in fresh}
        scenario = self.unchecked(tables, name, self.source, self._folder, files, self._description)
        vars(scenario)["_changes"] = tuple(dict.fromkeys([*self._changes, *given]))
        capture = captured(tables, given, self._capture)
        outdated = self._capture and capture is not self._capture and self._capture.changes()
        vars(scenario).update(_capture=capture, _parts=Parts({} if outdated else self._parts))
        scenario.system  # noqa: B018  (building it is the check)
        return scenario

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"A Scenario is immutable. Use scenario.replace({name}=...).")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "system"} | {
            "_parts": Parts(),
            "_capture": None,
        }

    def __repr__(self) -> str:
        return f"<Scenario {self.name!r}>"


def _is_truth(path: list[str]) -> bool:
    """Whether a key is of the true plant, in `[plant]` or in an override."""
    path = path[3:] if path[:2] == ["agents", "overrides"] else path
    return path[:1] == ["plant"] and path[1:2] != ["model"]


def require_scenario(given: Scenario) -> Scenario:
    if not isinstance(given, Scenario):
        raise TypeError(f"This takes a Scenario, not a {type(given).__name__}. Get one from load().")
    return given

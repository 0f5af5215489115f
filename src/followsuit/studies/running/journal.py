"""Keeps each finished run in an SQLite file, so that an interrupted sweep goes on where it stopped."""

import hashlib
import json
import sqlite3
from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from followsuit.errors import ScenarioError
from followsuit.laws.linear import NoInput
from followsuit.scenario.format import PYTHON
from followsuit.scenario.objects import own_copy, plain
from followsuit.simulation.learner import Learner
from followsuit.simulation.setup import Setup
from followsuit.simulation.system import System
from followsuit.studies.running.evaluation import Outcome
from followsuit.studies.running.plan import Plan

APPLICATION, VERSION = 0x46537377, 1


class Journal:
    """The runs of one sweep. Other sweeps may share the file, and never see them.

    A scenario only names its Python code. If it has any, each run's key also covers what that was traced to.
    """

    def __init__(self, database: sqlite3.Connection, plan: Plan) -> None:
        facts = _facts(plan)
        self.database, self.plan, self.sweep = database, plan, _hash(facts.encode())
        self._traces: dict[Hashable, Any] | None = {} if f'"{PYTHON}":' in facts else None

    def key(self, run: int) -> str:
        return (
            self.sweep
            if self._traces is None
            else self.sweep + _traced(self.plan.scenario(run).system, self._traces)
        )

    def read(self, runs: int) -> Iterator[Outcome]:
        query = "SELECT sweep, run, outcome FROM runs WHERE sweep GLOB ? AND run < ? ORDER BY run"
        key = lru_cache(maxsize=1)(self.key)
        rows = self.database.execute(query, (f"{self.sweep}*", runs))
        return (Outcome(*json.loads(text)) for sweep, run, text in rows if sweep == key(run))

    def write(self, outcomes: Sequence[Outcome]) -> None:
        rows = [(self.key(outcome.run), outcome.run, json.dumps(outcome)) for outcome in outcomes]
        with self.database:
            self.database.executemany("INSERT OR REPLACE INTO runs VALUES (?, ?, ?)", rows)


@contextmanager
def open_journal(path: str | PathLike[str], plan: Plan) -> Iterator[Journal]:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            database.execute("BEGIN IMMEDIATE")
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                database.execute(f"PRAGMA application_id = {APPLICATION}")
                database.execute(f"PRAGMA user_version = {VERSION}")
                database.execute(
                    "CREATE TABLE runs (sweep, run, outcome, PRIMARY KEY (sweep, run)) WITHOUT ROWID"
                )
            database.commit()
            made_by = database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
            if made_by != (APPLICATION, VERSION):
                raise sqlite3.DatabaseError("it belongs to another program or version")
            yield Journal(database, plan)
    except sqlite3.Error as error:
        fix = "Choose another file, or remove this one to start afresh."
        raise ScenarioError("", f"It cannot serve as a checkpoint: {error}.", fix, str(path)) from None


def _facts(plan: Plan) -> str:
    """Covers all that decides a run except the number of repeats, so that a sweep can be extended."""
    scenario = plan.base.to_dict()
    drawn = [[key, type(way).__name__, own_copy(vars(way), key)] for key, (way, _) in plan.random.items()]
    grid = plain([[key, axis] for key, axis in plan.grid.items()])
    return json.dumps([version("followsuit"), scenario["tables"], scenario["files"], grid, drawn, plan.seed])


def _traced(system: System, memory: dict[Hashable, Any]) -> str:
    """The run's equations and numbers. A policy that is yet to be learned follows from its model."""
    keys, arrays = [], [system.initial, system.leader.initial]
    learns = [replace(g, law=NoInput()) if isinstance(g.law, Learner) else g for g in system.groups]
    system = replace(system, groups=tuple(learns))
    for each in (
        (system, system.believed) if any(g.model is not g.plant for g in system.groups) else (system,)
    ):
        setup = Setup(each, memory)
        keys += [setup.leader.key, *(group.equations.key for group in setup.groups), repr(setup.lag)]
        arrays += [*setup.leader_values.values(), *(v for c in setup.groups for v in c.values.values())]
    return _hash(" ".join(keys).encode() + b"".join(array.tobytes() for array in arrays))


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]

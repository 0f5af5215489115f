"""Keeps each finished run in an SQLite file, so that an interrupted sweep goes on where it stopped."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.metadata import version
from os import PathLike
from pathlib import Path

from followsuit.errors import ScenarioError
from followsuit.scenario.format import PYTHON
from followsuit.scenario.objects import own_copy, plain
from followsuit.studies.running.evaluation import Outcome, evaluate
from followsuit.studies.running.plan import Plan

APPLICATION, VERSION = 0x46537377, 1


class Journal:
    """The runs of one sweep. Other sweeps may share the file, and never see them."""

    def __init__(self, database: sqlite3.Connection, sweep: str) -> None:
        self.database, self.sweep = database, sweep

    def read(self, runs: int) -> Iterator[Outcome]:
        query = "SELECT outcome FROM runs WHERE sweep = ? AND run < ?"
        return (Outcome(*json.loads(text)) for (text,) in self.database.execute(query, (self.sweep, runs)))

    def write(self, outcomes: Sequence[Outcome]) -> None:
        rows = [(self.sweep, outcome.run, json.dumps(outcome)) for outcome in outcomes]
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
            yield Journal(database, _fingerprint(plan))
    except sqlite3.Error as error:
        fix = "Choose another file, or remove this one to start afresh."
        raise ScenarioError("", f"It cannot serve as a checkpoint: {error}.", fix, str(path)) from None


def _fingerprint(plan: Plan) -> str:
    """Covers all that decides a run except the number of repeats, so that a sweep can be extended."""
    scenario = plan.base.to_dict()
    drawn = [[key, type(way).__name__, own_copy(vars(way), key)] for key, (way, _) in plan.random.items()]
    grid = plain([[key, axis] for key, axis in plan.grid.items()])
    facts = json.dumps([version("followsuit"), scenario["tables"], scenario["files"], grid, drawn, plan.seed])
    if f'"{PYTHON}":' in facts:  # Python code is only named there, so tell its versions apart by what they do
        facts += json.dumps(evaluate(plan, plan.probes()))
    return hashlib.sha256(facts.encode()).hexdigest()[:32]

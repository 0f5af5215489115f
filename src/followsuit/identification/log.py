"""A log of time, states and inputs, read from a file's columns or given as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeAlias

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.logs.samples import named_columns, read_samples
from followsuit.parameters import Array, Indices
from followsuit.phrases import count, listing
from followsuit.sheets.sheet import Sheet

LARGEST = 1e12
Words: TypeAlias = tuple[str, str]
"""What messages call a state and an input."""


@dataclass(frozen=True, eq=False)
class Log:
    """The time ascends from zero, and the signals are (signal, time). An arm's states are its angles."""

    name: str
    time: Array
    states: Array
    inputs: Array
    notes: tuple[str, ...] = ()
    start: float = 0.0
    """The scenario's time at the first sample."""

    @property
    def spacing(self) -> float:
        return float(np.median(np.diff(self.time)))

    def refuse(self, cause: str, fix: str) -> NoReturn:
        raise ScenarioError("log", f"In {self.name}, {cause}.", fix)


def agents_in(sheet: Sheet) -> Array:
    """The agent of each row. Without such a column, they are all 1."""
    column = sheet.find("agent")
    return np.ones(len(sheet.lines)) if column is None else sheet.numbers(column)


def of_agent(sheet: Sheet, agent: int | None) -> Sheet:
    present = np.unique(numbers := agents_in(sheet))
    if agent not in present and (agent is not None or len(present) > 1):
        sheet.refuse(f"holds the agents {listing(f'{k:g}' for k in present)}", "Choose one with --agent.")
    return sheet if agent is None else sheet.only(numbers == agent)


def listed_columns(
    sheet: Sheet, columns: Sequence[str | int], sizes: tuple[int, int], words: Words
) -> tuple[Sheet, list[int]]:
    """The time, the states and the inputs, as a user lists them."""
    if len(columns) != 1 + sum(sizes):
        fix = f"Name the time, {' and '.join(map(count, sizes, words))}."
        sheet.refuse(f"needs {1 + sum(sizes)} columns named, not {len(columns)}", fix)
    return named_columns(sheet, columns)


def from_columns(
    sheet: Sheet, chosen: Sequence[int], by_order: bool, kinds: Sequence[Sequence[str | None]], words: Words
) -> Log:
    """`chosen` are the time, the states and the inputs. `kinds` tells the units of the last two."""
    n, notes = len(kinds[0]), []
    if by_order:
        first, last = (listing(k + 1 for k in part) for part in (chosen[1 : 1 + n], chosen[1 + n :]))
        notes.append(
            f"Columns {first} were taken as the {words[0]}s, and {last} as the {words[1]}s, by their order."
        )
    samples = read_samples(sheet, chosen[0], chosen[1:], [*kinds[0], *kinds[1]])
    states, inputs = np.split(samples.values.T, [n])
    return _checked(Log(sheet.name, samples.times, states, inputs, (*notes, *samples.notes)), samples.lines)


def from_arrays(arrays: Any, name: str, sizes: tuple[int, int], words: Words) -> Log:
    """(time, states, inputs), the last two as (signal, time). A single signal may be flat."""
    try:
        time, states, inputs = (np.asarray(part, dtype=float) for part in arrays)
    except (TypeError, ValueError):
        fix = f"Give a CSV file's path, a Result, or (time, {words[0]}s, {words[1]}s)."
        raise ScenarioError("log", "It is not a log.", fix) from None
    shapes = [np.atleast_2d(part).shape for part in (states, inputs)]
    if time.ndim != 1 or not len(time) or shapes != [(size, len(time)) for size in sizes]:
        cause = f"The shapes are {time.shape}, {states.shape} and {inputs.shape}."
        raise ScenarioError("log", cause, f"They must be (time,), ({sizes[0]}, time) and ({sizes[1]}, time).")
    states, inputs = np.atleast_2d(states, inputs)
    return _checked(Log(name, time - time[0], states, inputs, start=time[0]), None)


def _checked(log: Log, lines: Indices | None) -> Log:
    def refuse(cause: str, fix: str, row: np.intp | None = None) -> NoReturn:
        where = "" if row is None else f" on line {lines[row]}" if lines is not None else f" at sample {row}"
        log.refuse(cause + where, fix)

    if (wild := ~(np.abs(np.vstack([log.time, log.states, log.inputs])) < LARGEST).all(axis=0)).any():
        refuse(f"a number is not finite or is over {LARGEST:g}", "Remove its row.", wild.argmax())
    steps = np.diff(log.time, prepend=-np.inf)
    if (steps < 0).any():
        refuse(
            "the time goes back",
            "Sort the rows by time, and keep one recording a file.",
            (steps < 0).argmax(),
        )
    new, notes = steps > 0, log.notes
    if new.mean() < 0.8:
        refuse("most times are repeated, first", "Save the time with more digits.", new.argmin())
    if not new.all():
        notes += (f"Skipped for a repeated time: {count(int((~new).sum()), 'row')}.",)
    if new.sum() < 2:
        refuse("there is only one sample", "Record some seconds of motion.")
    return replace(log, time=log.time[new], states=log.states[:, new], inputs=log.inputs[:, new], notes=notes)

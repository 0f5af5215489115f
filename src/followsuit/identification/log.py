"""A log of time, angles and torques, read from a file or given as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.identification.columns import find_columns
from followsuit.logs.bags import read_recording
from followsuit.logs.joint_states import read_log_sheet
from followsuit.logs.samples import named_columns, read_samples
from followsuit.parameters import Array, Indices
from followsuit.phrases import count, listing
from followsuit.sheets.sheet import Sheet

FASTEST = 20.0
"""Joints that keep up more than this (rad/s) are taken for degrees or encoder counts."""
SLOWEST_RATE = 5.0
"""Rows a second."""
LARGEST = 1e12


@dataclass(frozen=True, eq=False)
class Log:
    """In SI units. The time ascends from zero, and the signals are (joint, time), with no jumps of 2π."""

    name: str
    time: Array
    angles: Array
    torques: Array
    notes: tuple[str, ...] = ()


def load_log(
    path: Path, joints: Sequence[str], columns: Sequence[str | int] | None, agent: int | None
) -> Log:
    """The log in a CSV file or a ROS bag. `agent` picks rows of a result's CSV."""
    return read_log(read_recording(path, "log"), str(path), joints, columns, agent)


def read_log(
    text: str, name: str, joints: Sequence[str], columns: Sequence[str | int] | None, agent: int | None
) -> Log:
    """The log in `text`, the content of the file `name`."""
    sheet, n, notes = _of_agent(read_log_sheet(text, "log", name), agent), len(joints), []
    if columns is None:
        chosen, by_order = find_columns(sheet, joints)
        if by_order:
            first, last = (listing(k + 1 for k in part) for part in (chosen[1 : 1 + n], chosen[1 + n :]))
            notes.append(
                f"Columns {first} were taken as the angles, and {last} as the torques, by their order."
            )
    elif len(columns) == 1 + 2 * n:
        sheet, chosen = named_columns(sheet, columns)
    else:
        fix = f"Name the time, {count(n, 'angle')} and {count(n, 'torque')}."
        sheet.refuse(f"needs {1 + 2 * n} columns named, not {len(columns)}", fix)
    samples = read_samples(sheet, chosen[0], chosen[1:], ["angle"] * n + ["torque"] * n)
    angles, torques = np.split(samples.values.T, 2)
    return _checked(Log(name, samples.times, angles, torques, (*notes, *samples.notes)), samples.lines)


def from_arrays(arrays: Any, joints: int) -> Log:
    """(time, angles, torques), the last two as (joint, time)."""
    try:
        time, angles, torques = (np.asarray(part, dtype=float) for part in arrays)
    except (TypeError, ValueError):
        fix = "Give a CSV file's path, a Result, or (time, angles, torques)."
        raise ScenarioError("log", "It is not a log.", fix) from None
    if time.ndim != 1 or not len(time) or not angles.shape == torques.shape == (joints, len(time)):
        cause = f"The shapes are {time.shape}, {angles.shape} and {torques.shape}."
        raise ScenarioError("log", cause, f"They must be (time,), ({joints}, time) and ({joints}, time).")
    return _checked(Log("the log", time - time[0], angles, torques), None)


def _of_agent(sheet: Sheet, agent: int | None) -> Sheet:
    column = sheet.find("agent")
    numbers = np.ones(len(sheet.lines)) if column is None else sheet.numbers(column)
    present = np.unique(numbers)
    if agent not in present and (agent is not None or len(present) > 1):
        sheet.refuse(f"holds the agents {listing(f'{k:g}' for k in present)}", "Choose one with --agent.")
    return sheet if agent is None else sheet.only(numbers == agent)


def _checked(log: Log, lines: Indices | None) -> Log:
    def refuse(cause: str, fix: str, row: np.intp | None = None) -> NoReturn:
        where = "" if row is None else f" on line {lines[row]}" if lines is not None else f" at sample {row}"
        raise ScenarioError("log", f"In {log.name}, {cause}{where}.", fix)

    if (wild := ~(np.abs(np.vstack([log.time, log.angles, log.torques])) < LARGEST).all(axis=0)).any():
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
    time, angles = log.time[new], log.angles[:, new]
    if len(time) < 2:
        refuse("there is only one sample", "Record some seconds of motion.")
    if not log.torques.any():
        refuse("every torque is zero", "Log the commanded torques if the drives report none.")
    if (spacing := np.median(np.diff(time))) > 1 / SLOWEST_RATE:
        fix = f'Log {SLOWEST_RATE:g} or more a second, or head the column with its unit, like "time (ms)".'
        refuse(f"the rows are {spacing:.3g} s apart", fix)
    stride = min(max(1, round(0.02 / spacing)), len(time) - 1)
    speeds = np.abs(angles[:, stride:] - angles[:, :-stride]) / (time[stride:] - time[:-stride])
    if (speed := np.quantile(speeds, 0.8, axis=1).max()) > FASTEST:
        refuse(
            f"a joint keeps up {speed:.3g} rad/s", 'If the angles are in degrees, head them like "q1 (deg)".'
        )
    return Log(log.name, time, np.unwrap(angles), log.torques[:, new], notes)

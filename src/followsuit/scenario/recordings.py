"""Reads a recorded path from a CSV file: the leader's, or every agent's offset."""

import math
import re

import numpy as np

from followsuit.parameters import Array
from followsuit.phrases import count, listing, quote
from followsuit.plants.arm import Arm
from followsuit.plants.path import Spline
from followsuit.plants.plant import Plant
from followsuit.scenario.context import Context
from followsuit.sheets.reading import read_sheet
from followsuit.sheets.sheet import Sheet
from followsuit.sheets.titles import RATE, agent_columns, joint_columns, seconds, time_column
from followsuit.sheets.units import unit_factor

_LARGEST = 1e100
_FARTHEST = 2 * math.tau
"""Radians. An angle beyond this, with no unit, is more likely in degrees."""
_LONGEST = 600
"""Seconds. An arm's path beyond this, with rows a second apart and no unit, is more likely in ms."""


def read_path(
    context: Context, key: str, name: str, plant: Plant, signals: int, agents: int, spacing: float | None
) -> Spline:
    """The columns are the time, then the plant's first `signals` states for each agent in turn."""
    from followsuit.plants.smoothing import WAYPOINTS, smooth_path

    sheet = read_sheet(context.read(key, name), key, name)
    time, columns = _columns(sheet, plant, plant.shared[:signals], agents)
    times, has_unit = seconds(sheet, time)
    values = np.column_stack([_signal(sheet, column, plant) for column in columns])
    if max(np.abs(times).max(), np.abs(values).max()) > _LARGEST:
        sheet.refuse(f"has a number over {_LARGEST:g}", "Remove its row.")
    recording, steps = len(times) >= WAYPOINTS, np.diff(times, prepend=-np.inf)
    new = steps >= 1e-12
    # A logger now and then stamps two samples alike. Two waypoints at one time must be the same.
    repeats = (steps >= 0) & ((recording and new.mean() > 0.8) | (values == np.roll(values, 1, 0)).all(1))
    if (stalled := ~new & ~repeats).any():
        fix = "Sort it by time, and save the time with enough digits to tell the rows apart."
        sheet.refuse(f"does not advance in time on line {sheet.lines[stalled.argmax()]}", fix)
    times, values = times[new], values[new]
    if len(times) < 2:
        sheet.refuse("has one row", "Give two or more.")
    if isinstance(plant, Arm) and not plant.output_map and recording:
        if not has_unit and times[-1] > _LONGEST and np.median(np.diff(times)) >= 1:
            fix = 'Head the time with its unit, like "time (ms)" or "time (s)".'
            sheet.refuse(f"would last {times[-1]:,.0f} s, so its time may not be in seconds", fix)
        turning = ~np.tile(plant.sliding, agents) & (np.ptp(values, axis=0) < 1.001 * math.tau)
        values[:, turning] = np.unwrap(values[:, turning], discont=1.5 * math.pi, axis=0)
    return smooth_path(times, values.reshape(len(times), agents, -1), spacing)


def _columns(sheet: Sheet, plant: Plant, signals: tuple[str, ...], agents: int) -> tuple[int, list[int]]:
    """The columns of the time and the signals: by their titles if all have theirs, or else in order."""
    names = [signal.casefold() for signal in signals]
    titled = time_column(sheet)
    time = 0 if titled is None or sheet.header[titled] in names else titled
    if agents == 1:
        named = [_titled(sheet, name) for name in names]
        found = [column for column in named if column is not None]
        if isinstance(plant, Arm) and not plant.output_map:
            of_longer_arm = f"q{len(names) + 1}" in sheet.header
            found = joint_columns(sheet, plant.joints, "angle") or ([] if of_longer_arm else found)
    else:
        found = agent_columns(sheet, _aliases(plant, signals), agents)
    wanted = agents * len(names)
    if len(set(found) - {time}) == wanted and (time == titled or len(sheet.columns) == wanted + 1):
        return time, found

    rest = [column for column in range(len(sheet.columns)) if column != time]
    if sheet.header[:1] == ("",) and time and len(rest) > wanted:
        rest = rest[1:]  # The row numbers that pandas and R write.
    each = f" for each of {count(agents, 'agent')}" if agents > 1 else ""
    fix = f"Give the time, then {listing(signals)}{each}."
    if len(rest) != wanted:
        like = f"like agent2_{signals[0]}" if each else "so"
        others = f" Other signals may stay if those are titled {like}."
        sheet.refuse(f"has {count(len(sheet.columns), 'column')}", fix + others)
    joints = (
        [joint.casefold() for joint in plant.joints]
        if isinstance(plant, Arm) and not plant.output_map
        else []
    )
    for place, column in enumerate(rest if sheet.header else ()):
        title, own = sheet.header[column], place % len(names)
        misplaced = any(title in known and known[own] != title for known in (names, joints))
        rate = RATE.search(title.removeprefix("qd"))  # In a path, qd is the desired angle.
        if misplaced or (joints and title not in joints and rate):
            sheet.refuse(f"has the column {quote(title)} where {signals[own]} belongs", fix)
    return time, rest


def _aliases(plant: Plant, signals: tuple[str, ...]) -> list[list[str]]:
    """An arm's angles also go by their joints' names and numbers."""
    if not isinstance(plant, Arm) or plant.output_map:
        return [[signal] for signal in signals]
    words = "q", "j", "joint", "theta"
    return [[name, *(f"{word}{k}" for word in words)] for k, name in enumerate(plant.joints, 1)]


def _titled(sheet: Sheet, name: str) -> int | None:
    """The column whose title is `name`, or `name` and a unit."""
    if (column := sheet.find(name)) is not None:
        return column
    pattern = re.compile(rf"{re.escape(name)}(?: in |[\s_/]+)[^\s_]+")
    titles = enumerate(sheet.header)
    return next(
        (k for k, title in titles if pattern.fullmatch(title) and unit_factor(sheet, k, "state")), None
    )


def _signal(sheet: Sheet, column: int, plant: Plant) -> Array:
    """A column in SI units. A state's own name, such as `heading_deg`, states no unit."""
    values, arm = sheet.numbers(column), isinstance(plant, Arm) and not plant.output_map
    own = sheet.header and not sheet.units[column] and sheet.header[column] in map(str.casefold, plant.shared)
    factor = None if own else unit_factor(sheet, column, "angle" if arm else "state")
    if arm and factor is None and (beyond := np.abs(values) > _FARTHEST).any():
        row = beyond.argmax()
        cause = f"has the angle {values[row]:g} on line {sheet.lines[row]}, which may not be in radians"
        sheet.refuse(cause, 'Head each angle with its unit, like "q1 (deg)" or "q1 (rad)".')
    return values.clip(-1e300, 1e300) * (factor or 1.0)

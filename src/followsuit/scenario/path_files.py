"""Reads a path from a file: the leader's, or every agent's offset."""

import math
from typing import TYPE_CHECKING

import numpy as np

from followsuit.logs.bags import read_recording
from followsuit.logs.joint_states import read_log_sheet
from followsuit.logs.samples import FEW, Samples, read_samples, unwrapped
from followsuit.logs.titles import title_of
from followsuit.parameters import Array
from followsuit.phrases import listing
from followsuit.plants.path import Spline
from followsuit.plants.plant import Plant
from followsuit.scenario.context import Context
from followsuit.scenario.path_columns import Columns, Named, find_columns
from followsuit.scenario.path_signals import Signals
from followsuit.scenario.pose_files import ANGLES, as_poses, pose_columns
from followsuit.sheets.sheet import Sheet, is_value
from followsuit.sheets.units import unit_factor

if TYPE_CHECKING:
    from scipy.interpolate import PPoly

_LARGEST = 1e100
_EXACT = 1e-5
"""Of a signal's range. A path this close to every row counts as passing through them."""
_FARTHEST = 2 * math.tau
"""Radians. An angle beyond this, with no unit, is more likely in degrees."""
_WRAP = 1.25 * math.pi
"""A jump between waypoints that is taken for a wrap. A sweep of about half a turn keeps its direction."""
_LONGEST = 600
"""Seconds. An arm's path beyond this, with rows a second apart and no unit, is more likely in ms."""


def read_path(
    context: Context,
    key: str,
    name: str,
    plant: Plant,
    agents: int = 1,
    spacing: float | None = None,
    named: Named | None = None,
) -> Spline:
    """The outputs of each agent in turn. `spacing` is as for `smooth_path`, and `named` lists the columns."""
    from followsuit.plants.smoothing import SPARSE, smooth_path

    sheet = read_log_sheet(context.read(key, name, read_recording), key, name)
    signals, named = pose_columns(sheet, named) if context.holding else (Signals.of(plant), named)
    columns = find_columns(sheet, signals, agents, named)
    sheet, given, size = columns.sheet, list(columns.signals), len(signals.names)
    samples = _checked(columns, signals)
    guesses = _guesses(columns, signals, samples)
    if context.holding:
        samples = as_poses(sheet, samples, [signals.names[signal] for signal in given])
        signals, given, size = ANGLES, list(range(6)), 6
    times, values, notes = samples.times, samples.values, samples.notes
    dense = len(times) >= FEW and np.median(np.diff(times)) < SPARSE
    for place, signal in enumerate(given):
        read = values[:, place].copy()
        if signal % size in signals.turning and dense:
            values[:, place] = unwrapped(read)
        elif signal % size in signals.endless:
            values[:, place] = _short_way(read)
        if np.abs(values[:, place] - read).max() > 1:
            notes.append(f"{signals.names[signal % size]} wraps, and is taken the short way round.")
    notes += guesses

    slopes, places = np.full(values.shape, np.nan), {signal: place for place, signal in enumerate(given)}
    for first in range(0, agents * size, size):
        for signal, rate in signals.rates.items():
            if first + signal in places and first + rate in places:
                slopes[:, places[first + signal]] = values[:, places[first + rate]]
    curve = smooth_path(times, values, slopes, spacing)
    if note := _residual(curve, samples, [signals.names[signal % size] for signal in given]):
        notes.append(note + " To pass through them, set leader.smoothing = 0." * (key == "leader.file"))
    context.notes.extend(f"{name}: {note}" for note in notes)
    powers = _completed(curve, given, signals) if len(given) < size else curve.c
    return Spline(curve.x[1], powers[::-1].reshape(*powers.shape[:2], agents, size).transpose(1, 2, 0, 3))


def _checked(columns: Columns, signals: Signals) -> Samples:
    """At times that ascend."""
    sheet, chosen, arm = columns.sheet, list(columns.signals.values()), bool(signals.joints)
    # A state's own name, such as `heading_deg`, states no unit.
    own = [name.casefold() for name in signals.names]
    plain = [sheet.header and sheet.header[k] in own and not sheet.units[k] for k in chosen]
    kinds = ["angle" if arm else None if is_own else "state" for is_own in plain]
    times, values, lines, timed, notes = read_samples(sheet, columns.time, chosen, kinds)
    if max(np.abs(times).max(), np.abs(values).max()) > _LARGEST:
        sheet.refuse(f"has a number over {_LARGEST:g}", "Remove its row.")
    for column, angles in zip(chosen if arm else (), values.T, strict=False):
        if (beyond := np.abs(angles) > _FARTHEST).any() and unit_factor(sheet, column, "angle") is None:
            row = beyond.argmax()
            cause = f"has the angle {angles[row]:g} on line {lines[row]}, which may not be in radians"
            sheet.refuse(cause, 'Head each angle with its unit, like "q1 (deg)" or "q1 (rad)".')
    recording, steps = len(times) >= FEW, np.diff(times, prepend=-np.inf)
    new = steps >= 1e-12
    # A logger now and then stamps two samples alike. Two waypoints at one time must be the same.
    repeats = (steps >= 0) & ((recording and new.mean() > 0.8) | (values == np.roll(values, 1, 0)).all(1))
    if (stalled := ~new & ~repeats).any():
        fix = "Sort it by time, and save the time with enough digits to tell the rows apart."
        sheet.refuse(f"does not advance in time on line {lines[stalled.argmax()]}", fix)
    if new.sum() < 2:
        sheet.refuse("has one row", "Give two or more.")
    if arm and recording and not timed and times[-1] > _LONGEST and np.median(np.diff(times[new])) >= 1:
        fix = 'Head the time with its unit, like "time (ms)" or "time (s)".'
        sheet.refuse(f"would last {times[-1]:,.0f} s, so its time may not be in seconds", fix)
    return Samples(times[new], values[new], lines[new], timed, notes)


def _short_way(angles: Array) -> Array:
    """Waypoints within ±π, or within 0 to 2π, may have been wrapped. But from 0 to 2π is a whole turn."""
    low, high = angles.min(), angles.max()
    whole_turn = low == 0 and abs(high - math.tau) < 0.01
    within = max(-low, high) < 1.001 * math.pi or (low >= 0 and high <= math.tau and not whole_turn)
    return np.unwrap(angles, discont=_WRAP) if within else angles


def _guesses(columns: Columns, signals: Signals, samples: Samples) -> list[str]:
    """Notes on what the titles did not tell. A guess that the numbers contradict is refused."""
    sheet, given, names = columns.sheet, list(columns.signals), signals.names
    fix = "Title the columns by the signals' names, or list them in leader.columns."
    for signal, rate in signals.rates.items():
        if rate not in given:
            continue
        speeds = samples.values[:, given.index(rate)]
        moved = np.cumsum(np.append(0, np.diff(samples.times) * (speeds[1:] + speeds[:-1]) / 2))
        if signal in given and columns.guessed:
            places = samples.values[:, given.index(signal)]
            if np.ptp(places - moved) > 0.5 * max(np.ptp(places), np.ptp(moved)):
                first, second = (title_of(sheet, columns.signals[k]) for k in (signal, rate))
                cause = f"would have {first} as {names[signal]} and {second} as {names[rate]}"
                sheet.refuse(f"{cause}, but the second is not the rate of the first", fix)
        elif signal not in given and not columns.named:
            for column in set(range(len(sheet.columns))) - {columns.time, *columns.signals.values()}:
                if _follows(sheet, column, samples, moved):
                    sheet.refuse(
                        f"has the column {title_of(sheet, column)}, which may be {names[signal]}", fix
                    )
    if columns.guessed:
        titles = (title_of(sheet, column) for column in columns.signals.values())
        return [f"The columns {listing(titles)} were taken as {listing(names)}, by their order."]
    lacking = [name for signal, name in enumerate(names) if signal not in given]
    source = listing(names[signal % len(names)] for signal in given)
    return [f"It gives {source}, from which {listing(lacking)} will follow."] if lacking else []


def _residual(curve: "PPoly", samples: Samples, names: list[str]) -> str:
    """A note on how far the path is from its rows, unless that is next to nothing."""
    misses = np.abs(curve(samples.times) - samples.values)
    sizes = np.ptp(samples.values, axis=0) + 1e-6 * np.abs(samples.values[0]) + 1e-300
    row, place = np.unravel_index((misses / sizes).argmax(), misses.shape)
    if misses[row, place] <= _EXACT * sizes[place]:
        return ""
    return (
        f"The smoothed path is off its rows. The residual is largest for {names[place]}: "
        f"{np.sqrt(np.mean(misses[:, place] ** 2)):.2g} RMS, "
        f"and {misses[row, place]:.2g} at {samples.times[row]:.4g} s."
    )


def _follows(sheet: Sheet, column: int, samples: Samples, signal: Array) -> bool:
    """Whether the column is the signal in some unit, from some origin."""
    cells = sheet.columns[column, np.searchsorted(sheet.lines, samples.lines)].tolist()
    if len(cells) < 3 or not all(is_value(cell) and ":" not in cell for cell in cells):
        return False
    other = np.array([cell.replace(",", ".") for cell in cells], dtype=float)
    with np.errstate(all="ignore"):
        likeness = np.corrcoef([other, signal, samples.times])[0]
    return bool(likeness[1] > max(0.999, likeness[2] - 1e-12))


def _completed(curve: "PPoly", given: list[int], signals: Signals) -> Array:
    """The coefficients (power, piece, signal) of all signals. An integral starts from zero."""
    curves = {signal: type(curve)(curve.c[..., place], curve.x) for place, signal in enumerate(given)}
    for differentiate in (True, False, True):
        for signal, rate in [*signals.rates.items()] * len(signals.names):
            if differentiate and signal in curves and rate not in curves:
                curves[rate] = curves[signal].derivative()
            elif not differentiate and rate in curves and signal not in curves:
                curves[signal] = curves[rate].antiderivative()
    powers = max(len(own.c) for own in curves.values())
    return np.dstack([np.pad(curves[k].c, ((powers - len(curves[k].c), 0), (0, 0))) for k in sorted(curves)])

"""Finds the time, the angles and the torques among a log's columns."""

import re
from collections.abc import Sequence

from followsuit.phrases import count, listing, quote, suggest
from followsuit.sheets.sheet import Sheet
from followsuit.sheets.titles import RATE, joint_columns, time_column


def find_columns(sheet: Sheet, joints: Sequence[str], named: Sequence[str] | None) -> tuple[list[int], bool]:
    """The columns of the time, each angle and each torque, and whether only their order told which."""
    n, total = len(joints), len(sheet.columns)
    if named is not None:
        if len(named) != 1 + 2 * n or len(set(named)) != len(named):
            sheet.refuse(
                f"needs {1 + 2 * n} different columns named, not {len(set(named))}",
                f"Name the time, {count(n, 'angle')} and {count(n, 'torque')}.",
            )
        return [_column(sheet, str(name)) for name in named], False
    angles, torques = (joint_columns(sheet, joints, kind) for kind in ("angle", "torque"))
    time = time_column(sheet) or 0
    if angles and torques and time not in angles + torques:
        return [time, *angles, *torques], False
    rest = [k for k in range(total) if k not in (time, *angles, *torques)]
    guessed = [time, *(angles or rest[:n]), *(torques or rest[-n:])]
    if total != 1 + 2 * n or len(set(guessed)) != total or any(RATE.search(title) for title in sheet.header):
        missing = "angle" if not angles else "torque" if not torques else "time"
        sheet.refuse(
            f"has {count(total, 'column')}, and their names do not show the {missing}s of {listing(joints)}",
            f"Head them time, q1 to q{n} and tau1 to tau{n}, or list them in that order with --columns.",
        )
    return guessed, True


def _column(sheet: Sheet, name: str) -> int:
    """By its title, with or without the unit, or by its number from 1."""
    title = re.sub(r"[(\[].*", "", name).strip().casefold()
    if title.isdecimal() and len(title) < 9 and 1 <= int(title) <= len(sheet.columns):
        return int(title) - 1
    found = sheet.find(title)
    if found is None:
        by_number = f"Give numbers from 1 to {len(sheet.columns)}."
        fix = suggest(title, sheet.header) if sheet.header else by_number
        sheet.refuse(f"has no column {quote(name)}", fix)
    return found

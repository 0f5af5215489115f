"""Finds the time, the angles and the torques among a log's columns."""

from collections.abc import Sequence

from followsuit.logs.titles import RATE, joint_aliases, joint_columns, misplaced, outline, time_column
from followsuit.phrases import listing
from followsuit.sheets.sheet import Sheet


def find_columns(sheet: Sheet, joints: Sequence[str]) -> tuple[list[int], bool]:
    """The columns of the time, each angle and each torque, and whether only their order told which."""
    n, total = len(joints), len(sheet.columns)
    angles, torques = (joint_columns(sheet, joints, kind) for kind in ("angle", "torque"))
    time = time_column(sheet) or 0
    if angles and torques and time not in angles + torques:
        return [time, *angles, *torques], False
    rest = [k for k in range(total) if k not in (time, *angles, *torques)]
    parts = {"angle": angles or rest[:n], "torque": torques or rest[-n:]}
    guessed = [time, *parts["angle"], *parts["torque"]]
    if (
        total != 1 + 2 * n
        or len(set(guessed)) != total
        or any(RATE.search(title) for title in sheet.header)
        or any(
            misplaced(sheet, part, joint_aliases(joints), kind) is not None for kind, part in parts.items()
        )
    ):
        missing = "angle" if not angles else "torque" if not torques else "time"
        sheet.refuse(
            f"has {outline(sheet)}, and their names do not show the {missing}s of {listing(joints)}",
            f"Head them time, q1 to q{n} and tau1 to tau{n}, or list them in that order with --columns.",
        )
    return guessed, True

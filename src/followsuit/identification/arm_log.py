"""An arm's log of time, angles and torques."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from followsuit.identification.log import Log, from_arrays, from_columns, listed_columns, of_agent
from followsuit.logs.bags import read_recording
from followsuit.logs.joint_states import read_log_sheet
from followsuit.logs.titles import RATE, joint_aliases, joint_columns, misplaced, outline, time_column
from followsuit.phrases import listing
from followsuit.sheets.sheet import Sheet

FASTEST = 20.0
"""Joints that keep up more than this (rad/s) are taken for degrees or encoder counts."""
SLOWEST_RATE = 5.0
"""Rows a second."""
WORDS = ("angle", "torque")


def load_log(
    path: Path, joints: Sequence[str], columns: Sequence[str | int] | None, agent: int | None
) -> Log:
    """The log in a CSV file or a ROS bag. `agent` picks rows of a result's CSV."""
    return read_log(read_recording(path, "log"), str(path), joints, columns, agent)


def read_log(
    text: str, name: str, joints: Sequence[str], columns: Sequence[str | int] | None, agent: int | None
) -> Log:
    """The log in `text`, the content of the file `name`."""
    sheet, n = of_agent(read_log_sheet(text, "log", name), agent), len(joints)
    if columns is None:
        chosen, by_order = _find_columns(sheet, joints)
    else:
        (sheet, chosen), by_order = listed_columns(sheet, columns, (n, n), WORDS), False
    return _of_an_arm(from_columns(sheet, chosen, by_order, (["angle"] * n, ["torque"] * n), WORDS))


def array_log(arrays: Any, joints: int) -> Log:
    """(time, angles, torques), the last two as (joint, time)."""
    return _of_an_arm(from_arrays(arrays, "the log", (joints, joints), WORDS))


def _find_columns(sheet: Sheet, joints: Sequence[str]) -> tuple[list[int], bool]:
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


def _of_an_arm(log: Log) -> Log:
    """The log without jumps of 2π, unless no arm can have made it."""
    time, angles, spacing = log.time, log.states, log.spacing
    if not log.inputs.any():
        log.refuse("every torque is zero", "Log the commanded torques if the drives report none.")
    if spacing > 1 / SLOWEST_RATE:
        fix = f'Log {SLOWEST_RATE:g} or more a second, or head the column with its unit, like "time (ms)".'
        log.refuse(f"the rows are {spacing:.3g} s apart", fix)
    stride = min(max(1, round(0.02 / spacing)), len(time) - 1)
    speeds = np.abs(angles[:, stride:] - angles[:, :-stride]) / (time[stride:] - time[:-stride])
    if (speed := np.quantile(speeds, 0.8, axis=1).max()) > FASTEST:
        log.refuse(
            f"a joint keeps up {speed:.3g} rad/s", 'If the angles are in degrees, head them like "q1 (deg)".'
        )
    return replace(log, states=np.unwrap(angles))

"""What `followsuit identify` writes when it has no log yet."""

import numpy as np

from followsuit.cli.output import Output
from followsuit.cli.terminal import Terminal
from followsuit.display.table import Table
from followsuit.scenario.scenario import Scenario
from followsuit.tasks.identifying import believed_arm

FILES = ("path.toml", "path.csv")
RATE = 100
"""Rows a second."""


def write_path(term: Terminal, output: Output, played: Scenario) -> None:
    """The scenario that `excite` made, and its path as a table for other programs."""
    arm, time = believed_arm(played, 1), np.arange(np.ceil(played.system.settings.duration * RATE) + 1) / RATE
    q, v = np.split(played.system.leader.states(time).round(9) + 0.0, 2)
    sizes = {
        "start": q[:, 0],
        "lowest": q.min(axis=1),
        "highest": q.max(axis=1),
        "speed": np.abs(v).max(axis=1),
    }
    columns = {name: values.tolist() for name, values in sizes.items()}
    term.data.update(scenario=played.name, joints=list(arm.joints), **columns)
    header = ["Joint", "Start and end", "Lowest", "Highest", "Top speed"]
    term.show(Table(header, list(zip(arm.joints, *columns.values(), strict=True)), "The path, in SI units."))

    path = output.write("path.toml", played.save)
    units = ("m" if slides else "rad" for slides in arm.sliding)
    titles = ["time (s)", *(f"{joint} ({unit})" for joint, unit in zip(arm.joints, units, strict=True))]
    output.write_text("path.csv", Table(titles, np.vstack([time, q]).T.tolist()).to_csv())
    term.say("The path keeps within the arm's limits. It is not checked for collisions.")
    term.say(
        f"1. Watch it in the report of `followsuit run {path}`. Lower --reach if there is too little room."
    )
    term.say("2. Play path.toml as agent 1, in `reference` mode, or give path.csv to the robot's own player.")
    term.say("3. Log the time, the angles and the motors' torques, and repeat this command with the log.")

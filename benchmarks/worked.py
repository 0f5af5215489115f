"""Draws the pictures of the worked problems, and prints the tables on their pages."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from cases import row

import followsuit as fs

PICTURES = Path(__file__).parent.parent / "docs" / "pictures"


def draw(name, *panels):
    """Each panel is a title, the changes to the scenario, a signal, and perhaps one to draw it against."""
    figure, axes = plt.subplots(1, len(panels), figsize=(9, 3.6), layout="constrained")
    for ax, (title, changes, signal, *against) in zip(axes, panels, strict=True):
        fs.simulate(fs.load(name, changes)).plot(signal, against=next(iter(against), None), ax=ax)
        ax.set(title=title)
        ax.get_legend().remove()
    figure.savefig(PICTURES / f"{name}.png", dpi=100)


if __name__ == "__main__":
    no_radio, short = {"controller.radio": False}, {"simulation.duration": 25}
    draw("power-grid", ("Frequency", {}, "frequency"), ("Extra power", {}, "power"))
    draw(
        "headway",
        ("Speed (m/s), with radio", short, "speed"),
        ("Speed (m/s), radar alone", no_radio | short, "speed"),
    )
    draw("event-triggered", ("States", {}, "x"), ("Error", {}, "error"))
    draw("swap", ("With the filter", {}, "y", "x"), ("Without", {"safety": None}, "y", "x"))

    row("Headway (s)", "String gain with radio", "With radar alone")
    row(*["---"] * 3)
    for headway in (0.3, 0.8, 3.5):
        cases = (fs.load("headway", {"controller.headway": headway} | own) for own in ({}, no_radio))
        row(headway, *(f"{fs.margins(case).string_gain:.3f}" for case in cases))
    row("Loss", "Messages", "RMS error")
    row(*["---"] * 3)
    for loss in (0, 0.3, 0.5, 0.9):
        cases = (fs.load("event-triggered", {"links.loss": loss, "simulation.seed": k}) for k in range(50))
        found = [fs.simulate(case).metrics for case in cases]
        messages, error = (np.median([each[name] for each in found]) for name in ("messages", "rms_error"))
        row(f"{loss:.0%}", round(messages), f"{error:.2g}")

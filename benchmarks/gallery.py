"""Draws the picture of each bundled scenario, for docs/gallery.md.

python benchmarks/gallery.py [NAME ...]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt

import followsuit as fs

PICTURES = Path(__file__).parent.parent / "docs" / "pictures"
ERROR, SHORT = ("Tracking error", {}, "error"), {"simulation.duration": 25}
PANELS = {
    "arms-in-the-field": [("First joint", {}, "q1"), ERROR],
    "carry": [("First joint", {}, "q1"), ERROR],
    "event-triggered": [("States", {}, "x"), ERROR],
    "headway": [
        ("Speed (m/s), with radio", SHORT, "speed"),
        ("Speed (m/s), radar alone", SHORT | {"controller.radio": False}, "speed"),
    ],
    "platoon": [("Speed (m/s)", {}, "speed"), ERROR],
    "power-grid": [("Frequency", {}, "frequency"), ("Extra power", {}, "power")],
    "published-arms": [("First joint", {}, "q1"), ERROR],
    "published-game": [("First state", {}, "x1"), ERROR],
    "quadrotors": [("Paths", {}, "z", "x"), ERROR],
    "seven-joint-arms": [("Second joint", {}, "q2"), ERROR],
    "swap": [("With the filter", {}, "y", "x"), ("Without", {"safety": None}, "y", "x")],
    "unicycles": [("Paths", {}, "y", "x"), ERROR],
    "van-der-pol": [("Phase plane", {}, "x2", "x1"), ERROR],
}
"""Each panel is a title, the changes to the scenario, a signal, and perhaps one to draw it against."""


def draw(name):
    figure, axes = plt.subplots(1, len(PANELS[name]), figsize=(9, 3.6), layout="constrained")
    for ax, (title, changes, signal, *against) in zip(axes, PANELS[name], strict=True):
        fs.simulate(fs.load(name, changes)).plot(signal, against=next(iter(against), None), ax=ax)
        ax.set(title=title)
        ax.get_legend().remove()
    figure.savefig(PICTURES / f"{name}.png", dpi=100)
    plt.close(figure)


if __name__ == "__main__":
    for name in sys.argv[1:] or PANELS:
        draw(name)

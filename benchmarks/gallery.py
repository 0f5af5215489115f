"""Draws the picture of each bundled scenario, for docs/gallery.md.

python benchmarks/gallery.py [NAME ...]
"""

import io
import sys
import tempfile
from base64 import b64decode
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import browsers
import matplotlib.pyplot as plt
from PIL import Image

import followsuit as fs

PICTURES = Path(__file__).parent.parent / "docs" / "pictures"
ERROR, SHORT = ("Tracking error", {}, "error"), {"simulation.duration": 25}
PANELS = {
    "arms-in-the-field": [("First joint", {}, "q1"), ERROR],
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


def draw_carry():
    """The report's own view, which needs Chromium, beside the squeeze with and without sharing."""
    shared = fs.simulate(fs.load("carry"))
    alone = fs.simulate(fs.load("carry", {"controller.sharing": False, "controller.max_squeeze": 1000}))
    with tempfile.TemporaryDirectory() as folder, browsers.chromium(folder) as browser:
        browser.open(fs.write_report(shared, Path(folder) / "report.html"))
        browser.run("window.devicePixelRatio = 2")
        browser.page.locator("figure.scene input").fill("6")
        picture = browser.run("document.querySelector('figure.scene canvas').toDataURL()")
    view = Image.open(io.BytesIO(b64decode(picture.partition(",")[2])))
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), width_ratios=[1.7, 1], layout="constrained")
    left.imshow(view.crop(view.getbbox()))
    left.set_axis_off()
    for result, label, colour in ((alone, "sharing off", "#9aa3b0"), (shared, "sharing the load", "#2a6fdb")):
        right.plot(result.time, result.signals["squeeze"].max(axis=(0, 1)), color=colour, label=label)
    right.set(title="Squeeze (N), with one base 2 mm off", xlabel="time (s)", xlim=(0, shared.time[-1]))
    right.spines[["top", "right"]].set_visible(False)
    right.legend(frameon=False, loc="upper left")
    figure.savefig(PICTURES / "carry.png", dpi=130)


if __name__ == "__main__":
    for name in sys.argv[1:] or [*PANELS, "carry"]:
        draw_carry() if name == "carry" else draw(name)

"""The colours and the layout that every figure shares."""

from typing import NamedTuple

INK, MUTED, EDGE, RULE, WASH, ALERT = "#1c2430", "#5b6675", "#aab2be", "#e3e7ed", "#eef1f5", "#c8371f"
COLOURS = (
    *("#2a6fdb", "#e8820c", "#17996b", "#d23f6c", "#7d55c7"),
    *("#14a3b8", "#9a6a3a", "#a3a21a", "#e07bc8", "#6b7a8f"),
)
FONT = 9.0
"""In points, of which an inch has 72."""
WIDTH = 10.0
"""Of a figure, in inches."""
ROW = 2.3
"""The height of a row of panels, in inches."""
LEGEND = 0.3
"""The room above the panels for a legend, in inches."""
SLICES_PER_INCH = 90


class Box(NamedTuple):
    """Inside a panel's axes, in inches from the figure's lower left corner."""

    left: float
    bottom: float
    width: float
    height: float


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def shape(count: int) -> tuple[int, int]:
    """The rows and columns of a grid with `count` panels."""
    columns = 1 if count == 1 else 2 if count in (2, 4) else 3
    return -(-count // columns), columns


def height(count: int) -> float:
    """The height in inches of a figure with `count` panels."""
    return shape(count)[0] * ROW + LEGEND + (0.4 if count == 1 else 0)


def boxes(count: int, across: float, down: float) -> list[Box]:
    """A grid on a figure of this size, with fixed room for the titles, the ticks and a legend."""
    rows, columns = shape(count)
    width, pitch = across / columns, (down - LEGEND) / rows
    corners = ((k % columns * width, (rows - 1 - k // columns) * pitch) for k in range(count))
    return [Box(left + 0.7, bottom + 0.48, width - 0.85, pitch - 0.78) for left, bottom in corners]


def slices(inches: float) -> int:
    """How many slices of a signal a panel of this width can show."""
    return max(50, round(SLICES_PER_INCH * inches))

"""The colours and the layout that every figure shares."""

INK, MUTED, EDGE, RULE, WASH, ALERT = "#1c2430", "#5b6675", "#aab2be", "#e3e7ed", "#eef1f5", "#c8371f"
COLOURS = (
    *("#2a6fdb", "#e8820c", "#17996b", "#d23f6c", "#7d55c7"),
    *("#14a3b8", "#9a6a3a", "#a3a21a", "#e07bc8", "#6b7a8f"),
)
SHADES = tuple(
    "#{:02x}{:02x}{:02x}".format(
        *(round(a + (b - a) * k / 15) for a, b in ((236, 18), (244, 66), (253, 150)))
    )
    for k in range(16)
)
"""Of a heat map, from low to high."""
FONT = 9.0
"""In points, of which an inch has 72."""
WIDTH = 10.0
"""Of a figure, in inches."""
ROW = 2.3
"""The height of a row of panels, in inches."""
SLICES_PER_INCH = 90


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def shape(count: int, width: float = WIDTH) -> tuple[int, int]:
    """The rows and columns of a grid with `count` panels, on a figure so many inches wide."""
    narrowest = 2.2 if count <= 6 else 1.6  # inches, so that many panels still fit on a page
    columns = min(1 if count == 1 else 2 if count in (2, 4) else 3, max(1, int(width / narrowest)))
    return max(1, -(-count // columns)), columns


def height(count: int) -> float:
    """The height in inches of a figure with `count` panels."""
    return shape(count)[0] * ROW + (0.7 if count == 1 else 0.3)


def slices(inches: float) -> int:
    """How many slices of a signal a panel of this width can show."""
    return max(50, round(SLICES_PER_INCH * inches))

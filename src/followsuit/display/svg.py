"""Draws charts for a page. Importing Matplotlib alone takes longer than most runs, and this takes no time."""

from collections.abc import Iterator, Sequence
from html import escape

import numpy as np

from followsuit.display import style
from followsuit.display.chart import Area, Chart, Dots, Line, Mark, Words, legend
from followsuit.display.scale import Scale
from followsuit.display.text import shortened
from followsuit.parameters import Array

POINT = 10
"""The drawing's units in a point, so that whole numbers are fine enough."""
INCH = 72 * POINT


def to_html(charts: Sequence[Chart], width: float, height: float) -> str:
    """A legend, and under it the charts side by side in one `<svg>`. The sizes are in inches."""
    parts, bottom = [], height - style.LEGEND
    for chart, box in zip(charts, style.boxes(len(charts), width, height), strict=True):
        corner = f"{box.left * INCH:.0f} {(bottom - box.bottom - box.height) * INCH:.0f}"
        parts += [f'<g transform="translate({corner})">', *_panel(chart, box), "</g>"]
    look = f'font-family="system-ui, sans-serif" font-size="{style.FONT * POINT:g}" fill="{style.MUTED}"'
    size = f'width="{96 * width:.0f}" viewBox="0 0 {width * INCH:.0f} {bottom * INCH:.0f}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {look} style="max-width:100%;background:#fff">'
    return f'<div class="tex2jax_ignore mathjax_ignore">{_legend(charts)}{start}{"".join(parts)}</svg></div>'


def _legend(charts: Sequence[Chart]) -> str:
    def entry(mark: Mark) -> str:
        line = f"height:0;border-top:2px {'dashed' if getattr(mark, 'dashed', False) else 'solid'}"
        shape = "border:5px solid" if isinstance(mark, Area) else line
        shape = "width:0;border:3px solid;border-radius:50%" if isinstance(mark, Dots) else shape
        key = f"display:inline-block;vertical-align:middle;width:16px;{shape};color:{mark.colour}"
        label = escape(shortened(mark.label, 40))
        return f'<span><span style="{key};opacity:{mark.alpha}"></span> {label}</span>'

    row = "display:flex;flex-wrap:wrap;justify-content:flex-end;gap:0 16px;font-size:13px"
    return f'<div style="{row}">{"".join(map(entry, legend(charts)))}</div>'


def _panel(chart: Chart, box: style.Box) -> Iterator[str]:
    width, height = round(box.width * INCH), round(box.height * INCH)
    points = [mark.points(style.slices(box.width)) for mark in chart.marks]
    ends = [np.array([span.start, span.end]) for span in chart.spans]
    across = Scale(chart.x, [x for x, _ in points] + ends, min(round(2.2 * box.width), 9))
    up = Scale(chart.y, [y for _, y in points], 6)

    title = f'font-weight="600" font-size="{9.5 * POINT:g}" fill="{style.INK}"'
    yield _text(shortened(chart.title, round(14 * box.width)), 0, -6 * POINT, "start", title)
    for span, (start, end) in zip(chart.spans, (width * across.share(pair) for pair in ends), strict=True):
        if start < end:
            yield f'<path d="M{start:.0f} 0H{end:.0f}V{height}H{start:.0f}z" fill="{span.colour}"/>'
        elif start == end:
            yield f'<path d="M{start:.0f} 0V{height}" {_stroke(span.colour, 1.1, dashed=True)}/>'
    if not chart.bare:
        yield from _axes(across, up, width, height)
    for mark, (x, y) in zip(chart.marks, points, strict=True):
        yield _mark(mark, np.column_stack([width * across.share(x), height * (1 - up.share(y))]))


def _axes(across: Scale, up: Scale, width: int, height: int) -> Iterator[str]:
    rules, widest = [], 0
    ticks = across.ticks()
    crowding = sum(len(label[:14]) + 2 for _, label in ticks) * 0.6 * style.FONT * POINT / width
    for value, label in ticks[:: 1 + int(crowding)]:
        x = width * float(across.share(value))
        rules.append(f"M{x:.0f} 0V{height}")
        yield _text(shortened(label, 14), x, height + 12 * POINT)
    for value, label in up.ticks():
        y, widest = height * (1 - float(up.share(value))), max(widest, len(label))
        rules.append(f"M0 {y:.0f}H{width}")
        fitted = f'font-size="{style.FONT * POINT * 8 / len(label):.0f}"' if len(label) > 8 else ""
        yield _text(label, -4 * POINT, y + 3 * POINT, "end", fitted)
    yield f'<path d="{"".join(rules)}" {_stroke(style.RULE, 0.6)}/>'
    yield f'<path d="M0 0V{height}H{width}" {_stroke(style.EDGE, 0.8)}/>'
    yield _text(shortened(across.axis.label, 50), width / 2, height + 26 * POINT)
    beside = -min(12 + 5.5 * widest, 42) * POINT
    yield _text(shortened(up.axis.label, 28), -height / 2, beside, more='transform="rotate(-90)"')


def _mark(mark: Mark, places: Array) -> str:
    known = np.isfinite(places.sum(axis=1))
    runs = np.split(np.arange(len(places)), np.flatnonzero(np.diff(known)) + 1)
    pieces = [places[run].round().astype(int) for run in runs if known[run].any()]
    faded = f'opacity="{mark.alpha}"' if mark.alpha < 1 else ""
    match mark:
        case Words():
            x, y = places[0]
            look = f'font-size="{mark.size * POINT:g}" fill="{mark.colour}"'
            return _text(mark.text, x, y + 0.35 * mark.size * POINT, more=look)
        case Dots():
            path = "".join(f"M{x} {y}h0" for piece in pieces for x, y in np.unique(piece, axis=0).tolist())
            return f'<path d="{path}" {_stroke(mark.colour, mark.size)} {faded}/>'
        case Line():
            look = _stroke(mark.colour, 3 if known.sum() == 1 else mark.width, mark.dashed)
        case _:
            look = f'fill="{mark.colour}"'
    return f'<path d="{"".join(map(_outline, pieces))}" {look} {faded}/>'


def _outline(places: Array) -> str:
    """Steps are shorter to write than places. The first has no length, so that a lone point shows."""
    steps = np.diff(places, axis=0, prepend=places[:1]).ravel().tolist()
    return f"M{places[0, 0]} {places[0, 1]}l{' '.join(map(str, steps)).replace(' -', '-')}"


def _stroke(colour: str, width: float, dashed: bool = False) -> str:
    # As a style, since a Matplotlib figure on the same page overrules the attribute, and that hides dots.
    ends = f'stroke-dasharray="{3 * POINT} {2 * POINT}"' if dashed else 'style="stroke-linecap:round"'
    return f'fill="none" stroke="{colour}" stroke-width="{width * POINT:g}" stroke-linejoin="round" {ends}'


def _text(text: str, x: float, y: float, anchor: str = "middle", more: str = "") -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f"<text {place} {more}>{escape(text)}</text>" if text else ""

"""A user's own words in place of those on a chart."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from followsuit.display.chart import Chart
from followsuit.display.text import Formula
from followsuit.errors import ScenarioError
from followsuit.phrases import quote, suggest


def relabelled(chart: Chart, labels: Mapping[str, str]) -> Chart:
    """A label is found by its whole text, or by the name before its unit: "q1" finds "q1 (rad)"."""

    def own(text: str) -> str:
        return next((Formula(labels[name]) for name in _names(text) if name in labels), text)

    x, y = (replace(axis, label=own(axis.label)) for axis in (chart.x, chart.y))
    marks = [replace(mark, label=own(mark.label)) for mark in chart.marks]
    return replace(chart, title=own(chart.title), marks=marks, x=x, y=y)


def check_labels(labels: Mapping[str, str], charts: Iterable[Chart]) -> None:
    """Refuses a label that none of the charts has, and mathematics that Matplotlib cannot set."""
    if not labels:
        return
    from matplotlib.mathtext import MathTextParser

    texts = (t for c in charts for t in (c.title, c.x.label, c.y.label, *(mark.label for mark in c.marks)))
    known = list(dict.fromkeys(name for text in texts for name in _names(text)))
    for name, label in labels.items():
        if name not in known:
            raise ScenarioError(
                "labels", f"No figure has the label {quote(name)}.", suggest(str(name), known)
            )
        try:
            if str(label).replace(r"\$", "").count("$") % 2 == 0:
                MathTextParser("path").parse(str(label))
        except ValueError:
            fix = r"Use Matplotlib's mathtext between the dollar signs, and write a plain one as \$."
            raise ScenarioError("labels", f"{quote(label)} cannot be typeset.", fix) from None


def _names(text: str) -> list[str]:
    return [text, text.rpartition(" (")[0] or text] if text else []

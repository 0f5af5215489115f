"""The pieces of a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from followsuit.display.picture import Picture
from followsuit.display.table import Table


@dataclass(frozen=True)
class Headline:
    """A few figures in large type, each (label, value, remark)."""

    figures: Sequence[tuple[str, str, str]]


@dataclass(frozen=True)
class Conclusion:
    """The answer with which a page opens. One that is not `good` stands out as an alert does."""

    text: str
    good: bool = True


@dataclass(frozen=True)
class Alert:
    """What the reader must not miss."""

    text: str


@dataclass(frozen=True)
class Listing:
    """Preformatted text, folded under its title."""

    title: str
    text: str


@dataclass(frozen=True)
class Animation:
    """What the page's player shows. See `animation.py`."""

    caption: str
    data: dict[str, object]
    player: str = "player"
    """The class of its figure, by which a script in `assets` finds it."""


Part: TypeAlias = str | Table | Picture | Headline | Conclusion | Alert | Listing | Animation


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it. A string is a paragraph. All text is plain, never markup."""

    title: str
    parts: Sequence[Part]

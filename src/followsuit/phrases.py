"""Pieces of error messages and summaries."""

import difflib
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from followsuit.parameters import Array


def listing(items: Iterable[object], joiner: str = "and", most: int = 8) -> str:
    """'1, 2 and 3', or the first few and how many more."""
    items = list(items)
    words = [str(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return f" {joiner} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def count(number: int, noun: str) -> str:
    """'1 agent', '2,000 agents'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def name_agents(numbers: Collection[int]) -> str:
    """'agent 2', 'agents 2 and 3'."""
    return f"agent{'' if len(numbers) == 1 else 's'} {listing(numbers)}"


def quote(value: object, most: int = 60) -> str:
    """A user's value, cut short and with its control characters escaped."""
    text = repr(value)
    return text if len(text) <= most else text[: most - 3] + "..."


def size(values: "Array") -> str:
    """'a number', 'a list of 3', '2 by 3'."""
    if values.ndim < 2:
        return f"a list of {len(values)}" if values.ndim else "a number"
    return " by ".join(map(str, values.shape))


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` most likely misspells."""
    folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(word[:100].casefold(), folded, n=1)
    return folded[matches[0]] if matches else None


def suggest(word: object, choices: Collection[str]) -> str:
    """A fix for an unknown word: the nearest choice, or else all of them."""
    if isinstance(word, str) and (match := nearest(word, choices)):
        return f"Did you mean '{match}'?"
    return f"Use {listing(choices, 'or', most=40)}." if choices else "Remove it."

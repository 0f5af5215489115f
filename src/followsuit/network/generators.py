"""Standard shapes of graph. Each gives the senders and receivers of the edges between agents 1 to N."""

import math
from typing import TypeAlias

import numpy as np

from followsuit.parameters import Indices

Pairs: TypeAlias = tuple[Indices, Indices]


def chain(agents: int) -> Pairs:
    """i -> i + 1."""
    return np.arange(1, agents), np.arange(2, agents + 1)


def ring(agents: int) -> Pairs:
    """i -> i + 1, and N -> 1."""
    senders = np.arange(1, agents + 1 if agents > 1 else 1)
    return senders, senders % agents + 1


def grid(agents: int, columns: int | None = None) -> Pairs:
    """Numbered row by row, square by default. Each agent hears those beside, above and below it."""
    columns = columns or math.isqrt(agents - 1) + 1
    left, upper = np.arange(1, agents), np.arange(1, agents + 1 - columns)
    left = left[left % columns > 0]
    pairs = np.concatenate([[left, left + 1], [upper, upper + columns]], axis=1)
    return np.concatenate([pairs[0], pairs[1]]), np.concatenate([pairs[1], pairs[0]])


def random(agents: int, neighbours: int, seed: int) -> Pairs:
    """Each agent hears `neighbours` others, or all if there are fewer. Every agent can reach every other.

    The agents stand on a ring in random order. Each hears the one before it, and the rest at random.
    """
    generator, neighbours = np.random.default_rng(seed), min(neighbours, agents - 1)
    order = generator.permutation(agents) + 1
    # How many places back each sender stands: sorted draws plus their rank never repeat.
    draws = generator.integers(2, agents - neighbours + 2, (agents, neighbours))
    draws[:, :1] = 1
    steps = np.sort(draws) + np.maximum(np.arange(neighbours) - 1, 0)
    senders = order[(np.arange(agents)[:, None] - steps) % agents]
    return senders.ravel(), np.repeat(order, neighbours)

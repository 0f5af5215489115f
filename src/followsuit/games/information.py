"""Relays each agent's signal to those within some hops of it, by weighted sums alone.

In each round, an agent passes on the signals that were new to it in the round before. They go into slots that
are chosen so that no receiver finds two different agents in one. A sum over its neighbours then holds
multiples of single signals. Its `routes` are two matrices a round: one puts its signals into their slots, and
the other takes the new ones out of the sum.
"""

from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, TypeAlias

import casadi as ca
import numpy as np
from casadi import SX
from pydantic import Field

from followsuit.engine.tape import stack
from followsuit.errors import ScenarioError
from followsuit.laws.agent import Agent
from followsuit.parameters import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

POLICY_SIGNALS = 120
Information: TypeAlias = Literal["own", "neighbours", "network"] | Annotated[int, Field(ge=0, strict=True)]


class Relay(NamedTuple):
    """One agent's part. Without `sources`, it hears the weighted sum of its neighbours' signals."""

    routes: tuple[Array, ...] = ()
    sources: tuple[int, ...] = ()


def relays(adjacency: "csr_array", information: Information, width: int) -> list[Relay]:
    """For each agent. `width` is the size of one signal."""
    agents = range(adjacency.shape[0])
    if information == "own" or not adjacency.nnz:
        return [Relay() for _ in agents]
    if information == "neighbours":
        return [Relay((np.ones((1, 1)),) * 2) for _ in agents]
    senders = [
        dict(zip(row.indices.tolist(), row.data, strict=True)) for row in (adjacency[[i]] for i in agents)
    ]
    newest, found = [[i] for i in agents], [Relay() for _ in agents]
    for _ in range(len(agents) if information == "network" else information):
        offered = [{k for j in senders[i] for k in newest[j]} for i in agents]
        fresh = [sorted(offered[i] - {i, *(k - 1 for k in found[i].sources)}) for i in agents]
        if not (places := max(map(len, fresh))):
            break
        if (len(found[0].sources) + places) * width > POLICY_SIGNALS:
            cause = f"An agent would hear over {POLICY_SIGNALS} numbers, which is the limit."
            raise ScenarioError("controller.information", cause, 'Give fewer hops, or "neighbours".')
        slots = _slots(offered)
        size, before = 1 + max(slots.values()), max(map(len, newest))
        for i in agents:
            send, take = np.zeros((size, before)), np.zeros((places, size))
            for place, k in enumerate(newest[i]):
                send[slots.get(k, 0), place] = k in slots
            for place, k in enumerate(fresh[i]):
                take[place, slots[k]] = 1 / sum(weight for j, weight in senders[i].items() if k in newest[j])
            sources = *(k + 1 for k in fresh[i]), *[0] * (places - len(fresh[i]))
            found[i] = Relay((*found[i].routes, send, take), (*found[i].sources, *sources))
        newest = fresh
    return found


def _slots(offered: Sequence[set[int]]) -> dict[int, int]:
    """A greedy colouring, in which the members of each set differ."""
    rivals: dict[int, set[int]] = {}
    for together in offered:
        for k in together:
            rivals.setdefault(k, set()).update(together)
    slots: dict[int, int] = {}
    for k in sorted(rivals):
        taken = {slots.get(rival) for rival in rivals[k]}
        slots[k] = next(slot for slot in count() if slot not in taken)
    return slots


def relayed(agent: Agent, own: SX, routes: Sequence[SX]) -> SX:
    """Sends `own`, and gives the signals of the agent's sources, one after the other."""
    newest, heard = own, []
    for send, take in zip(routes[::2], routes[1::2], strict=True):
        newest = agent.neighbour_sum(ca.vec(newest @ send.T)).reshape((own.numel(), -1)) @ take.T
        heard.append(ca.vec(newest))
    return stack(*heard)

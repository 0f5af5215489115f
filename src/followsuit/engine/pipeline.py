"""Lets a chunk of lanes go through several passes while it is in the cache."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from followsuit.engine.program import (
    Alone,
    Assign,
    Body,
    Each,
    Gather,
    LaneTable,
    Load,
    Mail,
    Pipeline,
    Reduce,
    Send,
    Statement,
    Store,
    walk,
)
from followsuit.engine.storage import reads, writes
from followsuit.engine.tape import keys, stack
from followsuit.parameters import Indices

MEET = -1
"""The task of waiting for the other threads."""


def pipelined(hub: LaneTable, body: Body) -> list[Statement]:
    """The same statements, with each run of passes that can overlap made a `Pipeline`."""
    found, run = list[Statement](), list[Statement]()
    for statement in body:
        inner = list(walk([statement]))
        if any(_reaches_far(s, isinstance(statement, Each)) for s in inner):
            found, run = [*found, *_joined(hub, run), statement], []
        elif any(isinstance(s, Reduce) for s in inner):
            found, run = [*found, *_joined(hub, [*run, statement])], []
        else:
            run.append(statement)
    return [*found, *_joined(hub, run)]


def _reaches_far(statement: Statement, in_pass: bool) -> bool:
    """Whether it may pass data to lanes that are not neighbours. What only `Send` writes is `Gather`ed."""
    if in_pass:
        loads_mail = (
            isinstance(statement, Load)
            and isinstance(statement.buffer, Mail)
            and not isinstance(statement, Gather)
        )
        return loads_mail or (isinstance(statement, Store) and not isinstance(statement, Send))
    return isinstance(statement, Each | Alone | Store)


def _joined(hub: LaneTable, run: list[Statement]) -> list[Statement]:
    """The hub's statements go first, and keep for each pass the values that it would have seen."""
    places = [k for k, statement in enumerate(run) if isinstance(statement, Each)]
    if len(places) < 2:
        return run
    between = [s for s in run[places[0] : places[-1]] if not isinstance(s, Each)]
    changing = {key for s in walk(between) for key in writes(s)}
    symbols = [symbol for field in hub.fields for symbol in field.symbols.nonzeros()]
    named = dict(zip(keys(stack(*symbols)), symbols, strict=True))
    first, passes, needed = list[Statement](), list[Statement](), set[int]()
    for place, statement in enumerate(run[: places[-1] + 1]):
        if not isinstance(statement, Each):
            first.append(statement)
            continue
        own = changing.intersection(key for s in walk([statement]) for key in reads(s))
        needed |= own
        seen = stack(*(named[key] for key in named if key in (needed if place == places[-1] else own)))
        kept = hub.field(seen.numel())
        first.append(Assign((kept, seen)))
        passes += [Assign((seen, kept)), statement]
    return [*first, Pipeline(passes), *run[places[-1] + 1 :]]


@lru_cache(maxsize=64)
def tasks_in_turn(passes: int, cuts: tuple[tuple[int, ...], ...]) -> list[Indices]:
    """Each thread's tasks, for one pass after another. `cuts` has each table's chunks, split by thread."""
    chunks = np.arange(sum(own[-1] for own in cuts))
    return tasks(passes, cuts, np.zeros(len(chunks)), (chunks, chunks), alone=len(cuts[0]) == 2)


def tasks(
    passes: int,
    cuts: Sequence[Sequence[int]],
    turns: np.ndarray,
    pairs: tuple[Indices, ...],
    alone: bool = True,
) -> list[Indices]:
    """Each thread's rows of (pass * tables + table, first chunk, end chunk), or MEET.

    The chunks of all tables take the first pass in their `turns`, and each later one as soon as their
    neighbours have taken the one before. `pairs` lists all neighbours both ways, in order, and each chunk
    with itself. What depends on another thread is left until the threads have met, as is all but the
    first pass unless a thread may go on `alone`.
    """
    threads = np.concatenate([np.repeat(np.arange(len(own) - 1), np.diff(own)) for own in cuts])
    tables = np.repeat(np.arange(len(cuts)), [own[-1] for own in cuts])
    chunks = np.concatenate([np.arange(own[-1]) for own in cuts])
    (mine, theirs), times = pairs, [turns]
    foreign = (threads[mine] != threads[theirs]) | (not alone)
    starts = np.searchsorted(mine, np.arange(len(turns)))
    for _ in range(1, passes):
        times.append(np.maximum.reduceat(np.where(foreign, np.inf, times[-1][theirs]), starts))
    order = np.argsort(np.concatenate(times), kind="stable")
    number, chunk = np.divmod(order, len(turns))
    meetings = np.where(np.isinf(np.concatenate(times)[order]), number, 0)
    found = []
    for thread in range(len(cuts[0]) - 1):
        rows = []
        for meeting in range(passes if len(cuts[0]) > 2 else 1):
            own = (threads[chunk] == thread) & (meetings == meeting)
            kinds, firsts = number[own] * len(cuts) + tables[chunk[own]], chunks[chunk[own]]
            rows += [np.array([[MEET, 0, 0]] * bool(meeting), np.intp).reshape(-1, 3), _merged(kinds, firsts)]
        found.append(np.concatenate(rows).astype(np.int64))
    return found


def _merged(kinds: Indices, chunks: Indices) -> Indices:
    """Chunks that follow each other in one pass make one task."""
    new = (np.diff(kinds, prepend=-1) != 0) | (np.diff(chunks, prepend=0) != 1)
    return np.column_stack([kinds[new], chunks[new], chunks[np.roll(new, -1)] + 1])

"""Many runs at once, sharing SIMD lanes and threads."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import Any

from followsuit.parameters import Progress
from followsuit.simulation.learner import learner_of, prepared
from followsuit.simulation.record import Record
from followsuit.simulation.run import run
from followsuit.simulation.samples import record_of
from followsuit.simulation.setup import Setup
from followsuit.simulation.simulation import Simulation, cores, loop_for
from followsuit.simulation.system import System

MOST_AGENTS = 256
"""A larger network fills its blocks by itself, and stays in cache better alone."""


def run_many(
    systems: Sequence[System],
    *,
    threads: int | None = None,
    samples: bool = True,
    progress: Progress | None = None,
) -> list[Record]:
    """The records that `run` would give, bit for bit. Without `samples`, they hold only the metrics.

    An exception from `progress` cancels the work.
    """
    records: dict[int, Record] = {}
    cancelled = threading.Event()

    def watch(*_: object) -> None:
        if cancelled.is_set():
            raise CancelledError

    def alone(index: int, system: System) -> None:
        records[index] = run(system, threads=1, progress=watch)

    def together(batch: dict[int, Setup]) -> None:
        setups = list(batch.values())
        simulation = Simulation(setups, loop_for(setups[0], len(batch) > 1, samples), threads=1)
        simulation.advance(progress=watch)
        readout = simulation.readout()
        records.update({index: record_of(readout, lane) for lane, index in enumerate(batch)})

    def start(pool: ThreadPoolExecutor) -> Iterator[Future[None]]:
        """Each batch starts as soon as it is full, while the next ones are being set up."""
        waiting: dict[Hashable, dict[int, Setup]] = defaultdict(dict)
        memory: dict[Hashable, Any] = {}
        for index, system in enumerate(systems):
            system = prepared(system, progress, threads)
            if learner_of(system):
                yield pool.submit(alone, index, system)
                continue
            setup = Setup(system, memory)
            key = setup.structure, *(group.agents.tobytes() for group in setup.groups)
            waiting[key][index] = setup
            if len(waiting[key]) == setup.structure.target.width or system.graph.agents > MOST_AGENTS:
                yield pool.submit(together, waiting.pop(key))
        for batch in waiting.values():
            setup = next(iter(batch.values()))
            agents, width = setup.system.graph.agents, setup.structure.target.width
            shared = agents < len(batch) * -(-agents // width)
            for part in [batch] if shared else [{index: setup} for index, setup in batch.items()]:
                yield pool.submit(together, part)

    pool = ThreadPoolExecutor(threads or cores())
    try:
        pending = set(start(pool))
        while pending:
            done, pending = wait(pending, timeout=0.1)
            for future in done:
                future.result()
            if progress:
                progress("Simulating", len(records) / len(systems))
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)
    return [records[index] for index in range(len(systems))]

"""Where runs are made: on this machine's threads, or on a Dask cluster. Both take the same tasks."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from followsuit.errors import ComputationError, ScenarioError
from followsuit.extras import require
from followsuit.phrases import listing
from followsuit.simulation.simulation import cores
from followsuit.studies.running.evaluation import Outcome, evaluate
from followsuit.studies.running.plan import Plan, whole

LANES = 8
"""Tasks hold a multiple of this many runs, which fills the widest SIMD registers."""
MOST_RUNS, MOST_AGENTS = 32, 1024
"""In one task."""
CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Workers:
    executor: Executor
    slots: int
    """How many tasks run at once."""
    local: bool

    def run(
        self, plan: Plan, runs: np.ndarray, curves: int, receive: Callable[[Sequence[Outcome]], None]
    ) -> None:
        """Hands outcomes to `receive`, and an empty list now and then. Runs below `curves` keep theirs."""
        capture = plan.base.system.capture
        if not self.local and capture and (changed := capture.changes()):
            cause = f"A cluster would get {listing(changed)} as now, and not as when the scenario was built."
            raise ScenarioError("scheduler", cause, "Build the scenario again.")
        size = self._task_size(plan, len(runs))
        stop = threading.Event()

        def watch(doing: str, share: float) -> None:
            if stop.is_set():
                raise CancelledError

        # With fewer tasks than threads, a task takes the spare ones for itself.
        extra = (max(1, self.slots * size // max(len(runs), 1)), watch) if self.local else ()
        tasks = (
            self.executor.submit(evaluate, plan, part[first : first + size].tolist(), keep, *extra)
            for keep, part in ((True, runs[runs < curves]), (False, _by_point(plan, runs[runs >= curves])))
            for first in range(0, len(part), size)
        )
        ahead = 2 * self.slots if self.local else 4 * self.slots + 64  # a cluster may yet grow
        pending: set[Future[list[Outcome]]] = set()
        try:
            while pending := pending.union(islice(tasks, ahead - len(pending))):
                done = wait(pending, 0.25, FIRST_COMPLETED).done
                for task in done:
                    receive(task.result())
                    pending.remove(task)
                receive([])
        finally:  # after Ctrl-C or an error, keep whatever has finished
            stop.set()
            for task in pending:
                task.cancel()
            if self.local:
                wait(pending)
            for task in pending:
                if task.done() and not task.cancelled() and task.exception() is None:
                    receive(task.result())

    def _task_size(self, plan: Plan, runs: int) -> int:
        size = min(
            MOST_RUNS, MOST_AGENTS // plan.base.system.graph.agents, LANES * -(-runs // (LANES * self.slots))
        )
        return max(1, size // LANES * LANES)


def _by_point(plan: Plan, runs: np.ndarray) -> np.ndarray:
    """Repeats of one grid point side by side: they share a program, and take about as many steps."""
    repeat, point = np.divmod(runs, plan.points)
    return runs[np.lexsort((point, repeat // MOST_RUNS))]


@contextmanager
def open_workers(threads: int | None, scheduler: Any) -> Iterator[Workers]:
    """`scheduler` is None, the address of a Dask scheduler, or a `distributed.Client`, which stays open."""
    if scheduler is None:
        slots = whole("threads", threads, 1, 4096) if threads is not None else cores()
        with ThreadPoolExecutor(slots) as pool:
            yield Workers(pool, slots, local=True)
        return
    distributed = require("distributed", "distributed")
    with ExitStack() as stack:
        client = scheduler
        if not isinstance(client, distributed.Client):
            try:
                client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError, TypeError) as error:
                fix = "Start one with `dask scheduler`, and give the address that it prints."
                raise ScenarioError("scheduler", f"None answers at {scheduler}: {error}.", fix) from None
            stack.enter_context(client)
        try:
            yield Workers(
                client.get_executor(pure=False), max(1, sum(client.nthreads().values())), local=False
            )
        except (distributed.KilledWorker, CancelledError, ImportError) as error:
            advice = (
                "Check that the scheduler is up, and that each worker has this followsuit and enough memory."
            )
            raise ComputationError(
                f"The cluster failed ({type(error).__name__}: {error}). {advice}"
            ) from error

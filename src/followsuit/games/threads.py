"""The threads that rollouts run on."""

from collections.abc import Iterator
from contextlib import contextmanager

from followsuit.simulation.simulation import cores


@contextmanager
def rollout_threads(threads: int | None) -> Iterator[int]:
    """Yields how many threads to use, and keeps BLAS from starting more of its own under each."""
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        yield threads or min(cores(), 8)

"""Many independent runs, in this process, on local workers or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from ..core import CortexmapError, UsageError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Failure:
    """Stands in for the outcome of a run that failed."""

    error: CortexmapError


def run_jobs(
    work: Callable[[Item], Outcome],
    items: Sequence[Item],
    *,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Iterator[Outcome | Failure]:
    """``work(item)`` for each item, in order. A run that fails costs only itself.

    `jobs` counts local processes, with -1 for one a core. `scheduler` is a Dask address, whose
    workers need cortexmap and the same file system; give them absolute paths.
    """
    if jobs == 0 or jobs < -1:
        raise UsageError(f"--jobs is {jobs}. Give a positive number, or -1 for every core.")
    if scheduler is None and (jobs == 1 or len(items) <= 1):
        yield from (_attempt(work, item) for item in items)
        return
    with _workers(jobs, scheduler) as worker_died:
        done, alone = 0, False
        while done < len(items):
            # A dead worker ends the batch, so the next run goes alone to see if it is to blame.
            try:
                for outcome in _in_parallel(work, items[done : done + 1 if alone else None]):
                    done += 1
                    yield outcome
            except worker_died:
                if alone:
                    done += 1
                    yield Failure(CortexmapError("Its worker died, perhaps for want of memory."))
                alone = not alone
            else:
                alone = False


def _in_parallel(
    work: Callable[[Item], Outcome], items: Sequence[Item]
) -> Iterator[Outcome | Failure]:
    from joblib import Parallel, delayed

    parallel = Parallel(return_as="generator", batch_size=1)
    yield from parallel(delayed(_attempt)(work, item) for item in items)


@contextmanager
def _workers(jobs: int, scheduler: str | None) -> Iterator[type[Exception]]:
    """Select joblib's backend, and give the error that it raises when a worker dies."""
    from joblib import parallel_config
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    if scheduler is None:
        with parallel_config(n_jobs=jobs):
            yield TerminatedWorkerError
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise CortexmapError(
            "--scheduler needs Dask. Install it with: pip install distributed"
        ) from error
    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise CortexmapError(f"No Dask scheduler answers at {scheduler} ({error}).") from error
    # Slurm may take long to grant the first worker.
    with client, parallel_config(backend="dask", n_jobs=-1, wait_for_workers_timeout=3600):
        yield KilledWorker


def _attempt(work: Callable[[Item], Outcome], item: Item) -> Outcome | Failure:
    try:
        return work(item)
    except CortexmapError as error:
        return Failure(error)
    except Exception as error:
        return Failure(CortexmapError(f"{type(error).__name__}: {error}"))

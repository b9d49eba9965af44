"""One single-threaded process per core, kept alive from one search to the next."""

import atexit
import contextlib
import importlib
import multiprocessing.util
import os
import signal
import tempfile
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from forecast_pipeline.errors import UserError
from forecast_pipeline.models.examples import TrainingData
from forecast_pipeline.models.outcomes import Job, Outcome
from forecast_pipeline.search.workers.base import Workers, longest_first, work

if TYPE_CHECKING:
    from filelock import BaseFileLock

MOST_BY_DEFAULT = 8
RESTARTS = 3
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "CUDA_VISIBLE_DEVICES": "-1",
    # Without these glibc returns a step's buffers to the system, and the next step faults them in again.
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
}
_held: dict[str, TrainingData] = {}  # in a worker: the data that it was last sent


def default_count() -> int:
    import loky

    return min(loky.cpu_count(), MOST_BY_DEFAULT)


@dataclass
class ProcessWorkers(Workers):
    count: int
    device: str = "cpu"

    def run(self, data: TrainingData, jobs: Sequence[Job]) -> Iterator[tuple[int, Outcome]]:
        waiting = longest_first(jobs)
        for _ in range(1 + RESTARTS):
            try:
                yield from self._drain(data, jobs, waiting)
                return
            except BrokenExecutor:
                continue
        raise UserError(
            f"Workers died {1 + RESTARTS} times, most likely for lack of memory. Finished trials are kept. "
            "Lower `workers`, `batch_size` or `lookback`, and run again."
        )

    def warm_up(self) -> None:
        self._pool().submit(int)

    def _pool(self) -> Executor:
        # Unlike multiprocessing, loky does not run the caller's script again in each worker.
        import loky

        pool = loky.get_reusable_executor(
            self.count,
            timeout=600,
            initializer=_prepare,
            initargs=(_sign_of_life(os.getpid()).lock_file,),
            env=ENVIRONMENT,
        )
        _end_with_this_process(pool)
        return pool

    def _drain(
        self, data: TrainingData, jobs: Sequence[Job], waiting: list[int]
    ) -> Iterator[tuple[int, Outcome]]:
        """Run the jobs in `waiting`, which keeps those that did not finish."""
        if not waiting:
            return
        pool = self._pool()
        running: dict[Future[Outcome | None], int] = {}
        lacking: set[int] = set()
        try:
            while waiting:
                unstarted = [position for position in waiting if position not in running.values()]
                for position in unstarted[: self.count - len(running)]:
                    sent = data if position in lacking else data.key
                    running[pool.submit(_work, sent, jobs[position])] = position
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    position = running.pop(future)
                    if (outcome := future.result()) is None:
                        lacking.add(position)
                    else:
                        waiting.remove(position)
                        yield position, outcome
        finally:
            if running:
                pool.shutdown(kill_workers=True)  # type: ignore[call-arg]


@cache
def _end_with_this_process(pool: Executor) -> None:
    """A child of multiprocessing, such as a Dagster run, would wait at its exit for idle workers."""
    multiprocessing.util.Finalize(None, pool.shutdown, kwargs={"kill_workers": True}, exitpriority=100)


def _work(data: TrainingData | str, job: Job) -> Outcome | None:
    """Given only the data's key, answers None if this worker has yet to be sent the data."""
    if isinstance(data, TrainingData):
        _held.clear()
        _held[data.key] = data
        data = data.key
    return work(_held[data], job, "cpu", False) if data in _held else None


@cache
def _sign_of_life(process: int) -> "BaseFileLock":
    """A lock that the system releases however this process ends. On Windows `getppid` never changes."""
    from filelock import FileLock

    handle, path = tempfile.mkstemp(prefix=f"forecast-pipeline-{process}-", suffix=".lock")
    os.close(handle)
    (lock := FileLock(path, thread_local=False)).acquire()
    multiprocessing.util.Finalize(None, _remove, (path,), exitpriority=0)
    return lock


def _remove(path: str) -> None:
    with contextlib.suppress(OSError):
        Path(path).unlink()


def _prepare(parent_lock: str) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed outright."""
    from filelock import FileLock

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    atexit.register(os._exit, 0)  # unloading torch in good order would keep the parent waiting a second

    def watch() -> None:
        with FileLock(parent_lock).acquire(poll_interval=0.5):
            _remove(parent_lock)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    importlib.import_module("forecast_pipeline.models.learner")
    import torch

    torch.optim.SGD([torch.zeros(1)])  # the first one takes a second of imports

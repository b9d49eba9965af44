"""Taking turns, so that runs from the command line and from the UI can go on at once."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock, Timeout

from forecast_pipeline.progress import Progress
from forecast_pipeline.stages.run import Run
from forecast_pipeline.storage.project import Dataset

POLL_SECONDS = 0.1
TUNING, DEPLOYING = ".tuning.lock", ".deploying.lock"


def training_turn(dataset: Dataset, run: Run) -> AbstractContextManager[None]:
    """A training takes every core or the whole GPU, so a project runs one at a time, unless on a cluster.

    Sharing the cores only costs time, so a run whose time limit ends while it waits goes ahead.
    """
    if dataset.settings.scheduler:
        return nullcontext()
    waiting = Progress(f"{dataset.name}: waiting for another run's training to end")
    return _turn(dataset.project.output / ".training.lock", run, waiting)


def tuning_turn(dataset: Dataset, run: Run) -> AbstractContextManager[None]:
    """Two tunes of one dataset would mix their searches in the champion."""
    waiting = Progress(f"{dataset.name}: waiting for another run of this dataset to end")
    return _turn(dataset.output / TUNING, Run(run.report), waiting)


def deploying_turn(dataset: Dataset, run: Run) -> AbstractContextManager[None]:
    waiting = Progress(f"{dataset.name}: waiting for another run's deployment to end")
    return _turn(dataset.output / DEPLOYING, Run(run.report), waiting)


@contextmanager
def _turn(path: Path, run: Run, waiting: Progress) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        while not _acquired(lock) and run.seconds_left():
            time.sleep(POLL_SECONDS)
            run.report(waiting)
        yield
    finally:
        lock.release()


def _acquired(lock: FileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True

"""Runs whose process died. Dagster leaves them STARTED, and they keep their pool's slot for good."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from forecast_pipeline.defs import internals
from forecast_pipeline.defs.graph import PARTITION_TAG, POOL
from forecast_pipeline.stages.due import Failure
from forecast_pipeline.storage.project import Project

ACTIVE = [dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
SILENT_SECONDS = 120
MESSAGE = "The run's process died. Its finished trials are kept, and the next run continues from them."


@contextmanager
def running(project: Project, run_id: str) -> Iterator[None]:
    """Mark a run as alive. The lock goes however the process ends, and only a crash leaves the mark."""
    mark = _folder(project) / f"{run_id}.{os.getpid()}.running"
    mark.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(mark.with_suffix(".lock")):
            mark.touch()
            try:
                yield
            finally:
                mark.unlink(missing_ok=True)
    finally:
        mark.with_suffix(".lock").unlink(missing_ok=True)


def fail_dead_runs(project: Project, instance: dg.DagsterInstance) -> list[str]:
    """Returns their ids."""
    dead, marked = [], set()
    for mark in _folder(project).glob("*.running"):
        marked.add(run_id := mark.name.partition(".")[0])
        # A run of another instance is for that one to find.
        if _is_abandoned(mark) and (run := instance.get_run_by_id(run_id)):
            if not run.is_finished:
                dead.append(_fail(project, instance, run))
            mark.unlink(missing_ok=True)
            mark.with_suffix(".lock").unlink(missing_ok=True)
    for run in (record.dagster_run for record in instance.get_run_records(dg.RunsFilter(statuses=ACTIVE))):
        # It died just before its mark was made, or after that was removed.
        if run.run_id not in marked and internals.idles_in_pool(instance, run, POOL, SILENT_SECONDS):
            dead.append(_fail(project, instance, run))
    return dead


def _folder(project: Project) -> Path:
    return project.output / ".runs"


def _is_abandoned(mark: Path) -> bool:
    try:
        with FileLock(mark.with_suffix(".lock"), blocking=False):
            return mark.exists()
    except Timeout:
        return False


def _fail(project: Project, instance: dg.DagsterInstance, run: dg.DagsterRun) -> str:
    if name := run.tags.get(PARTITION_TAG):
        Failure(project.output / name).note()  # it may have deployed, and not forecast
    internals.fail(instance, run, MESSAGE)
    return run.run_id

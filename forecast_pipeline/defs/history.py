"""Keeping Dagster's history readable, and from growing with every refresh."""

import sqlite3
from contextlib import closing
from pathlib import Path

import dagster as dg

from forecast_pipeline.defs import internals
from forecast_pipeline.defs.graph import PARTITION_TAG, Graph
from forecast_pipeline.errors import Damaged
from forecast_pipeline.progress import warn
from forecast_pipeline.storage import files
from forecast_pipeline.storage.project import Dataset, Project

KEPT_RUNS = 50
REPEATED = ("refresh", "retrain", "tune", "prepare", "search", "deliver")
MOST_AT_ONCE = 20  # so that a long history of an earlier release delays no forecast
DATABASES = ("history/runs.db", "history/runs/index.db", "schedules/schedules.db")
FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]


def own_home(project: Project) -> Path:
    return project.output / ".dagster"


def is_own(project: Project, instance: dg.DagsterInstance) -> bool:
    return instance.is_persistent and Path(instance.root_directory) == own_home(project)


def forget_old_runs(
    graph: Graph, instance: dg.DagsterInstance, like: dg.DagsterRun, dataset: Dataset
) -> None:
    """Of one job and partition. The newest success stays, since the UI shows the assets as it left them."""
    keep = dataset.settings.keep_runs or (is_own(graph.project, instance) and KEPT_RUNS)
    if not keep or like.job_name not in map(graph.name, REPEATED):
        return
    partition = {PARTITION_TAG: like.tags.get(PARTITION_TAG, dataset.name)}
    own = dg.RunsFilter(job_name=like.job_name, statuses=FINISHED, tags=partition)
    if instance.get_runs_count(own) <= keep:
        return
    runs = [record.dagster_run for record in instance.get_run_records(own, limit=keep + MOST_AT_ONCE)]
    shown = next((run for run in runs if run.is_success), None)
    for run in runs[keep:]:
        if run is not shown:
            internals.delete_run(instance, run.run_id)


def require_readable(project: Project, home: Path) -> None:
    """The project's own history is only an archive, so a damaged one makes way for a new one."""
    for path in (home / name for name in DATABASES):
        if path.exists() and _is_damaged(path):
            if home != own_home(project):
                raise Damaged(path, "Restore it, or move `history` and `schedules` out of DAGSTER_HOME.")
            for folder in filter(Path.exists, (home / "history", home / "schedules")):
                aside = files.set_aside(folder, project.output)
            warn(f"{path} is damaged. Dagster's history starts anew, and the old one is in {aside.parent}.")


def _is_damaged(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path, timeout=30)) as connection:
            connection.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return False

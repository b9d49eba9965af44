"""What the command line runs: the same assets as the UI, in this process and in the same history."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from forecast_pipeline.defs.graph import Graph
from forecast_pipeline.defs.instance import open_instance
from forecast_pipeline.defs.phases import Phases
from forecast_pipeline.defs.recovery import fail_dead_runs
from forecast_pipeline.defs.resources import Request
from forecast_pipeline.errors import UserError
from forecast_pipeline.progress import Progress
from forecast_pipeline.stages.run import Run
from forecast_pipeline.storage import disk
from forecast_pipeline.storage.artifacts import Artifact
from forecast_pipeline.storage.project import Project
from forecast_pipeline.storage.versions import Deployment


def run_tune(
    project: Project,
    names: Sequence[str],
    overrides: Mapping[str, Any],
    report: Callable[[Progress], None],
    *,
    promote: bool = False,
    started: float | None = None,
) -> dict[str, Exception | None]:
    """Tune each dataset, and return its first error, if any. Ctrl-C raises `KeyboardInterrupt`.

    A `time_limit` in `overrides` is for them all, from `started`. One in a TOML is for its dataset.
    """
    started = started or time.time()
    errors: dict[str, Exception | None] = {}
    with _phases(project, names) as phases:
        for index, name in enumerate(names):
            try:
                limit = project.dataset(name, overrides).settings.time_limit
                run = Run(report, limit and started + limit)
                if "time_limit" in overrides:
                    run = run.share(len(names) - index)
                errors[name] = phases.tune(name, Request(overrides, promote, run))
            except UserError as error:
                errors[name] = error
            if "time_limit" not in overrides:
                started = time.time()
    return errors


def run_refresh(project: Project, name: str, overrides: Mapping[str, Any]) -> None:
    """A forecast from the newest rows, with no training."""
    _run("refresh", project, name, Request(overrides))


def run_retrain(project: Project, name: str, overrides: Mapping[str, Any], *, promote: bool = False) -> None:
    """The stored champion's settings on all current rows, through the gate, and then a forecast."""
    _run("retrain", project, name, Request(overrides, promote))


def run_backtest(project: Project, name: str, overrides: Mapping[str, Any], run: Run) -> Artifact:
    """The champion, replayed through history, and then the report that shows it."""
    _run("run_backtest", project, name, request := Request(overrides, run=run))
    return request.made["backtest"]


def run_rollback(project: Project, name: str, version: int | None) -> Deployment:
    with _phases(project, [name]) as phases:
        return phases.roll_back(name, version, Request())


def run_release(project: Project, name: str) -> Deployment:
    with _phases(project, [name]) as phases:
        return phases.release(name)


def _run(phase: str, project: Project, name: str, request: Request) -> None:
    project.dataset(name, request.overrides).versions.deployed()
    with _phases(project, [name]) as phases:
        if error := phases.materialize(phase, name, request):
            raise error


@contextmanager
def _phases(project: Project, names: Sequence[str]) -> Iterator[Phases]:
    graph = Graph(project)
    with disk.fullness_explained(project.output), open_instance(project) as instance:
        fail_dead_runs(project, instance)
        graph.add_partitions(instance, [name for name in project.dataset_names() if name in names])
        yield Phases(graph, instance)

"""The sensors: datasets come and go, rows arrive, errors drift, and processes die."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import dagster as dg

from forecast_pipeline.defs import internals
from forecast_pipeline.defs.checks import freshness_event
from forecast_pipeline.defs.graph import POOL, Graph
from forecast_pipeline.defs.recovery import fail_dead_runs
from forecast_pipeline.defs.rounds import Round
from forecast_pipeline.defs.unattended import for_each_deployed, run_request, under_way
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.schema import changed
from forecast_pipeline.stages import arrivals, due
from forecast_pipeline.stages.checks import data_is_fresh
from forecast_pipeline.storage.project import Dataset

Context = dg.SensorEvaluationContext
RETRY_AFTER = 3600.0  # seconds after a refresh has failed, if nothing has changed


def datasets(graph: Graph, context: Context) -> dg.SensorResult:
    """Keeps a partition for each dataset in `data/`. A removed one is retired, and keeps its results."""
    if not graph.project.data.is_dir():
        return dg.SensorResult(skip_reason=f"{graph.project.data} does not exist.")
    present, known = set(due.active_datasets(graph.project)), set(graph.partitions(context.instance))
    changes: list[dg.AddDynamicPartitionsRequest | dg.DeleteDynamicPartitionsRequest] = [
        graph.datasets.build_add_request(sorted(present - known)),
        graph.datasets.build_delete_request(sorted(known - present)),
    ]
    return dg.SensorResult(
        dynamic_partitions_requests=[change for change in changes if change.partition_keys]
    )


def new_rows(graph: Graph, context: Context) -> dg.SensorResult:
    """Refreshes the forecast once new rows or revised weather have stopped changing, and at `issue_time`."""
    turn = Round(graph, context, "new_rows")
    seen, busy = turn.notes, under_way(graph, context.instance, "refresh")

    def ask(dataset: Dataset) -> dg.RunRequest | None:
        name, failure = dataset.name, due.Failure(dataset.output)
        if name in busy:
            return None
        # With the settings, so that mending them tries a refresh that failed again.
        state = fingerprint(
            arrivals.signature(dataset), changed(dataset.settings), due.overdue_forecast(dataset)
        )
        failed_for = failure.age()
        if (seen.get(name) == state and (failed_for or 0) < RETRY_AFTER) or not arrivals.is_settled(dataset):
            return None
        is_due = failed_for is not None or due.needs_refresh(dataset)
        seen[name] = state
        if failed_for is not None:
            failure.note()
        return run_request(graph, name, "new rows" if failed_for is None else "retry") if is_due else None

    def broken(name: str, error: Exception) -> dg.RunRequest | None:
        """One run, which fails with the same message where people look."""
        if name in busy or seen.get(name) == (state := fingerprint(str(error))):
            return None
        seen[name] = state
        return run_request(graph, name, "cannot be read")

    requests = for_each_deployed(graph, context, ask, turn.names, broken)
    return dg.SensorResult(requests, cursor=turn.cursor())


def drift(graph: Graph, context: Context) -> dg.SensorResult:
    """Warm-starts a search when issued forecasts err by more than `drift_ratio` times the test error."""
    turn, busy = Round(graph, context, "drift"), under_way(graph, context.instance, "tune")

    def ask(dataset: Dataset) -> dg.RunRequest | None:
        forecast = None if dataset.name in busy else due.drifted_forecast(dataset)
        return run_request(graph, dataset.name, "drift", forecast, tunes=True) if forecast else None

    return dg.SensorResult(for_each_deployed(graph, context, ask, turn.names), cursor=turn.cursor())


def stale_data(graph: Graph, context: Context) -> dg.SensorResult:
    """Fails the `data_is_fresh` check when rows stop arriving."""
    turn = Round(graph, context, "stale_data")
    reported = turn.notes

    def ask(dataset: Dataset) -> dg.AssetCheckEvaluation | None:
        last = dataset.artifacts.find("forecast")
        if last is None or reported.get(dataset.name) == last.fingerprint:
            return None
        if (finding := data_is_fresh(dataset, last)).passed:
            return None
        reported[dataset.name] = last.fingerprint
        return freshness_event(graph, dataset.name, finding)

    events = for_each_deployed(graph, context, ask, turn.names)
    return dg.SensorResult(asset_events=list(events), cursor=turn.cursor())


def training_queue(graph: Graph, context: Context) -> dg.SensorResult:
    """Keeps the queue moving: fails runs whose process died, and limits the training pool if nobody has."""
    if not context.cursor:
        internals.limit_pool(context.instance, POOL)
    dead = fail_dead_runs(graph.project, context.instance)
    return dg.SensorResult(
        skip_reason=f"Failed {', '.join(dead)}." if dead else "No run has died.", cursor="limited"
    )


def build_sensors(graph: Graph, jobs: Mapping[str, Any]) -> list[dg.SensorDefinition]:
    sensor = partial(_sensor, graph)
    return [
        sensor(datasets, seconds=5),
        sensor(new_rows, seconds=5, job=jobs["refresh"]),
        sensor(drift, seconds=30, job=jobs["tune"]),
        sensor(stale_data, seconds=300),
        sensor(training_queue, seconds=10),
    ]


def _sensor(
    graph: Graph, evaluate: Callable[[Graph, Context], dg.SensorResult], seconds: int, job: Any = None
) -> dg.SensorDefinition:
    @dg.sensor(
        name=graph.name(f"{evaluate.__name__}_sensor"),
        job=job,
        description=evaluate.__doc__,
        minimum_interval_seconds=seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: Context) -> dg.SensorResult:
        return evaluate(graph, context)

    return sensor

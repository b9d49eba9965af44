"""The sensors: datasets come and go, rows arrive, errors drift, and processes die."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import dagster as dg

from forecast_pipeline.defs import internals
from forecast_pipeline.defs.checks import freshness_event
from forecast_pipeline.defs.graph import POOL, Graph
from forecast_pipeline.defs.recovery import fail_dead_runs
from forecast_pipeline.defs.unattended import WARM_START, for_each_deployed, is_under_way, run_request
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.stages import arrivals, due
from forecast_pipeline.stages.checks import data_is_fresh
from forecast_pipeline.storage.project import Dataset

Context = dg.SensorEvaluationContext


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
    seen: dict[str, str] = json.loads(context.cursor or "{}")

    def ask(dataset: Dataset) -> dg.RunRequest | None:
        # With the settings, so that mending them tries a refresh that failed again.
        state = fingerprint(arrivals.signature(dataset), dataset.settings, due.overdue_forecast(dataset))
        if seen.get(dataset.name) == state or not arrivals.is_settled(dataset):
            return None
        if is_under_way(graph, context.instance, "refresh", dataset):
            return None
        seen[dataset.name] = state
        return run_request(graph, dataset, "new rows") if due.needs_refresh(dataset) else None

    requests = for_each_deployed(graph, context, ask)
    return dg.SensorResult(requests, cursor=json.dumps(seen))


def drift(graph: Graph, context: Context) -> dg.SensorResult:
    """Warm-starts a search when issued forecasts err by more than `drift_ratio` times the test error."""

    def ask(dataset: Dataset) -> dg.RunRequest | None:
        forecast = due.drifted_forecast(dataset)
        if forecast is None or is_under_way(graph, context.instance, "tune", dataset):
            return None
        return run_request(graph, dataset, "drift", WARM_START, key=forecast)

    return dg.SensorResult(for_each_deployed(graph, context, ask))


def stale_data(graph: Graph, context: Context) -> dg.SensorResult:
    """Fails the `data_is_fresh` check when rows stop arriving."""
    reported: dict[str, str] = json.loads(context.cursor or "{}")

    def ask(dataset: Dataset) -> dg.AssetCheckEvaluation | None:
        last = dataset.artifacts.find("forecast")
        if last is None or reported.get(dataset.name) == last.fingerprint:
            return None
        if (finding := data_is_fresh(dataset, last)).passed:
            return None
        reported[dataset.name] = last.fingerprint
        return freshness_event(graph, dataset.name, finding)

    events = for_each_deployed(graph, context, ask)
    return dg.SensorResult(asset_events=list(events), cursor=json.dumps(reported))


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

"""What sensors and schedules share: the datasets in operation, and the runs they ask for."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import dagster as dg

from forecast_pipeline.defs.graph import PARTITION_TAG, TRIGGER_TAG, Graph
from forecast_pipeline.defs.resources import SETTINGS
from forecast_pipeline.errors import UserError
from forecast_pipeline.stages.due import deployed_task, is_deployed
from forecast_pipeline.storage.project import Dataset

T = TypeVar("T")
Tick = dg.SensorEvaluationContext | dg.ScheduleEvaluationContext
WAITING = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTING]
# Again if its process dies, but not if an asset fails: that would only fail again.
RETRIES = {
    "dagster/max_retries": "2",
    "dagster/retry_on_asset_or_op_failure": "false",
    "dagster/retry_strategy": "ALL_STEPS",
}
WARM_START = {"warm_start": True}


def for_each_deployed(graph: Graph, context: Tick, ask: Callable[[Dataset], T | None]) -> list[T]:
    """The answers for the datasets that have a model. One that is broken stops no other."""
    answers = []
    for name in graph.partitions(context.instance):
        try:
            dataset = graph.project.dataset(name)
            if is_deployed(dataset) and (answer := ask(graph.project.dataset(name, deployed_task(dataset)))):
                answers.append(answer)
        except (UserError, OSError) as error:
            context.log.warning(f"{name} is skipped: {error}")
    return answers


def run_request(
    graph: Graph,
    dataset: Dataset,
    trigger: str,
    overrides: Mapping[str, Any] | None = None,
    key: str | None = None,
) -> dg.RunRequest:
    task = deployed_task(graph.project.dataset(dataset.name))
    config = {name: list(v) if isinstance(v, tuple) else v for name, v in task.items()} | dict(
        overrides or {}
    )
    return dg.RunRequest(
        run_key=key and f"{dataset.name} {key}",
        partition_key=dataset.name,
        run_config={"resources": {graph.name(SETTINGS): {"config": config}}} if config else None,
        tags={TRIGGER_TAG: trigger} | RETRIES,
    )


def is_under_way(graph: Graph, instance: dg.DagsterInstance, job: str, dataset: Dataset) -> bool:
    statuses = [*WAITING, dg.DagsterRunStatus.STARTED]
    runs = dg.RunsFilter(job_name=graph.name(job), statuses=statuses, tags={PARTITION_TAG: dataset.name})
    return bool(instance.get_run_records(runs, limit=1))

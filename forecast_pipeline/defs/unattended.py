"""What sensors and schedules share: the datasets in operation, and the runs they ask for."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import dagster as dg

from forecast_pipeline.defs.graph import PARTITION_TAG, TRIGGER_TAG, Graph
from forecast_pipeline.defs.resources import SETTINGS, Request, as_config
from forecast_pipeline.errors import UserError
from forecast_pipeline.stages.due import deployed_task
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


def for_each_deployed(
    graph: Graph,
    context: Tick,
    ask: Callable[[Dataset], T | None],
    names: Iterable[str],
    broken: Callable[[str, Exception], T | None] | None = None,
) -> list[T]:
    """The answers for the datasets that have a model. One that is broken stops no other."""
    project, answers = graph.project.listed(), []
    for name in names:
        try:
            if project.versions(name).state().version is not None:
                dataset = project.dataset(name)
                answers.append(
                    ask(project.dataset(name, task) if (task := deployed_task(dataset)) else dataset)
                )
        except (UserError, OSError) as error:
            if broken:
                answers.append(broken(name, error))
            else:
                context.log.warning(f"{name} is skipped: {error}")
    return [answer for answer in answers if answer]


def run_request(
    graph: Graph, name: str, trigger: str, key: str | None = None, tunes: bool = False
) -> dg.RunRequest:
    """A tune keeps the deployed model's task. The other jobs do so by themselves."""
    config = tunes and as_config(Request(deployed_task(graph.project.dataset(name)) | {"warm_start": True}))
    return dg.RunRequest(
        run_key=key and f"{name} {key}",
        partition_key=name,
        run_config={"resources": {graph.name(SETTINGS): {"config": config}}} if config else None,
        tags={TRIGGER_TAG: trigger} | RETRIES,
    )


def under_way(graph: Graph, instance: dg.DagsterInstance, job: str) -> set[str | None]:
    """The datasets that have a run of this job."""
    runs = dg.RunsFilter(job_name=graph.name(job), statuses=[*WAITING, dg.DagsterRunStatus.STARTED])
    return {record.dagster_run.tags.get(PARTITION_TAG) for record in instance.get_run_records(runs)}

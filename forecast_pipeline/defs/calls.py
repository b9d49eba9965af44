"""What every asset and op does around its work: finding its dataset, logging progress, reporting mistakes."""

import dataclasses
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import dagster as dg

from forecast_pipeline.defs import history
from forecast_pipeline.defs.graph import TRIGGER_TAG, Graph
from forecast_pipeline.defs.markdown import escaped
from forecast_pipeline.defs.resources import Context, Request, overrides_of, request_of
from forecast_pipeline.errors import UserError
from forecast_pipeline.progress import Progress, listening
from forecast_pipeline.stages import order
from forecast_pipeline.stages.due import deployed_task, is_deployed
from forecast_pipeline.stages.run import Run
from forecast_pipeline.storage import disk
from forecast_pipeline.storage.project import Dataset

LOG_EVERY = 5.0  # seconds; each line is a write to the instance's database


@dataclass(frozen=True)
class Call:
    dataset: Dataset
    optimizer: str  # empty for an asset that is partitioned by dataset alone
    run: Run
    request: Request


@contextmanager
def call_of(graph: Graph, context: Context) -> Iterator[Call]:
    request, (name, optimizer) = request_of(graph, context), keys_of(context)
    log = ProgressLog(context, request)
    log.stop_if_terminated()
    unattended = TRIGGER_TAG in context.run.tags
    run = dataclasses.replace(request.run, report=log, promote=request.promote, guarded=unattended)
    try:
        with listening(log), disk.fullness_explained(graph.project.output):
            dataset = graph.project.dataset(name, overrides := overrides_of(graph, context))
            if _serves_the_deployed_model(graph, context.run) and is_deployed(dataset):
                dataset = graph.project.dataset(name, deployed_task(dataset) | overrides)
            history.forget_old_runs(graph, context.instance, context.run, dataset)
            yield Call(dataset, optimizer, run, request)
    except Exception as error:
        request.errors.append(error)
        if not isinstance(error, UserError):
            raise
        message = error.in_dagster or str(error)
        metadata = {"message": dg.MetadataValue.md(escaped(message))}
        raise dg.Failure(message, metadata, allow_retries=False) from None


def keys_of(context: Context) -> tuple[str, str]:
    """The dataset and the optimizer."""
    if isinstance(key := context.partition_key, dg.MultiPartitionKey):
        return key.keys_by_dimension["dataset"], key.keys_by_dimension["optimizer"]
    return key, ""


def _serves_the_deployed_model(graph: Graph, run: dg.DagsterRun) -> bool:
    chosen = run.asset_selection or ()
    return run.job_name in map(graph.name, order.SERVING) or (
        graph.key("forecast") in chosen and graph.key("champion") not in chosen
    )


@dataclass
class ProgressLog:
    """Passes every report on, and logs the first of each kind and then one every few seconds."""

    context: Context
    request: Request
    label: str = ""
    logged_at: float = 0.0

    def __call__(self, progress: Progress) -> None:
        self.request.run.report(progress)
        repeated = progress.label == self.label
        if repeated and time.monotonic() - self.logged_at < LOG_EVERY:
            return
        self.label, self.logged_at = progress.label, time.monotonic()
        self.stop_if_terminated()
        if progress.total or not repeated:
            (self.context.log.warning if progress.notice else self.context.log.info)(str(progress))

    def stop_if_terminated(self) -> None:
        """Dagster cannot signal a run that it did not launch. "Terminate" only changes its status."""
        run = self.context.instance.get_run_by_id(self.context.run.run_id)
        if run and run.status in (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED):
            raise dg.DagsterExecutionInterruptedError()

"""What every asset and op does around its work: finding its dataset, logging progress, reporting mistakes."""

import dataclasses
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import dagster as dg

from forecast_pipeline.defs.graph import TRIGGER_TAG, Graph
from forecast_pipeline.defs.markdown import escaped
from forecast_pipeline.defs.resources import Context, Request, overrides_of, request_of
from forecast_pipeline.errors import UserError
from forecast_pipeline.stages.run import Progress, Run
from forecast_pipeline.storage.project import Dataset

LOG_EVERY = 5.0  # seconds; each line is a write to the instance's database


@dataclass(frozen=True)
class Call:
    dataset: Dataset
    optimizer: str  # empty for an asset that is partitioned by dataset alone
    run: Run
    request: Request
    unattended: bool


@contextmanager
def call_of(graph: Graph, context: Context) -> Iterator[Call]:
    key, request = context.partition_key, request_of(graph, context)
    keys = (
        key.keys_by_dimension if isinstance(key, dg.MultiPartitionKey) else {"dataset": key, "optimizer": ""}
    )
    try:
        yield Call(
            graph.project.dataset(keys["dataset"], overrides_of(graph, context)),
            keys["optimizer"],
            dataclasses.replace(request.run, report=ProgressLog(context, request), promote=request.promote),
            request,
            TRIGGER_TAG in context.run.tags,
        )
    except Exception as error:
        request.errors.append(error)
        if not isinstance(error, UserError):
            raise
        metadata = {"message": dg.MetadataValue.md(escaped(error))}
        raise dg.Failure(str(error), metadata, allow_retries=False) from None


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
        # Dagster cannot signal a run that it did not launch. "Terminate" only changes its status.
        run = self.context.instance.get_run_by_id(self.context.run.run_id)
        if run and run.status in (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED):
            raise dg.DagsterExecutionInterruptedError()
        if progress.total or not repeated:
            self.context.log.info(str(progress))

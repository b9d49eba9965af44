"""Materializing the assets in this process, a run at a time.

One run cannot span both partitionings, so a tune is a run that prepares, one per optimizer, and one that
delivers. They share this process's imports and workers, where a backfill starts a process for each.
"""

import dataclasses
import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import dagster as dg

from forecast_pipeline.defs import internals
from forecast_pipeline.defs.assets import build_assets
from forecast_pipeline.defs.graph import Graph
from forecast_pipeline.defs.interrupts import interrupts_kept
from forecast_pipeline.defs.recovery import running
from forecast_pipeline.defs.resources import DEVICE, SETTINGS, Device, Request
from forecast_pipeline.stages import order
from forecast_pipeline.stages.run import Run

PHASES = ("prepare", "search", "deliver", "refresh", "retrain", "reissue", "run_backtest")
OVERRIDES_TAG = "forecast_pipeline/overrides"
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass(frozen=True)
class Phases:
    graph: Graph
    instance: dg.DagsterInstance
    tags: Mapping[str, str] = field(default_factory=dict)

    def tune(self, name: str, request: Request) -> Exception | None:
        """Returns the first error."""

        def execute(phase: str, optimizer: str, run: Run) -> Exception | None:
            key = dg.MultiPartitionKey({"dataset": name, "optimizer": optimizer}) if optimizer else name
            return self.materialize(phase, key, dataclasses.replace(request, run=run))

        request = dataclasses.replace(request, made={})
        return order.tune(self.graph.project.dataset(name, request.overrides), request.run, execute)

    def materialize(self, phase: str, partition: str, request: Request) -> Exception | None:
        """Returns the error that an asset raised. A run that is stopped ends as cancelled, and raises."""
        request, run_id = dataclasses.replace(request, errors=[]), str(uuid.uuid4())
        overrides = (
            {OVERRIDES_TAG: json.dumps(dict(request.overrides), default=str)} if request.overrides else {}
        )
        job = internals.job_named(self._definitions, self.graph.name(phase))
        try:
            with (
                running(self.graph.project, run_id),
                interrupts_kept(),
                internals.synced_at_the_end(self.instance),
            ):
                result = job.execute_in_process(
                    QUIET,
                    self.instance,
                    partition,
                    raise_on_error=False,
                    run_id=run_id,
                    tags={**self.tags, **overrides, "dagster/max_retries": "0"},
                    resources={self.graph.name(SETTINGS): request},
                )
        except (KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
            self._cancel(run_id)
            raise
        if result.dagster_run.status == dg.DagsterRunStatus.CANCELED:
            raise KeyboardInterrupt
        if result.success:
            return None
        return request.errors[0] if request.errors else _framework_error(result)

    def _cancel(self, run_id: str) -> None:
        run = self.instance.get_run_by_id(run_id)
        if run and run.status not in (dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.CANCELED):
            internals.cancel(self.instance, run, "Stopped on request. Finished trials are kept.")

    @cached_property
    def _definitions(self) -> dg.Definitions:
        # In no pool: the `tune` job that starts these runs holds the slot, which they would wait for.
        graph = self.graph
        return dg.Definitions(
            assets=build_assets(graph, pool=None),
            jobs=[
                dg.define_asset_job(graph.name(phase), graph.select(*order.phase(phase))) for phase in PHASES
            ],
            resources={graph.name(SETTINGS): Request(), graph.name(DEVICE): Device()},
        )


def _framework_error(result: dg.ExecuteInProcessResult) -> Exception:
    details = [e.step_failure_data.error or e.message for e in result.all_events if e.is_step_failure]
    return RuntimeError(f"Dagster run {result.run_id} failed. {details[0] if details else ''}")

"""Materializing the assets in this process, a run at a time.

One run cannot span both partitionings, so a tune is a run that prepares, one per optimizer, and one that
delivers. They share this process's imports and workers, where a backfill starts a process for each.
"""

import dataclasses
import json
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import dagster as dg

from forecast_pipeline.defs import internals, metadata
from forecast_pipeline.defs.assets import build_assets
from forecast_pipeline.defs.graph import TRIGGER_TAG, Graph
from forecast_pipeline.defs.interrupts import interrupts_kept
from forecast_pipeline.defs.recovery import running
from forecast_pipeline.defs.resources import DEVICE, SETTINGS, Device, Request, as_config
from forecast_pipeline.errors import UserError
from forecast_pipeline.stages import order
from forecast_pipeline.stages.rollback import roll_back
from forecast_pipeline.stages.run import Run
from forecast_pipeline.storage.versions import Deployment

PHASES = {
    "refresh": "A forecast from the deployed model and the newest rows. It never waits for a training.",
    "retrain": "The stored champion's settings on all current rows, deployed if no worse. It runs no trial.",
    "run_backtest": "The champion, retrained through history and scored. It deploys nothing.",
    "prepare": "The first run of a `tune`: the rows, their windows, and every model that needs no search.",
    "search": "The run of a `tune` for one optimizer.",
    "deliver": "The last run of a `tune`: the champion, its deployment, the forecast and the report.",
    "reissue": "The run of a `roll_back` that forecasts with the pinned version.",
}
OVERRIDES_TAG, PARENT_TAG = "forecast_pipeline/overrides", "forecast_pipeline/started_by"
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Terminated(KeyboardInterrupt):
    """Somebody pressed "Terminate" on one of the runs."""


def phase_jobs(graph: Graph) -> dict[str, Any]:
    return {
        name: dg.define_asset_job(
            graph.name(name),
            graph.select(*order.phase(name)),
            description=text,
            executor_def=dg.in_process_executor,
        )
        for name, text in PHASES.items()
    }


@dataclass(frozen=True)
class Phases:
    graph: Graph
    instance: dg.DagsterInstance
    parent: dg.DagsterRun | None = None
    started: dict[str, str] = field(default_factory=dict)  # the ids of its runs, by what each did

    def tune(self, name: str, request: Request) -> Exception | None:
        """Returns the first error."""

        def execute(phase: str, optimizer: str, run: Run) -> Exception | None:
            key = dg.MultiPartitionKey({"dataset": name, "optimizer": optimizer}) if optimizer else name
            return self.materialize(phase, key, dataclasses.replace(request, run=run))

        request = dataclasses.replace(request, made={})
        return order.tune(self.graph.project.dataset(name, request.overrides), request.run, execute)

    def roll_back(self, name: str, version: int | None, request: Request) -> Deployment:
        def reissue() -> Exception | None:
            return self.materialize("reissue", name, request)

        try:
            return roll_back(self.graph.project, name, version, request.overrides, request.run, reissue)
        except BaseException:
            if self.started:
                with suppress(UserError):
                    self._show_deployment(name)
            raise

    def release(self, name: str) -> Deployment:
        state = self.graph.project.dataset(name).versions.release()
        self._show_deployment(name)
        return state

    def materialize(self, phase: str, partition: str, request: Request) -> Exception | None:
        """Returns the error that an asset raised. A run that is stopped ends as cancelled, and raises."""
        request, run_id = dataclasses.replace(request, errors=[]), str(uuid.uuid4())
        job = internals.job_named(self._definitions, self.graph.name(phase))
        self.started[" ".join([phase, *partition.split("|")[1:]])] = run_id
        try:
            with (
                running(self.graph.project, run_id),
                interrupts_kept(),
                internals.synced_at_the_end(self.instance),
                internals.launched_from(self.instance, self.parent, job.name),
            ):
                result = job.execute_in_process(
                    QUIET | {"resources": {self.graph.name(SETTINGS): {"config": as_config(request)}}},
                    self.instance,
                    partition,
                    raise_on_error=False,
                    run_id=run_id,
                    tags=self._tags(request),
                    resources={self.graph.name(SETTINGS): request},
                )
        except (KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
            terminated = internals.was_terminated(self.instance, run_id)
            self._cancel(run_id)
            if terminated:
                raise Terminated from None
            raise
        if internals.was_terminated(self.instance, run_id):
            raise Terminated
        if result.success:
            return None
        return request.errors[0] if request.errors else _framework_error(result)

    def _tags(self, request: Request) -> dict[str, str]:
        tags = {"dagster/max_retries": "0"}
        if request.overrides:
            tags[OVERRIDES_TAG] = json.dumps(dict(request.overrides), default=str)
        if self.parent:
            tags[PARENT_TAG] = self.parent.run_id
            tags |= {name: value for name, value in self.parent.tags.items() if name == TRIGGER_TAG}
        return tags

    def _show_deployment(self, name: str) -> None:
        """Materializing `deployed_model` would retrain as soon as no version is pinned."""
        from forecast_pipeline.stages.deployment import describe_deployment

        artifact = describe_deployment(dataset := self.graph.project.dataset(name))
        shown = dg.AssetMaterialization(
            self.graph.key("deployed_model"),
            partition=name,
            metadata=metadata.describe(self.graph, "deployed_model", dataset, artifact),
            tags={"dagster/data_version": artifact.fingerprint},
        )
        self.instance.report_runless_asset_event(shown)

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
            jobs=list(phase_jobs(graph).values()),
            resources={graph.name(SETTINGS): Request(), graph.name(DEVICE): Device()},
        )


def _framework_error(result: dg.ExecuteInProcessResult) -> Exception:
    details = [e.step_failure_data.error or e.message for e in result.all_events if e.is_step_failure]
    return RuntimeError(f"Dagster run {result.run_id} failed. {details[0] if details else ''}")

"""The jobs: tune, retrain and refresh, and rolling a model back."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import dagster as dg

from forecast_pipeline.defs.calls import Call, call_of
from forecast_pipeline.defs.graph import POOL, TRIGGER_TAG, Graph
from forecast_pipeline.defs.phases import Phases
from forecast_pipeline.defs.resources import DEVICE, SETTINGS, Request, overrides_of
from forecast_pipeline.stages import order
from forecast_pipeline.stages.run import Run

PARENT_TAG = "forecast_pipeline/started_by"
ASSET_JOBS = {
    "refresh": "A forecast from the deployed model and the newest rows. It never waits for a training.",
    "retrain": "The stored champion's settings on all current rows, deployed if no worse. It runs no trial.",
    "run_backtest": "The champion, retrained through history and scored. It deploys nothing.",
}


def tune(context: dg.OpExecutionContext, call: Call, phases: Phases) -> None:
    """Everything from the file to the report and the forecast, with the optimizers in `optimizers`."""
    limit = call.dataset.settings.time_limit
    run = dataclasses.replace(call.run, deadline=limit and Run().deadline_for(call.dataset.settings))
    if error := phases.tune(
        call.dataset.name, Request(overrides_of(phases.graph, context), call.request.promote, run)
    ):
        raise error


def roll_back(context: dg.OpExecutionContext, call: Call, phases: Phases) -> None:
    """Deploy an earlier version and forecast with it. It stays pinned until `release`."""
    state = call.dataset.versions.roll_back(context.op_config.get("version"))
    context.log.info(f"Version {state.version} is deployed and pinned.")
    if error := phases.materialize(
        "reissue", call.dataset.name, Request(overrides_of(phases.graph, context))
    ):
        raise error


def release(context: dg.OpExecutionContext, call: Call, phases: Phases) -> None:
    """Lift the pin of a rollback, so that the next retraining or tune may replace the model."""
    state = call.dataset.versions.release()
    shown = {"model_version": state.version, "pinned": state.pinned}
    context.log_event(
        dg.AssetObservation(phases.graph.key("deployed_model"), partition=call.dataset.name, metadata=shown)
    )


def build_jobs(graph: Graph) -> dict[str, Any]:
    """By their names without the prefix."""
    version = dg.Field(int, is_required=False, description="By default the one deployed before this.")
    return {
        "tune": _op_job(graph, tune, pool=POOL),
        "roll_back": _op_job(graph, roll_back, config={"version": version}),
        "release": _op_job(graph, release),
    } | {
        name: dg.define_asset_job(
            graph.name(name),
            graph.select(*order.phase(name)),
            description=text,
            executor_def=dg.in_process_executor,
        )
        for name, text in ASSET_JOBS.items()
    }


def _op_job(
    graph: Graph,
    work: Callable[[dg.OpExecutionContext, Call, Phases], None],
    pool: str | None = None,
    config: Mapping[str, dg.Field] | None = None,
) -> dg.JobDefinition:
    name = graph.name(work.__name__)

    @dg.op(
        name=f"{name}_dataset",
        description=work.__doc__,
        pool=pool,
        config_schema=config,
        required_resource_keys={graph.name(SETTINGS), graph.name(DEVICE)},
    )
    def op(context: dg.OpExecutionContext) -> None:
        tags = {PARENT_TAG: context.run.run_id} | {
            k: v for k, v in context.run.tags.items() if k == TRIGGER_TAG
        }
        with call_of(graph, context) as call:
            work(context, call, Phases(graph, context.instance, tags))

    @dg.job(
        name=name,
        description=work.__doc__,
        partitions_def=graph.datasets,
        executor_def=dg.in_process_executor,
    )
    def job() -> None:
        op()

    return job

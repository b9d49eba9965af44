"""The jobs: tune, retrain and refresh, and rolling a model back."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import dagster as dg

from forecast_pipeline.defs import internals, reports
from forecast_pipeline.defs.calls import Call, call_of
from forecast_pipeline.defs.graph import POOL, Graph
from forecast_pipeline.defs.phases import Phases, Terminated, phase_jobs
from forecast_pipeline.defs.resources import DEVICE, SETTINGS, Request, overrides_of
from forecast_pipeline.stages.run import Run


def tune(context: dg.OpExecutionContext, call: Call, phases: Phases) -> None:
    """Everything from the file to the report and the forecast, with the optimizers in `optimizers`."""
    dataset, limit = call.dataset, call.dataset.settings.time_limit
    run = dataclasses.replace(call.run, deadline=limit and Run().deadline_for(dataset.settings))
    if error := phases.tune(
        dataset.name, Request(overrides_of(phases.graph, context), call.request.promote, run)
    ):
        raise error
    deployed = dataset.artifacts.current("deployed_model").summary
    verdict = dataset.artifacts.current("comparison_report").summary["verdict"]
    context.log.info(f"{verdict} Version {deployed['version']} is in service. {deployed['reason']}")
    context.add_output_metadata(
        reports.links(context.instance, dataset, open_report="report.html", open_forecast="forecast.csv")
        | {"report": dataset.output / "report.html"}
        | {f"run: {what}": dg.MetadataValue.dagster_run(run_id) for what, run_id in phases.started.items()}
    )


def roll_back(context: dg.OpExecutionContext, call: Call, phases: Phases) -> None:
    """Deploy an earlier version and forecast with it. It stays pinned until `release`."""
    request = Request(overrides_of(phases.graph, context), run=call.run)
    state = phases.roll_back(call.dataset.name, context.op_config.get("version"), request)
    context.log.info(f"Version {state.version} is deployed, and pinned until `release` is launched.")


def release(context: dg.OpExecutionContext, call: Call, phases: Phases) -> None:
    """Lift the pin of a rollback, so that the next retraining or tune may replace the model."""
    state = phases.release(call.dataset.name)
    context.log.info(f"Version {state.version} is deployed, and a better model may replace it.")


def build_jobs(graph: Graph) -> dict[str, Any]:
    """By their names without the prefix."""
    version = dg.Field(int, is_required=False, description="By default the one deployed before this.")
    return phase_jobs(graph) | {
        "tune": _op_job(graph, tune, pool=POOL),
        "roll_back": _op_job(graph, roll_back, config={"version": version}),
        "release": _op_job(graph, release),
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
        try:
            with call_of(graph, context) as call:
                work(context, call, Phases(graph, context.instance, context.run))
        except Terminated:
            internals.start_cancelling(
                context.instance, context.run.run_id, "One of its runs was terminated."
            )
            raise dg.DagsterExecutionInterruptedError() from None

    @dg.job(
        name=name,
        description=work.__doc__,
        partitions_def=graph.datasets,
        executor_def=dg.in_process_executor,
    )
    def job() -> None:
        op()

    return job

"""The asset graph. Each asset runs one stage and reports what it made."""

import warnings

import dagster as dg

from forecast_pipeline.defs import metadata, reports
from forecast_pipeline.defs.calls import Call, call_of, keys_of
from forecast_pipeline.defs.checks import check_results, check_specs, failed_search
from forecast_pipeline.defs.graph import POOL, Graph
from forecast_pipeline.defs.resources import DEVICE, SETTINGS
from forecast_pipeline.defs.schedules import require_valid_crons
from forecast_pipeline.stages import arrivals, cleanup, order
from forecast_pipeline.stages.due import Failure
from forecast_pipeline.storage.artifacts import Artifact, code_version

BACKFILL_TAG = "dagster/backfill"
LINKS = {"comparison_report": {"open_report": "report.html"}, "forecast": {"open_forecast": "forecast.csv"}}
LOOKS = {  # the group, then the kinds
    "raw_series": ("data", "pandas", "parquet"),
    "clean_series": ("data", "pandas", "parquet"),
    "scaled_splits": ("data", "numpy", "parquet"),
    "windows": ("data", "numpy"),
    "baselines": ("evidence", "pytorch"),
    "forecaster": ("evidence", "python"),
    "search_result": ("search", "pytorch", "duckdb"),
    "final_model": ("search", "pytorch"),
    "test_metrics": ("search", "numpy"),
    "champion": ("evidence", "numpy", "parquet"),
    "backtest": ("evidence", "pytorch", "parquet"),
    "comparison_report": ("evidence", "matplotlib", "csv"),
    "deployed_model": ("serving", "pytorch"),
    "forecast": ("serving", "pytorch", "csv"),
}


def _make(graph: Graph, context: dg.AssetExecutionContext, stage: str, call: Call) -> Artifact:
    if stage == "raw_series":
        if context.run.job_name in map(graph.name, order.SERVING):
            cleanup.tidy(call.dataset)
        require_valid_crons(call.dataset.settings)
        if call.run.guarded:
            arrivals.wait_until_settled(call.dataset, call.run)
    return order.materialize(call.dataset, stage, call.optimizer, call.run, call.request.made)


def _links(context: dg.AssetExecutionContext, stage: str, call: Call) -> dict[str, dg.MetadataValue]:
    return reports.links(context.instance, call.dataset, **LINKS.get(stage, {}))


def build_assets(graph: Graph, pool: str | None = POOL) -> list[dg.AssetsDefinition]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.PreviewWarning)  # checks per partition
        return [_asset(graph, stage, pool) for stage in order.stages().values()]


def _asset(graph: Graph, stage: order.Stage, pool: str | None) -> dg.AssetsDefinition:
    partitions = graph.searches if stage.phase == "search" else graph.datasets
    group, *kinds = LOOKS[stage.function]

    @dg.asset(
        key=graph.key(stage.name),
        deps=[dg.AssetDep(graph.key(source)) for source in stage.sources] or graph.upstream,
        description=stage.description,
        group_name=graph.name(group),
        kinds=set(kinds),
        code_version=code_version(stage.function),
        partitions_def=partitions,
        check_specs=check_specs(graph, stage, partitions),
        pool=pool if stage.trains else None,
        # The report shows the forecast, so it runs last. As a dependency, a failed deployment would cost it.
        op_tags={"dagster/priority": "-1"} if stage.name == "comparison_report" else None,
        required_resource_keys={
            graph.name(key) for key in ([SETTINGS, DEVICE] if stage.trains else [SETTINGS])
        },
    )
    def materialize(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        failure = Failure(graph.project.output / keys_of(context)[0])
        try:
            with call_of(graph, context) as call:
                artifact = _make(graph, context, stage.name, call)
                shown = metadata.describe(graph, stage.function, call.dataset, artifact)
                result: dg.MaterializeResult = dg.MaterializeResult(
                    data_version=dg.DataVersion(artifact.fingerprint),
                    metadata=_links(context, stage.name, call) | shown,
                    check_results=check_results(stage.function, call.dataset, artifact),
                )
            if stage.name == "forecast":
                failure.clear()
            return result
        except Exception as error:
            if stage.name in order.SERVING["refresh"]:
                failure.note()
            if not (stage.phase == "search" and BACKFILL_TAG in context.run.tags):
                raise
            # A backfill drops all that is downstream of a failed step, the other optimizers' report included.
            context.log.exception(f"{stage.name} failed. The report goes on without it.")
            return dg.MaterializeResult(
                metadata={"status": "failed", "error": str(error)},
                check_results=failed_search(stage.name, error),
            )

    return materialize

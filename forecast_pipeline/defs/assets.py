"""The asset graph. Each asset calls one stage and reports what it made.

Stages that need torch are imported when they run, so that the definitions load without it.
"""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import dagster as dg

from forecast_pipeline.defs import metadata
from forecast_pipeline.defs.checks import check_results, check_specs, failed_search
from forecast_pipeline.defs.graph import POOL, Graph
from forecast_pipeline.defs.resources import DEVICE, SETTINGS
from forecast_pipeline.defs.schedules import require_valid_crons
from forecast_pipeline.defs.steps import Step, step_of
from forecast_pipeline.stages import arrivals, data
from forecast_pipeline.stages.turns import require_own_reading, training_turn
from forecast_pipeline.storage.artifacts import CODE_VERSIONS, Artifact

BACKFILL_TAG = "dagster/backfill"


def raw_series(step: Step) -> Artifact:
    """The needed columns of the dataset's file, typed, with the hash of its content."""
    require_valid_crons(step.dataset.settings)
    if step.unattended:
        arrivals.wait_until_settled(step.dataset, step.run)
    return data.raw_series(step.dataset)


def clean_series(step: Step) -> Artifact:
    """The series on a regular time grid, with every repair counted."""
    cleaned = data.clean_series(step.dataset)
    if step.unattended:
        arrivals.refuse_lost_rows(step.dataset, cleaned)
    return cleaned


def scaled_splits(step: Step) -> Artifact:
    """A tune's snapshot of the rows, split in time order, with a scaler fitted on the training rows."""
    snapshot = data.scaled_splits(step.dataset)
    if raw := step.request.made.get("raw_series"):
        require_own_reading(raw, snapshot)
    return snapshot


def windows(step: Step) -> Artifact:
    """The arrays that models read, and the forecast origins of each split."""
    return data.windows(step.dataset)


def baselines(step: Step) -> Artifact:
    """What a network must beat: persistence, the last season and linear models."""
    from forecast_pipeline.stages.baselines import baselines

    with training_turn(step.dataset, step.run):
        return baselines(step.dataset, step.run)


def search_result(step: Step) -> Artifact:
    """One optimizer's search for settings, with its finalists confirmed under several seeds."""
    from forecast_pipeline.stages.search import search_result

    with training_turn(step.dataset, step.run):
        return search_result(step.dataset, step.optimizer, step.run)


def final_model(step: Step) -> Artifact:
    """The search's finalists, refitted on the training and validation rows."""
    from forecast_pipeline.stages.refit import final_model

    with training_turn(step.dataset, step.run):
        return final_model(step.dataset, step.optimizer)


def test_metrics(step: Step) -> Artifact:
    """The errors of the search's winner on the test rows. Nothing is chosen by them."""
    from forecast_pipeline.stages.refit import test_metrics

    return test_metrics(step.dataset, step.optimizer)


def champion(step: Step) -> Artifact:
    """The best blend of finalists and baselines, chosen on validation rows, with calibrated intervals."""
    from forecast_pipeline.stages.champion import champion

    return champion(step.dataset)


def comparison_report(step: Step) -> Artifact:
    """The HTML report, `metrics.csv` and `test_predictions.parquet`."""
    from forecast_pipeline.stages.report import comparison_report

    return comparison_report(step.dataset)


def deployed_model(step: Step) -> Artifact:
    """The version in service. The champion, refitted on all rows, replaces it only if it is no worse."""
    from forecast_pipeline.stages.deployment import deployed_model

    return deployed_model(step.dataset, step.run, promote=step.request.promote)


def forecast(step: Step) -> Artifact:
    """`forecast.csv` from the deployed model and the newest rows, and the scores of earlier forecasts."""
    from forecast_pipeline.stages.forecast import forecast

    return forecast(step.dataset)


@dataclass(frozen=True)
class Node:
    make: Callable[[Step], Artifact]
    sources: tuple[str, ...]
    group: str
    kinds: tuple[str, ...]
    trains: bool = False

    @property
    def stage(self) -> str:
        return self.make.__name__

    @property
    def per_optimizer(self) -> bool:
        return self.group == "search"


NODES = (
    Node(raw_series, (), "data", ("pandas", "parquet")),
    Node(clean_series, ("raw_series",), "data", ("pandas", "parquet")),
    Node(scaled_splits, ("clean_series",), "data", ("numpy", "parquet")),
    Node(windows, ("scaled_splits",), "data", ("numpy",)),
    Node(search_result, ("windows",), "search", ("pytorch", "duckdb"), trains=True),
    Node(final_model, ("search_result",), "search", ("pytorch",), trains=True),
    Node(test_metrics, ("final_model",), "search", ("numpy",)),
    Node(baselines, ("windows",), "evidence", ("pytorch",), trains=True),
    Node(champion, ("search_result", "final_model", "baselines"), "evidence", ("numpy", "parquet")),
    Node(comparison_report, ("champion", "test_metrics"), "evidence", ("matplotlib", "csv")),
    Node(deployed_model, ("champion", "clean_series"), "serving", ("pytorch",), trains=True),
    Node(forecast, ("deployed_model", "clean_series"), "serving", ("pytorch", "csv")),
)


def build_assets(graph: Graph, pool: str | None = POOL) -> list[dg.AssetsDefinition]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.PreviewWarning)  # checks per partition
        return [_asset(graph, node, pool) for node in NODES]


def _asset(graph: Graph, node: Node, pool: str | None) -> dg.AssetsDefinition:
    partitions = graph.searches if node.per_optimizer else graph.datasets

    @dg.asset(
        key=graph.key(node.stage),
        deps=[dg.AssetDep(graph.key(source)) for source in node.sources] or graph.upstream,
        description=node.make.__doc__,
        group_name=graph.name(node.group),
        kinds=set(node.kinds),
        code_version=CODE_VERSIONS[node.stage],
        partitions_def=partitions,
        check_specs=check_specs(graph, node.stage, partitions),
        pool=pool if node.trains else None,
        # The report shows the forecast, so it runs last. As a dependency, a failed deployment would cost it.
        op_tags={"dagster/priority": "-1"} if node.make is comparison_report else None,
        required_resource_keys={
            graph.name(key) for key in ([SETTINGS, DEVICE] if node.trains else [SETTINGS])
        },
    )
    def materialize(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        try:
            with step_of(graph, context) as step:
                started = time.perf_counter()
                artifact = step.request.made[node.stage] = node.make(step)
                step.request.seconds[node.stage] = time.perf_counter() - started
                return dg.MaterializeResult(
                    data_version=dg.DataVersion(artifact.fingerprint),
                    metadata=metadata.describe(graph, node.stage, step.dataset, artifact),
                    check_results=check_results(node.stage, step.dataset, artifact),
                )
        except Exception as error:
            if not (node.per_optimizer and BACKFILL_TAG in context.run.tags):
                raise
            # A backfill drops all that is downstream of a failed step, the other optimizers' report included.
            context.log.exception(f"{node.stage} failed. The report goes on without it.")
            return dg.MaterializeResult(
                metadata={"status": "failed", "error": str(error)},
                check_results=failed_search(node.stage, error),
            )

    return materialize

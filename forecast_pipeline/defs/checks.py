"""Asset checks. They run with their asset, once per partition."""

from collections.abc import Callable

import dagster as dg

from forecast_pipeline.defs.graph import Graph
from forecast_pipeline.defs.markdown import escaped
from forecast_pipeline.stages import checks
from forecast_pipeline.stages.checks import Finding
from forecast_pipeline.stages.order import Stage
from forecast_pipeline.storage.artifacts import Artifact
from forecast_pipeline.storage.project import Dataset

Check = Callable[[Dataset, Artifact], Finding]
CHECKS: dict[str, tuple[Check, ...]] = {
    "clean_series": (checks.few_missing, checks.no_flat_line),
    "windows": (checks.enough_data, checks.splits_do_not_overlap),
    "search_result": (checks.search_succeeded,),
    "champion": (
        checks.beats_seasonal_naive,
        checks.quantiles_beat_seasonal_naive,
        checks.intervals_cover,
        checks.intervals_cover_at_all_times,
    ),
    "forecaster": (checks.took_part,),
    "forecast": (checks.no_drift, checks.data_is_fresh, checks.file_is_current),
}
# A blocking check holds back only its own run, and searches run in others. So this one fails its asset.
FATAL = (checks.splits_do_not_overlap,)


def check_specs(graph: Graph, stage: Stage, partitions: dg.PartitionsDefinition) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(
            check.__name__, asset=graph.key(stage.name), description=check.__doc__, partitions_def=partitions
        )
        for check in CHECKS.get(stage.function, ())
    ]


def check_results(stage: str, dataset: Dataset, artifact: Artifact) -> list[dg.AssetCheckResult]:
    findings = {check: check(dataset, artifact) for check in CHECKS.get(stage, ())}
    for check in FATAL:
        if check in findings and not findings[check].passed:
            raise RuntimeError(f"{check.__name__}: {findings[check].description}")
    return [_result(check, finding) for check, finding in findings.items()]


def failed_search(stage: str, error: Exception) -> list[dg.AssetCheckResult]:
    return [_result(check, Finding(False, str(error))) for check in CHECKS.get(stage, ())]


def freshness_event(graph: Graph, dataset: str, finding: Finding) -> dg.AssetCheckEvaluation:
    """For the time between runs: when rows stop arriving, no run is there to say so."""
    return dg.AssetCheckEvaluation(
        graph.key("forecast"),
        checks.data_is_fresh.__name__,
        finding.passed,
        finding.figures,
        severity=dg.AssetCheckSeverity.WARN,
        description=escaped(finding.description),
        partition=dataset,
    )


def _result(check: Check, finding: Finding) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=check.__name__,
        passed=finding.passed,
        severity=dg.AssetCheckSeverity.WARN,
        description=escaped(finding.description),
        metadata=finding.figures,
    )

"""What each materialization shows. Numbers stand alone, since Dagster plots those over time."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import dagster as dg
import pandas as pd

from forecast_pipeline.defs import columns
from forecast_pipeline.defs.figures import figure
from forecast_pipeline.defs.graph import Graph
from forecast_pipeline.series.messages import meters
from forecast_pipeline.storage.artifacts import Artifact, Summary
from forecast_pipeline.storage.project import Dataset

Metadata = dict[str, Any]
ROWS = "dagster/partition_row_count"
SCORES = ("rmse", "mae", "mape", "smape", "mase", "r2")


def describe(graph: Graph, stage: str, dataset: Dataset, artifact: Artifact) -> Metadata:
    entries = (
        figure(stage, dataset, artifact)
        | OWN[stage](dataset, artifact)
        | columns.describe(graph, stage, dataset, artifact)
        | {"cache_hit": artifact.cached, "fingerprint": artifact.fingerprint, "path": artifact.path}
    )
    return {
        name: float(f"{value:.6g}") if isinstance(value, float) else value
        for name, value in entries.items()
        if _is_shown(value)
    }


def _is_shown(value: object) -> bool:
    return value is not None and not (isinstance(value, float) and not math.isfinite(value))


def _raw_series(dataset: Dataset, artifact: Artifact) -> Metadata:
    summary = artifact.summary
    return {
        "source": dataset.label if dataset.source in dataset.mirrors else dataset.source,
        ROWS: summary["rows"],
    } | _pick(summary, "target", "series_id", "data_hash")


def _clean_series(dataset: Dataset, artifact: Artifact) -> Metadata:
    summary = artifact.summary
    return _pick(summary, "start", "end", "frequency", "timezone", "series", "observed", "data_hash") | {
        ROWS: summary["rows"],
        "open_times": ", ".join(summary["open_times"]) or "all",
        "cumulative": meters(summary["cumulative"]) or "no",
        "repaired": sum(repair["count"] for repair in summary["repairs"]),
        "repairs": _table(summary["repairs"]),
    }


def _scaled_splits(dataset: Dataset, artifact: Artifact) -> Metadata:
    blocks = {name: artifact.summary[name] for name in ("train", "validation", "test")}
    return {
        "split": _table({"block": name, **block} for name, block in blocks.items()),
        **{f"{name}_rows": block["rows"] for name, block in blocks.items()},
        "scaler": artifact.summary["scaler"],
    }


def _windows(dataset: Dataset, artifact: Artifact) -> Metadata:
    counts = ("train_windows", "validation_windows", "test_windows")
    return _pick(
        artifact.summary, "horizon", "lookback", "season", *counts, "perfect_weather", "little_tested"
    )


def _baselines(dataset: Dataset, artifact: Artifact) -> Metadata:
    metrics = artifact.summary["metrics"]
    return {
        "test_scores": _table(
            {"model": name, **_pick(scores, *SCORES), "seconds": artifact.summary["seconds"][name]}
            for name, scores in metrics.items()
        ),
        **{f"{name}_rmse": scores["rmse"] for name, scores in metrics.items()},
    }


def _forecaster(dataset: Dataset, artifact: Artifact) -> Metadata:
    summary, name = artifact.summary, artifact.stage.partition("/")[2]
    seconds = {"seconds": summary.get("seconds", {}).get(name)}
    if "left_out" in summary:
        return seconds | {"left_out": summary["left_out"] or "It does not suit this series."}
    scores = {"validation_score": summary["validation"][name]} | _pick(summary["metrics"][name], *SCORES)
    return scores | seconds | _pick(summary, "test_origins")


def _search_result(dataset: Dataset, artifact: Artifact) -> Metadata:
    summary = artifact.summary
    return {
        "best_settings": summary["params"]
        and _table({"setting": k, "value": v} for k, v in summary["params"].items()),
        "validation_score": summary["score"],
        "best_trial": None if summary["trial"] is None else str(summary["trial"]),
        **_pick(summary, "status", "error", "trials", "pruned", "failed", "cache_hits", "device", "workers"),
        "training_seconds": round(summary["seconds"], 2),
        "warm_started": summary["warm_start"] is not None,
        "search_id": summary["search_id"],
        "trials_database": dataset.project.trials.database,
    }


def _final_model(dataset: Dataset, artifact: Artifact) -> Metadata:
    return _pick(artifact.summary, "winner", "error", "networks", "trained_from", "trained_until")


def _test_metrics(dataset: Dataset, artifact: Artifact) -> Metadata:
    summary = artifact.summary
    repeats = [_pick(repeat, "seed", *SCORES) for repeat in summary["repeats"]]
    return _pick(summary["metrics"] or {}, *SCORES) | {
        "repeats": _table(repeats[len(repeats) == 1 :]),
        "error": summary["error"],
    }


def _champion(dataset: Dataset, artifact: Artifact) -> Metadata:
    summary, leaderboard = artifact.summary, pd.read_parquet(artifact.path / "metrics.parquet")
    return {
        "leaderboard": _table(
            leaderboard[["model", *SCORES, "pinball", "coverage_80", "seconds"]].to_dict("records")
        ),
        "weights": _table({"member": name, "weight": weight} for name, weight in summary["weights"].items()),
        "left_out": _table({"model": name, "reason": reason} for name, reason in summary["left_out"].items()),
        "intervals": _table(
            pd.read_parquet(artifact.path / "intervals.parquet").reset_index().to_dict("records")
        ),
        **_pick(summary["metrics"], *SCORES, "pinball", "lowest_coverage_80"),
        **{f"coverage_{level}": share for level, share in summary["coverage"].items()},
    }


def _backtest(dataset: Dataset, artifact: Artifact) -> Metadata:
    summary, periods = artifact.summary, pd.read_parquet(artifact.path / "periods.parquet")
    shown = periods[(periods["by"] == summary["by"]) & periods["model"].isin(["champion", summary["rival"]])]
    leaderboard = pd.read_parquet(artifact.path / "metrics.parquet")
    return {
        "verdict": " ".join(summary["findings"]),
        "notes": _table({"note": text} for text in summary["notes"]),
        "leaderboard": _table(leaderboard[["model", *SCORES, "pinball", "coverage_80"]].to_dict("records")),
        f"by_{summary['by']}": _table(shown.drop(columns="by").to_dict("records")),
        **_pick(summary["metrics"], *SCORES, "pinball", "coverage_80"),
        **_pick(summary, "start", "end", "refits", "complete"),
        ROWS: summary["rows"],
        "file": dataset.output / "backtest_predictions.parquet",
    }


def _comparison_report(dataset: Dataset, artifact: Artifact) -> Metadata:
    outputs = {
        "report": "report.html",
        "metrics": "metrics.csv",
        "test_predictions": "test_predictions.parquet",
    }
    return {"verdict": artifact.summary["verdict"]} | {
        name: dataset.output / file for name, file in outputs.items()
    }


def _deployed_model(dataset: Dataset, artifact: Artifact) -> Metadata:
    summary = artifact.summary
    return {
        "decision": f"{summary['action']}: {summary['reason']}",
        "model_version": summary["version"],
        **_pick(summary, "pinned", "trained_from", "trained_until"),
        "kept_versions": ", ".join(map(str, summary["kept_versions"])),
        "decisions": _table(summary["decisions"]),
        "model": dataset.versions.path(summary["version"]),
    } | _trace(summary)


def _forecast(dataset: Dataset, artifact: Artifact) -> Metadata:
    summary, live = artifact.summary, artifact.summary["live"] or {}
    return {
        **_pick(summary, "cutoff", "start", "end", "model_version"),
        ROWS: summary["rows"],
        "fallbacks": _table(
            {"series": name, "reason": why} for name, why in summary["fallback_reasons"].items()
        ),
        "warnings": _table({"warning": text} for text in summary["warnings"]),
        **{f"live_{name}": value for name, value in _pick(live, "rmse", "mae", "coverage_80").items()},
        "drift_ratio": live.get("ratio"),
        "file": dataset.output / "forecast.csv",
    } | _trace(summary)


def _trace(summary: Summary) -> Metadata:
    """From a model or a forecast back to its rows, its settings and its trials in `trials.duckdb`."""
    return {
        "members": _table(summary["members"]),
        "settings": dg.MetadataValue.json(summary["settings"]),
        **_pick(summary, "data_hash", "champion"),
    }


OWN: dict[str, Callable[[Dataset, Artifact], Metadata]] = {
    "raw_series": _raw_series,
    "clean_series": _clean_series,
    "scaled_splits": _scaled_splits,
    "windows": _windows,
    "baselines": _baselines,
    "forecaster": _forecaster,
    "search_result": _search_result,
    "final_model": _final_model,
    "test_metrics": _test_metrics,
    "champion": _champion,
    "backtest": _backtest,
    "comparison_report": _comparison_report,
    "deployed_model": _deployed_model,
    "forecast": _forecast,
}


def _pick(values: Mapping[str, Any], *names: str) -> Metadata:
    return {name: values.get(name) for name in names}


def _table(rows: Iterable[Mapping[Any, Any]]) -> dg.MetadataValue | None:
    """Dagster shows these cells as plain text."""
    records = [dg.TableRecord({name: _cell(value) for name, value in row.items()}) for row in rows]
    if not records:
        return None
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in records[0].data]))


def _cell(value: object) -> str:
    if not _is_shown(value):
        return ""
    return (
        f"{value:.5g}" if isinstance(value, float) else value if isinstance(value, str) else json.dumps(value)
    )

"""The key figure of a materialization, inline. It is drawn once, and kept beside the result."""

import base64

import dagster as dg
import pandas as pd

from forecast_pipeline.defs.markdown import escaped
from forecast_pipeline.stages.results import SearchResult
from forecast_pipeline.storage import files
from forecast_pipeline.storage.artifacts import Artifact
from forecast_pipeline.storage.project import Dataset

STAGES = ("clean_series", "search_result", "champion", "forecast")
FILES = {"clean_series": "series.parquet", "forecast": "forecast.parquet"}


def figure(stage: str, dataset: Dataset, artifact: Artifact) -> dict[str, dg.MetadataValue]:
    if stage not in STAGES or artifact.summary.get("error"):
        return {}
    path = artifact.preview
    if not path.exists():
        with files.atomic(path) as temporary:
            temporary.write_bytes(_draw(stage, dataset, artifact))
    encoded = base64.b64encode(path.read_bytes()).decode()
    image = f"![{stage}](data:image/png;base64,{encoded})"
    return {"figure": dg.MetadataValue.md(image + _caption(stage, artifact))}


def _caption(stage: str, artifact: Artifact) -> str:
    """Which of a panel's series is drawn. As text, its name needs no font of ours."""
    if stage not in FILES:
        return ""
    names = pd.read_parquet(artifact.path / FILES[stage], columns=["unique_id"])["unique_id"].unique()
    return f"\n\nSeries {escaped(names[0])}, the first of {len(names):,}." if len(names) > 1 else ""


def _draw(stage: str, dataset: Dataset, artifact: Artifact) -> bytes:
    from forecast_pipeline.report import previews  # matplotlib takes 0.4 s to import
    from forecast_pipeline.stages.report_inputs import names_of

    if stage == "clean_series":
        return previews.series_preview(pd.read_parquet(artifact.path / "series.parquet"))
    if stage == "search_result":
        return previews.convergence_preview(artifact.read("result", SearchResult))
    if stage == "champion":
        return previews.leaderboard_preview(
            pd.read_parquet(artifact.path / "metrics.parquet"), names_of(artifact)
        )
    history = artifact.source("clean_series").path / "series.parquet"
    return previews.forecast_preview(
        pd.read_parquet(history), pd.read_parquet(artifact.path / "forecast.parquet")
    )

"""`comparison_report`: the page and the tables that users get."""

from pathlib import Path

import pandas as pd

from forecast_pipeline.storage import files
from forecast_pipeline.storage.artifacts import Artifact, Summary
from forecast_pipeline.storage.project import Dataset


def comparison_report(dataset: Dataset) -> Artifact:
    champion = dataset.artifacts.current("champion")

    def make(folder: Path) -> Summary:
        metrics = pd.read_parquet(champion.path / "metrics.parquet")
        files.write_csv(metrics, folder / "metrics.csv")
        files.write_text(folder / "report.html", metrics.to_html())
        return {"verdict": f"The champion's test RMSE is {champion.summary['metrics']['rmse']:.4g}."}

    artifact = dataset.artifacts.build("comparison_report", [champion.fingerprint], make)
    files.copy(champion.path / "test_predictions.parquet", dataset.output / "test_predictions.parquet")
    for name in ("metrics.csv", "report.html"):
        files.copy(artifact.path / name, dataset.output / name)
    return artifact

"""`forecast`: the deployed model on the newest rows. It trains nothing."""

from pathlib import Path

import pandas as pd

from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.schema import changed, part
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.serving.model import Model
from forecast_pipeline.stages.deployment import current_windows
from forecast_pipeline.storage import files
from forecast_pipeline.storage.artifacts import Artifact, Summary
from forecast_pipeline.storage.project import Dataset


def forecast(dataset: Dataset) -> Artifact:
    """Writes `forecast.csv`, and keeps every forecast under `issued/` to be scored as actuals arrive."""
    cleaned, deployed = dataset.artifacts.current("clean_series"), dataset.versions.deployed()

    def make(folder: Path) -> Summary:
        model = Model.load(deployed)
        frame = issue(dataset, model, current_windows(dataset, model.card.blueprint))
        frame.to_parquet(folder / "forecast.parquet", index=False)
        return {
            "rows": len(frame),
            "cutoff": str(frame["cutoff"].max()),
            "start": str(frame["ds"].min()),
            "end": str(frame["ds"].max()),
            "model_version": model.card.version,
            "data_hash": cleaned.summary["data_hash"],
            "fallback_reasons": frame.attrs["fallback_reasons"],
        }

    inputs = [cleaned.fingerprint, deployed / "model.json", part(dataset.settings, OutputSettings)]
    artifact = dataset.artifacts.build("forecast", inputs, make)
    stored = artifact.path / "forecast.parquet"
    files.copy(stored, dataset.output / "issued" / f"{artifact.fingerprint}.parquet")
    files.write_csv(pd.read_parquet(stored), dataset.output / "forecast.csv")
    return artifact


def issue(dataset: Dataset, model: Model, windows: Windows) -> pd.DataFrame:
    """Levels and bounds need no training, so those set for the dataset now override the model's."""
    output = OutputSettings(
        **(changed(model.card.blueprint.output) | changed(part(dataset.settings, OutputSettings)))
    )
    return model.recalibrated(windows).forecast(windows, output)

"""Forecasts on their way to `output_table`. One waits here for as long as the database refuses it."""

import time
from pathlib import Path

import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.storage import files
from forecast_pipeline.storage.artifacts import Artifact
from forecast_pipeline.storage.project import Dataset

RETRY_EVERY = 300.0  # seconds


def waiting(dataset: Dataset) -> list[Path]:
    """Oldest first."""
    return sorted((dataset.output / "outbox").glob("*.parquet")) if dataset.settings.output_table else []


def is_behind(dataset: Dataset) -> bool:
    """Also if a run was killed before it posted its forecast, or if the table was named only since."""
    if not dataset.settings.output_table or (last := dataset.artifacts.find("forecast")) is None:
        return False
    return bool(waiting(dataset)) or not _receipt(dataset, last).exists()


def retries_due(dataset: Dataset) -> int | None:
    """A number that grows for as long as the table is behind, so that a sensor tries again."""
    return int(time.time() // RETRY_EVERY) if is_behind(dataset) else None


def post(dataset: Dataset, artifact: Artifact, frame: pd.DataFrame) -> None:
    """A forecast that waits already is not added again, however long the database is down."""
    if dataset.settings.output_table:
        receipt = _receipt(dataset, artifact)
        if not (receipt.exists() and waiting(dataset)):
            files.write_parquet(frame, receipt.with_name(f"{time.time_ns()}.parquet"))
        for earlier in receipt.parent.glob("*.posted"):
            earlier.unlink()
        receipt.touch()


def deliver(dataset: Dataset) -> None:
    """A file goes only once the table has its forecast. After a kill in between, `append` finds it."""
    settings = dataset.settings
    for path in waiting(dataset):
        from forecast_pipeline.remote.output_table import append

        try:
            frame = pd.read_parquet(path)
        except ValueError as error:
            raise UserError(f"{path} is damaged. Delete it: its forecast is also kept in issued/.") from error
        try:
            append(
                str(settings.database),
                str(settings.output_table),
                dataset.name,
                frame,
                settings.remote_timeout,
            )
        except UserError as error:
            raise UserError(f"{error} The forecast is kept, and the next refresh appends it.") from None
        path.unlink()


def _receipt(dataset: Dataset, forecast: Artifact) -> Path:
    name = fingerprint(forecast.fingerprint, dataset.settings.database, dataset.settings.output_table)
    return dataset.output / "outbox" / f"{name}.posted"

"""Forecasts on their way to `output_table`. One waits here for as long as the database refuses it."""

import contextlib
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.storage import files, records
from forecast_pipeline.storage.artifacts import Artifact
from forecast_pipeline.storage.project import Dataset

RETRY_EVERY = 300.0  # seconds


@dataclass(frozen=True)
class Receipt:
    """Of the last forecast that was put in the outbox."""

    destination: str
    forecast: str
    issued_at: str


def waiting(dataset: Dataset) -> list[Path]:
    """Oldest first."""
    return sorted(_folder(dataset).glob("*.parquet")) if dataset.settings.output_table else []


def is_behind(dataset: Dataset) -> bool:
    """Also if a run was killed before it posted its forecast, or if the table was named only since."""
    if not dataset.settings.output_table or (last := dataset.artifacts.find("forecast")) is None:
        return False
    receipt = _receipt(dataset)
    return bool(waiting(dataset)) or receipt is None or receipt.forecast != last.fingerprint


def retries_due(dataset: Dataset) -> int | None:
    """A number that grows for as long as the table is behind, so that a sensor tries again."""
    return int(time.time() // RETRY_EVERY) if is_behind(dataset) else None


def post(dataset: Dataset, artifact: Artifact, frame: pd.DataFrame) -> None:
    """A forecast that waits already is not added again, however long the database is down."""
    if not dataset.settings.output_table:
        return
    receipt, issued_at = _receipt(dataset), frame["issued_at"].iloc[0]
    if receipt and receipt.forecast == artifact.fingerprint:
        if waiting(dataset):
            return
        issued_at = pd.Timestamp(receipt.issued_at)
    elif receipt and issued_at < pd.Timestamp(receipt.issued_at):
        # An earlier forecast is back in service, as after a rollback. Readers take the table's newest.
        issued_at = pd.Timestamp.now("UTC").floor("s")
    files.write_parquet(frame.assign(issued_at=issued_at), _folder(dataset) / f"{time.time_ns()}.parquet")
    posted = Receipt(_destination(dataset), artifact.fingerprint, issued_at.isoformat())
    files.write_text(_folder(dataset) / "posted.json", records.to_json(asdict(posted)))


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


def _folder(dataset: Dataset) -> Path:
    return dataset.output / "outbox"


def _destination(dataset: Dataset) -> str:
    return fingerprint(dataset.settings.database, dataset.settings.output_table)


def _receipt(dataset: Dataset) -> Receipt | None:
    """One that is damaged or for another table only means that the table is asked again."""
    with contextlib.suppress(OSError, ValueError):
        receipt = records.parse(Receipt, records.read_json(_folder(dataset) / "posted.json"))
        return receipt if receipt.destination == _destination(dataset) else None
    return None

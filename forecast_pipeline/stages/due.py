"""What a dataset in operation is due for. Sensors and schedules ask; nothing here trains. Free of torch."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from forecast_pipeline.errors import Damaged, UserError
from forecast_pipeline.settings import Settings
from forecast_pipeline.stages import arrivals
from forecast_pipeline.stages.data import Provenance, deployed_reading, served_blueprint
from forecast_pipeline.stages.drift import LiveScore, has_drifted
from forecast_pipeline.storage.project import Dataset, Project

DELIVERY_SETTINGS = ("horizon", "issue_time", "data_delay", "open_times", "cumulative")
DEFAULTS, FAILED = Settings(), ".failed"


def active_datasets(project: Project) -> list[str]:
    """Without those whose file is gone. One that is broken stays, so that its run can say what is wrong."""

    project = project.listed()

    def is_retired(name: str) -> bool:
        try:
            return (project.output / name).exists() and not any(
                path.exists() for path in project.sources(name)
            )
        except (UserError, OSError):
            return False

    return [name for name in project.dataset_names() if not is_retired(name)]


def is_deployed(dataset: Dataset) -> bool:
    return dataset.versions.state().version is not None


def deployed_task(dataset: Dataset, version: int | None = None) -> dict[str, Any]:
    """The overrides under which a run forecasts what the deployed model does, or another version.

    A model for another task is deployed without the gate, which no unattended run should bring about. The
    two differ if the model came from a run with overrides, or if the TOML has been edited since.
    """
    blueprint = served_blueprint(dataset, version)
    kept = {name: blueprint.settings.get(name, getattr(DEFAULTS, name)) for name in DELIVERY_SETTINGS}
    reach = {name: tuple(value) if isinstance(value, list) else value for name, value in kept.items()}
    return deployed_reading(dataset, blueprint) | {
        name: value for name, value in reach.items() if value != getattr(dataset.settings, name)
    }


@dataclass(frozen=True)
class Failure:
    """That the last attempt at a dataset's forecast failed, so that one is owed even for unchanged rows."""

    output: Path

    def note(self) -> None:
        with suppress(OSError):
            (self.output / FAILED).touch()

    def clear(self) -> None:
        (self.output / FAILED).unlink(missing_ok=True)

    def age(self) -> float | None:
        with suppress(FileNotFoundError):
            return time.time() - (self.output / FAILED).stat().st_mtime
        return None


def overdue_forecast(dataset: Dataset) -> str | None:
    """The fingerprint of the last forecast, if an `issue_time` has passed since it was made."""
    last = dataset.artifacts.find("forecast")
    return last.fingerprint if last and (last.summary.get("next_issue") or math.inf) <= time.time() else None


def needs_refresh(dataset: Dataset) -> bool:
    """Whether the last forecast is overdue, or is from other rows or other weather. Reads the files."""
    if overdue_forecast(dataset) or arrivals.has_undelivered(dataset):
        return True
    data_hash = arrivals.data_hash(dataset)
    if (last := dataset.artifacts.find("forecast")) is None:
        # With none so far, the run that deployed is about to forecast.
        return dataset.artifacts.has("forecast") or data_hash != dataset.versions.state().data_hash
    return (data_hash, arrivals.weather_hash(dataset)) != (
        last.summary["data_hash"],
        last.summary["weather_hash"],
    )


def needs_retraining(dataset: Dataset) -> bool:
    state = dataset.versions.state()
    return not state.pinned and arrivals.data_hash(dataset) != state.data_hash


def needs_search(dataset: Dataset) -> bool:
    if dataset.versions.state().pinned or not dataset.artifacts.has("champion"):
        return False
    try:
        searched = dataset.artifacts.current("champion").source("windows").read("origin", Provenance)
    except Damaged:
        return True
    return arrivals.data_hash(dataset) != searched.data_hash


def drifted_forecast(dataset: Dataset) -> str | None:
    """The fingerprint of the last forecast, if it shows drift on rows that no search has had yet.

    So after a search, whatever the gate made of it, the next needs a whole window of new evidence.
    """
    last, snapshot = dataset.artifacts.find("forecast"), dataset.artifacts.find("scaled_splits")
    if last is None or snapshot is None or last.summary["live"] is None or dataset.versions.state().pinned:
        return None
    live = LiveScore(**last.summary["live"])
    if not has_drifted(live, dataset.settings.drift_ratio):
        return None
    return (
        last.fingerprint if _instant(live.first_cutoff) >= _instant(snapshot.summary["test"]["end"]) else None
    )


def _instant(stamp: str) -> int:
    """Rows without a time column are numbered."""
    return int(stamp) if stamp.isdigit() else pd.Timestamp(stamp).as_unit("us").asm8.astype(int)

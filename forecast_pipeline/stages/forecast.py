"""`forecast`: the deployed model on the newest rows. It trains nothing."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock

from forecast_pipeline.errors import UserError
from forecast_pipeline.evaluation.blend import WITHOUT_MEMBER
from forecast_pipeline.evaluation.metrics import error_unit
from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.schema import changed, part
from forecast_pipeline.series.issuing import LATEST, NOW, seconds_to_issue
from forecast_pipeline.series.step import DAY
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.serving.blueprint import Blueprint, Card
from forecast_pipeline.serving.fitted import Fitted
from forecast_pipeline.stages import outbox
from forecast_pipeline.stages.deployment import current_windows, describe_members
from forecast_pipeline.stages.drift import IssuedForecasts, LiveScore, drift_steps, live_score
from forecast_pipeline.stages.step import Step
from forecast_pipeline.storage import files, records
from forecast_pipeline.storage.artifacts import Artifact, Summary
from forecast_pipeline.storage.project import Dataset


def forecast(step: Step) -> Artifact:
    """Writes `forecast.csv` and `output_table`, keeps the forecast in `issued/`, and scores earlier ones."""
    dataset = step.dataset
    with FileLock(dataset.output / ".issuing.lock"):
        artifact = _build(step)
        frame = pd.read_parquet(artifact.path / "forecast.parquet")
        _issued(dataset).keep(frame, artifact.summary["champion"])
        outbox.post(dataset, artifact, frame)
        files.write_csv(frame, dataset.output / "forecast.csv")
        outbox.deliver(dataset)
    return artifact


def issue(dataset: Dataset, model: Fitted, windows: Windows) -> pd.DataFrame:
    return model.recalibrated(windows).forecast(windows, output_of(dataset, model.card.blueprint))


def output_of(dataset: Dataset, blueprint: Blueprint) -> OutputSettings:
    """Levels and bounds need no training, so those set for the dataset now override the model's."""
    return OutputSettings(**(changed(blueprint.output) | changed(part(dataset.settings, OutputSettings))))


def rehearse(dataset: Dataset, cleaned: Artifact, version: int) -> tuple[Fitted, Windows, pd.DataFrame]:
    """A version's forecast from these rows. Nothing is stored."""
    model = Fitted.load(dataset.versions.path(version))
    windows = current_windows(dataset, cleaned, model.card.blueprint, dataset.settings.as_of or NOW)
    _refuse_seen_rows(dataset, model, windows)
    return model, windows, issue(dataset, model, windows)


def _build(step: Step) -> Artifact:
    dataset, cleaned = step.dataset, step.upstream["clean_series"]
    deployed = dataset.versions.path(version := step.upstream["deployed_model"].summary["version"])
    settings, earlier = dataset.settings, dataset.artifacts.find("forecast")
    as_of = settings.as_of or NOW
    terms = fingerprint(
        cleaned.fingerprint,
        deployed / "model.json",
        part(settings, OutputSettings),
        settings.drift_steps,
        _recent_minute(cleaned, deployed) if as_of == NOW else as_of,
    )
    # One that returns to service, as after a rollback, is issued and scored anew.
    repeats = earlier and earlier.summary.get("terms") == terms
    follows = earlier and (earlier.summary["follows"] if repeats else earlier.fingerprint)

    def make(folder: Path) -> Summary:
        model, windows, made = rehearse(dataset, cleaned, version)
        (frame := _issued(dataset).dated(made)).to_parquet(folder / "forecast.parquet", index=False)
        cutoff = str(frame["cutoff"].max())
        return {
            "terms": terms,
            "follows": follows,
            "rows": len(frame),
            "horizon": windows.layout.horizon,
            "cutoff": cutoff,
            "start": str(frame["ds"].min()),
            "end": str(frame["ds"].max()),
            "model_version": model.card.version,
            "champion": model.card.champion,
            "members": describe_members(model.card.blueprint),
            "settings": model.card.blueprint.settings,
            "data_hash": cleaned.summary["data_hash"],
            "weather_hash": cleaned.summary["weather_hash"],
            "data_end": cleaned.summary["end"],
            "has_grown": bool(
                earlier and (earlier.summary["has_grown"] or earlier.summary["cutoff"] != cutoff)
            ),
            "fallback_reasons": frame.attrs["fallback_reasons"],
            "warnings": frame.attrs["warnings"],
            "next_issue": _next_issue(windows),
            # What a member's absence spoilt is made again once it is back.
            "complete": not any(
                reason.endswith(WITHOUT_MEMBER) for reason in frame.attrs["fallback_reasons"].values()
            ),
            "live": _score_issued(dataset, model, windows),
        }

    return step.build([terms, follows], make)


def _recent_minute(cleaned: Artifact, deployed: Path) -> int | None:
    """The present, if the forecast may depend on it."""
    blueprint, end = records.read(deployed, "model", Card).blueprint, cleaned.summary["end"]
    if end is None or not (blueprint.layout.inputs.issue_time or blueprint.reading.weather_file):
        return None
    # A day more, for rows on a clock that is not UTC.
    until = pd.to_datetime(end, utc=True) + pd.Timedelta(blueprint.layout.inputs.delay + LATEST + DAY, "us")
    return int(time.time() // 60) if time.time() < until.timestamp() else None


def _next_issue(windows: Windows) -> float | None:
    """When the sensor is to make the next day's forecast, even if no file has changed by then."""
    row = windows.last[np.argmax(windows.times[windows.last])]
    wait = seconds_to_issue(
        int(windows.times[row]), int(windows.local[row]), windows.timezone, windows.layout.inputs
    )
    return None if wait is None else time.time() + wait


def _issued(dataset: Dataset) -> IssuedForecasts:
    return IssuedForecasts(dataset.output / "issued")


def _refuse_seen_rows(dataset: Dataset, model: Fitted, windows: Windows) -> None:
    if model.card.blueprint.frequency and windows.times[windows.last].max() < model.until:
        raise UserError(
            f"The rows of {dataset.name!r} end before {model.card.trained_until}, up to which version "
            f"{model.card.version} was trained: it has seen what it would forecast. "
            "Restore the rows, or retrain."
        )


def _score_issued(dataset: Dataset, model: Fitted, windows: Windows) -> LiveScore | None:
    steps, units = drift_steps(windows, dataset.settings.drift_steps), model.calibration.units
    scored = _issued(dataset).scored(model.card.champion, windows, steps)
    files.write_parquet(scored, dataset.output / "scored_forecasts.parquet")
    unit = error_unit(units.unit)
    return live_score(scored, steps, dict(zip(units.ids, unit, strict=True)), model.card.test_scaled_rmse)

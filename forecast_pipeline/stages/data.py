"""From the file to windows: `raw_series`, `clean_series`, `scaled_splits` and `windows`."""

import dataclasses
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.schema import changed, part
from forecast_pipeline.search.space import Range
from forecast_pipeline.series.assembling import build_windows, series_bounds, series_times
from forecast_pipeline.series.clean import clean
from forecast_pipeline.series.clean_series import CleanSeries
from forecast_pipeline.series.covariates import unlearnt
from forecast_pipeline.series.fallback import assumes_perfect_weather
from forecast_pipeline.series.layout import LayoutSettings, plan_layout
from forecast_pipeline.series.learnt import deviations
from forecast_pipeline.series.loading import Source, load_rows
from forecast_pipeline.series.origins import Origins, OriginSettings, plan_origins, whole_windows
from forecast_pipeline.series.reading import RawSeries, read, source_files
from forecast_pipeline.series.reading.sources import require_small
from forecast_pipeline.series.scale import ScaleSettings
from forecast_pipeline.series.settings import QUANTITIES, SCREENING, SPELLING, ReadSettings
from forecast_pipeline.series.split import Split, SplitSettings, split_rows
from forecast_pipeline.series.summary import summarize
from forecast_pipeline.series.weather_file import read_weather
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.serving.blueprint import Blueprint, Card, columns_read
from forecast_pipeline.serving.calibration import Units
from forecast_pipeline.settings import Settings
from forecast_pipeline.stages.step import Step
from forecast_pipeline.storage import files, records
from forecast_pipeline.storage.artifacts import CODE_VERSIONS, Artifact, Summary
from forecast_pipeline.storage.project import Dataset


@dataclass(frozen=True)
class Provenance:
    """Where rows came from."""

    data_hash: str
    reading: ReadSettings  # with everything that was found by itself filled in


def source_hash(source: Path) -> str:
    """Of a file's content, or of a folder's names and contents."""
    paths = source_files(source)
    require_small(source, paths)
    return fingerprint([(path.name, path) for path in paths] if source.is_dir() else source)


def raw_series(step: Step) -> Artifact:
    with step.dataset.fetched(step.dataset.source):
        return _raw_series(step)


def _raw_series(step: Step) -> Artifact:
    dataset = step.dataset
    reading, data_hash = part(dataset.settings, ReadSettings), source_hash(dataset.source)

    def make(folder: Path) -> Summary:
        raw = read(dataset.source, reading)
        if source_hash(dataset.source) != data_hash:
            raise UserError(f"{dataset.source} changed while it was read. Run again once it is complete.")
        found = raw.found(reading)
        records.write(folder, "series", raw)
        records.write(folder, "origin", Provenance(data_hash, dataclasses.replace(reading, **found)))
        return {"rows": len(raw.frame), "data_hash": data_hash, **found}

    return step.build([data_hash, reading], make)


def clean_series(step: Step) -> Artifact:
    with step.dataset.fetched(step.dataset.settings.weather_file):
        return _clean_series(step)


def _clean_series(step: Step) -> Artifact:
    raw = step.upstream["raw_series"]
    origin = raw.read("origin", Provenance)
    reading = origin.reading
    weather = Path(reading.weather_file) if reading.weather_file else None
    weather_hash = source_hash(weather) if weather else None

    def make(folder: Path) -> Summary:
        series = clean(raw.read("series", RawSeries), reading)
        records.write(folder, "series", series)
        found = {name: getattr(series, name) for name in ("open_times", "series_open_times", "cumulative")}
        records.write(folder, "origin", Provenance(origin.data_hash, dataclasses.replace(reading, **found)))
        if weather:
            read_weather(weather, series, reading, reading.issue_column).to_parquet(
                folder / "weather.parquet"
            )
        return {"data_hash": origin.data_hash, "weather_hash": weather_hash, **summarize(series)}

    # By the origin, so that naming a column which was found by itself changes nothing downstream.
    return step.build([CODE_VERSIONS["raw_series"], origin, weather_hash], make)


def rows_of(artifact: Artifact) -> tuple[CleanSeries, pd.DataFrame | None]:
    """The series and the weather forecasts in a `clean_series` or `scaled_splits` artifact."""
    weather = artifact.path / "weather.parquet"
    return artifact.read("series", CleanSeries), pd.read_parquet(weather) if weather.exists() else None


def current_rows(
    dataset: Dataset, cleaned: Artifact, reading: ReadSettings, frequency: str | None
) -> tuple[CleanSeries, pd.DataFrame | None]:
    """The newest rows for a model. If the dataset now names other columns, they are read the model's way."""
    own, reading = (
        cleaned.read("origin", Provenance).reading,
        dataclasses.replace(reading, **spelling_of(dataset)),
    )
    same = columns_read(own) == columns_read(reading)
    same &= all(getattr(own, name) == getattr(reading, name) for name in SCREENING)
    return (
        rows_of(cleaned)
        if same and cleaned.summary["frequency"] == frequency
        else load_rows(dataset.source, reading, frequency)
    )


def served_blueprint(dataset: Dataset, version: int | None = None) -> Blueprint:
    """If the model's own is damaged, that of the champion, which a retraining puts in its place."""
    folder = dataset.versions.deployed() if version is None else dataset.versions.path(version)
    try:
        return records.read(folder, "model", Card).blueprint
    except (ValueError, KeyError, TypeError):
        if dataset.versions.is_whole(int(folder.name[1:])):
            raise
        return dataset.artifacts.current("champion").verified().read("blueprint", Blueprint)


def deployed_reading(dataset: Dataset, blueprint: Blueprint | None = None) -> dict[str, Any]:
    """The overrides that read a dataset as its deployed model needs it, one-off flags of its run included."""
    own = part(dataset.settings, ReadSettings)
    model = (blueprint or served_blueprint(dataset)).reading
    needed = dataclasses.replace(model, **spelling_of(dataset))
    if model.weather_file and own.weather_file:
        needed = dataclasses.replace(needed, weather_file=own.weather_file)
    names = (name for name in (*QUANTITIES, *SPELLING) if name not in SCREENING)
    return {name: getattr(needed, name) for name in names if getattr(needed, name) != getattr(own, name)}


def spelling_of(dataset: Dataset) -> dict[str, Any]:
    """How a file is written may change after training, as when a new code for missing readings appears."""
    return {name: value for name, value in changed(dataset.settings).items() if name in SPELLING}


def scaled_splits(step: Step) -> Artifact:
    """A tune's snapshot of the rows, so that rows arriving later cost no trial."""
    dataset, cleaned = step.dataset, step.upstream["clean_series"]
    settings, scaling = part(dataset.settings, SplitSettings), part(dataset.settings, ScaleSettings)

    def make(folder: Path) -> Summary:
        for path in cleaned.path.iterdir():
            files.copy(path, folder / path.name)
        series = cleaned.read("series", CleanSeries)
        starts, split = series_bounds(series)[1], split_rows(series_times(series), settings)
        records.write(folder, "split", split)
        records.write(folder, "split_settings", settings)
        blocks = {
            "train": (0, split.train_end),
            "validation": (split.valid_start, split.valid_end),
            "test": (split.test_start, split.test_end),
        }
        return {"scaler": scaling.scaler} | {
            name: _describe_block(series.frame["ds"], starts + start, starts + end)
            for name, (start, end) in blocks.items()
        }

    return step.build([cleaned.fingerprint, settings, scaling], make)


def _training_targets(series: CleanSeries, split: Split) -> list[np.ndarray]:
    target, starts = series.trusted, series_bounds(series)[1]
    return [target[start : start + rows] for start, rows in zip(starts, split.train_end, strict=True)]


def _describe_block(times: pd.Series, starts: np.ndarray, ends: np.ndarray) -> Summary:
    starts, ends = starts[starts < ends], ends[starts < ends]
    return {
        "rows": int((ends - starts).sum()),
        "start": str(times.iloc[starts].min()),
        "end": str(times.iloc[ends - 1].max()),
    }


def windows(step: Step) -> Artifact:
    dataset, snapshot = step.dataset, step.upstream["scaled_splits"]
    shape = dataclasses.replace(_layout_settings(dataset.settings), scaler=snapshot.summary["scaler"])
    sampling = part(dataset.settings, OriginSettings)

    def make(folder: Path) -> Summary:
        series, weather = rows_of(snapshot)
        built, origins = _plan(
            series, weather, snapshot.read("split_settings", SplitSettings), shape, sampling
        )
        records.write(folder, "windows", built)
        records.write(folder, "origins", origins)
        records.write(folder, "origin", snapshot.read("origin", Provenance))
        records.write(folder, "units", Units(built.ids, deviations(built, origins.reference_stops(built))))
        short = built.end - built.first < built.layout.warmup + built.layout.horizon
        tested = np.isin(np.arange(len(built.ids)), built.series_of(origins.test))
        return {
            "horizon": built.layout.horizon,
            "lookback": built.layout.lookback,
            "season": built.layout.season,
            "train_windows": len(whole_windows(built, origins.fold_stops[0])),
            "validation_windows": len(origins.valid),
            "test_windows": len(origins.test),
            "too_short": list(compress(built.ids, short)),
            "untested": int((~tested & ~short).sum()),
            "little_tested": _little_tested(built, origins),
            "perfect_weather": assumes_perfect_weather(built, origins.test),
        }

    return step.build([snapshot.fingerprint, shape, sampling], make)


def _little_tested(built: Windows, origins: Origins) -> str | None:
    """A plain word on the evidence, if it is under two horizons or a dozen values."""
    chosen, scored = (
        len(np.unique(built.leads(own)[~np.isnan(built.scored(own))]))
        for own in (origins.valid, origins.test)
    )
    if min(chosen, scored) >= max(2 * built.layout.horizon, 12):
        return None
    return (
        f"The forecast is little tested: its model was chosen on {chosen} values and scored on {scored}, for "
        f"a horizon of {built.layout.horizon}. The scores may be luck."
    )


def check_task(data: Source, settings: Settings) -> None:
    """Raise what the four stages would raise for these rows, and store nothing."""
    series, weather = load_rows(data, part(settings, ReadSettings))
    _plan(
        series,
        weather,
        part(settings, SplitSettings),
        _layout_settings(settings),
        part(settings, OriginSettings),
    )


def _plan(
    series: CleanSeries,
    weather: pd.DataFrame | None,
    splitting: SplitSettings,
    shape: LayoutSettings,
    sampling: OriginSettings,
) -> tuple[Windows, Origins]:
    split = split_rows(series_times(series), splitting)
    layout = plan_layout(series, _training_targets(series, split), shape, weather)
    built = build_windows(series, layout, weather)
    origins = plan_origins(built, split, splitting, sampling)
    if origins.cut_off:
        built = dataclasses.replace(built, border=origins.refit_stops)
    # Gaps are filled, so a covariate that is missing in the last training row has had no value yet.
    blank = np.isnan(built.inputs[origins.fold_stops[0, split.train_end > 0] - 1, 1:]).all(axis=0)
    if names := list(compress(layout.columns, blank)):
        raise UserError(unlearnt(names))
    return built, origins


def _layout_settings(settings: Settings) -> LayoutSettings:
    """Windows must hold the longest look-back that a search may ask for."""
    shape, searched = part(settings, LayoutSettings), settings.space.get("lookback")
    if not searched:
        return shape
    choices = [*(searched.values if isinstance(searched, Range) else searched), settings.lookback]
    return dataclasses.replace(shape, lookback=max(int(choice) for choice in choices if choice != "auto"))

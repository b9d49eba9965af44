"""What is checked about each stage's result. Free of torch."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from forecast_pipeline.series.assembling import series_bounds
from forecast_pipeline.series.clean_series import CleanSeries
from forecast_pipeline.series.origins import Origins
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.stages.drift import LiveScore, has_drifted
from forecast_pipeline.storage import files
from forecast_pipeline.storage.artifacts import Artifact
from forecast_pipeline.storage.project import Dataset

ENOUGH_WINDOWS = {"train_windows": 200, "validation_windows": 20, "test_windows": 20}
SHORTEST_FLAT_LINE = 24
COVERAGE_MARGIN, LOWEST_COVERAGE = 0.1, 0.6


@dataclass(frozen=True)
class Finding:
    passed: bool
    description: str
    figures: dict[str, float] = field(default_factory=dict)


def few_missing(dataset: Dataset, cleaned: Artifact) -> Finding:
    """At most `most_missing` of the target values are missing."""
    _, starts, ends, _ = series_bounds(cleaned.read("series", CleanSeries))
    share, most = 1 - cleaned.summary["observed"] / int((ends - starts).sum()), dataset.settings.most_missing
    return Finding(
        share <= most,
        f"{share:.1%} of the values are missing; the limit is {most:.0%}.",
        {"share_missing": share},
    )


def no_flat_line(dataset: Dataset, cleaned: Artifact) -> Finding:
    """No sensor repeats one reading `flat_steps` times."""
    series = cleaned.read("series", CleanSeries)
    season = series.seasons[0]
    limit = dataset.settings.flat_steps or max(season, SHORTEST_FLAT_LINE)
    frame = series.frame.dropna(subset="y")
    changes = (np.diff(frame["y"]) != 0) | (np.diff(frame["unique_id"].cat.codes) != 0)
    edges = np.r_[0, np.flatnonzero(changes) + 1, len(frame)]
    longest = int(np.argmax(lengths := np.diff(edges)))
    length, first = int(lengths[longest]), frame.iloc[edges[longest]]
    where = f"{first['unique_id']} reads {first['y']:g} for {length} steps from {first['ds']}."
    return Finding(
        length < limit,
        where if length >= limit else f"No reading repeats {limit} times.",
        {"longest_flat_line": length},
    )


def enough_data(dataset: Dataset, windows: Artifact) -> Finding:
    """There are 200 windows to train on and 20 each to validate and test on, and no series is too short."""
    counts = {name: windows.summary[name] for name in ENOUGH_WINDOWS}
    problems = [
        f"Only {count} {name.replace('_', ' ')}; {ENOUGH_WINDOWS[name]} give steadier results."
        for name, count in counts.items()
        if count < ENOUGH_WINDOWS[name]
    ]
    if short := windows.summary["too_short"]:
        problems.append(f"{len(short)} series are too short for the model: {', '.join(short[:10])}.")
    return Finding(not problems, " ".join(problems) or "Every split has enough windows.", counts)


def splits_do_not_overlap(dataset: Dataset, windows: Artifact) -> Finding:
    """No model is scored on a row that it is trained on, and no validation row is a test row."""
    origins, horizon = windows.read("origins", Origins), windows.summary["horizon"]
    series_of = windows.read("windows", Windows).series_of
    reach = 1 if origins.cut_off else horizon  # the rest of such a window is not scored
    overlaps = int(
        (origins.valid < origins.fold_stops[origins.valid_fold, series_of(origins.valid)]).sum()
        + (origins.valid + reach > origins.refit_stops[series_of(origins.valid)]).sum()
        + (origins.test < origins.refit_stops[series_of(origins.test)]).sum()
    )
    return Finding(
        not overlaps, f"{overlaps} windows cross into another split.", {"overlapping_windows": overlaps}
    )


def search_succeeded(dataset: Dataset, search: Artifact) -> Finding:
    """The search found settings that train, unless the rows are too few for one."""
    error = search.summary["error"]
    return Finding(
        search.summary["status"] == "skipped" or not error,
        error or f"{search.summary['trials']} trials, {search.summary['failed']} failed.",
    )


def beats_seasonal_naive(dataset: Dataset, champion: Artifact) -> Finding:
    """The champion's test error is below that of repeating the last season."""
    return _against_seasonal_naive(champion, "scaled_rmse", "RMSE")


def _against_seasonal_naive(champion: Artifact, column: str, name: str) -> Finding:
    errors = pd.read_parquet(champion.path / "metrics.parquet").set_index("model")[column]
    own, naive = float(errors["champion"]), float(errors["seasonal_naive"])
    return Finding(
        own < naive,
        f"Test {name} {own:.4g} against {naive:.4g} for the seasonal naive forecast.",
        {"error_ratio": own / naive} if naive else {},
    )


def intervals_cover(dataset: Dataset, champion: Artifact) -> Finding:
    """Each interval covers its share of the test values, to within 10 points."""
    coverage: dict[str, float] = champion.summary["coverage"]
    return Finding(
        all(abs(share - float(level) / 100) <= COVERAGE_MARGIN for level, share in coverage.items()),
        " ".join(f"The {level}% interval covers {share:.1%}." for level, share in coverage.items()),
        {f"coverage_{level}": share for level, share in coverage.items()},
    )


def intervals_cover_at_all_times(dataset: Dataset, champion: Artifact) -> Finding:
    """The 80% interval covers at least 60% at every hour of the day, or else every weekday or month."""
    lowest, table = (
        champion.summary["metrics"]["lowest_coverage_80"],
        pd.read_parquet(champion.path / "intervals.parquet"),
    )
    if lowest is None:
        return Finding(True, "There are too few test values to tell.")
    worst = f"{str(table.index.name).replace('_', ' ')} {(table['coverage_80'] == lowest).idxmax()}"
    return Finding(
        lowest >= LOWEST_COVERAGE,
        f"At its worst, {worst}, it covers {lowest:.1%}.",
        {"lowest_coverage_80": lowest},
    )


def quantiles_beat_seasonal_naive(dataset: Dataset, champion: Artifact) -> Finding:
    """The champion's pinball loss is below that of repeating the last season."""
    return _against_seasonal_naive(champion, "pinball", "pinball loss")


def took_part(dataset: Dataset, forecaster: Artifact) -> Finding:
    """It did not fail. One that is switched off, does not suit the series or would get no weight passes."""
    summary = forecaster.summary
    if "left_out" not in summary:
        return Finding(True, "It took part.")
    return Finding(not summary["failed"], summary["left_out"] or "It does not suit this series.")


def no_drift(dataset: Dataset, forecast: Artifact) -> Finding:
    """The error of the issued forecasts is at most `drift_ratio` times the test error."""
    if forecast.summary["live"] is None:
        return Finding(True, "No issued forecast has an actual yet.")
    live, limit = LiveScore(**forecast.summary["live"]), dataset.settings.drift_ratio
    enough = "" if live.steps >= live.needed else f" It takes {live.needed} steps to tell drift from chance."
    return Finding(
        not has_drifted(live, limit),
        f"Over {live.steps} steps the error is {live.ratio:.2f} times the test error; "
        f"the limit is {limit:g}.{enough}",
        {"drift_ratio": live.ratio},
    )


def data_is_fresh(dataset: Dataset, forecast: Artifact) -> Finding:
    """The newest reading is at most `max_age_hours` old. By default: the last forecast has not run out."""
    summary, limit = forecast.summary, dataset.settings.max_age_hours
    if summary["data_end"] is None:
        return Finding(True, "The rows have no times.")
    cutoff, end = pd.Timestamp(summary["cutoff"]), pd.Timestamp(summary["end"])
    age = (pd.Timestamp.now(cutoff.tz) - cutoff) / pd.Timedelta(
        hours=1
    )  # without a zone: this machine's clock
    figures, newest = {"age_hours": round(age, 2)}, f"The newest reading is from {cutoff}"
    if limit is not None:
        return Finding(age <= limit, f"{newest}, {age:.1f} hours ago; the limit is {limit:g}.", figures)
    if not summary["has_grown"]:
        return Finding(True, f"{newest}. The file has never grown, so no new rows are expected.", figures)
    # A step's reading arrives only once the step is over.
    last_step = (end - cutoff) / max(1, summary["horizon"])
    fresh = pd.Timestamp.now(end.tz) <= end + last_step
    return Finding(
        fresh, f"{newest}, and its forecast {'reaches' if fresh else 'ran out at'} {end}.", figures
    )


def file_is_current(dataset: Dataset, forecast: Artifact) -> Finding:
    """`forecast.csv` could be replaced. Windows does not allow that while a spreadsheet has it open."""
    if (beside := files.waiting_beside(dataset.output / "forecast.csv")).exists():
        return Finding(False, f"forecast.csv is open in another program. The new forecast is in {beside}.")
    return Finding(True, "forecast.csv holds this forecast.")

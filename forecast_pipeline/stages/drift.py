"""Issued forecasts, kept and scored as actuals arrive. Their error against the test error measures drift."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from forecast_pipeline.errors import Damaged
from forecast_pipeline.fingerprints import forecast_id
from forecast_pipeline.progress import warn
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.storage import files

FORMAT_VERSION = 1
SEASONS = 3  # or horizons: fewer steps would take one bad day for drift
MOST_STEPS, MOST_FILES = 500, 1000  # with a forecast at every step, the files must outnumber the steps
KEYS = ["unique_id", "cutoff", "ds"]


@dataclass(frozen=True)
class LiveScore:
    """Of a champion's issued forecasts, on the newest steps that have an actual."""

    steps: int
    needed: int
    first_cutoff: str
    rmse: float
    mae: float
    coverage_80: float
    ratio: float  # the error as a multiple of the champion's test error


@dataclass(frozen=True)
class IssuedForecasts:
    folder: Path

    def keep(self, frame: pd.DataFrame, champion: str) -> None:
        name = f"{frame['issued_at'].iloc[0]:%Y%m%dT%H%M%SZ}-{forecast_id(frame)}.parquet"
        if not (self.folder / name).exists():
            with files.atomic(self.folder / name) as temporary:
                stamped = frame.assign(champion=champion, format_version=FORMAT_VERSION)
                stamped.to_parquet(temporary, index=False, write_page_checksum=True)

    def dated(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A forecast that only repeats the last one is that one, with its time of issue."""
        last = next(self._newest_first(), None)
        if last is None or forecast_id(last.drop(columns=["champion", "format_version"])) != forecast_id(
            frame
        ):
            return frame
        return frame.assign(issued_at=last["issued_at"].iloc[0])

    def newest_first(self, champion: str) -> Iterator[pd.DataFrame]:
        """Back to where another champion served. Retraining makes a new version of the same champion."""
        return takewhile(lambda frame: frame["champion"].iloc[0] == champion, self._newest_first())

    def _newest_first(self) -> Iterator[pd.DataFrame]:
        paths = sorted(self.folder.glob("*.parquet"), key=str)[-MOST_FILES:]
        # Names give the time only to the second.
        for path in sorted(
            paths, key=lambda p: (p.name.partition("-")[0], p.stat().st_mtime_ns), reverse=True
        ):
            try:
                yield files.read_table(path).to_pandas()
            except Damaged:
                aside = files.set_aside(path, self.folder.parent)
                warn(f"{path} is damaged, so this earlier forecast is not scored. It is now {aside}.")

    def scored(self, champion: str, windows: Windows, steps: int) -> pd.DataFrame:
        """The forecasts of the newest `steps` times that were measured, each beside its actual `y`.

        Of two forecasts from one cutoff the later counts. Fallbacks do not: an outage is no drift, and
        neither is a bad reading or a meter's reset.
        """
        rows = np.flatnonzero(~np.isnan(windows.believed))
        actuals = pd.DataFrame(
            {
                "unique_id": pd.array(windows.ids, dtype="str").take(windows.series_of(rows)),
                "ds": windows.stamps(rows),
                "y": windows.actual[rows],
            }
        )
        measured, frames = pd.Index(actuals["ds"].unique()), []
        newest = measured[:0]
        for frame in self.newest_first(champion):
            if len(newest) == steps and frame["ds"].max() < newest[0]:
                break
            frames.append(frame := frame[~frame["fallback"]])
            times = pd.Index(frame["ds"].unique())
            newest = newest.union(times[measured.get_indexer(times) >= 0]).sort_values()[-steps:]
        if not len(newest):
            return actuals[:0]
        issued = pd.concat(frames).drop_duplicates(KEYS).astype({"unique_id": "str"})
        scored = issued.merge(actuals[actuals["ds"].isin(newest)]).sort_values(KEYS, ignore_index=True)
        resets = rows[:0] if windows.resets is None else np.flatnonzero(np.diff(windows.resets)) + 1
        for time, name in zip(
            windows.stamps(resets), np.take(windows.ids, windows.series_of(resets)), strict=True
        ):
            scored = scored[
                (scored["unique_id"] != name) | (scored["cutoff"] >= time) | (scored["ds"] < time)
            ]
        return scored


def drift_steps(windows: Windows, setting: int | None) -> int:
    return setting or min(SEASONS * max(windows.layout.horizon, windows.layout.season, 8), MOST_STEPS)


def live_score(
    scored: pd.DataFrame, needed: int, units: dict[str, float], test_error: float
) -> LiveScore | None:
    """`test_error` is in `units`, one per series. A series without one was not tested, and is left out."""
    scored = scored[scored["unique_id"].isin(units)]
    if scored.empty:
        return None
    errors, unit = scored["forecast"] - scored["y"], scored["unique_id"].map(units).astype(float)
    rounding = 1e-5 * float((scored["y"] / unit).abs().max())  # a test error of zero is no yardstick
    return LiveScore(
        steps=scored["ds"].nunique(),
        needed=needed,
        first_cutoff=str(scored["cutoff"].min()),
        rmse=float(np.sqrt((errors**2).mean())),
        mae=float(errors.abs().mean()),
        coverage_80=float(scored["y"].between(scored["lo_80"], scored["hi_80"]).mean()),
        ratio=float(np.sqrt(((errors / unit) ** 2).mean())) / max(test_error, rounding, 1e-12),
    )


def has_drifted(score: LiveScore | None, limit: float) -> bool:
    return score is not None and score.steps >= score.needed and score.ratio > limit

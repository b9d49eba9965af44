"""The shape of a forecasting task: how far a model looks back and ahead, and at which columns."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.schema import part, setting
from forecast_pipeline.series import calendar
from forecast_pipeline.series.clean_series import CleanSeries
from forecast_pipeline.series.covariates import Covariate, learn_covariates
from forecast_pipeline.series.issuing import IssueSettings
from forecast_pipeline.series.open_times import longest_day, share_open
from forecast_pipeline.series.scale import ScaleSettings
from forecast_pipeline.series.settings import HolidaySetting

MOST_LAGS = 768
MOST_HORIZON = 2016
MOST_LOOKBACK = 10_080
PROFILE_CYCLES = 4
RECENT_SEASONS = 14
MOST_ANALOGUES = 28


@dataclass(frozen=True, kw_only=True)
class LookbackSetting:
    lookback: int | Literal["auto"] = setting(
        "auto",
        "Steps the network reads. `auto` follows the frequency and the autocorrelation, and is searched.",
    )


@dataclass(frozen=True, kw_only=True)
class InputSettings(IssueSettings, ScaleSettings, HolidaySetting):
    """What turns clean rows into a model's inputs, in training and in prediction alike."""

    spike_threshold: float | None = setting(
        None, "Replace inputs this many robust deviations from the trailing median.", gt=0
    )
    median_filter: int = setting(1, "Smooth the target's inputs with a trailing median of this width.", ge=1)

    limit_covariates: bool = setting(
        True, "Hold a covariate within its trained range in a forecast that finds it far outside."
    )

    @property
    def filters(self) -> bool:
        return self.spike_threshold is not None or self.median_filter > 1


@dataclass(frozen=True, kw_only=True)
class LayoutSettings(InputSettings, LookbackSetting):
    horizon: int | None = setting(
        None, "Steps to forecast. By default one season, or less of a short series.", ge=1, le=MOST_HORIZON
    )
    season: int | None = setting(None, "Steps in the main season. By default from the frequency.", ge=1)
    calendar: bool = setting(True, "Give models the local time of day, weekday and time of year.")


@dataclass(frozen=True)
class Layout:
    horizon: int
    lookback: int  # the longest that a network may read
    season: int
    week: int  # steps in a week, if that is a second season with enough rows to learn from; else 0
    lags: int  # steps that the linear model reads
    harmonics: tuple[int, int, int]  # sine and cosine pairs for the day, the week and the year
    past: int  # columns of covariates known up to the cutoff, the static ones last
    future: int  # columns of covariates known in advance, and last the holidays
    inputs: InputSettings
    covariates: tuple[Covariate, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        """For each of `past` and `future` but the holidays, the name of its covariate."""
        return tuple(own.name for own in self.covariates for _ in range(own.width))

    @property
    def static(self) -> int:
        return sum(own.width for own in self.covariates if own.role == "static")

    @property
    def cycle(self) -> int:
        return self.week or self.season

    @property
    def context(self) -> int:
        """Steps of the target that any model reads."""
        return max(
            self.lookback, self.lags, PROFILE_CYCLES * self.cycle + self.season, RECENT_SEASONS * self.season
        )

    @property
    def analogues(self) -> int:
        """Earlier seasons whose covariates are compared with the coming ones."""
        return min(self.context // self.season - 1, MOST_ANALOGUES) if self.future else 0

    @property
    def covariate_context(self) -> int:
        return max(self.warmup, self.analogues * self.season)

    @property
    def warmup(self) -> int:
        """Real rows that a window needs before it. Longer contexts repeat the first cycle."""
        return max(self.lookback, self.cycle)


def plan_layout(
    series: CleanSeries,
    training: list[np.ndarray],
    settings: LayoutSettings,
    weather: pd.DataFrame | None = None,
) -> Layout:
    """Choose the shape from the frequency and from `training`, each series' training targets."""
    series.require_compared()
    longest = max(training, key=len)
    rows = _typical_length(training)
    season, week = series.seasons
    if series.frequency is None:
        season = calendar.detect_season(longest)
    horizon = _horizon(series, settings, season, rows)
    if settings.season is not None and settings.season != season:
        season, week = settings.season, 0
    elif rows < 1.5 * season:
        season = 1
    week = week if season > 1 and rows >= 2 * week + horizon else 0
    room = max(2, (rows - horizon) // 3)

    lookback = settings.lookback
    if lookback == "auto":
        lookback = min(_useful_lookback(longest, horizon, season, week), max(room, week or season))
    lags = min(MOST_LAGS, room, max(PROFILE_CYCLES * (week or season) + 4 * season, 4 * horizon, 48))
    use_clock = settings.calendar and series.frequency is not None
    if series.frequency is None and (settings.holidays or settings.delay):
        name = "holidays" if settings.holidays else "data_delay"
        raise UserError(f"`{name}` needs a time column, and the data has none.")
    codes = series.frame["unique_id"].array.codes
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    learnt = [start + np.arange(len(own)) for start, own in zip(starts, training, strict=False)]
    covariates = learn_covariates(series, np.concatenate(learnt), weather)
    return Layout(
        horizon=horizon,
        lookback=lookback,
        season=season,
        week=week,
        lags=max(lags, 3),
        harmonics=_harmonics(series, rows) if use_clock else (0, 0, 0),
        past=sum(own.width for own in covariates if own.role != "future"),
        future=sum(own.width for own in covariates if own.role == "future") + bool(settings.holidays),
        inputs=part(settings, InputSettings),
        covariates=covariates,
    )


def _typical_length(training: list[np.ndarray]) -> int:
    """The length of the series that holds the median row, so that short series do not shape the model."""
    lengths = np.sort([len(values) for values in training])
    return int(lengths[np.searchsorted(lengths.cumsum(), lengths.sum() / 2)])


def _horizon(series: CleanSeries, settings: LayoutSettings, season: int, rows: int) -> int:
    if settings.issue_time is None:
        usual = season if season <= 288 else 60
        # The validation block is about a fifth as long as the training rows, and must hold a horizon.
        return settings.horizon or (usual if usual <= rows // 5 else max(1, rows // 10))
    if series.frequency is None or calendar.step_length(series.frequency) >= calendar.DAY:
        raise UserError("`issue_time` needs a time column with steps shorter than a day.")
    # Wherever in a day the last row arrives, the next day ends within 49 hours of it.
    step = calendar.step_length(series.frequency)
    horizon = int(np.ceil((49 * 60 * calendar.MINUTE + settings.delay) / step))
    if series.open_times:
        days = 2 - -settings.delay // calendar.DAY
        horizon = min(horizon, int(np.ceil(days * longest_day(series.open_times) / step)) + 1)
    if horizon > MOST_HORIZON:
        raise UserError(f"A day ahead is {horizon} steps, past the limit of {MOST_HORIZON}. Set `resample`.")
    return horizon


def _useful_lookback(values: np.ndarray, horizon: int, season: int, week: int) -> int:
    """A week or three seasons if the series remembers a season, else a few horizons."""
    short = min(max(24, 4 * horizon), MOST_LAGS)
    if 1 < season < len(values):
        # A series that only drifts is still correlated a season later, but that has not risen again.
        correlation = calendar.autocorrelation(np.diff(values, prepend=values[0]), season)
        level = calendar.autocorrelation(values, season)
        if correlation[-1] > 0.2 or (level[-1] > 0.3 and level[-1] - level.min() > 0.1):
            return max(week or min(3 * season, calendar.LONGEST_SEASON), short)
    return short


def _harmonics(series: CleanSeries, rows: int) -> tuple[int, int, int]:
    """As many as the step resolves, of each period that the training rows repeat often enough."""
    step = calendar.step_length(str(series.frequency))
    span = rows * step / share_open(series.open_times)
    periods = ((calendar.DAY, 6, 4), (7 * calendar.DAY, 28, 3), (calendar.YEAR, 3, 2))
    day, week, year = (
        min(most, int(period / step / 2)) if span >= repeats * period else 0
        for period, most, repeats in periods
    )
    return day, week, year

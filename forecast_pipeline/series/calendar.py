"""Seasons and calendar inputs. Times here are wall-clock microseconds since 1970."""

from functools import lru_cache

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.open_times import OpenTimes, week_of_steps
from forecast_pipeline.series.step import DAY as DAY
from forecast_pipeline.series.step import MINUTE as MINUTE
from forecast_pipeline.series.step import MONDAY, step_of

YEAR = 365.2425 * DAY
LONGEST_SEASON = 2880


@lru_cache(maxsize=64)
def step_length(frequency: str) -> float:
    """The mean length of a step, in microseconds."""
    steps = 20  # whole weeks of business days
    times = pd.date_range("2001-01-01", periods=steps + 1, freq=frequency, unit="us")
    return (times.asi8[-1] - times.asi8[0]) / steps


def calendar_seasons(frequency: str, open_times: OpenTimes = (), start: int = 0) -> tuple[int, int]:
    """The steps in the main season (1 if there is none), and in a week where that is the next one (or 0).

    Only open steps count, on the grid that `start` lies on.
    """
    if open_times:
        steps = np.bincount((week_of_steps(start, step_of(frequency), open_times) - MONDAY) // DAY % 7)
        day, week = int(steps.max()), int(steps.sum())
        # Days of unequal length repeat only by the week.
        if week <= LONGEST_SEASON and (day in (1, week) or (steps % day).any()):
            return week, 0
        if day <= LONGEST_SEASON:
            return day, week if week <= LONGEST_SEASON else 0
    step = step_length(frequency)
    if step < DAY:
        period = next(p for p in (DAY, 60 * MINUTE, MINUTE, step) if p / step <= LONGEST_SEASON)
        week = round(7 * DAY / step)
        return round(period / step), week if week <= LONGEST_SEASON else 0
    return max(1, round((7 * DAY if step < 2 * DAY else YEAR) / step)), 0


def autocorrelation(values: np.ndarray, lags: int) -> np.ndarray:
    """For lags 0 to `lags`. Gaps count as the mean."""
    centred = np.nan_to_num(values - np.nanmean(values))
    power = np.abs(np.fft.rfft(centred, 2 * max(len(centred), lags + 1))) ** 2
    covariance = np.fft.irfft(power)[: lags + 1]
    return covariance / (covariance[0] or 1.0)


def detect_season(values: np.ndarray) -> int:
    """The period of a series without times: the autocorrelation peak that rises most from a trough."""
    longest = min(LONGEST_SEASON, len(values) // 4)
    values = _detrend(values)
    correlation = autocorrelation(values, longest)
    rise = correlation - np.minimum.accumulate(correlation)
    rise[correlation < 0.4] = 0
    season = int(np.argmax(rise))
    return season if rise[season] > 0.3 and season < longest else 1


def _detrend(values: np.ndarray) -> np.ndarray:
    """The values less their straight-line trend."""
    rows = np.arange(len(values))
    measured = ~np.isnan(values)
    if measured.sum() < 2:
        return np.zeros(len(values))
    residual = values - np.polyval(np.polyfit(rows[measured], values[measured], 1), rows)
    return residual if np.nanstd(residual) > 1e-9 * np.nanmax(np.abs(values)) else np.zeros(len(values))


def phases(local: np.ndarray) -> np.ndarray:
    """(rows, 3): the share gone of the day, the week and the year."""
    shares = [local % DAY / DAY, (local - MONDAY) % (7 * DAY) / (7 * DAY), local % YEAR / YEAR]
    return np.stack(shares, axis=1, dtype=np.float32)


def holiday_flags(local: np.ndarray, region: str) -> np.ndarray:
    """1 on the public holidays of a country such as `DE`, or a part of one such as `DE-BY`."""
    days = (local // DAY).astype("datetime64[D]")
    return np.isin(days, _holidays(region, days.min().item().year, days.max().item().year)).astype(np.float64)


@lru_cache(maxsize=32)
def _holidays(region: str, first_year: int, last_year: int) -> np.ndarray:
    import holidays

    country, _, part = region.upper().partition("-")
    whole = None
    try:
        whole = holidays.country_holidays(country)
        part = next((name for name in whole.subdivisions if name.upper() == part), part)
        dates = holidays.country_holidays(
            country, subdiv=part or None, years=range(first_year, last_year + 1)
        )
    except NotImplementedError as error:
        names = [] if whole is None else [country, *(f"{country}-{name}" for name in whole.subdivisions)]
        valid = f"one of {', '.join(names)}" if names else "an ISO code such as 'US' or 'DE-BY'"
        raise UserError(f"`holidays` is {region!r}. Give {valid}.") from error
    return np.array(list(dates), dtype="datetime64[D]")

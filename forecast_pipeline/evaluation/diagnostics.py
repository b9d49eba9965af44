"""Where a model's test errors fall. In a panel every error is scaled, so that all series are heard."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from forecast_pipeline.evaluation.backtest import Backtest
from forecast_pipeline.evaluation.metrics import Truth, pinball_losses
from forecast_pipeline.series import calendar
from forecast_pipeline.series.windows import Windows

PEAK_SHARE = 0.05
MOST_BINS = 41
STRETCH_STEPS = (48, 400)
LAGGING = 0.5  # a sound forecast this near to persistence has an RMSE only a tenth below it
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")

Errors = Mapping[str, np.ndarray]  # by model, as `Backtest.errors` gives them


def by_lead(backtest: Backtest, errors: Errors) -> pd.DataFrame:
    leads = np.broadcast_to(np.arange(1, backtest.actual.shape[1] + 1), backtest.actual.shape)
    return _rmse_by(backtest, errors, leads).rename_axis("steps_ahead")


def calendar_groups(windows: Windows, origins: np.ndarray) -> tuple[str, np.ndarray] | None:
    """The local hour, weekday or month of each forecast value: the finest that the step resolves."""
    if windows.frequency is None:
        return None
    step, local = calendar.step_length(windows.frequency), windows.local[windows.leads(origins)]
    if step < calendar.DAY:
        return "hour_of_day", local % calendar.DAY // (60 * calendar.MINUTE)
    if step < 7 * calendar.DAY:
        return "weekday", (local - calendar.MONDAY) // calendar.DAY % 7
    return "month", local.view("M8[us]").astype("M8[M]").astype(int) % 12 + 1


def by_calendar(backtest: Backtest, errors: Errors) -> pd.DataFrame | None:
    if (groups := calendar_groups(backtest.windows, backtest.origins)) is None:
        return None
    table = _rmse_by(backtest, errors, groups[1])
    return _labelled(table, groups[0]) if len(table) > 1 else None


def intervals_by_calendar(
    windows: Windows, origins: np.ndarray, truth: Truth, deciles: np.ndarray
) -> pd.DataFrame:
    """The count of values, the pinball loss, and the 80% interval's coverage and mean width."""
    name, groups = calendar_groups(windows, origins) or ("all", np.zeros(truth.actual.shape, int))
    counted = ~np.isnan(truth.actual)
    low, high = deciles[..., 0], deciles[..., -1]
    scores = {
        "pinball": pinball_losses(deciles, truth),
        "coverage_80": (low <= truth.actual) & (truth.actual <= high),
        "width_80": (high - low) / truth.unit[truth.series, None],
    }
    grouped = pd.DataFrame({key: values[counted] for key, values in scores.items()}).groupby(groups[counted])
    return _labelled(grouped.mean().assign(values=grouped.size()), name)


def _labelled(table: pd.DataFrame, name: str) -> pd.DataFrame:
    return table.rename(index=dict(enumerate(WEEKDAYS)) if name == "weekday" else {}).rename_axis(name)


def _rmse_by(backtest: Backtest, errors: Errors, groups: np.ndarray) -> pd.DataFrame:
    groups = groups[backtest.counted]
    counts = np.bincount(groups)
    present = np.flatnonzero(counts)
    sums = {name: np.bincount(groups, values[backtest.counted] ** 2) for name, values in errors.items()}
    return pd.DataFrame(
        {name: np.sqrt(sum_[present] / counts[present]) for name, sum_ in sums.items()}, present
    )


def at_peaks(backtest: Backtest, errors: Errors) -> pd.DataFrame:
    """RMSE and bias on all values, and on each series' highest."""
    starts = np.flatnonzero(np.diff(backtest.series, prepend=-1))[1:]
    peaks = np.concatenate([_highest(actual) for actual in np.split(backtest.actual, starts)])
    rows = []
    for name, values in errors.items():
        everywhere, high = values[backtest.counted], values[peaks]
        rows.append(
            {"model": name, "rmse": _rms(everywhere), "bias": everywhere.mean()}
            | {"peak_rmse": _rms(high), "peak_bias": high.mean()}
        )
    return pd.DataFrame(rows)


def _highest(actual: np.ndarray) -> np.ndarray:
    measured = actual[~np.isnan(actual)]
    return actual >= (np.quantile(measured, 1 - PEAK_SHARE, method="higher") if len(measured) else np.inf)


def histogram(backtest: Backtest, errors: np.ndarray) -> pd.DataFrame:
    """Centred on 0. The two outer bins also hold the largest 1% of the errors."""
    values = errors[backtest.counted]
    reach = max(float(np.quantile(np.abs(values), 0.99)), backtest.rounding)
    bins = min(MOST_BINS, 2 * int(np.sqrt(len(values))) + 1)
    counts, edges = np.histogram(values.clip(-reach, reach), bins, (-reach, reach))
    return pd.DataFrame({"low": edges[:-1], "high": edges[1:], "share": counts / len(values)})


def coverage_by_lead(backtest: Backtest, levels: Sequence[str]) -> pd.DataFrame:
    actual, counts = backtest.actual, backtest.counted.sum(axis=0)
    table = pd.DataFrame(index=pd.RangeIndex(1, len(counts) + 1, name="steps_ahead"))
    for level in levels:
        inside = backtest.forecast(f"champion-lo-{level}") <= actual
        inside &= actual <= backtest.forecast(f"champion-hi-{level}")
        table[level] = inside.sum(axis=0) / counts.clip(1)
    return table[counts > 0]


def lags_its_input(backtest: Backtest) -> bool:
    """Whether the champion's forecast is far nearer to the last value seen than to what then happened."""
    distance = np.square(backtest.errors("champion") - backtest.errors("naive")).sum()
    return not backtest.is_exact("champion") and distance < LAGGING**2 * backtest.losses("champion").sum()


def laid_end_to_end(backtest: Backtest) -> tuple[np.ndarray, np.ndarray]:
    """Per row of the data, one forecast of it: its place among the scored values (-1 if none), and its lead.

    The forecasts follow each other, so that every lead shows and not just the flattering first. Rows that
    this leaves out take their latest forecast.
    """
    origins, width = backtest.origins, int(backtest.counted.sum(axis=1).max())
    spacing = int(np.median(np.diff(origins))) if len(origins) > 1 else width
    in_series = np.arange(len(origins)) - np.searchsorted(backtest.series, backtest.series)
    origin, lead = np.nonzero(backtest.counted)
    laid = (in_series % max(1, width // spacing) == 0)[origin]
    best = np.full(len(backtest.windows.actual), -1)
    np.maximum.at(best, origins[origin] + lead, np.arange(len(lead)) + laid * len(lead))
    places = np.where(best < 0, -1, best % len(lead))
    return places, lead[places] + 1


def stretch_length(backtest: Backtest) -> int:
    """The steps that one view of the test shows."""
    width = int(backtest.counted.sum(axis=1).max())
    return max(width, int(np.clip(4 * max(width, min(backtest.windows.layout.season, 36)), *STRETCH_STEPS)))


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))

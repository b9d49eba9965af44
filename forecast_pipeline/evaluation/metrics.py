"""Error measures, against values as measured."""

from dataclasses import dataclass, replace

import numpy as np

from forecast_pipeline.series.windows import Windows

NEAR_ZERO = 0.01  # of the series' mean magnitude: MAPE explodes on actuals below it
DECILES = (0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9)  # the ends of the 20, 40, 60 and 80% intervals
EXACT = 1e-5  # relative error that single precision cannot tell from none


@dataclass(frozen=True)
class Truth:
    """What the forecasts from some origins are scored against."""

    actual: np.ndarray  # (origins, horizon); NaN where it does not count
    series: np.ndarray  # (origins,)
    naive_error: np.ndarray  # (series,) MASE's denominator
    unit: np.ndarray  # (series,) the divisor that makes a panel's series weigh alike

    def of_series(self, index: int) -> tuple["Truth", slice]:
        rows = slice(*np.searchsorted(self.series, [index, index + 1]))
        return self.at(rows), rows

    def at(self, rows: np.ndarray | slice) -> "Truth":
        return Truth(self.actual[rows], self.series[rows], self.naive_error, self.unit)

    def where_given(self, predicted: np.ndarray) -> "Truth":
        """For a user's forecast, which may have empty cells."""
        return replace(self, actual=np.where(np.isnan(predicted), np.nan, self.actual))

    def scaled_errors(self, predicted: np.ndarray) -> np.ndarray:
        return (predicted - self.actual) / self.unit[self.series, None]

    @property
    def has_mape(self) -> bool:
        magnitude = np.abs(self.actual)
        counts = np.bincount(self.series, (~np.isnan(magnitude)).sum(axis=1))
        means = np.bincount(self.series, np.nansum(magnitude, axis=1)) / np.maximum(counts, 1)
        return not (magnitude <= NEAR_ZERO * means[self.series, None]).any()


def error_unit(spread: np.ndarray) -> np.ndarray:
    """A lone series is scored in its own unit. In a panel, raw errors would hear only the largest."""
    return spread if len(spread) > 1 else np.ones(1)


def naive_errors(windows: Windows, stops: np.ndarray) -> np.ndarray:
    """Per series, the mean error of the seasonal naive forecast on the rows before its stop.

    Where that is perfect, persistence stands in, and 1 where that is too.
    """

    def error(values: np.ndarray, period: int) -> float:
        changes = np.abs(values[period:] - values[:-period])
        return float(np.nansum(changes) / max(1, np.count_nonzero(~np.isnan(changes))))

    blocks = (windows.trusted[first:stop] for first, stop in zip(windows.first, stops, strict=True))
    return np.array([error(block, windows.layout.season) or error(block, 1) or 1.0 for block in blocks])


def measure(predicted: np.ndarray, truth: Truth) -> dict[str, float | None]:
    """MAPE and sMAPE are in percent. `scaled_rmse` is what a panel's models are ranked by."""
    counted = ~np.isnan(truth.actual)
    series = np.broadcast_to(truth.series[:, None], counted.shape)[counted]
    actual, forecast = truth.actual[counted], predicted[counted]
    errors = forecast - actual
    size, squared = np.abs(errors), np.mean(errors**2)
    total = np.abs(actual) + np.abs(forecast)
    variance = 0.0 if actual.min() == actual.max() else actual.var()
    exact = np.sqrt(squared) <= EXACT * max(np.abs(actual).max(), 1e-30)
    return {
        "rmse": float(np.sqrt(squared)),
        "mae": float(size.mean()),
        "mape": float(100 * np.mean(size / np.abs(actual))) if truth.has_mape else None,
        "smape": float(200 * np.mean(size / np.where(total > 0, total, 1))),
        "mase": float(np.mean(size / truth.naive_error[series])),
        "r2": float(1 - squared / variance if variance else exact),
        "bias": float(errors.mean()),
        "scaled_rmse": float(np.sqrt(np.mean((errors / truth.unit[series]) ** 2))),
    }


def pinball_losses(deciles: np.ndarray, truth: Truth) -> np.ndarray:
    """(origins, horizon): the mean over the DECILES, scaled in a panel."""
    misses = (truth.actual[..., None] - deciles) / truth.unit[truth.series, None, None]
    return (misses * (np.array(DECILES) - (misses < 0))).mean(axis=2)


def coverage(low: np.ndarray, high: np.ndarray, actual: np.ndarray) -> float:
    counted = ~np.isnan(actual)
    return float(np.mean(((low <= actual) & (actual <= high))[counted]))

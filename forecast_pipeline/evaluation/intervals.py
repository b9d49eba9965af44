"""Prediction intervals: per lead, rolling quantiles of the errors already known at the cutoff."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

REMEMBERED = 1000  # origins per series
FEWEST = 10  # a series with fewer known errors at a lead borrows those of the whole panel


@dataclass(frozen=True)
class Errors:
    """Actual less forecast, sorted by series and then time."""

    values: np.ndarray  # (origins, horizon); NaN where the actual was not measured
    series: np.ndarray  # (origins,)
    origins: np.ndarray  # (origins,) any numbering in which a lead is one step

    def rows_of(self, series: int) -> slice:
        return slice(*np.searchsorted(self.series, [series, series + 1]))

    def joined(self, later: "Errors") -> "Errors":
        values, series, origins = (
            np.concatenate(pair) for pair in zip(vars(self).values(), vars(later).values(), strict=True)
        )
        order = np.argsort(series, kind="stable")
        return Errors(values[order], series[order], origins[order])

    def latest(self) -> "Errors":
        """Only what a later cutoff would still remember."""
        kept = newest(self.series, REMEMBERED)
        return Errors(self.values[kept], self.series[kept], self.origins[kept])

    def pooled(self, unit: np.ndarray, levels: Sequence[float]) -> np.ndarray:
        """Offsets from all series' errors together, in multiples of each series' `unit`."""
        return offsets(self.values / unit[self.series, None], levels)


def newest(series: np.ndarray, count: int) -> np.ndarray:
    """A mask of the last `count` entries of each series."""
    return np.searchsorted(series, series, side="right") - np.arange(len(series)) <= count


def offsets(errors: np.ndarray, levels: Sequence[float], spare: np.ndarray | None = None) -> np.ndarray:
    """(2, levels, horizon): what to add to a forecast for the low and the high end of each interval.

    The rank is `p * (n + 1)`, which a new error falls below with probability p. Leads with too few errors
    take `spare`, or without it the nearest lead that has any. The forecast lies inside every interval.
    """
    counts = np.count_nonzero(~np.isnan(errors), axis=0)
    result = np.zeros((2, len(levels), errors.shape[1]))
    if counts.any():
        leads = np.arange(len(counts))
        if not counts.all():
            having = np.flatnonzero(counts)
            leads = having[np.abs(leads[:, None] - having).argmin(axis=1)]
        tails = (1 - np.asarray(levels) / 100) / 2
        ranks = np.clip(
            np.stack([tails, 1 - tails])[..., None] * (counts[leads] + 1) - 1, 0, counts[leads] - 1
        )
        ordered = np.sort(errors, axis=0)  # NaN sorts last
        below, above = ordered[ranks.astype(int), leads], ordered[np.ceil(ranks).astype(int), leads]
        result = below + (above - below) * (ranks % 1)
    if spare is not None:
        result = np.where(counts < FEWEST, spare, result)
    return np.stack([result[0].clip(max=0), result[1].clip(min=0)])


def rolling_offsets(start: Errors, later: Errors, unit: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    """(2, levels, origins, horizon) for the origins of `later`, beginning with the errors in `start`."""
    horizon = start.values.shape[1]
    result = np.empty((2, len(levels), *later.values.shape))
    pooled, everything = start.pooled(unit, levels), start.joined(later)
    for series in np.unique(later.series):
        rows, own = later.rows_of(series), everything.rows_of(series)
        values, origins = everything.values[own], everything.origins[own]
        row = rows.start
        while row < rows.stop:
            origin = later.origins[row]
            stop = int(np.searchsorted(origins, origin))
            known = slice(max(0, stop - REMEMBERED), stop)
            arrived = origins[known, None] + np.arange(horizon) < origin
            # Quantiles of many errors move slowly, so one sort serves the next few origins.
            until = min(rows.stop, row + 1 + (known.stop - known.start) // 40)
            current = offsets(np.where(arrived, values[known], np.nan), levels, pooled * unit[series])
            result[:, :, row:until] = current[:, :, None]
            row = until
    return result

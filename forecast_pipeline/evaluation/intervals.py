"""Quantiles for a forecast that has none of its own: per lead, those of the errors known at the cutoff."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import stdtrit

REMEMBERED = 1000  # origins per series
FEWEST = 10  # a series with fewer known errors at a lead borrows those of the whole panel


@dataclass(frozen=True)
class Errors:
    """Actual less forecast, sorted by series and then time."""

    values: np.ndarray  # (origins, horizon); NaN where the actual was not measured
    series: np.ndarray  # (origins,)

    def rows_of(self, series: int) -> slice:
        return slice(*np.searchsorted(self.series, [series, series + 1]))

    def joined(self, later: "Errors") -> "Errors":
        """Only what a later cutoff would still remember."""
        series = np.r_[self.series, later.series]
        order = np.argsort(series, kind="stable")
        kept = order[newest(series[order], REMEMBERED)]
        return Errors(np.concatenate([self.values, later.values])[kept], series[kept])

    def pooled(self, unit: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Offsets from all series' errors together, in multiples of each series' `unit`."""
        errors = self.values / unit[self.series, None]
        counts = np.count_nonzero(~np.isnan(errors), axis=0)
        found = offsets(errors, probabilities)
        if counts.any() and (few := counts < FEWEST).any():
            found[few] = _wary_offsets(errors, counts, probabilities)[few]
        return found


def _wary_offsets(errors: np.ndarray, counts: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """As `offsets`, for errors too few to have quantiles: Student's, which widen as the errors get fewer.

    No lead is taken to be easier than those before it, and past the last that was seen, errors grow as a
    random walk's do.
    """
    squares, leads = np.nansum(errors**2, axis=0), np.arange(1, len(counts) + 1)
    variance = np.maximum.accumulate(squares / counts.clip(1))
    evidence = np.maximum(2, counts / leads)  # errors from neighbouring origins share most of their causes
    variance *= np.maximum(1, leads / leads[counts > 0][-1])
    return np.sqrt(variance)[:, None] * stdtrit(evidence[:, None], probabilities)


def newest(series: np.ndarray, count: int) -> np.ndarray:
    """A mask of the last `count` entries of each series."""
    return np.searchsorted(series, series, side="right") - np.arange(len(series)) <= count


def offsets(errors: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """(horizon, probabilities): what to add to a forecast for each quantile.

    The rank is `p * (n + 1)`, which a new error falls below with probability p. A lead without errors takes
    the nearest that has any.
    """
    counts = np.count_nonzero(~np.isnan(errors), axis=0)
    if not counts.any():
        return np.zeros((len(counts), len(probabilities)))
    leads = np.arange(len(counts))[:, None]
    if not counts.all():
        having = np.flatnonzero(counts)
        leads = having[np.abs(leads - having).argmin(axis=1), None]
    ranks = np.clip(probabilities * (counts[leads] + 1) - 1, 0, counts[leads] - 1)
    ordered = np.sort(errors, axis=0)  # NaN sorts last
    below, above = ordered[ranks.astype(int), leads], ordered[np.ceil(ranks).astype(int), leads]
    return below + (above - below) * (ranks % 1)


def rolling_offsets(
    start: Errors,
    later: Errors,
    origins: np.ndarray,
    wanted: np.ndarray,
    unit: np.ndarray,
    probabilities: np.ndarray,
) -> np.ndarray:
    """(wanted, horizon, probabilities) for the `wanted` of the `origins` of `later`, which is sorted by them.

    All errors in `start` are known, and those in `later` once their rows have passed.
    """
    horizon = start.values.shape[1]
    result = np.empty((*later.values.shape, len(probabilities)))
    pooled = cache(lambda: start.pooled(unit, probabilities))
    for series in np.unique(later.series[wanted]):
        rows, before = np.flatnonzero(later.series == series), start.values[start.rows_of(series)]
        until = 0
        for place in np.flatnonzero(wanted[rows]).tolist():
            if place >= until:
                recent = rows[max(0, place - REMEMBERED) : place]
                arrived = origins[recent, None] + np.arange(horizon) < origins[rows[place]]
                known = np.concatenate([before, np.where(arrived, later.values[recent], np.nan)])[
                    -REMEMBERED:
                ]
                current = offsets(known, probabilities)
                if (few := np.count_nonzero(~np.isnan(known), axis=0) < FEWEST).any():
                    current[few] = unit[series] * pooled()[few]
                until = place + 1 + len(known) // 40  # quantiles of many errors move slowly
            result[rows[place]] = current
    return result[wanted]

"""Calibration of a forecast's own quantiles: they are stretched until they hold what they promise.

A value's *score* is its place in the forecast distribution, in normal deviations from the median. Were the
quantiles right, 80% of the scores would be below 1.28. The interval takes the score that 80% really were below.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from forecast_pipeline.evaluation.blend import Blend
from forecast_pipeline.models.distribution import MEDIAN, NORMAL
from forecast_pipeline.series.origins import GOLDEN, independent_horizons
from forecast_pipeline.series.windows import Windows

EDGES = np.r_[np.linspace(0, 4, 161), 4 * 1.1 ** np.arange(1, 18)]
TRUSTED = np.diff(2 * ndtr(EDGES)) + 1e-12  # the scores of quantiles that are right
HALF_LIFE, PRIOR = 15, 2  # in horizons or seasons, whichever is longer
SHORTEST = 12  # steps


@dataclass(frozen=True)
class Widths:
    counts: np.ndarray  # of past scores between the EDGES, in rows, older ones counting less

    @classmethod
    def blank(cls) -> "Widths":
        return cls(np.zeros(len(TRUSTED)))

    def follow(
        self, windows: Windows, origins: np.ndarray, blend: Blend, probabilities: np.ndarray
    ) -> tuple[np.ndarray, "Widths"]:
        """The quantiles at each origin, by the scores that any series had shown by its cutoff, and the
        widths after all of them."""
        span = max(windows.layout.horizon, windows.layout.season, SHORTEST)
        scores = _scores(windows, origins, blend)
        known = ~np.isnan(scores)
        order = np.argsort(arrivals := windows.times[windows.leads(origins)][known], kind="stable")
        bins = np.searchsorted(EDGES[1:-1], scores[known][order])
        cutoffs, evidence = windows.times[origins - 1], independent_horizons(windows, origins)
        _, same, sharing = np.unique(cutoffs, return_inverse=True, return_counts=True)
        # Series that share a cutoff add to the evidence together, but age it only once.
        rows = np.nonzero(known)[0][order]
        weights, ageing = evidence[rows], (evidence / sharing[same])[rows] / (HALF_LIFE * span)
        arrived, places = np.unique(np.searchsorted(arrivals[order], cutoffs, "right"), return_inverse=True)

        counts, done, wanted = self.counts, 0, []
        for stop in (*arrived, len(bins)):
            ages = ageing[done:stop][::-1].cumsum()[::-1]
            counts = counts * 0.5 ** ages[:1].sum() + np.bincount(
                bins[done:stop], weights[done:stop] * 0.5**ages, len(counts)
            )
            shares = np.append(0, (counts + PRIOR * span * TRUSTED).cumsum())
            wanted.append(np.interp(np.abs(2 * probabilities - 1), shares / shares[-1], EDGES))
            done = stop
        normal = np.sign(probabilities - 0.5) * np.array(wanted)[places]  # (origins, probabilities)
        above = np.searchsorted(NORMAL, normal).clip(1, len(NORMAL) - 1)[:, None]
        low, high = (np.take_along_axis(blend.quantiles, knot, axis=2) for knot in (above - 1, above))
        along = (normal[:, None] - NORMAL[above - 1]) / (NORMAL[above] - NORMAL[above - 1])
        return low + along * (high - low), Widths(counts)


def _scores(windows: Windows, origins: np.ndarray, blend: Blend) -> np.ndarray:
    """(origins, horizon); NaN where there was nothing to learn."""
    actual, quantiles, limits = windows.scored(origins), blend.quantiles, blend.limits
    above = (quantiles < actual[..., None]).sum(axis=2).clip(1, len(NORMAL) - 1)
    low, high = (
        np.take_along_axis(quantiles, knot[..., None], axis=2)[..., 0] for knot in (above - 1, above)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        normal = NORMAL[above - 1] + (actual - low) / (high - low) * (NORMAL[above] - NORMAL[above - 1])
    # A value on a limit stands for all that the quantiles put beyond it, so it takes a place among those.
    spread = (windows.leads(origins) - windows.first[windows.series_of(origins), None] + 0.5) * GOLDEN % 1
    for sign, limit in ((1, limits.low), (-1, limits.high)):
        on = actual == limit
        normal[on] = sign * ndtri(spread[on] * ndtr(sign * normal[on]))
    return np.where((limits.low < limits.high) & (quantiles[..., MEDIAN] < np.inf), np.abs(normal), np.nan)

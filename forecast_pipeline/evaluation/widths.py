"""Calibration of a forecast's own quantiles: they are stretched until they hold what they promise.

A value's *score* is its place in the forecast distribution, in normal deviations from the median. Were the
quantiles right, 80% of the scores would be below 1.28. The interval takes the one that 80% were below.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import ndtr, ndtri

from forecast_pipeline.evaluation.blend import Blend
from forecast_pipeline.models.distribution import MEDIAN, NORMAL
from forecast_pipeline.series import calendar
from forecast_pipeline.series.origins import GOLDEN, independent_horizons
from forecast_pipeline.series.windows import Windows

EDGES = np.r_[np.linspace(0, 4, 161), 4 * 1.1 ** np.arange(1, 18)]
TRUSTED = np.diff(2 * ndtr(EDGES)) + 1e-12  # the scores of quantiles that are right
# In horizons or seasons, whichever is longer. Until there is EVIDENCE, the quantiles are partly trusted.
HALF_LIFE, PRIOR, EVIDENCE = 15, 2, 14
YEARS = 2  # the longest half-life
SHORTEST = 12  # steps
HOURS, HOUR_PRIOR, HOUR_MEMORY = 24, 40, 10  # the prior in rows; the memory in half-lives
LARGE = 3.0  # a larger score says no more about its hour


@dataclass(frozen=True)
class Widths:
    """Both count rows, the older ones less."""

    counts: np.ndarray  # of past scores between the EDGES, each relative to its hour's factor
    hours: np.ndarray  # (2, HOURS): the count and the sum of the scores at each local hour

    @classmethod
    def blank(cls) -> "Widths":
        return cls(np.zeros(len(TRUSTED)), np.zeros((2, HOURS)))

    @cached_property
    def factors(self) -> np.ndarray:
        """How much larger the scores are at each hour than overall, as far as the evidence goes."""
        count, total = self.hours
        usual = (total.sum() + 1e-9) / (count.sum() + 1e-9)
        return (total / usual + HOUR_PRIOR) / (count + HOUR_PRIOR)

    def reaches(self, probabilities: np.ndarray, span: int) -> np.ndarray:
        """The scores, with their signs, that these quantiles should have."""
        trust = max(PRIOR * (span - self.counts.sum() / EVIDENCE), 1e-6)
        shares = np.append(0, (self.counts + trust * TRUSTED).cumsum())
        return np.sign(probabilities - 0.5) * np.interp(
            abs(2 * probabilities - 1), shares / shares[-1], EDGES
        )

    def after(
        self, scores: np.ndarray, hours: np.ndarray, weights: np.ndarray, ageing: np.ndarray
    ) -> "Widths":
        """With some later scores, oldest first. Each ages those before it by `ageing` half-lives."""
        ages, bins = ageing[::-1].cumsum()[::-1], np.searchsorted(EDGES[1:-1], scores / self.factors[hours])
        counts = self.counts * 0.5 ** ageing.sum() + np.bincount(bins, weights * 0.5**ages, len(TRUSTED))
        weights = weights * 0.5 ** (ages / HOUR_MEMORY)
        added = [np.bincount(hours, own, HOURS) for own in (weights, weights * scores.clip(max=LARGE))]
        return Widths(counts, self.hours * 0.5 ** (ageing.sum() / HOUR_MEMORY) + added)

    def follow(
        self, windows: Windows, origins: np.ndarray, blend: Blend, probabilities: np.ndarray
    ) -> tuple[np.ndarray, "Widths"]:
        """The quantiles at each origin, by the scores that any series had shown by its cutoff, and the
        widths after all of them."""
        span, leads = max(windows.layout.horizon, windows.layout.season, SHORTEST), windows.leads(origins)
        hours = windows.local[leads] % calendar.DAY * HOURS // calendar.DAY
        cutoffs, evidence = windows.times[origins - 1], independent_horizons(windows, origins)
        _, same, sharing = np.unique(cutoffs, return_inverse=True, return_counts=True)
        row, lead = np.nonzero(~np.isnan(scores := _scores(windows, origins, blend)))
        order = np.argsort(arrivals := windows.times[leads[row, lead]], kind="stable")
        row, lead = row[order], lead[order]
        # Series that share a cutoff add to the evidence together, but age it only once.
        learnt = (
            scores[row, lead],
            hours[row, lead],
            evidence[row],
            (evidence / sharing[same])[row] / _half_life(windows, span),
        )

        arrived, places = np.unique(np.searchsorted(arrivals[order], cutoffs, "right"), return_inverse=True)
        widths, reaches, factors = self, [], []
        for start, stop in pairwise((0, *arrived, len(row))):
            widths = widths.after(*(values[start:stop] for values in learnt))
            reaches.append(widths.reaches(probabilities, span))
            factors.append(widths.factors)
        normal = np.array(reaches)[places, None] * np.array(factors)[places[:, None], hours, None]
        above = np.searchsorted(NORMAL, normal).clip(1, len(NORMAL) - 1)  # (origins, horizon, probabilities)
        low, high = (np.take_along_axis(blend.quantiles, knot, axis=2) for knot in (above - 1, above))
        return low + (normal - NORMAL[above - 1]) / (NORMAL[above] - NORMAL[above - 1]) * (high - low), widths


def _half_life(windows: Windows, span: int) -> float:
    """In steps. Fifteen seasons of a monthly series would reach back to another economy."""
    year = calendar.YEAR / calendar.step_length(windows.frequency) if windows.frequency else np.inf
    return min(HALF_LIFE * span, YEARS * max(span, year))


def _scores(windows: Windows, origins: np.ndarray, blend: Blend) -> np.ndarray:
    """(origins, horizon); NaN where there was nothing to learn."""
    actual, quantiles, limits = windows.scored(origins, windows.believed), blend.quantiles, blend.limits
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

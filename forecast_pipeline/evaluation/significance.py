"""Whether a difference in error is more than noise."""

import itertools
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.fft import dct
from scipy.special import stdtr

LEVEL = 0.05
FEWEST_DEGREES = 3


@dataclass(frozen=True)
class Test:
    """Two-sided. Its independent evidence comes from stretches of time, or from a panel's series."""

    __test__ = False  # not one of pytest's
    statistic: float
    degrees: int
    across: Literal["time", "series"]

    @property
    def p(self) -> float:
        return float(2 * stdtr(self.degrees, -abs(self.statistic)))


@dataclass(frozen=True)
class Spans:
    """Where each forecast lies. Times are any integers that all series share."""

    series: np.ndarray
    cutoff: np.ndarray
    first: np.ndarray  # the time of the first scored value
    last: np.ndarray
    values: np.ndarray  # how many were scored


def diebold_mariano(differences: np.ndarray, spans: Spans) -> Test | None:
    """Whether the mean of `differences`, each origin's summed loss of one model less another's, is 0.

    Series that share a cutoff count once, since they share its surprises. The long-run variance is the
    equal-weighted cosine estimate of Lazarus, Lewis, Stock and Watson (2018), with Student's t. Unlike the
    usual sum of autocovariances up to the horizon it is never negative, and it allows for errors that
    persist beyond the horizon, as real ones do.

    A panel whose test is too short for that is tested across its series. None if it has too few of those.
    """
    total = differences.sum()
    residuals = differences - spans.values * total / spans.values.sum()
    cutoffs, place = np.unique(spans.cutoff, return_inverse=True)
    count = len(cutoffs)
    # The second term keeps to frequencies at which overlap has not yet thinned the spectrum.
    degrees = int(min(max(0.4 * count ** (2 / 3), FEWEST_DEGREES), count / (2 * _sharing(spans, place))))
    if degrees >= FEWEST_DEGREES:
        terms = dct(np.bincount(place, residuals), norm="ortho")[1 : degrees + 1]
        return Test(_ratio(total, count * np.mean(terms**2)), degrees, "time")
    by_series = np.bincount(np.unique(spans.series, return_inverse=True)[1], residuals)
    if len(by_series) > FEWEST_DEGREES:
        return Test(_ratio(total, len(by_series) * by_series.var(ddof=1)), len(by_series) - 1, "series")
    return None


def _sharing(spans: Spans, place: np.ndarray) -> int:
    """The most cutoffs whose forecasts cover one time: the horizon at a stride of 1, and 1 day-ahead."""
    by_cutoff = pd.DataFrame({"first": spans.first, "last": spans.last}).groupby(place)
    starts, ends = np.sort(by_cutoff["first"].min()), np.sort(by_cutoff["last"].max())
    return int((np.searchsorted(starts, starts, side="right") - np.searchsorted(ends, starts)).max())


def _ratio(total: float, variance: float) -> float:
    if variance > 0:
        return float(total / math.sqrt(variance))
    return math.copysign(math.inf, total) if total else 0.0


def paired_tests(scores: pd.DataFrame) -> pd.DataFrame:
    """Wilcoxon's signed-rank test for each pair of columns, with Holm's correction. Rows are repeats."""
    from scipy.stats import wilcoxon  # half a second to import, and only runs with repeats need it

    rows = []
    for first, second in itertools.combinations(scores, 2):
        differences = (scores[first] - scores[second]).to_numpy()
        # Ties are common, since optimizers share their first generation. They carry no evidence.
        untied = differences[differences != 0]
        rows.append(
            {
                "first": first,
                "second": second,
                "first_wins": int((untied < 0).sum()),
                "second_wins": int((untied > 0).sum()),
                "p": float(wilcoxon(untied).pvalue) if len(untied) > 1 else 1.0,
            }
        )
    table = pd.DataFrame(rows)
    return table.assign(p_holm=holm(table["p"].to_numpy()))


def repeats_needed(optimizers: int) -> int:
    """The fewest with which `paired_tests` can find a difference: n repeats give at best p = 2 / 2**n."""
    return math.floor(math.log2(2 * math.comb(optimizers, 2) / LEVEL)) + 1


def friedman(scores: pd.DataFrame) -> float:
    """The p-value that all columns rank alike, by permutation: chi-squared is wrong for a few repeats."""
    from scipy.stats import permutation_test

    def spread_of_rank_sums(*ranks: np.ndarray, axis: int) -> np.ndarray:
        return np.square([column.sum(axis=axis) for column in ranks]).sum(axis=0)

    ranks = scores.rank(axis=1).to_numpy().T
    return float(
        permutation_test(
            ranks, spread_of_rank_sums, permutation_type="samples", alternative="greater", rng=0
        ).pvalue
    )


def holm(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted

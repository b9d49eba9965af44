"""What a column usually does at each place in its season, and windows that hold that in place of the real."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from forecast_pipeline.series.layout import PROFILE_CYCLES
from forecast_pipeline.series.windows import Windows

Columns = frozenset[int]  # of `Windows.inputs`


@dataclass(frozen=True)
class TypicalInputs:
    """The windows at one origin of each series, with typical values in some columns."""

    windows: Windows
    origins: np.ndarray
    groups: Sequence[Columns]  # the columns of each covariate

    @cached_property
    def recent(self) -> int:
        """How many steps count as recent."""
        layout = self.windows.layout
        return min(layout.context, max(layout.cycle, layout.horizon) if layout.cycle > 1 else layout.lookback)

    @cached_property
    def _rows(self) -> np.ndarray:
        """(origins, recent + horizon)"""
        return self.origins[:, None] + np.arange(-self.recent, self.windows.layout.horizon)

    @cached_property
    def _typical(self) -> np.ndarray:
        """(origins, recent + horizon, columns). A column without history keeps its real values."""
        windows, layout = self.windows, self.windows.layout
        found, firsts = windows.inputs[self._rows], windows.first[windows.series_of(self.origins)]
        for own, rows, origin, first in zip(found, self._rows, self.origins, firsts, strict=True):
            history = windows.inputs[max(first, origin - PROFILE_CYCLES * self.recent) : origin]
            for columns in map(sorted, [{0}, *self.groups]):
                course = typical_course(history[:, columns], (layout.season, layout.cycle), rows - origin)
                own[:, columns] = np.where(np.isnan(course), own[:, columns], course)
        return found

    def differ(self, columns: Columns) -> bool:
        """Whether a covariate is anything but typical. If not, it costs no forecast."""
        steps, own, issued = self._steps(min(columns)), sorted(columns), self.windows.issued
        if issued is not None and (future := [c - 1 - self.windows.layout.past for c in own])[0] >= 0:
            forecasts = issued[self.origins][..., future]
            if (~np.isnan(forecasts) & (forecasts != self._typical[:, steps][..., own])).any():
                return True
        real = self.windows.inputs[self._rows[:, steps]][..., own]
        return not np.array_equal(real, self._typical[:, steps][..., own], equal_nan=True)

    def windows_with(self, typical: Columns) -> Windows:
        """Column 0 stands for the recent readings: the target's, and those of the known-future covariates,
        against which a model judges the target's."""
        windows, past = self.windows, self.windows.layout.past
        inputs, issued = windows.inputs.copy(), windows.issued
        for column in typical:
            steps = self._steps(column)
            inputs[self._rows[:, steps], column] = self._typical[:, steps, column]
        if issued is not None and (future := [column - 1 - past for column in typical if column > past]):
            issued = issued.copy()
            issued[self.origins[:, None], :, future] = np.nan
        changed = replace(windows, inputs=inputs, issued=issued)
        if 0 not in typical:
            return changed
        rows, course = self._rows[:, : self.recent], self._typical[:, : self.recent]
        inputs[rows, 1 + past :] = course[..., 1 + past :]

        def with_course(target: np.ndarray) -> np.ndarray:
            """A gap stays one, since gaps decide whether the fallback stands in."""
            target = target.copy()
            target[rows] = np.where(np.isnan(target[rows]), np.nan, course[..., 0])
            return target

        unfiltered = None if windows.unfiltered is None else with_course(windows.unfiltered)
        return replace(changed, trusted=with_course(windows.trusted), unfiltered=unfiltered)

    def _steps(self, column: int) -> slice:
        """The coming ones of a known-future covariate, and otherwise the recent ones."""
        return slice(self.recent, None) if column > self.windows.layout.past else slice(self.recent)


def typical_course(values: np.ndarray, periods: Iterable[int], rows: np.ndarray) -> np.ndarray:
    """(rows, columns) from (steps, columns). Row 0 follows the last of `values`, and row -1 is that one.

    It repeats with the period whose means best predict a value that they leave out, so noise is not taken for
    a pattern. Flags and categories take their most frequent value, since none lies between theirs.
    """
    values = values[~np.logical_or.accumulate(np.isnan(values).any(axis=1)[::-1])[::-1]]
    if not len(values):
        return np.full((len(rows), values.shape[1]), np.nan)
    repeated = [period for period in sorted({1, *periods}) if len(values) >= 2 * period]
    period = min(repeated, key=lambda period: _left_out_error(values, period), default=1)
    cycles = _cycles(values, period)
    course = np.nanmean(cycles, axis=0)
    if all(len(np.unique(column)) <= 2 for column in values.T):
        nearest = np.nanargmin(np.square(cycles - course).sum(axis=2), axis=0)
        course = cycles[nearest, np.arange(period)]
    return course[rows % period]


def _cycles(values: np.ndarray, period: int) -> np.ndarray:
    """(cycles, period, columns). The first is filled up with NaN."""
    padded = np.pad(values, ((-len(values) % period, 0), (0, 0)), constant_values=np.nan)
    return padded.reshape(-1, period, values.shape[1])


def _left_out_error(values: np.ndarray, period: int) -> float:
    cycles = _cycles(values, period)
    count = (~np.isnan(cycles)).sum(axis=0)
    return float(np.nanmean(np.square((cycles - np.nanmean(cycles, axis=0)) * count / (count - 1))))

"""The rows of a source as plain arrays, while they are being cleaned."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from forecast_pipeline.series.messages import listing, place


@dataclass(frozen=True)
class Rows:
    """Times are int64: microseconds since 1970, or step numbers. `values` has the target first, and
    categories as their codes."""

    series: np.ndarray
    time: np.ndarray
    local: np.ndarray
    values: dict[str, np.ndarray]
    source_row: np.ndarray
    source: pd.DataFrame

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Rows":
        """From `RawSeries.frame`."""
        time = frame["ds"].array.asi8 if "local" in frame else frame["ds"].to_numpy()
        local = frame["local"].array.asi8 if "local" in frame else time
        values = {name: _as_floats(frame[name]) for name in frame if name == "y" or ":" in name}
        return cls(frame["unique_id"].array.codes, time, local, values, np.arange(len(frame)), frame)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, picks: np.ndarray) -> "Rows":
        if picks.dtype == bool and picks.all():
            return self
        return replace(
            self,
            series=self.series[picks],
            time=self.time[picks],
            local=self.local[picks],
            values={name: column[picks] for name, column in self.values.items()},
            source_row=self.source_row[picks],
        )

    @property
    def names(self) -> pd.Index:
        """What the numbers in `series` stand for."""
        return self.source["unique_id"].array.categories

    def is_category(self, name: str) -> bool:
        return name in self.source and self.source[name].dtype == "category"

    def typed(self, name: str) -> np.ndarray | pd.Categorical:
        """A copy of some `values`, as the source had them."""
        if not self.is_category(name):
            return self.values[name].copy()
        codes = np.nan_to_num(self.values[name], nan=-1).astype(np.int64)
        return pd.Categorical.from_codes(codes, dtype=self.source[name].dtype)

    def typical(self, name: str, groups: np.ndarray) -> np.ndarray:
        """In each group the mean, or the commonest category. NaN if it has no value."""
        if not self.is_category(name):
            return np.divide(*totals(groups, self.values[name]))
        counts = pd.DataFrame({"group": groups, "code": self.values[name]}).value_counts(sort=False)
        ranked = counts.sort_index().sort_values(ascending=False, kind="stable").reset_index()
        return ranked.groupby("group")["code"].first().reindex(range(groups[-1] + 1)).to_numpy()

    @property
    def measured(self) -> np.ndarray:
        return ~np.isnan(self.values["y"])

    @property
    def continues(self) -> np.ndarray:
        """For each row but the first, whether it is of the same series as the one before."""
        return self.series[1:] == self.series[:-1]

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The first and the last row of each series, once they are sorted."""
        breaks = np.flatnonzero(~self.continues)
        return np.append(0, breaks + 1), np.append(breaks, len(self) - 1)

    def reach(self, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether a row's series has a marked row at or before it, and whether at or after it."""
        if marked.all():
            return marked, marked
        first, last = self.bounds()
        seen, sizes = np.cumsum(marked), last - first + 1
        begun = seen > np.repeat(seen[first] - marked[first], sizes)
        return begun, seen - marked < np.repeat(seen[last], sizes)

    def where(self, row: int | np.integer) -> str:
        origin = self.source.iloc[self.source_row[row]]
        about = [origin["unique_id"]] if len(self.names) > 1 else []
        about += [str(origin["local"])] if "local" in origin else []
        return place(origin["file"], origin["line"]) + (f" ({', '.join(about)})" if about else "")

    def moment(self, row: int | np.integer) -> str:
        """Unlike `where`, also right for a row that the source lacks."""
        return str(pd.Timestamp(self.local[row], unit="us")) if "local" in self.source else self.where(row)

    def in_series(self, series: np.ndarray) -> str:
        """A sentence that names these series, or nothing if the source has only one."""
        if not len(series):
            return ""
        names = self.names
        return f" Series: {listing(names[np.unique(series)], most=100)}." if len(names) > 1 else ""


def _as_floats(column: pd.Series) -> np.ndarray:
    if column.dtype != "category":
        return column.to_numpy()
    return np.where(column.array.codes < 0, np.nan, column.array.codes.astype(np.float64))


def totals(groups: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum and the number of the values in each group; the sum is NaN if there are none."""
    known = ~np.isnan(values)
    counts = np.bincount(groups, known)
    return np.where(counts > 0, np.bincount(groups, np.where(known, values, 0)), np.nan), counts

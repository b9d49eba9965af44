"""What a model knows about each series that it was trained on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forecast_pipeline.series.scale import ScalerKind, fit_scaler
from forecast_pipeline.series.windows import Windows

NEVER = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Learnt:
    ids: tuple[str, ...]
    offset: np.ndarray  # (series, columns), the target first: `scaled = (value - offset) / scale`
    scale: np.ndarray
    rows: np.ndarray  # (series,) how many it has seen
    until: np.ndarray  # the time of the last of them
    negative: np.ndarray  # whether any was below zero

    @classmethod
    def of(cls, windows: Windows, stops: np.ndarray) -> "Learnt":
        """From each series' rows before its stop."""
        kind, rows = windows.layout.inputs.scaler, stops - windows.first
        offset, scale = np.concatenate(
            [
                _scalers(windows, first, stop[None], kind)
                for first, stop in zip(windows.first, stops, strict=True)
            ],
            axis=1,
        )
        below = np.append(0, (windows.actual < 0).cumsum())
        until = np.where(rows > 0, windows.times[stops - 1], NEVER)
        return cls(windows.ids, offset, scale, rows, until, below[stops] > below[windows.first])

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.ids)}

    def places(self, windows: Windows) -> np.ndarray:
        """For each series of `windows`, its place here, or -1."""
        return np.array([self._places.get(name, -1) for name in windows.ids])

    def scalers(self, windows: Windows, origins: np.ndarray) -> np.ndarray:
        """(2, origins, columns): offsets and scales. A series that was not learnt is scaled by its own rows
        up to each cutoff."""
        series = windows.series_of(origins)
        places = self.places(windows)[series]
        found = np.stack([self.offset[places], self.scale[places]])
        for new in np.unique(series[(places < 0) | (self.rows[places] < windows.layout.warmup)]):
            own = series == new
            found[:, own] = _scalers(windows, windows.first[new], origins[own], windows.layout.inputs.scaler)
        return found

    def with_series_of(self, other: "Learnt") -> "Learnt":
        """And the series that only `other` has."""
        added = [place for place, name in enumerate(other.ids) if name not in self._places]
        arrays = ("offset", "scale", "rows", "until", "negative")
        return Learnt(
            (*self.ids, *(other.ids[place] for place in added)),
            *(np.concatenate([getattr(self, name), getattr(other, name)[added]]) for name in arrays),
        )


def deviations(windows: Windows, stops: np.ndarray) -> np.ndarray:
    """Per series, the target's standard deviation before its stop, whatever `scaler` is."""
    return np.array(
        [
            fit_scaler(windows.actual[first:], (stop - first)[None], "zscore")[1, 0]
            for first, stop in zip(windows.first, stops, strict=True)
        ]
    )


def _scalers(windows: Windows, first: int, stops: np.ndarray, kind: ScalerKind) -> np.ndarray:
    """(2, stops, columns) of the series that begins at `first`."""
    columns = (windows.actual[first:], *windows.inputs[first:, 1:].T)
    return np.stack([fit_scaler(column, stops - first, kind) for column in columns], axis=2)

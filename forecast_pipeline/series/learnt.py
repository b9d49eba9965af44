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
    lowest: np.ndarray  # (series, columns): the range of the values
    highest: np.ndarray

    @classmethod
    def of(cls, windows: Windows, stops: np.ndarray) -> "Learnt":
        """From each series' rows before its stop."""
        rows = stops - windows.first
        offset, scale, lowest, highest = np.concatenate(
            [_measures(windows, first, stop[None]) for first, stop in zip(windows.first, stops, strict=True)],
            axis=1,
        )
        until = np.where(rows > 0, windows.times[stops - 1], NEVER)
        return cls(windows.ids, offset, scale, rows, until, windows.was_negative(stops), lowest, highest)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.ids)}

    def places(self, windows: Windows) -> np.ndarray:
        """For each series of `windows`, its place here, or -1."""
        return np.array([self._places.get(name, -1) for name in windows.ids])

    def scalers(self, windows: Windows, origins: np.ndarray) -> np.ndarray:
        """(2, origins, columns): offsets and scales."""
        return self.measures(windows, origins)[:2]

    def measures(self, windows: Windows, origins: np.ndarray) -> np.ndarray:
        """(4, origins, columns): `offset`, `scale`, `lowest` and `highest`. A series that was not learnt has
        those of its own rows up to each cutoff."""
        series = windows.series_of(origins)
        places = self.places(windows)[series]
        found = np.stack([own[places] for own in (self.offset, self.scale, self.lowest, self.highest)])
        for new in np.unique(series[(places < 0) | (self.rows[places] < windows.layout.warmup)]):
            own = series == new
            found[:, own] = _measures(windows, windows.first[new], origins[own])
        return found

    def with_series_of(self, other: "Learnt") -> "Learnt":
        """And the series that only `other` has."""
        added = [place for place, name in enumerate(other.ids) if name not in self._places]
        arrays = ("offset", "scale", "rows", "until", "negative", "lowest", "highest")
        return Learnt(
            (*self.ids, *(other.ids[place] for place in added)),
            *(np.concatenate([getattr(self, name), getattr(other, name)[added]]) for name in arrays),
        )


def deviations(windows: Windows, stops: np.ndarray) -> np.ndarray:
    """Per series, the target's standard deviation before its stop, whatever `scaler` is."""
    return np.array(
        [
            fit_scaler(windows.trusted[first:], (stop - first)[None], "zscore")[1, 0]
            for first, stop in zip(windows.first, stops, strict=True)
        ]
    )


def _measures(windows: Windows, first: int, stops: np.ndarray) -> np.ndarray:
    """(4, stops, columns) of the series that begins at `first`."""
    columns = (windows.trusted[first:], *windows.inputs[first:, 1:].T)
    kinds: tuple[ScalerKind, ...] = windows.layout.inputs.scaler, "minmax"
    # The range of a constant is as wide as its scale, so a flag that was never set may yet be.
    scaler, (lowest, span) = (
        np.stack([fit_scaler(column, stops - first, kind) for column in columns], axis=2) for kind in kinds
    )
    measures, place = np.stack([*scaler, lowest, lowest + span]), 1
    for own in windows.layout.covariates:
        its, place = slice(place, place + own.width), place + own.width
        # Scaled by each series' own rows, a static column would be 0 for all, and a rare category huge.
        if own.role == "static":
            measures[:, :, its] = np.reshape([0.5, 0.5, 0, 1], (4, 1, 1))
        elif own.categories:
            measures[1:, :, its] = np.reshape([1, 0, 1], (3, 1, 1))
    return measures

"""What a model's quantiles have learnt from its errors out of sample."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from forecast_pipeline.evaluation.blend import Blend
from forecast_pipeline.evaluation.intervals import Errors, rolling_offsets
from forecast_pipeline.evaluation.widths import Widths
from forecast_pipeline.series.learnt import deviations
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.storage import records

HELD = 0.4  # quantiles this far from the median do not cross the point, so the 80% interval holds it


@dataclass(frozen=True)
class Units:
    ids: tuple[str, ...]
    unit: np.ndarray  # (series,) the deviation of each, for borrowing errors between series


@dataclass(frozen=True)
class Calibration:
    units: Units
    model: Errors
    fallback: Errors
    widths: Widths

    @classmethod
    def blank(cls, units: Units, horizon: int) -> "Calibration":
        none = Errors(np.empty((0, horizon)), np.empty(0, np.int64))
        return cls(units, none, none, Widths.blank())

    def quantiles(
        self, windows: Windows, origins: np.ndarray, blend: Blend, probabilities: np.ndarray
    ) -> np.ndarray:
        """(origins, horizon, probabilities). Each origin has also learnt from the earlier ones here."""
        units, model, fallback = self._errors(windows, origins, blend)
        found = self.widths.follow(windows, origins, blend, probabilities)[0]
        bare = np.isnan(blend.quantiles[:, 0, 0]) & ~blend.fell_back
        for wanted, start, later in ((bare, self.model, model), (blend.fell_back, self.fallback, fallback)):
            if wanted.any():
                offsets = rolling_offsets(start, later, origins, wanted, units.unit, probabilities)
                found[wanted] = blend.point[wanted, :, None] + offsets
        point, side = blend.point[..., None], (probabilities - 0.5).round(9)
        found = np.where(side <= -HELD, np.minimum(found, point), found)
        return blend.limits.clip(np.where(side >= HELD, np.maximum(found, point), found))

    def after(self, windows: Windows, origins: np.ndarray, blend: Blend) -> "Calibration":
        """Having learnt from these forecasts."""
        units, model, fallback = self._errors(windows, origins, blend)
        widths = self.widths.follow(windows, origins, blend, np.empty(0))[1]
        return Calibration(units, self.model.joined(model), self.fallback.joined(fallback), widths)

    def _errors(self, windows: Windows, origins: np.ndarray, blend: Blend) -> tuple[Units, Errors, Errors]:
        """A series that is new here gets its unit from the rows before its first origin."""
        units, places = self.units, {name: place for place, name in enumerate(self.units.ids)}
        series, firsts, own = np.unique(windows.series_of(origins), return_index=True, return_inverse=True)
        if new := [index for index in series if windows.ids[index] not in places]:
            stops = windows.first.copy()
            stops[series] = origins[firsts]
            ids = (*units.ids, *(windows.ids[index] for index in new))
            units = Units(ids, np.r_[units.unit, deviations(windows, stops)[new]])
            places = {name: place for place, name in enumerate(ids)}
        numbers = np.array([places[windows.ids[index]] for index in series])[own]
        actual = windows.followed(origins, windows.believed)
        return units, Errors(actual - blend.point, numbers), Errors(actual - blend.stand_in, numbers)

    def save(self, folder: Path, name: str = "calibration") -> None:
        for part, record in vars(self).items():
            records.write(folder, f"{name}_{part}", record)

    @classmethod
    def load(cls, folder: Path, name: str = "calibration") -> "Calibration":
        return cls(
            **{
                part: records.read(folder, f"{name}_{part}", kind)
                for part, kind in cls.__annotations__.items()
            }
        )

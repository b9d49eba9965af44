"""The out-of-sample errors that a model's intervals are drawn from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from forecast_pipeline.evaluation.intervals import Errors, offsets
from forecast_pipeline.storage import records


@dataclass(frozen=True)
class Units:
    ids: tuple[str, ...]
    unit: np.ndarray  # (series,) the deviation of each, for borrowing errors between series


@dataclass(frozen=True)
class Calibration:
    units: Units
    model: Errors
    fallback: Errors
    _known: dict[tuple[object, ...], np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.units.ids)}

    def offsets(self, name: str, unit: float, fallback: bool, levels: tuple[float, ...]) -> np.ndarray:
        """(2, levels, horizon) for one series. One without errors borrows from the rest, by its `unit`."""
        errors, index = self.fallback if fallback else self.model, self._places.get(name, -1)
        if (name, fallback, levels) in self._known:
            return self._known[name, fallback, levels]
        if (fallback, levels) not in self._known:
            self._known[fallback, levels] = errors.pooled(self.units.unit, levels)
        pooled, own = self._known[fallback, levels], errors.values[errors.rows_of(index)]
        if not len(own):
            return pooled * unit
        self._known[name, fallback, levels] = offsets(own, levels, pooled * self.units.unit[index])
        return self._known[name, fallback, levels]

    def with_errors(self, later: Errors, units: Units) -> "Calibration":
        """Add the model's newer errors, whose series are numbered as in `units`."""
        new = [index for index, name in enumerate(units.ids) if name not in self._places]
        joined = Units(
            (*self.units.ids, *(units.ids[i] for i in new)), np.r_[self.units.unit, units.unit[new]]
        )
        places = {name: index for index, name in enumerate(joined.ids)}
        later = replace(later, series=np.array([places[name] for name in units.ids])[later.series])
        return Calibration(joined, self.model.joined(later).latest(), self.fallback)

    def save(self, folder: Path) -> None:
        for name in ("units", "model", "fallback"):
            records.write(folder, f"calibration_{name}", getattr(self, name))

    @classmethod
    def load(cls, folder: Path) -> "Calibration":
        errors = (records.read(folder, f"calibration_{name}", Errors) for name in ("model", "fallback"))
        return cls(records.read(folder, "calibration_units", Units), *errors)

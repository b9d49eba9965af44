"""The out-of-sample errors that a model's intervals are drawn from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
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

    def offsets(self, name: str, unit: float, fallback: bool, levels: tuple[float, ...]) -> np.ndarray:
        """(2, levels, horizon) for one series. A new one, with its own `unit`, borrows from the rest."""
        errors, ids = self.fallback if fallback else self.model, self.units.ids
        if (fallback, levels) not in self._known:
            self._known[fallback, levels] = errors.pooled(self.units.unit, levels)
        if name not in ids:
            return self._known[fallback, levels] * unit
        if (name, fallback, levels) not in self._known:
            index = ids.index(name)
            spare = self._known[fallback, levels] * self.units.unit[index]
            self._known[name, fallback, levels] = offsets(errors.values[errors.rows_of(index)], levels, spare)
        return self._known[name, fallback, levels]

    def with_errors(self, later: Errors, ids: Sequence[str]) -> "Calibration":
        """Add the model's newer errors, whose series are numbered as in `ids`."""
        own = {name: index for index, name in enumerate(self.units.ids)}
        series = np.array([own.get(name, -1) for name in ids])[later.series]
        known = Errors(later.values[series >= 0], series[series >= 0], later.origins[series >= 0])
        return replace(self, model=self.model.joined(known).latest())

    def save(self, folder: Path) -> None:
        for name in ("units", "model", "fallback"):
            records.write(folder, f"calibration_{name}", getattr(self, name))

    @classmethod
    def load(cls, folder: Path) -> "Calibration":
        errors = (records.read(folder, f"calibration_{name}", Errors) for name in ("model", "fallback"))
        return cls(records.read(folder, "calibration_units", Units), *errors)

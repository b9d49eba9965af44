"""What every network of a training stands on: a scaler and the baselines, fitted to the same rows."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn

from forecast_pipeline.models.baselines import Linear, guides, make_baselines
from forecast_pipeline.models.batches import Batch, Batches
from forecast_pipeline.models.examples import Examples, Fold, Validation
from forecast_pipeline.models.features import Features, first_guess
from forecast_pipeline.series.origins import between, thin
from forecast_pipeline.series.scale import Scaler
from forecast_pipeline.series.scaled_rows import ScaledRows, scale_rows, scaler_for
from forecast_pipeline.series.windows import Windows

Penalties = Mapping[str, tuple[float, ...]]
CHUNK = 512
CHECKED_WINDOWS = 768
# These bound memory on long series and long horizons. The windows kept are spread over all rows.
MOST_LINEAR_WINDOWS = 12_000
MOST_VALUES = 8_000_000
MOST_NETWORK_VALUES = 3_000_000


@dataclass(frozen=True)
class Foundation:
    windows: Windows
    stops: np.ndarray  # per series, the row after the last that was fitted on
    scaler: Scaler
    baselines: nn.ModuleDict

    @classmethod
    def unfitted(cls, windows: Windows, stops: np.ndarray) -> "Foundation":
        return cls(windows, stops, scaler_for(windows, stops), make_baselines(windows.layout))

    @classmethod
    def fit(cls, windows: Windows, stops: np.ndarray, penalties: Penalties) -> "Foundation":
        foundation = cls.unfitted(windows, stops)
        for name, model in foundation._linear_models():
            model.fit(foundation._regression(model, foundation._training_origins), penalties[name])
        return foundation

    @classmethod
    def tuned(cls, windows: Windows, stops: np.ndarray, valid: np.ndarray) -> tuple["Foundation", Penalties]:
        """Fitted with the penalties that do best from the origins `valid`."""
        foundation = cls.unfitted(windows, stops)
        return foundation, {
            name: model.tune(
                foundation._regression(model, foundation._training_origins),
                foundation._regression(model, thin(valid, 2 * CHECKED_WINDOWS), scored=True),
            )
            for name, model in foundation._linear_models()
        }

    @cached_property
    def rows(self) -> ScaledRows:
        return scale_rows(self.windows, self.scaler)

    def predict(self, model: Callable[[Batch], Tensor], origins: np.ndarray) -> np.ndarray:
        """(origins, horizon) in the target's unit."""
        offset, scale = self._units(origins)
        return self._scaled_forecast(model, origins) * scale + offset

    def fold(
        self,
        valid: np.ndarray | None = None,
        places: np.ndarray | None = None,
        unit: np.ndarray | None = None,
    ) -> Fold:
        """The data to train a network on these rows and, if given, to validate it. `unit` is per series."""
        windows = self.windows
        guide = partial(guides, self.baselines, layout=windows.layout)
        origins = thin(self._training_origins, MOST_NETWORK_VALUES // windows.layout.horizon)
        series = windows.series_of(origins)
        recency = (origins - windows.first[series]) / (self.stops - windows.first)[series]
        train = Examples(
            origins, self._scaled_forecast(guide, origins), self._scaled_targets(origins), recency
        )
        if valid is None or places is None or unit is None:
            return Fold(self.rows, train, None)
        validation = Validation(
            valid,
            self._scaled_forecast(guide, valid),
            windows.scored(valid),
            *self._units(valid),
            unit=unit[windows.series_of(valid), None],
            checked=thin(np.arange(len(valid)), CHECKED_WINDOWS),
            places=places,
        )
        return Fold(self.rows, train, validation)

    @cached_property
    def _training_origins(self) -> np.ndarray:
        return between(self.windows, self.windows.first, self.stops)

    def _linear_models(self) -> list[tuple[str, Linear]]:
        return [(name, model) for name, model in self.baselines.items() if isinstance(model, Linear)]

    def _batches(self, origins: np.ndarray) -> Iterator[Batch]:
        batches = Batches(self.rows)
        return (batches[chunk] for chunk in torch.as_tensor(origins).split(CHUNK))

    def _units(self, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        series = self.windows.series_of(origins)
        return self.scaler.offset[series, :1], self.scaler.scale[series, :1]

    @torch.no_grad()
    def _scaled_forecast(self, model: Callable[[Batch], Tensor], origins: np.ndarray) -> np.ndarray:
        return torch.cat([model(batch) for batch in self._batches(origins)]).numpy()

    def _scaled_targets(self, origins: np.ndarray, scored: bool = False) -> np.ndarray:
        offset, scale = self._units(origins)
        actual = self.windows.scored(origins) if scored else self.windows.actual[self.windows.leads(origins)]
        return ((actual - offset) / scale).astype(np.float32)

    def _regression(
        self, model: Linear, origins: np.ndarray, scored: bool = False
    ) -> tuple[Features, Tensor]:
        origins = thin(origins, min(MOST_LINEAR_WINDOWS, MOST_VALUES // max(model.per_lead.numel(), 1)))
        parts = zip(*(model.features(batch) for batch in self._batches(origins)), strict=True)
        guess = self._scaled_forecast(partial(first_guess, layout=model.layout), origins)
        change = self._scaled_targets(origins, scored) - guess
        return Features(*(torch.cat(part).double() for part in parts)), torch.as_tensor(change).double()

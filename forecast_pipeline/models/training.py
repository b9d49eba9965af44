"""The rows that forecasters learn from, with the anchor fitted to them and the examples drawn from them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from forecast_pipeline.models.anchor import Anchor, Inputs
from forecast_pipeline.models.examples import Examples, Fold, Validation
from forecast_pipeline.models.features import Features, first_guess
from forecast_pipeline.models.heads import SMALLEST_ERROR
from forecast_pipeline.models.lead_features import lead_features
from forecast_pipeline.models.regression import Regression
from forecast_pipeline.series.learnt import Learnt
from forecast_pipeline.series.model_rows import scaled_rows
from forecast_pipeline.series.origins import thin, training_origins
from forecast_pipeline.series.windows import Windows

Penalties = Mapping[str, tuple[float, ...]]
REGRESSIONS = ("linear", "seasonal_profile")
HELD_OUT_FOLDS, HELD_OUT_BLOCKS = 3, 15
CHECKED_WINDOWS, CHECKED_VALUES = 768, 30_000
# These bound memory on long series and long horizons. The windows kept are spread over all rows.
MOST_WINDOWS = 12_000
MOST_VALUES = 8_000_000
MOST_NETWORK_VALUES = 3_000_000
MOST_LEAD_VALUES = 1_200_000
LEADS_PER_WINDOW = 12


@dataclass(frozen=True)
class Training:
    windows: Windows
    stops: np.ndarray  # per series, the row after the last that may be learnt
    anchor: Anchor
    # (sampled origins, horizon, 2): the linear models' forecasts, each made without the rows that it is for.
    # Their own fit looks better than they forecast, and would teach other models to trust them too much.
    held_out: np.ndarray | None = None

    @classmethod
    def fit(
        cls, windows: Windows, stops: np.ndarray, penalties: Penalties | np.ndarray
    ) -> tuple["Training", Penalties]:
        """With a new anchor. Given validation origins instead of penalties, it takes those that do best."""
        training = cls(windows, stops, Anchor(windows.layout, Learnt.of(windows, stops)))
        chosen, held_out = {}, []
        for name in REGRESSIONS:
            model: Regression = getattr(training.anchor, name)
            origins = thin(training.sampled, MOST_VALUES // max(model.per_lead.numel(), 1))
            rows = training._regression(model, origins)
            if isinstance(penalties, np.ndarray):
                valid = training._regression(model, thin(penalties, 2 * CHECKED_WINDOWS), scored=True)
                chosen[name] = model.tune(rows, valid)
            else:
                model.fit(rows, chosen.setdefault(name, penalties[name]))
            held_out.append(training._held_out(model, origins, rows, chosen[name]))
        training = replace(training, held_out=np.stack(held_out, axis=2))
        training._settle_anchor()
        return training, chosen

    @cached_property
    def origins(self) -> np.ndarray:
        return training_origins(self.windows, self.stops)

    @cached_property
    def sampled(self) -> np.ndarray:
        return thin(self.origins, min(MOST_WINDOWS, MOST_LEAD_VALUES // self.windows.layout.horizon))

    def examples(self, origins: np.ndarray | None = None) -> Iterator[tuple[Inputs, np.ndarray]]:
        """Windows, a few at a time, each with what followed: (origins, horizon), NaN if not trusted."""
        for inputs in self.anchor.inputs(self.windows, self.sampled if origins is None else origins):
            leads, stops = (
                self.windows.leads(inputs.origins),
                self.stops[self.windows.series_of(inputs.origins)],
            )
            yield inputs, np.where(leads < stops[:, None], self.windows.trusted[leads], np.nan)

    @cached_property
    def lead_examples(self) -> Examples:
        """Some leads of each sampled window. Neighbouring leads say much the same."""
        horizon, random = self.windows.layout.horizon, np.random.default_rng(0)
        features, targets = [], []
        for inputs, guides, target in self._guided():
            leads = self.anchor.leads(inputs.scaled.batch, guides)
            rows = np.arange(len(target))[:, None]
            kept = random.random((len(rows), horizon)).argsort(axis=1)[:, :LEADS_PER_WINDOW]
            features.append(leads.features.numpy()[rows, kept])
            targets.append(((target - leads.base) / leads.unit).numpy()[rows, kept])
        return self._examples(self.sampled, features, targets)

    @cached_property
    def fold(self) -> Fold:
        """The data to train any network on these rows."""
        windows = self.windows
        origins = thin(self.origins, MOST_NETWORK_VALUES // windows.layout.horizon)
        parts = ((i.scaled.guides.numpy(), i.scaled_target(y).numpy()) for i, y in self.examples(origins))
        rows = scaled_rows(windows, *self.anchor.learnt.scalers(windows, self.stops))
        return Fold(rows, self._examples(origins, *map(list, zip(*parts, strict=True))), self.lead_examples)

    def validation(self, origins: np.ndarray, unit: np.ndarray) -> Validation:
        """On an even sample of `origins`. `unit` is per series."""
        windows, steps = self.windows, self.windows.layout.lookback
        origins = thin(origins, int(np.clip(CHECKED_VALUES // windows.layout.horizon, 64, CHECKED_WINDOWS)))

        def arrays(inputs: Inputs) -> list[np.ndarray]:
            batch, scaled = inputs.scaled.batch, inputs.scaled
            tensors = [batch.target[:, -steps:], batch.covariates[:, -steps:], batch.ahead, batch.clock]
            return [t.numpy() for t in (*tensors, scaled.guides, *scaled.leads)] + [
                inputs.offset,
                inputs.scale,
            ]

        parts = zip(*map(arrays, self.anchor.inputs(windows, origins)), strict=True)
        *joined, offset, scale = map(np.concatenate, parts)
        actual, unit = windows.scored(origins, windows.trusted), unit[windows.series_of(origins), None]
        return Validation(tuple(joined[:4]), joined[4], tuple(joined[5:]), actual, offset, scale, unit)

    def _examples(self, origins: np.ndarray, given: list[np.ndarray], targets: list[np.ndarray]) -> Examples:
        first, series = self.windows.first, self.windows.series_of(origins)
        recency = (origins - first[series]) / (self.stops - first)[series]
        return Examples(origins, np.concatenate(given), np.concatenate(targets), recency)

    def _guided(self, every: int = 1) -> Iterator[tuple[Inputs, Tensor, Tensor]]:
        """Sampled windows with their held-out guides and their scaled targets."""
        for inputs, actual in self.examples(self.sampled[::every]):
            if self.held_out is None:
                guides = inputs.scaled.guides
            else:
                guides = torch.as_tensor(self.held_out[np.searchsorted(self.sampled, inputs.origins)])
            yield inputs, guides, inputs.scaled_target(actual)

    def _settle_anchor(self) -> None:
        anchor, layout = self.anchor, self.windows.layout
        every = 1 + 6 * (len(self.sampled) * layout.horizon // 200_000)  # odd, so that it meets every hour
        parts = list(self._guided(every))
        guides, target = torch.cat([g for _, g, _ in parts]), torch.cat([y for *_, y in parts])
        apart = guides[..., 0] - guides[..., 1]
        share = (apart * (target - guides[..., 1])).nanmean() / apart.square().mean()
        anchor.share[:] = share.nan_to_num(1.0).clamp(0, 1)
        squares = (target - anchor.base(guides)).square()
        anchor.error[:] = squares.nanmean(0).nan_to_num(squares.nanmean().item()).sqrt().clamp(SMALLEST_ERROR)
        features = torch.cat([lead_features(i.scaled.batch, g, anchor.base(g), layout) for i, g, _ in parts])
        anchor.mean[:], deviation = features.mean((0, 1)), features.std((0, 1), correction=0)
        # A feature that never varied has taught nothing, and must stay silent if it does later.
        anchor.deviation[:] = deviation.where(deviation > SMALLEST_ERROR, 1e6)

    def _regression(
        self, model: Regression, origins: np.ndarray, scored: bool = False
    ) -> tuple[Features, Tensor]:
        parts = []
        for inputs, actual in self.examples(origins):
            windows = self.windows
            target = inputs.scaled_target(
                windows.scored(inputs.origins, windows.trusted) if scored else actual
            )
            batch = inputs.scaled.batch
            parts.append((*model.features(batch), target - first_guess(batch, model.layout)))
        shared, per_lead, change = (torch.cat(part).double() for part in zip(*parts, strict=True))
        return Features(shared, per_lead), change

    def _held_out(
        self,
        model: Regression,
        origins: np.ndarray,
        rows: tuple[Features, Tensor],
        penalties: tuple[float, ...],
    ) -> np.ndarray:
        """The model's forecasts of the sampled windows, block by block from a copy fitted to the others."""
        horizon, sampled = self.windows.layout.horizon, self.sampled
        folds = np.arange(len(sampled)) // max(4 * horizon, len(sampled) // HELD_OUT_BLOCKS) % HELD_OUT_FOLDS
        forecasts = np.empty((len(sampled), horizon), np.float32)
        for fold in np.unique(folds):
            own, fitted = sampled[folds == fold], model
            apart = np.searchsorted(own, origins - horizon + 1) == np.searchsorted(own, origins + horizon)
            if apart.mean() > 1 / 3:  # a short series cannot spare a block
                fitted = model.refitted(rows, torch.as_tensor(apart), penalties)
            parts = [fitted(inputs.scaled.batch) for inputs in self.anchor.inputs(self.windows, own)]
            forecasts[folds == fold] = torch.cat(parts).numpy()
        return forecasts

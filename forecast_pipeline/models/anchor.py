"""What all members of a model stand on: the scalers, two linear models, and the scale of the features."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from forecast_pipeline.models.batches import Batch, Batches
from forecast_pipeline.models.distribution import Forecast
from forecast_pipeline.models.features import cycles_ago, lag_features, profile_features, repeated
from forecast_pipeline.models.lead_features import Leads, feature_count, lead_features
from forecast_pipeline.models.regression import Regression
from forecast_pipeline.series.layout import Layout
from forecast_pipeline.series.learnt import Learnt
from forecast_pipeline.series.model_rows import ModelRows
from forecast_pipeline.series.windows import Windows

MOST_WINDOWS, MOST_LEADS = 512, 24_000  # at once
SQUASH = 1.5  # in deviations of a feature


class Anchor(nn.Module):
    share: Tensor  # of `linear` in the forecast that is corrected; `seasonal_profile` has the rest
    error: Tensor  # (horizon,) that forecast's usual error
    mean: Tensor  # (features,)
    deviation: Tensor

    def __init__(self, layout: Layout, learnt: Learnt) -> None:
        super().__init__()
        self.layout, self.learnt = layout, learnt
        self.linear = Regression(layout, lag_features, layout.lags, decays=(1, 2))
        self.seasonal_profile = Regression(layout, profile_features, 0, decays=(0,))
        self.register_buffer("share", torch.ones(1))
        self.register_buffer("error", torch.ones(layout.horizon))
        self.register_buffer("mean", torch.zeros(feature_count(layout)))
        self.register_buffer("deviation", torch.ones(feature_count(layout)))

    def guides(self, batch: Batch) -> Tensor:
        """(batch, horizon, GUIDES): the two linear models, the last season and the last cycle."""
        layout = self.layout
        forecasts = [self.linear(batch), self.seasonal_profile(batch)]
        forecasts.append(repeated(batch, layout.season, layout.horizon))
        return torch.stack([*forecasts, cycles_ago(batch.target, layout.cycle, layout.horizon)], dim=2)

    def base(self, guides: Tensor) -> Tensor:
        return torch.lerp(guides[..., 1], guides[..., 0], self.share)

    def leads(self, batch: Batch, guides: Tensor) -> Leads:
        base = self.base(guides)
        features = (lead_features(batch, guides, base, self.layout) - self.mean) / self.deviation
        # Bounded, so that a series which outgrows its training rows does not throw the network.
        return Leads(1.2 * SQUASH * torch.tanh(features / SQUASH), base, self.error.expand_as(base))

    def limited(self, raw: Batch, lowest: Tensor, highest: Tensor) -> tuple[Batch, Tensor]:
        """With its covariates within `Batch.bounds`, and those. The ranges are (batch, columns)."""
        if not (self.layout.inputs.limit_covariates and self.layout.past + self.layout.future):
            return raw, torch.stack([lowest[:, 1:] - torch.inf, highest[:, 1:] + torch.inf])
        bounds = raw.bounds(lowest[:, 1:], highest[:, 1:])
        return raw.within(bounds), bounds

    @property
    def batch_size(self) -> int:
        return min(MOST_WINDOWS, MOST_LEADS // self.layout.horizon)

    def inputs(self, windows: Windows, origins: np.ndarray) -> Iterator["Inputs"]:
        """A few origins at a time, so that memory does not grow with their number."""
        batches, measures = Batches(ModelRows.of(windows)), self.learnt.measures(windows, origins)
        for start in range(0, len(origins), self.batch_size):
            own = slice(start, start + self.batch_size)
            raw, (offset, scale) = batches[torch.as_tensor(origins[own])], measures[:2, own]
            raw, bounds = self.limited(raw, *torch.as_tensor(measures[2:, own]))
            scaled = Scaled(self, raw.scaled(torch.as_tensor(offset), torch.as_tensor(scale)))
            yield Inputs(windows, origins[own], raw, offset[:, :1], scale[:, :1], scaled, bounds.numpy())


@dataclass(frozen=True)
class Scaled:
    """A batch as our own models take it. What they derive from it is computed once for them all."""

    anchor: Anchor
    batch: Batch

    @cached_property
    def guides(self) -> Tensor:
        return self.anchor.guides(self.batch)

    @cached_property
    def leads(self) -> Leads:
        return self.anchor.leads(self.batch, self.guides)


@dataclass(frozen=True)
class Inputs:
    """What is known at some cutoffs. The properties hold nothing from after them but `ahead`."""

    windows: Windows
    origins: np.ndarray
    raw: Batch
    offset: np.ndarray  # (origins, 1): with `scale`, takes a scaled target back to its unit
    scale: np.ndarray
    scaled: Scaled
    bounds: np.ndarray  # (2, origins, past + future): what the covariates in `raw` were held within

    @property
    def layout(self) -> Layout:
        return self.windows.layout

    @property
    def history(self) -> np.ndarray:
        """(origins, context): the target up to each cutoff, without gaps."""
        return self.raw.target.numpy().copy()

    @property
    def covariates(self) -> np.ndarray:
        """(origins, covariate context, past + future), up to each cutoff."""
        return self.raw.covariates.numpy().copy()

    @property
    def ahead(self) -> np.ndarray:
        """(origins, horizon, future): the future covariates, as known at each cutoff."""
        return self.raw.ahead.numpy().copy()

    def forecast(self, scaled: Tensor) -> Forecast:
        """From a scaled (origins, horizon, 1 + any quantiles)."""
        values = scaled.detach().numpy() * self.scale[..., None] + self.offset[..., None]
        return Forecast(values[..., 0], values[..., 1:] if values.shape[2] > 1 else None)

    def scaled_target(self, actual: np.ndarray) -> Tensor:
        return torch.as_tensor((actual - self.offset) / self.scale).float()

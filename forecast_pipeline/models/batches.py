"""Arrays on a device, and the batches gathered from them."""

from typing import NamedTuple

import torch
from torch import Tensor

from forecast_pipeline.series.layout import Layout
from forecast_pipeline.series.model_rows import ModelRows

FAR = 0.5  # of a covariate's trained range, beyond it


class Batch(NamedTuple):
    target: Tensor  # (batch, context)
    covariates: Tensor  # (batch, covariate context, past + future), up to the cutoff
    ahead: Tensor  # (batch, horizon, future)
    clock: Tensor  # (batch, horizon, 3): the share gone of the day, the week and the year
    unfiltered: Tensor | None = None  # (batch, season), where `target` is filtered

    @classmethod
    def blank(cls, layout: Layout, size: int = 1) -> "Batch":
        return cls(
            torch.zeros(size, layout.context),
            torch.zeros(size, layout.covariate_context, layout.past + layout.future),
            torch.zeros(size, layout.horizon, layout.future),
            torch.zeros(size, layout.horizon, 3),
        )

    def bounds(self, lowest: Tensor, highest: Tensor) -> Tensor:
        """(2, batch, covariates): the trained range of each that a window finds far outside, or none.

        Then its other values are suspect too, as when the unit has changed.
        """

        def is_far(values: Tensor) -> Tensor:
            low, high = (edge[:, None, edge.shape[1] - values.shape[2] :] for edge in (lowest, highest))
            return ((values - (low + high) / 2).abs() > (0.5 + FAR) * (high - low)).sum(dim=1)

        past = self.covariates.shape[2] - self.ahead.shape[2]
        far = is_far(self.covariates) + torch.nn.functional.pad(is_far(self.ahead), (past, 0)) > 0
        return torch.stack([lowest.where(far, -torch.inf), highest.where(far, torch.inf)])

    def within(self, bounds: Tensor) -> "Batch":
        def held(values: Tensor) -> Tensor:
            low, high = bounds[:, :, None, bounds.shape[2] - values.shape[2] :]
            return values.maximum(low).minimum(high)

        return self._replace(covariates=held(self.covariates), ahead=held(self.ahead))

    def scaled(self, offset: Tensor, scale: Tensor) -> "Batch":
        """From the columns' own units, in double precision. `offset` and `scale` are (batch, columns)."""

        def scaled(values: Tensor, start: int) -> Tensor:
            columns = slice(start, start + values.shape[2])
            return ((values - offset[:, None, columns]) / scale[:, None, columns]).float()

        return Batch(
            scaled(self.target[..., None], 0)[..., 0],
            scaled(self.covariates, 1).nan_to_num(),  # NaN before a covariate's first reading
            scaled(self.ahead, offset.shape[1] - self.ahead.shape[2]).nan_to_num(),
            self.clock.float(),
            None if self.unfiltered is None else scaled(self.unfiltered[..., None], 0)[..., 0],
        )


class Batches:
    """Gathers windows by origin from arrays that stay on the device."""

    def __init__(self, rows: ModelRows, device: str = "cpu", lookback: int | None = None) -> None:
        layout = rows.layout
        self._context = lookback or layout.context
        self._covariate_context = lookback or layout.covariate_context
        covariates = torch.as_tensor(rows.covariates, device=device)
        # Each `unfold` is a view with one window per row, and copies nothing.
        self._target = torch.as_tensor(rows.target, device=device).unfold(0, self._context, 1)
        self._covariates = covariates.unfold(0, self._covariate_context, 1).mT
        self._ahead = covariates[:, layout.past :].unfold(0, layout.horizon, 1).mT
        self._clock = torch.as_tensor(rows.clock, device=device).unfold(0, layout.horizon, 1).mT
        self._issued = None if rows.issued is None else torch.as_tensor(rows.issued, device=device)
        self._season, self._unfiltered = layout.season, None
        if rows.unfiltered is not None:
            self._unfiltered = torch.as_tensor(rows.unfiltered, device=device).unfold(0, layout.season, 1)

    def __getitem__(self, origins: Tensor) -> Batch:
        ahead = self._ahead[origins]
        if self._issued is not None:
            issued = self._issued[origins]
            ahead = torch.where(issued.isnan(), ahead, issued)
        return Batch(
            self._target[origins - self._context],
            self._covariates[origins - self._covariate_context],
            ahead,
            self._clock[origins],
            None if self._unfiltered is None else self._unfiltered[origins - self._season],
        )

"""The three ways from a summary of the window to a forecast."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from forecast_pipeline.models.distribution import MASSES, MEDIAN, NORMAL
from forecast_pipeline.models.features import GUIDES, harmonics
from forecast_pipeline.series.layout import Layout

AHEAD_WIDTH, LEAD_WIDTH = 48, 24
SUMMARY_GAIN = 0.2  # the body has one example per window, and at full strength learns them by heart
GAIN_SPEED = 6.0  # so that a few hundred steps can move a gain severalfold
SMALLEST_ERROR = 1e-4  # in deviations of the series


class Known(NamedTuple):
    """What a head sees besides the summary."""

    context: Tensor  # (batch, features): the calendar at the cutoff
    last: Tensor  # (batch, 1)
    level: Tensor | float  # with `spread`, the window's own scale
    spread: Tensor | float
    ahead: Tensor  # (batch, leads, future)
    clock: Tensor  # (batch, leads, 3)
    guides: Tensor  # (batch, leads, GUIDES), the anchor first


class Direct(nn.Module):
    """The published head: one linear layer."""

    def __init__(self, size: int, context: int, leads: int, layout: Layout) -> None:
        super().__init__()
        self.ahead = nn.Linear(leads * layout.future + context, AHEAD_WIDTH) if layout.future else None
        self.output = nn.Linear(size + (AHEAD_WIDTH if layout.future else 0), leads)

    def forward(self, summary: Tensor, known: Known, drop: Callable[[Tensor], Tensor]) -> Tensor:
        if self.ahead is not None:
            ahead = self.ahead(torch.cat([known.ahead.flatten(1), known.context], dim=1))
            summary = torch.cat([summary, ahead.relu()], dim=1)
        return self.output(drop(summary)) * known.spread + known.level


class Correction(nn.Module):
    """The anchor plus a correction that starts at zero, sized by the anchor's usual error at each lead.

    A small layer that all leads share also moves each lead toward or away from the other guides. It learns
    from every lead of every window, which a series of a few hundred days needs.
    """

    error: Tensor
    distance: Tensor

    def __init__(self, size: int, context: int, leads: int, layout: Layout) -> None:
        super().__init__()
        self.harmonics = (min(layout.harmonics[0], 2), 0, 0)
        self.register_buffer("error", torch.ones(leads, 1))
        self.register_buffer("distance", 2 * torch.linspace(1 / leads, 1, leads)[:, None].sqrt() - 1, False)
        self.ahead = nn.Linear(leads * (1 + layout.future) + context, AHEAD_WIDTH)
        self.spread_out = nn.Linear(size + AHEAD_WIDTH, LEAD_WIDTH)
        self.lead = nn.Linear(2 + GUIDES + 2 * sum(self.harmonics) + layout.future, LEAD_WIDTH, bias=False)
        self.by_window, self.by_lead = nn.Linear(size + AHEAD_WIDTH, leads), nn.Linear(LEAD_WIDTH, 1 + GUIDES)
        for parameter in (*self.by_window.parameters(), *self.by_lead.parameters()):
            nn.init.zeros_(parameter)

    def calibrate(self, anchor: Tensor, target: Tensor) -> Tensor:
        """Measure the anchor's errors on the training windows, and return their overall size."""
        squares = (anchor - target)[:, : len(self.error)].square()
        overall = squares.nanmean()
        self.error[:, 0] = squares.nanmean(dim=0).nan_to_num(overall.item()).sqrt().clamp(min=SMALLEST_ERROR)
        return overall.sqrt().clamp(min=SMALLEST_ERROR)

    def forward(self, summary: Tensor, known: Known, drop: Callable[[Tensor], Tensor]) -> Tensor:
        anchor = known.guides[..., 0]
        course = (anchor - known.level) / known.spread
        ahead = self.ahead(torch.cat([course, known.ahead.flatten(1), known.context], dim=1))
        summary = drop(torch.cat([summary, ahead.relu()], dim=1))

        # (batch, leads, GUIDES): how far the other guides, and the last value, lie from the anchor.
        gaps = (
            torch.cat([known.guides[..., 1:], known.last.expand_as(anchor)[..., None]], 2) - anchor[..., None]
        )
        features = [
            course[..., None],
            2 * torch.tanh(gaps / (3 * self.error)),
            self.distance.expand(len(anchor), -1, -1),
            harmonics(known.clock, self.harmonics),
            known.ahead,
        ]
        hidden = (self.lead(torch.cat(features, dim=2)) + self.spread_out(summary)[:, None]).relu()
        steps = torch.cat([2 * self.error.expand(len(anchor), -1, -1), 0.3 * gaps], dim=2)
        return anchor + self.by_window(summary) * steps[..., 0] + (self.by_lead(hidden) * steps).sum(dim=2)


class PerLead(nn.Module):
    """Two layers that all leads share, on each lead's features and the window's summary.

    Untrained, it gives a normal distribution around the anchor, as wide as the anchor's errors.
    """

    gaps: Tensor
    masses: Tensor

    def __init__(self, size: int, features: int, width: int) -> None:
        super().__init__()
        self.register_buffer("gaps", torch.tensor(NORMAL).diff().float(), False)
        self.register_buffer("masses", torch.tensor(MASSES).float()[:, None], False)
        self.features, self.summary = nn.Linear(features, width), nn.Linear(size, width, bias=False)
        self.relevance = nn.Parameter(torch.zeros(features))
        self.hidden, self.output = nn.Linear(width, width), nn.Linear(width, 2 + len(self.gaps))
        for parameter in (*self.summary.parameters(), *self.output.parameters()):
            nn.init.zeros_(parameter)

    @property
    def gains(self) -> Tensor:
        """Of each feature over the noise of training. They cost loss, so only those that matter stand out."""
        return (GAIN_SPEED * self.relevance).exp()

    def forward(self, summary: Tensor, features: Tensor, noise: Tensor | float = 0.0) -> Tensor:
        """(batch, leads, 1 + quantiles): the mean, then the quantiles, in the anchor's usual errors."""
        features = features[..., : len(self.relevance)] * self.gains + noise
        hidden = functional.silu(self.features(features) + SUMMARY_GAIN * self.summary(summary)[:, None])
        output = self.output(hidden + functional.silu(self.hidden(hidden)))
        # Positive gaps keep the quantiles in order. Their common factor spans a night's width and a peak's.
        gaps = self.gaps * (output[..., 1:2] + output[..., 2:]).mul(2).clamp(max=3).exp()
        rising = functional.pad(gaps.cumsum(dim=2), (1, 0))
        quantiles = output[..., :1] + rising - rising[..., MEDIAN : MEDIAN + 1]
        return torch.cat([quantiles @ self.masses, quantiles], dim=2)

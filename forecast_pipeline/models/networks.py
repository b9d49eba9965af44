"""The networks: one frame that makes tokens and emits the horizon, around a choice of body."""

import threading
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from forecast_pipeline.models.batches import Batch
from forecast_pipeline.models.features import harmonics
from forecast_pipeline.models.heads import Correction, Direct, Known, PerLead
from forecast_pipeline.models.layers import Blind, Encoder, Pool, Recurrent, SideBySide
from forecast_pipeline.models.lead_features import Leads, head_feature_count
from forecast_pipeline.models.recipe import Structure
from forecast_pipeline.series.layout import Layout

Body = tuple[nn.Module, int]  # tokens -> summary, and the summary's width
FLATTEST_WINDOW = 0.1  # in deviations of the series: flatter windows are not blown up to noise
_SEEDING = threading.Lock()


def _lstm(features: int, structure: Structure, both_ways: bool = False) -> Body:
    recurrent = Recurrent(features, structure, both_ways=both_ways)
    return nn.Sequential(recurrent, Pool(recurrent.size, structure, both_ways=both_ways)), recurrent.size


def _bilstm(features: int, structure: Structure) -> Body:
    return _lstm(features, structure, both_ways=True)


def _transformer(features: int, structure: Structure) -> Body:
    return nn.Sequential(Encoder(features, structure), Pool(structure.width, structure)), structure.width


def _in_series(features: int, structure: Structure) -> Body:
    bilstm, size = _bilstm(structure.width, structure)
    return nn.Sequential(Encoder(features, structure), bilstm), size


def _in_parallel(features: int, structure: Structure) -> Body:
    branches = _transformer(features, structure), _bilstm(features, structure)
    return SideBySide([module for module, _ in branches]), sum(size for _, size in branches)


BODIES: dict[str, Callable[[int, Structure], Body]] = {
    "lstm": _lstm,
    "bilstm": _bilstm,
    "transformer": _transformer,
    "transformer_bilstm": _in_series,
    "transformer_bilstm_parallel": _in_parallel,
    "mlp": lambda features, structure: (Blind(), 1),
}


class Network(nn.Module):
    def __init__(self, structure: Structure, layout: Layout) -> None:
        super().__init__()
        self.structure, self.layout = structure, layout
        self.leads = 1 if structure.recursive else layout.horizon
        day, week, year = layout.harmonics
        # An anchor has the weekday and the season in it already. Given again, they let a network tell its
        # training windows apart and learn their noise.
        self.harmonics = (
            (min(day, 2), 0, 0) if structure.anchor else (min(day, 2), min(week, 3), min(year, 1))
        )
        context = 2 * sum(self.harmonics)
        channels = 1 + layout.past + layout.future
        self.body, size = BODIES[structure.model](structure.patch_length * channels + context, structure)
        self.head: nn.Module = (
            PerLead(size, head_feature_count(layout), structure.head_width)
            if structure.per_lead
            else (Correction if structure.anchor else Direct)(size, context, self.leads, layout)
        )

    def forward(self, batch: Batch, guides: Tensor, leads: Leads | None) -> Tensor:
        """(batch, horizon, 1 + any quantiles). `guides` are the baselines' forecasts."""
        if self.structure.per_lead:
            assert leads is not None
            return leads.base[..., None] + leads.unit[..., None] * self.head(
                self.read(batch)[0], leads.features
            )
        if not self.structure.recursive:
            return self.emit(batch, guides)[..., None]
        steps, past = [], self.layout.past
        for lead in range(self.layout.horizon):
            steps.append(self.emit(batch, guides[:, lead:]))
            row = torch.cat([batch.covariates[:, -1:, :past], batch.ahead[:, :1]], dim=2)
            batch = Batch(
                torch.cat([batch.target[:, 1:], steps[-1]], dim=1),
                torch.cat([batch.covariates[:, 1:], row], dim=1),
                batch.ahead[:, 1:],
                batch.clock[:, 1:],
            )
        return torch.cat(steps, dim=1)[..., None]

    def emit(self, batch: Batch, guides: Tensor, drop: Callable[[Tensor], Tensor] = lambda x: x) -> Tensor:
        """One pass of a head that gives a point alone: (batch, leads). `drop` is the dropout of training."""
        (summary, context, level, spread), leads = self.read(batch), self.leads
        ahead = batch.ahead[:, :leads], batch.clock[:, :leads], guides[:, :leads]
        return self.head(summary, Known(context, batch.target[:, -1:], level, spread, *ahead), drop)

    def read(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor | float, Tensor | float]:
        """The window's summary, the calendar at its cutoff, and its level and spread."""
        structure = self.structure
        target, context = batch.target[:, -structure.window :], harmonics(batch.clock[:, 0], self.harmonics)
        level: Tensor | float = 0.0
        spread: Tensor | float = 1.0
        if self.layout.inputs.scaler == "window":
            level = target.mean(dim=1, keepdim=True)
            target = target - level
            spread = (target.square().mean(dim=1, keepdim=True) + FLATTEST_WINDOW**2).sqrt()
            target = target / spread

        rows = torch.cat([target[..., None], batch.covariates[:, -structure.window :]], dim=2)
        count = structure.token_count
        rows = functional.pad(rows, (0, 0, count * structure.patch_length - structure.window, 0))
        tokens = rows.unflatten(1, (count, -1)).flatten(2)  # (batch, tokens, patch * channels)
        summary = self.body(torch.cat([tokens, context[:, None].expand(-1, count, -1)], dim=2))
        return summary, context, level, spread


def seeded_network(structure: Structure, layout: Layout, seed: int) -> Network:
    """Layers draw their first weights from torch's global generator, which threads and callers share."""
    with _SEEDING, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return Network(structure, layout)

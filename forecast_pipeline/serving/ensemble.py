"""The weighted sum of a blueprint's members, as one module."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from forecast_pipeline.models.baselines import GUIDED, guides
from forecast_pipeline.models.batches import Batch
from forecast_pipeline.models.networks import Network
from forecast_pipeline.serving.blueprint import Member


class Ensemble(nn.Module):
    """Scaled in, scaled out. A pretrained member is left to the caller, since it reads unscaled history."""

    def __init__(
        self, members: Sequence[Member], baselines: nn.ModuleDict, networks: Sequence[Network]
    ) -> None:
        super().__init__()
        self.baselines, self.networks = baselines, nn.ModuleList(networks)
        self.baseline_weights = {m.name: m.weight for m in members if m.name in baselines}
        self.network_weights = [m.weight / len(m.networks) for m in members for _ in m.networks]
        self.eval()

    def forward(self, batch: Batch) -> Tensor:
        guided = guides(self.baselines, batch, self.baselines["linear"].layout)  # type: ignore[arg-type]
        total = torch.zeros_like(guided[..., 0])
        for name, weight in self.baseline_weights.items():
            total = total + weight * (
                guided[..., GUIDED.index(name)] if name in GUIDED else self.baselines[name](batch)
            )
        for network, weight in zip(self.networks, self.network_weights, strict=True):
            total = total + weight * network(batch, guided)
        return total

"""Random variations of training windows, for short series."""

import torch
from torch import Tensor

from forecast_pipeline.models.recipe import Recipe


def augment(
    history: Tensor, guides: Tensor, target: Tensor, recipe: Recipe, generator: torch.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """`history` is (batch, look-back), `guides` (batch, horizon, guides), `target` (batch, horizon)."""

    def factor(most: float) -> Tensor:
        return 1 + most * (2 * torch.rand(len(history), 1, generator=generator, device=history.device) - 1)

    if recipe.time_warp:
        # The cutoff stays in place, so the targets still follow their window.
        last = history.shape[1] - 1
        at = (last - torch.arange(last, -1, -1, device=history.device) * factor(recipe.time_warp)).clamp(
            min=0
        )
        history = torch.lerp(history.gather(1, at.long()), history.gather(1, at.ceil().long()), at.frac())
    if recipe.amplitude:
        level, gain = history.mean(dim=1, keepdim=True), factor(recipe.amplitude)
        history, target = (level + gain * (part - level) for part in (history, target))
        guides = level[..., None] + gain[..., None] * (guides - level[..., None])
    if recipe.noise:
        noise = torch.randn(history.shape, generator=generator, device=history.device)
        history = history + recipe.noise * history.std(dim=1, correction=0, keepdim=True) * noise
    return history, guides, target

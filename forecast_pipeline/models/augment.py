"""Random variations of training windows, for short series."""

import torch
from torch import Tensor

from forecast_pipeline.models.recipe import Recipe


def augment(
    history: Tensor, given: Tensor, target: Tensor, recipe: Recipe, generator: torch.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """`history` is (batch, look-back), and `given` and `target` are those of `Examples`."""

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
        history = level + gain * (history - level)
        level = level * (not recipe.per_lead)  # that head's features and target are differences already
        target = level + gain * (target - level)
        given = level[..., None] + gain[..., None] * (given - level[..., None])
    if recipe.noise:
        noise = torch.randn(history.shape, generator=generator, device=history.device)
        history = history + recipe.noise * history.std(dim=1, correction=0, keepdim=True) * noise
    return history, given, target

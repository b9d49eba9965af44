"""A module's weights as NumPy arrays, which is how they travel and are stored."""

from typing import TypeVar

import torch
from torch import nn

from forecast_pipeline.models.jobs import Weights

M = TypeVar("M", bound=nn.Module)


def weights_of(module: nn.Module) -> Weights:
    return {name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()}


def with_weights(module: M, weights: Weights) -> M:
    module.load_state_dict({name: torch.as_tensor(array) for name, array in weights.items()})
    return module

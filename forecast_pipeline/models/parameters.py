"""A module's weights as NumPy arrays, which is how they travel and are stored."""

from typing import TypeVar

import torch
from torch import nn

from forecast_pipeline.models.outcomes import Weights

M = TypeVar("M", bound=nn.Module)


def weights_of(module: nn.Module) -> Weights:
    return {name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()}


def with_weights(module: M, weights: Weights) -> M:
    module.load_state_dict({name: torch.as_tensor(array) for name, array in weights.items()})
    return module


def flattened(module: nn.Module) -> nn.Parameter:
    """One vector that all the module's parameters, and their gradients, become views of."""
    parameters = list(module.parameters())
    flat = nn.Parameter(nn.utils.parameters_to_vector(parameters).detach())
    flat.grad = torch.zeros_like(flat)
    sizes = [parameter.numel() for parameter in parameters]
    for parameter, data, grad in zip(parameters, flat.data.split(sizes), flat.grad.split(sizes), strict=True):
        parameter.data, parameter.grad = data.view_as(parameter), grad.view_as(parameter)
    return flat

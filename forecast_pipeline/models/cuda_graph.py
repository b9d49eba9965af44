"""A training step captured once and replayed, for networks too small to keep a GPU busy."""

import threading
from collections.abc import Callable

import torch
from torch import Tensor

EAGER_STEPS = 3  # they create the gradient method's state and cuDNN's plans, which capture cannot
_CAPTURING = threading.Lock()


class GraphedStep:
    """Call it on a stream other than the default one, always with one step and a tensor of one shape.

    It is handed the step each time: keeping it would tie the step's owner into a reference cycle.
    """

    def __init__(self, generator: torch.Generator) -> None:
        self._generator, self._calls = generator, 0

    def __call__(self, step: Callable[[Tensor], Tensor], chosen: Tensor) -> Tensor:
        self._calls += 1
        if self._calls <= EAGER_STEPS:
            return step(chosen)
        if self._calls == EAGER_STEPS + 1:
            self._chosen, self._graph = chosen.clone(), torch.cuda.CUDAGraph()
            self._graph.register_generator_state(self._generator)
            stream = torch.cuda.current_stream()
            with _CAPTURING, torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._loss = step(self._chosen)
        self._chosen.copy_(chosen)
        self._graph.replay()
        return self._loss

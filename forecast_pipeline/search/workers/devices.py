"""Which device trains, and the streams and memory of a GPU."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from forecast_pipeline.errors import UserError

NEEDED_BYTES = 1 << 30  # room for the pretrained model, or for a few trials
_idle_streams: list[Any] = []


def resolve_device(device: str) -> str:
    """For `cpu` it asks nothing of a GPU's driver."""
    if device == "cpu":
        return device
    import torch

    if device == "auto":
        return _best_device()
    if not (torch.cuda if device == "cuda" else torch.backends.mps).is_available():
        raise UserError(f"`device` is {device!r}, and PyTorch finds none here. Use 'cpu' or 'auto'.")
    if device == "cuda" and (problem := _cuda_problem(0)):
        raise UserError(f"`device` is 'cuda', and the GPU cannot be used: {problem}. Use 'cpu' or 'auto'.")
    return device


@cache
def _best_device() -> str:
    """Once per process, so that a run keeps to one device."""
    import torch

    if not torch.cuda.is_available():
        return "cpu"
    if problem := _cuda_problem(NEEDED_BYTES):
        logging.getLogger(__name__).warning("Training on the CPU, since the GPU cannot be used: %s.", problem)
    return "cpu" if problem else "cuda"


def _cuda_problem(room: int) -> str | None:
    """PyTorch also counts a GPU that is full, or that this build has no kernels for."""
    import torch

    try:
        _exercise("cuda", room)
        return None
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        return "its memory is full" if is_out_of_memory(error) else str(error).partition("\n")[0].rstrip(".")
    finally:
        torch.cuda.empty_cache()


def _exercise(device: str, room: int) -> None:
    """Takes `room` bytes, and runs one of PyTorch's own kernels, one of cuBLAS and one of cuDNN."""
    import torch

    torch.empty(room, dtype=torch.uint8, device=device)
    ones = torch.ones(2, 2, 2, device=device)
    torch.nn.functional.conv1d(ones @ ones, ones).sum().item()


def is_out_of_memory(error: BaseException) -> bool:
    """Only PyTorch's allocator raises the error of that name. CUDA and its libraries say it in words."""
    import torch

    words = ("out of memory", "_ALLOC_FAILED", "_ALLOCATION_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(word in str(error) for word in words)


@contextmanager
def own_stream(device: str) -> Iterator[None]:
    """Each stream keeps freed memory to itself, so there are no more than trainings have run at once."""
    if device != "cuda":
        yield
        return
    import torch

    try:
        stream = _idle_streams.pop()
    except IndexError:
        stream = torch.cuda.Stream()
    try:
        with torch.cuda.stream(stream):
            yield
    finally:
        _idle_streams.append(stream)

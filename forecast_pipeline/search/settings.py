"""The settings of a search, and of the machines it runs on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from forecast_pipeline.models.examples import Fitness
from forecast_pipeline.schema import setting
from forecast_pipeline.search.optimizers.settings import OptimizerSettings
from forecast_pipeline.search.space import Range, Value


@dataclass(frozen=True, kw_only=True)
class SearchSettings(OptimizerSettings):
    trials: int = setting(32, "Trials in each search.", ge=1, le=100_000)
    seed: int = setting(0, "Seeds the optimizer and every training.", ge=0, lt=2**32)
    space: Mapping[str, Range | tuple[Value, ...] | Literal[False]] = setting(
        {}, "Searched settings: `{low, high, log, step}`, a list of choices, or `false` to leave one out."
    )
    default_space: bool = setting(True, "Add `space` to the default space, instead of searching it alone.")
    fitness: Fitness = setting("rmse", "The validation error that a search lowers.")
    trial_steps: int = setting(200, "Training steps of a trial, where `epochs` is not given.", ge=1)
    trial_epochs: int | None = setting(
        None, "Epochs of a trial, where `epochs` is given. By default all.", ge=1
    )
    trial_share: float = setting(
        1.0, "Trials train on only this most recent share of the windows.", gt=0, le=1
    )
    prune: bool = setting(True, "Give up on a trial that trails the median of earlier generations.")
    finalists: int = setting(2, "The best settings that are trained again at full length.", ge=1)
    confirm_seeds: int = setting(3, "Seeds per finalist. The best mean score wins.", ge=1)
    repeats: int = setting(1, "Repeat the whole search under this many seeds.", ge=1)
    warm_start: bool = setting(False, "Search a narrow box around the previous search's winner.")


@dataclass(frozen=True, kw_only=True)
class ComputeSettings:
    """None of these changes a result, so none is in a fingerprint."""

    workers: int | None = setting(
        None, "Trials at once. By default one per core up to 8, or 4 on a GPU.", ge=1, le=256
    )
    device: Literal["auto", "cpu", "cuda", "mps"] = setting(
        "auto", "`auto` takes CUDA if it works and has room, else the CPU."
    )
    cuda_graphs: bool = setting(False, "Capture the training step in a CUDA graph.")
    scheduler: str | None = setting(None, "The address of a Dask scheduler to run trials on.")
    time_limit: float | None = setting(
        None, "Seconds for the whole run. The next run continues the search.", gt=0
    )

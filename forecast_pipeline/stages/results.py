"""What the training stages store, for those after them to read. Free of torch."""

from dataclasses import dataclass

import numpy as np

from forecast_pipeline.search.confirm import Confirmed
from forecast_pipeline.search.loop import Trial
from forecast_pipeline.search.space import Dimension, Params
from forecast_pipeline.serving.blueprint import NetworkPlan
from forecast_pipeline.storage import records
from forecast_pipeline.storage.artifacts import Artifact


@dataclass(frozen=True)
class Finalist:
    trial: int
    params: Params
    confirmed: Confirmed


@dataclass(frozen=True)
class Repeat:
    """One whole search, under one seed."""

    search_id: str
    seed: int
    trials: tuple[Trial, ...]
    finalists: tuple[Finalist, ...]  # the winner first


@dataclass(frozen=True)
class SearchResult:
    """`result` of a `search_result` artifact. Its `valid` forecasts are named by `finalist_key`."""

    optimizer: str
    dimensions: dict[str, Dimension]
    repeats: tuple[Repeat, ...]
    averaged: bool  # whether a finalist is the mean of its seeds, or its first seed
    init_from: str | None

    @property
    def best(self) -> Repeat | None:
        """The repeat whose winner has the best validation score."""
        return min(
            (r for r in self.repeats if r.finalists),
            key=lambda r: r.finalists[0].confirmed.score,
            default=None,
        )


@dataclass(frozen=True)
class Ablation:
    """`ablation` of a `baselines` artifact: the hand-set networks, by leaderboard name."""

    networks: dict[str, Confirmed]


def finalist_key(repeat: Repeat, finalist: Finalist) -> str:
    return f"{repeat.search_id}/{finalist.trial}"


def plans_of(confirmed: Confirmed, averaged: bool) -> tuple[NetworkPlan, ...]:
    replicates = confirmed.replicates if averaged else confirmed.replicates[:1]
    return tuple(NetworkPlan(confirmed.recipe, r.seed, r.curve.best_check) for r in replicates)


def forecasts(artifact: Artifact, split: str) -> dict[str, np.ndarray]:
    """An artifact's `valid` or `test` forecasts by name: (origins, horizon) in the target's unit."""
    return records.read_arrays(artifact.path / f"{split}.safetensors")

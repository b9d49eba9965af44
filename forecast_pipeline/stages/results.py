"""What the training stages store, for those after them to read. Free of torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from forecast_pipeline.evaluation.blend import Member
from forecast_pipeline.evaluation.selection import Forecasts
from forecast_pipeline.forecasters.network import TunedNetwork
from forecast_pipeline.models.distribution import Forecast
from forecast_pipeline.search.confirm import Finalist
from forecast_pipeline.search.loop import Trial
from forecast_pipeline.search.space import Dimension, Params
from forecast_pipeline.storage import records
from forecast_pipeline.storage.artifacts import Artifact


@dataclass(frozen=True)
class Repeat:
    """One whole search, under one seed."""

    search_id: str
    seed: int
    trials: tuple[Trial, ...]
    finalists: tuple[Finalist, ...]  # the winner first

    @property
    def params(self) -> Params:
        """The winner's."""
        return next(trial.params for trial in self.trials if trial.number == self.finalists[0].trial)

    def key(self, finalist: Finalist) -> str:
        """The name of its stored forecasts."""
        return f"{self.search_id}/{finalist.trial}"


@dataclass(frozen=True)
class SearchResult:
    """`result` of a `search_result` artifact."""

    optimizer: str
    dimensions: dict[str, Dimension]
    repeats: tuple[Repeat, ...]
    averaged: bool  # whether a finalist is the mean of its seeds, or its first seed
    init_from: str | None

    @property
    def best(self) -> Repeat | None:
        """The repeat whose winner has the best validation score."""
        return min((r for r in self.repeats if r.finalists), key=lambda r: r.finalists[0].score, default=None)


@dataclass(frozen=True)
class Entries:
    """The models of an artifact that compete. Any other forecasts in it are only for the leaderboard."""

    members: tuple[Member, ...]


def network_of(finalist: Finalist, averaged: bool, init_from: str | None = None) -> TunedNetwork:
    replicates = finalist.replicates if averaged else finalist.replicates[:1]
    seeds, checks = zip(*((own.seed, own.curve.best_check) for own in replicates), strict=True)
    return TunedNetwork(finalist.recipe, seeds, checks, init_from)


def write_forecasts(folder: Path, block: str, forecasts: Mapping[str, Forecasts]) -> None:
    arrays: dict[str, np.ndarray] = {}
    for name, own in forecasts.items():
        arrays |= {f"origins:{name}": own.origins, f"point:{name}": own.forecast.point}
        if own.forecast.quantiles is not None:
            arrays[f"shape:{name}"] = (own.forecast.quantiles - own.forecast.point[..., None]).astype(
                np.float32
            )
    records.write_arrays(folder / f"{block}.safetensors", arrays)


def read_forecasts(artifact: Artifact, block: str) -> dict[str, Forecasts]:
    """An artifact's `valid` or `test` forecasts, by name."""
    arrays, found = records.read_arrays(artifact.path / f"{block}.safetensors"), {}
    for name in sorted({key.partition(":")[2] for key in arrays}):
        point, shape = arrays[f"point:{name}"], arrays.get(f"shape:{name}")
        found[name] = Forecasts(
            arrays[f"origins:{name}"], Forecast(point, None if shape is None else point[..., None] + shape)
        )
    return found

"""The optimizers. A new one is one file and one line in `OPTIMIZERS`."""

import numpy as np

from forecast_pipeline.errors import UserError, suggestion
from forecast_pipeline.search.optimizers.base import Generation, Optimizer
from forecast_pipeline.search.optimizers.bo import Bayesian
from forecast_pipeline.search.optimizers.gwo import GreyWolf
from forecast_pipeline.search.optimizers.gwo_bo import GreyWolfBayesian
from forecast_pipeline.search.optimizers.method import Method
from forecast_pipeline.search.optimizers.plan import Plan
from forecast_pipeline.search.optimizers.pso import ParticleSwarm
from forecast_pipeline.search.optimizers.random_search import RandomSearch
from forecast_pipeline.search.optimizers.settings import OptimizerSettings
from forecast_pipeline.search.optimizers.tpe import TreeParzen
from forecast_pipeline.search.optimizers.warm_start import WarmStart
from forecast_pipeline.search.optimizers.woa import Whale
from forecast_pipeline.search.optimizers.woa_bo import WhaleBayesian

__all__ = ["OPTIMIZERS", "Generation", "Optimizer", "OptimizerSettings", "create"]

OPTIMIZERS: dict[str, type[Method]] = {
    "pso": ParticleSwarm,
    "gwo": GreyWolf,
    "woa": Whale,
    "bo": Bayesian,
    "woa-bo": WhaleBayesian,
    "gwo-bo": GreyWolfBayesian,
    "random": RandomSearch,
    "tpe": TreeParzen,
}


def create(
    name: str,
    *,
    dimensions: int,
    trials: int,
    seed: int,
    settings: OptimizerSettings,
    warm_start: np.ndarray | None = None,
) -> Optimizer:
    """A fresh optimizer. The same arguments and scores always give the same points."""
    if name not in OPTIMIZERS:
        raise UserError(
            f"Unknown optimizer {name!r}.{suggestion(name, OPTIMIZERS)} Choose from {', '.join(OPTIMIZERS)}."
        )
    if dimensions < 1 or trials < 1:
        raise ValueError(f"A search needs at least 1 dimension and 1 trial, got {dimensions} and {trials}.")
    plan = Plan(dimensions=dimensions, trials=trials, seed=seed, settings=settings)
    if warm_start is None:
        return OPTIMIZERS[name](plan)
    winner = np.array(warm_start, dtype=float)
    if winner.shape != (dimensions,) or not ((winner >= 0) & (winner <= 1)).all():
        raise ValueError(f"A warm start needs {dimensions} coordinates between 0 and 1, got {winner}.")
    return WarmStart(OPTIMIZERS[name], plan, winner)

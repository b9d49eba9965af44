"""The settings that steer the optimizers."""

from dataclasses import dataclass
from typing import Literal

from forecast_pipeline.schema import setting


@dataclass(frozen=True, kw_only=True)
class OptimizerSettings:
    population: int | None = setting(
        None, "Points in a generation: 8 if not given. Shrinks to a quarter of a small `trials`.", ge=2
    )
    start: Literal["latin", "uniform"] = setting(
        "latin", "How the first generation is drawn: as a Latin hypercube, or uniformly."
    )
    boundary: Literal["clip", "reflect", "redraw"] = setting(
        "clip", "What a swarm does with a coordinate that leaves its range."
    )
    decay: Literal["linear", "quadratic"] = setting(
        "linear", "How the step size `a` of GWO and WOA falls from 2 to 0."
    )
    woa_draw: Literal["coordinate", "whale"] = setting(
        "coordinate", "Whether WOA draws `A` and `C` for each coordinate, or once for each whale."
    )
    redraw_share: float = setting(
        0.0, "The share of a swarm, worst first, drawn anew every `redraw_every` generations.", ge=0, le=1
    )
    redraw_every: int = setting(5, "Generations between two redraws of `redraw_share`.", ge=1)
    stop_on_stagnation: bool = setting(
        False, "Stop a swarm whose best score improved by less than 0.5% over 5 generations."
    )
    target_score: float | None = setting(None, "Stop the search once a trial scores this or lower.")
    bo_every: int = setting(1, "WOA generations between two Bayesian steps of `woa-bo`.", ge=1)
    bo_points: int = setting(2, "Points in each Bayesian step of `woa-bo`.", ge=1)
    bo_share: float = setting(
        1 / 3, "The share of `trials` for the Bayesian stage of `gwo-bo`, which gets at least 5.", gt=0, lt=1
    )
    bo_box: float = setting(
        0.4, "The share of each range, around the best point, open to a hybrid's Bayesian steps.", gt=0, le=1
    )

"""Median pruning. It looks only at earlier generations, so no result depends on who finishes first."""

import math

import numpy as np

from forecast_pipeline.models.outcomes import Outcome

FEWEST_CURVES = 4
GRACE = 0.5  # the share of a training before which scores say too little


def thresholds(earlier: list[Outcome], checks: int) -> tuple[float, ...]:
    """Per check, the median over finished trainings of their best score by then."""
    curves = [outcome.curve.scores for outcome in earlier if outcome.status == "finished"]
    if len(curves) < FEWEST_CURVES:
        return ()
    return tuple(
        float(np.median([min(curve[:check]) for curve in curves])) if check >= GRACE * checks else math.inf
        for check in range(1, checks)
    )


def ranking_scores(generation: list[Outcome], earlier: list[Outcome]) -> np.ndarray:
    """What the optimizer is told. Pruned trials rank below finished ones, in the order of their scores."""
    finished = [outcome.score for outcome in earlier + generation if outcome.status == "finished"]
    if not finished:
        return np.array([outcome.score for outcome in generation])
    best, worst = min(finished), np.nextafter(max(finished), math.inf)
    return np.array([o.score if o.status != "pruned" else worst + max(o.score - best, 0) for o in generation])

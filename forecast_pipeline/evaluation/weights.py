"""The champion's weights, from validation errors alone."""

from collections.abc import Mapping
from functools import partial

import numpy as np

SHRINKAGE = 0.5  # the share of the weight that is spread equally over the near-best
NEAR_BEST = 0.05  # in RMSE; a short validation block widens it
SMALLEST_WEIGHT = 0.03  # a lighter member costs a refit and changes nothing
FEWEST_HORIZONS = 8  # for two halves to say anything about each other
TOLERANCE = 1.02


def choose_weights(
    errors: Mapping[str, np.ndarray], horizons: float, blend: bool = True, near_best: float = NEAR_BEST
) -> dict[str, float]:
    """Non-negative weights that sum to 1. `errors` are finite (origins, horizon), 0 where they do not count.
    `horizons` is their evidence: neighbouring origins share most of their rows.

    The best model stands alone, the first of equals, if blending is off, or if a blend fitted on each half of
    the origins does worse on the other than the best model of that half. With too few horizons to check that,
    the best model is as likely luck, and the blend stands.
    """
    names = list(errors)
    stacked = np.stack([errors[name] for name in names])  # (models, origins, horizon)
    halves = [part.reshape(len(names), -1) for part in np.array_split(stacked, 2, axis=1)]
    first, second = (half @ half.T for half in halves)
    mix = partial(_blend, near_best=max(near_best, 0.4 / np.sqrt(horizons)))
    if blend and horizons >= FEWEST_HORIZONS:
        blended, single = (
            sum((w := choose(fitted)) @ scored @ w for fitted, scored in ((first, second), (second, first)))
            for choose in (mix, _alone)
        )
        blend = blended <= TOLERANCE**2 * single
    weights = (mix if blend else _alone)(first + second)
    return {name: float(weight) for name, weight in zip(names, weights, strict=True) if weight}


def _alone(products: np.ndarray) -> np.ndarray:
    return np.eye(len(products))[np.argmin(products.diagonal())]


def _blend(products: np.ndarray, near_best: float) -> np.ndarray:
    """`products[i, j]` sums i's errors times j's: a blend's squared error is `w @ products @ w`."""
    squared = products.diagonal()
    if squared.min() <= 1e-12 * squared.max():
        return _alone(products)
    values, vectors = np.linalg.eigh(products / squared.min())
    root = np.sqrt(values.clip(0))[:, None] * vectors.T
    from scipy.optimize import nnls  # slow to import, and a forecast does not need it

    # The extra row pulls the sum toward 1; the direction of the solution is that of the constrained one.
    fitted = nnls(np.vstack([root, np.ones(len(root))]), np.r_[np.zeros(len(root)), 1.0])[0]
    near = squared <= (1 + near_best) ** 2 * squared.min()
    weights = (1 - SHRINKAGE) * fitted / fitted.sum() + SHRINKAGE * near / near.sum()
    weights[weights < min(SMALLEST_WEIGHT, weights.max())] = 0
    return weights / weights.sum()

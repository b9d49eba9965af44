"""What the trials say about the searched settings: which mattered, and whether the winner met a bound."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from forecast_pipeline.evaluation.searches import of_shared_length
from forecast_pipeline.evaluation.significance import holm
from forecast_pipeline.search.space import Choice, Dimension, Params, Value

FEWEST_TRIALS = 12
NEAR_BOUND = 0.02  # of a continuous range


def ranked_settings(trials: pd.DataFrame, dimensions: Mapping[str, Dimension]) -> pd.DataFrame:
    """The distinct settings tried, as positions from 0 to 1. Best first, then pruned, then failed."""
    trials = of_shared_length(trials)
    tier = trials["status"].map({"finished": 0, "pruned": 1, "failed": 2})
    varied = [name for name in dimensions if trials[name].nunique() > 1]
    ranked = trials.assign(tier=tier).sort_values(["tier", "score"], kind="stable")
    ranked = ranked.drop_duplicates(varied) if varied else ranked[:1]
    # A trial's place in the order must not follow from its place in the table when scores are equal.
    rank = ranked.groupby(["tier", "score"], sort=True)["tier"].ngroup()
    positions = {name: [position(dimensions[name], value) for value in ranked[name]] for name in varied}
    return pd.DataFrame(positions, index=pd.Index(rank, name="rank"))


def position(dimension: Dimension, value: Value) -> float:
    low, high = (dimension.encode(dimension.decode(end)) for end in (0, 1))
    return (dimension.encode(value) - low) / (high - low) if high > low else 0.5


def importance(ranked: pd.DataFrame, dimensions: Mapping[str, Dimension]) -> pd.DataFrame:
    """Per setting, the share of the variance in the trials' ranks that it explains alone (adjusted R²).

    A range is fitted as a parabola, so that a best value in its middle shows, and choices by their means.
    Empty if the trials are too few or all alike.
    """
    ranks, rows = ranked.index.to_series().rank().to_numpy(), []
    for name in ranked if len(ranks) >= FEWEST_TRIALS and ranks.var() else ():
        x = ranked[name].to_numpy()
        design = x[:, None] == np.unique(x) if isinstance(dimensions[name], Choice) else np.vander(x, 3)
        fit, _, terms, _ = np.linalg.lstsq(design.astype(float), ranks)
        if (spare := len(ranks) - terms) > 0:
            left = max(np.var(ranks - design @ fit) / ranks.var(), 1e-12)
            p = fdtrc(terms - 1, spare, max(0, 1 - left) / (terms - 1) / (left / spare))
            rows.append((name, max(0.0, 1 - left * (len(ranks) - 1) / spare), p))
    table = pd.DataFrame(rows, columns=["setting", "explained", "p"])
    table["p_holm"] = holm(table["p"].to_numpy(dtype=float))
    return table.sort_values("explained", ascending=False, kind="stable", ignore_index=True)


def on_bounds(params: Params, dimensions: Mapping[str, Dimension]) -> dict[str, str]:
    """The settings at the `lowest` or `highest` value searched, where a wider range could go beyond it."""
    found = {}
    for name, dimension in dimensions.items():
        value = params[name]
        if isinstance(value, str | bool):
            continue
        if isinstance(dimension, Choice) or dimension.step:
            values = [float(choice) for choice in dimension.values]
            if len(values) < 3:  # every value is an end
                continue
            low, high, floor = value == min(values), value == max(values), min(values) in (0, 1)
        else:
            place = position(dimension, value)
            low, high, floor = place <= NEAR_BOUND, place >= 1 - NEAR_BOUND, dimension.low == 0
        if high or (low and not floor):
            found[name] = "highest" if high else "lowest"
    return found

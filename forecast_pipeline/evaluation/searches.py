"""Optimizers side by side. Only finished trials of one training length are ever compared."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from forecast_pipeline.search.loop import Trial

SEARCH = ["optimizer", "seed"]
COLUMNS = [*SEARCH, "number", "status", "full_length", "score", "seconds"]


def trial_table(searches: Iterable[tuple[str, int, Sequence[Trial]]]) -> pd.DataFrame:
    """One row per trial of each (optimizer, seed, trials), with its settings after `COLUMNS`.

    `spent` is the search's training seconds up to and including the trial, and `best` its best finished
    score by then at that trial's length: infinite while there is none.
    """
    rows = [
        dict(zip(COLUMNS, (name, seed, t.number, t.status, t.full_length, t.score, t.seconds), strict=True))
        | t.params
        for name, seed, trials in searches
        for t in sorted(trials, key=lambda trial: trial.number)
    ]
    table = pd.DataFrame(rows, columns=None if rows else COLUMNS)
    table = table.astype({"score": float, "seconds": float, "full_length": bool})
    finished = table.assign(score=table["score"].where(table["status"] == "finished", np.inf))
    table.insert(len(COLUMNS), "spent", table.groupby(SEARCH)["seconds"].cumsum())
    table.insert(len(COLUMNS), "best", finished.groupby([*SEARCH, "full_length"])["score"].cummin())
    return table.assign(number=table["number"].astype(int))


def of_shared_length(trials: pd.DataFrame) -> pd.DataFrame:
    """The trials of the length that every search starts with."""
    return trials[trials["full_length"] == trials["full_length"].min()]


def best_by(search: pd.DataFrame, cost: str, budgets: np.ndarray) -> np.ndarray:
    """One search's best score within each budget of the column `cost`. NaN while it has none."""
    best = np.r_[np.inf, search["best"]][np.searchsorted(search[cost], budgets, side="right")]
    return np.where(np.isfinite(best), best, np.nan)


def at_equal_cost(trials: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
    """Per seed, the seconds that its cheapest search spent, and each optimizer's best score by then."""
    searches = of_shared_length(trials).groupby(SEARCH, sort=False)
    budgets = searches["spent"].max().groupby("seed").min()
    best = {key: best_by(search, "spent", budgets[[key[1]]].to_numpy())[0] for key, search in searches}
    return budgets, pd.Series(best).unstack(0).reindex(columns=trials["optimizer"].unique()).rename_axis(
        "seed"
    )

"""The as-of join of weather forecasts to cutoffs."""

import numpy as np


def known_at_cutoffs(
    issued_at: np.ndarray, valid_at: np.ndarray, values: np.ndarray, grid: np.ndarray, moments: np.ndarray
) -> np.ndarray:
    """(cutoffs, horizon): for each row of `grid` as cutoff, the newest forecast of each later row.

    Only forecasts issued at or before the cutoff's entry in `moments` count, and the horizon is the rest
    of the grid. A forecast on a coarser step than the grid is interpolated
    within its own issue. NaN where no forecast reaches.
    """
    cutoffs, horizon = len(moments), len(grid) - len(moments)
    known = np.full((cutoffs, horizon), np.nan)
    order = np.lexsort((valid_at, issued_at))
    order = order[~np.isnan(values[order])]
    for issue in np.split(order, np.flatnonzero(np.diff(issued_at[order])) + 1) if len(order) else ():
        times = valid_at[issue]
        rows = np.arange(np.searchsorted(grid, times[0]), np.searchsorted(grid, times[-1], side="right"))
        forecast = np.interp(grid[rows], times, values[issue])
        cutoff = rows[:, None] - 1 - np.arange(horizon)  # (rows, horizon)
        row, lead = np.nonzero((cutoff >= np.searchsorted(moments, issued_at[issue[0]])) & (cutoff < cutoffs))
        known[cutoff[row, lead], lead] = forecast[row]
    return known


def stand_in(known: np.ndarray, past: np.ndarray, season: int) -> None:
    """Fill, in place, the leads that no forecast reaches with the value a season before, as then known.

    `past` has one value per cutoff.
    """
    for lead in np.flatnonzero(np.isnan(known).any(axis=0)):
        if lead >= season:
            earlier = known[:, lead - season]
        else:
            earlier = past[np.maximum(np.arange(len(past)) + 1 + lead - season, 0)]
        earlier = np.where(np.isnan(earlier), past, earlier)
        np.copyto(known[:, lead], earlier, where=np.isnan(known[:, lead]))

"""Rows of one series that share a time."""

from dataclasses import replace

import numpy as np

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.clean_series import Repair
from forecast_pipeline.series.messages import note
from forecast_pipeline.series.rows import Rows

# Past this share of all rows, repeated times are a second series rather than an accident.
MANY_DUPLICATES = 0.2


def merge_duplicates(rows: Rows, always: bool, repairs: list[Repair]) -> Rows:
    """One row for each series and time, holding the mean of those that shared it. `rows` are sorted."""
    repeats = np.append(False, rows.continues & (rows.time[1:] == rows.time[:-1]))
    if not repeats.any():
        return rows
    groups = np.cumsum(~repeats) - 1
    y = rows.values["y"]
    first = np.flatnonzero(~repeats)
    differs = repeats & (np.fmax.reduceat(y, first) > np.fmin.reduceat(y, first))[groups]
    if not always and differs.sum() > max(2, MANY_DUPLICATES * len(rows)):
        raise UserError(
            f"{differs.sum():,} of {len(rows):,} rows repeat a time with another value, first "
            f"{rows.where(np.argmax(differs))}.{rows.in_series(rows.series[differs])} If the file holds "
            "several series, name their columns with `series_id`. If the time of day is in another column, "
            "name both with `time`. To average such rows, set `merge_duplicates=true`."
        )
    for kind, found, action in (
        ("repeated_rows", repeats & ~differs, "Rows that repeat a time and its value were dropped"),
        ("duplicate_times", differs, "Rows that repeat a time with another value were averaged"),
    ):
        if found.any():
            detail = f"{action}, first {rows.where(np.argmax(found))}.{rows.in_series(rows.series[found])}"
            note(repairs, kind, found.sum(), detail)
    means = {name: rows.typical(name, groups) for name in rows.values}
    return replace(rows[~repeats], values=means)

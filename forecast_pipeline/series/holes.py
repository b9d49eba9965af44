"""Short holes in covariates that are known in advance, whose later values a forecast may therefore read."""

from dataclasses import replace

import numpy as np

from forecast_pipeline.series.clean_series import Repair
from forecast_pipeline.series.messages import note
from forecast_pipeline.series.rows import Rows
from forecast_pipeline.series.settings import ReadSettings


def longest_hole(settings: ReadSettings, season: int) -> int:
    return max(2, season // 4) if settings.longest_hole is None else settings.longest_hole


def interpolate_holes(rows: Rows, settings: ReadSettings, season: int, repairs: list[Repair]) -> Rows:
    values, most = dict(rows.values), longest_hole(settings, season)
    for name, column in rows.values.items():
        if not name.startswith("future:") or not np.isnan(column).any():
            continue
        known, holes = np.flatnonzero(~np.isnan(column)), np.flatnonzero(np.isnan(column))
        place = np.searchsorted(known, holes)
        between = (place > 0) & (place < len(known))
        holes, before, after = holes[between], known[place[between] - 1], known[place[between]]
        short = (after - before - 1 <= most) & (rows.series[before] == rows.series[after])
        coming = ~rows.reach(rows.measured)[1]
        # Beside issued forecasts, the file's own history holds observations, which are not known early.
        if len(holes := holes[short & (coming[holes] | (settings.weather_file is None))]):
            values[name] = column.copy()
            held = column[known[np.searchsorted(known, holes) - 1]]
            values[name][holes] = held if rows.is_category(name) else np.interp(holes, known, column[known])
        if len(holes := holes[(rows.measured | coming)[holes]]):  # the rest are listed as gaps
            detail = (
                f"Short holes in {name.partition(':')[2]!r} were interpolated, the last at "
                f"{rows.moment(holes[-1])}.{rows.in_series(rows.series[holes])}"
            )
            note(repairs, "interpolated", len(holes), detail)
    return replace(rows, values=values)

"""Refuse values and times that are almost surely mistakes, before anything is trained on them."""

import re
from collections.abc import Callable

import numpy as np

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.rows import Rows
from forecast_pipeline.series.step import DAY

_CODE = re.compile(
    r"-?(9{3,}(\.9+)?|8888|32767|32768|65535|2147483647|2147483648|4294967295)|-(99(\.9+)?|9\.9+|200)"
)
_FILL_VALUE = 1e20


def refuse_missing_codes(
    name: str, values: np.ndarray, real_values: tuple[float, ...], where: Callable[[np.integer], str]
) -> None:
    """Loggers write -9999 or -200 for "no reading". Such a value is an extreme that stands far apart."""
    for extreme in (np.fmin.reduce(values), np.fmax.reduce(values)):
        if _is_code(float(extreme), values) and not np.isclose(extreme, real_values, rtol=1e-7).any():
            found, text = values == extreme, _short(extreme)
            raise UserError(
                f"Column {name!r} holds {text} on {found.sum():,} of its rows, far from its other values, "
                f"first at {where(np.argmax(found))}. If it stands for a missing reading, set "
                f"`missing_values=[{text}]`; if it is a real one, set `real_values=[{text}]`."
            )


def _short(value: float) -> str:
    """Without the digits that a 32-bit float adds to -999.9."""
    return f"{round(float(value), 3):.10g}"


def _is_code(extreme: float, values: np.ndarray) -> bool:
    well_known = _CODE.fullmatch(_short(extreme)) is not None or abs(extreme) >= _FILL_VALUE
    if not well_known and not (extreme in (-1, -9) or (extreme <= -50 and extreme.is_integer())):
        return False
    count = (values == extreme).sum()
    others = np.unique(values[(values != extreme) & ~np.isnan(values)])
    if not len(others):
        return False
    nearest = others[np.abs(others - extreme).argmin()]
    if well_known:
        # A second code may stand between this one and the readings.
        nearest = (
            others[min(1, len(others) - 1)] if _CODE.fullmatch(_short(nearest)) and extreme < 0 else nearest
        )
        apart = abs(extreme) > 2 * abs(nearest) or extreme * nearest < 0
        return bool(apart and (count >= 3 or abs(extreme) >= 999 or extreme < 0 <= nearest))
    return bool(
        count >= 3
        and nearest >= 0
        and len(others) >= 10
        and nearest - extreme > 10 * np.median(np.diff(others))
    )


def refuse_stray_times(rows: Rows) -> None:
    """A mistyped year leaves a row or three far before or after all others of their series."""
    gaps = np.diff(rows.time) * rows.continues
    if not (gaps > 300 * DAY).any():
        return
    first, last = rows.bounds()
    for row in np.flatnonzero(gaps > max(300 * DAY, 50 * np.median(gaps[gaps > 0]))):
        series = np.searchsorted(first, row, side="right") - 1
        before, after = row - first[series] + 1, last[series] - row
        if min(before, after) <= 3 < max(before, after):
            raise UserError(
                f"{rows.where(row if before < after else row + 1)} lies {gaps[row] / (365.25 * DAY):.1f} "
                f"years from the other rows.{rows.in_series(rows.series[row : row + 1])} Correct its time or "
                "delete it."
            )

"""Give every row its place on the grid of its series, and add the rows that are absent."""

from dataclasses import replace

import numpy as np

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.clean_series import Repair
from forecast_pipeline.series.grid import as_times, on_clock
from forecast_pipeline.series.limits import MAX_ROWS, check_size
from forecast_pipeline.series.messages import note
from forecast_pipeline.series.open_times import OpenTimes, is_open, share_open
from forecast_pipeline.series.rows import Rows
from forecast_pipeline.series.step import DAY, HOUR, SECOND, Step, midnights, step_of, time_of_day, usual

_FEW = 0.05
_USUAL_STEPS = (
    "s",
    "10s",
    "min",
    "5min",
    "10min",
    "15min",
    "30min",
    "h",
    "3h",
    "6h",
    "D",
    "W",
    "ME",
    "QE",
    "YE",
)


class IrregularTimes(UserError):
    """Too many rows lie between the steps."""


def snap(rows: Rows, step: Step, timezone: str | None, repairs: list[Repair]) -> tuple[Rows, np.ndarray]:
    """Rows at their nearest grid time, one for each, and their positions in steps."""
    counts = _counts(rows, step)
    if ((np.diff(counts) == step.size) | ~rows.continues).all() and step.unit == "fixed":
        return rows, counts // step.size

    phase = _phases(rows, counts, step)
    positions = (counts - phase + step.size // 2) // step.size
    wanted = positions * step.size + phase
    if step.unit == "fixed":
        moved = wanted - counts
        distance = np.abs(moved) / step.size
    else:
        moved = step.time(wanted) + time_of_day(rows.local) - rows.local
        distance = np.abs(wanted - counts) / step.size
        if step.unit == "business_day":
            distance += np.abs(moved) >= DAY - HOUR
        if step.unit == "day" and timezone in (None, "UTC"):
            # Local midnight, written in UTC, moves by an hour with clocks that are not known here.
            moved[np.abs(moved) == HOUR] = 0
    repeats = np.append(False, rows.continues & (positions[1:] == positions[:-1]))
    astray = ((distance > 0.35) | repeats) & rows.measured
    if astray.sum() > max(2, _FEW * rows.measured.sum()):
        raise IrregularTimes(
            f"{astray.sum():,} of {len(rows):,} rows lie between the steps of {step.alias!r}, first "
            f"{rows.where(np.argmax(astray))}.{rows.in_series(rows.series[astray])} The times are irregular "
            f'or the step changes. Set `resample` to "{fitting_step(rows, step)}", a step that they fill.'
        )

    # Of the rows at one position, a measured one wins, and then the nearest.
    order = (
        np.lexsort((np.abs(moved), ~rows.measured, np.cumsum(~repeats)))
        if repeats.any()
        else np.arange(len(rows))
    )
    kept = order[~repeats]
    note(
        repairs,
        "extra_rows",
        repeats.sum(),
        f"Rows between two steps were dropped.{rows.in_series(rows.series[repeats])}",
    )
    rows, moved = rows[kept], moved[kept]
    detail = (
        f"Times were moved to the nearest step of {step.alias!r}.{rows.in_series(rows.series[moved != 0])}"
    )
    note(repairs, "off_grid", np.count_nonzero(moved), detail)
    rows = replace(rows, time=rows.time + moved, local=rows.local + moved)
    if step.unit != "fixed":
        rows = replace(rows, time=instants(rows.local, rows.local - rows.time, step, timezone))
    return rows, positions[kept]


def fill(
    rows: Rows,
    positions: np.ndarray,
    step: Step,
    timezone: str | None,
    open_times: OpenTimes,
    repairs: list[Repair],
) -> Rows:
    """A row for every open position from the first of a series to its last."""
    room = np.append(np.where(rows.continues, np.diff(positions), 1), 1)
    size = int(room.sum())
    if size == len(rows):
        return rows
    if size > MAX_ROWS or len(rows) < 0.02 * size * share_open(open_times):
        fitting = fitting_step(rows, replace(step, size=2 * step.size))
        advice = f'{_widest(rows, room, step)} Correct that time, or set `resample` to "{fitting}".'
        check_size(size, MAX_ROWS, "steps on the grid", advice)
        raise UserError(f"Only {len(rows):,} of {size:,} steps have a row. {advice}")

    before = np.repeat(np.arange(len(rows)), room)
    present = np.cumsum(room) - room
    units = (np.arange(size) - present[before]) * step.size
    time, local = rows.time[before], rows.local[before]
    if step.unit == "fixed" and not _follows_wall_clock(rows, step):
        time, local = time + units, local + units
        if timezone not in (None, "UTC"):
            local = as_times(time, timezone).tz_localize(None).asi8
    else:
        counts = _counts(rows, step)[before]
        offset, local = local - time, local + step.time(counts + units) - step.time(counts)
        time = np.where(units > 0, instants(local, offset, step, timezone), time)
    if open_times:
        kept = is_open(local, open_times)
        before, units, time, local = before[kept], units[kept], time[kept], local[kept]
        room = np.bincount(before)
    values = {name: np.where(units > 0, np.nan, column[before]) for name, column in rows.values.items()}
    if len(before) > len(rows):
        detail = f"{_widest(rows, room, step)}{rows.in_series(rows.series[room > 1])}"
        note(repairs, "gaps", len(before) - len(rows), f"Absent steps were added as missing. {detail}")
    return Rows(rows.series[before], time, local, values, rows.source_row[before], rows.source)


def _widest(rows: Rows, room: np.ndarray, step: Step) -> str:
    after = rows.where(room.argmax() + 1)
    return f"The longest gap, {room.max() - 1:,} steps of {step.alias!r}, ends at {after}."


def fitting_step(rows: Rows, step: Step) -> str:
    """The finest usual step, from `step` on, of which nearly all hold a reading. An outage counts once."""
    rows = rows[rows.measured]
    for alias in _USUAL_STEPS:
        coarse = step_of(alias)
        moves = np.diff(coarse.count(rows.local) // coarse.size)[rows.continues]
        if coarse.length >= step.length and (moves > 1).sum() <= _FEW * (moves > 0).sum():
            break
    return alias


def instants(local: np.ndarray, offset: np.ndarray, step: Step, timezone: str | None) -> np.ndarray:
    """The instants of wall-clock times: by the zone if one is known, else by the rows' own UTC offsets."""
    if timezone not in (None, "UTC"):
        return on_clock(as_times(local, None), timezone).asi8
    if step.unit in ("business_day", "half_month", "month"):
        # Offsets do not say which date the next stamp has in UTC, so such rows keep their date instead.
        return local if ((local - offset) // DAY != local // DAY).any() else local - offset
    return local - offset


def _counts(rows: Rows, step: Step) -> np.ndarray:
    if step.unit != "fixed":
        # A payday that falls on a weekend comes a little early.
        return step.count(midnights(rows.local) + 3 * DAY * (step.unit == "half_month"))
    return rows.local if _follows_wall_clock(rows, step) else rows.time


def _follows_wall_clock(rows: Rows, step: Step) -> bool:
    """Readings at 0, 6, 12 and 18 o'clock are five or seven hours apart when the clocks change."""
    if step.size <= HOUR:
        return False
    on_wall, elapsed = ((np.diff(times) % step.size == 0).sum() for times in (rows.local, rows.time))
    return bool(on_wall > elapsed)


def _phases(rows: Rows, counts: np.ndarray, step: Step) -> np.ndarray:
    """Where in the step the rows of each series usually fall, such as at half past the hour."""
    first, last = rows.bounds()
    measured = rows.measured
    phases = []
    for start, end in zip(first, last + 1, strict=True):
        remainders = counts[start:end][measured[start:end]] % step.size
        phase = usual(remainders)
        if step.unit == "fixed" and (remainders == phase).mean() < 0.4:
            # Stamps that wander belong to the round time that they wander about.
            angle = np.angle(np.exp(2j * np.pi * remainders / step.size).mean()) / (2 * np.pi)
            phase = 0 if abs(angle) < 0.2 else round(angle * step.size / SECOND) * SECOND
        phases.append(phase)
    return np.repeat(phases, last - first + 1)

"""The times of the week at which a series has readings: shops close, and the sun sets.

They are written as the setting `open_times` takes them, such as `("Mon-Fri 09:00-17:00", "Sat")`. No
entry means always. Times here are wall-clock microseconds since 1970.
"""

import re
from functools import lru_cache
from itertools import groupby

import numpy as np

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.limits import MAX_ROWS
from forecast_pipeline.series.step import DAY, MINUTE, MONDAY, WEEK, Step

OpenTimes = tuple[str, ...]
DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_DAY, _CLOCK = "|".join(DAYS), r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)"
_ENTRY = re.compile(rf"(?:({_DAY})(?:-({_DAY}))?)? ?(?:{_CLOCK}-{_CLOCK})?")
FEWEST_TURNS = 3  # a time must have come round this often before its absence means anything
RARE = 0.1  # a stocktaking or a Sunday opening does not make its time an open one
CHANCE = 0.01  # that rows missing at random pass for a closed time


def is_open(local: np.ndarray, open_times: OpenTimes) -> np.ndarray:
    return _open_minutes(open_times)[(local - MONDAY) % WEEK // MINUTE]


def share_open(open_times: OpenTimes) -> float:
    return float(_open_minutes(open_times).mean())


def longest_day(open_times: OpenTimes) -> int:
    return int(_open_minutes(open_times).reshape(7, -1).sum(axis=1).max()) * MINUTE


def week_of_steps(start: int, step: Step, open_times: OpenTimes) -> np.ndarray:
    """The open steps in the week from the grid time `start`, for steps of a day or shorter."""
    times = np.arange(start, start + WEEK, step.size if step.unit == "fixed" else DAY)
    return times[is_open(times, open_times) & (step.time(step.count(times)) // DAY == times // DAY)]


def open_steps_until(local: np.ndarray, week: np.ndarray) -> np.ndarray:
    """A running count of the open steps up to each time. `week` is from `week_of_steps`."""
    weeks, rest = np.divmod(local - week[0], WEEK)
    return weeks * len(week) + np.searchsorted(week - week[0], rest, side="right")


def can_close(step: Step) -> bool:
    """Whether the steps fall on the same times in every week."""
    return DAY % step.size == 0 if step.unit == "fixed" else "month" not in step.unit and step.size == 1


def find_open_times(local: np.ndarray, step: Step) -> OpenTimes:
    """From the times of all measurements. Outages and holidays do not recur every week, so they stay open."""
    width = max(step.size, MINUTE) if step.unit == "fixed" else DAY
    if not can_close(step) or width % MINUTE or np.ptp(local) // width > MAX_ROWS:
        return ()
    slots, per_day = (local - MONDAY) // width, DAY // width
    slots -= slots.min() // (7 * per_day) * 7 * per_day
    seen = np.zeros((slots.max() // (7 * per_day) + 1, 7, per_day), dtype=bool)  # (weeks, days, times)
    due = seen.copy()
    seen.flat[slots], due.flat[slots.min() : slots.max() + 1] = True, True

    days = ~_closed(seen.max(axis=2), due.max(axis=2))
    due &= seen.any(axis=2, keepdims=True) & days[:, None]  # a day without any row says nothing of its hours
    times = ~_closed(seen[due.any(axis=2)], due[due.any(axis=2)])
    due &= times
    # A short Saturday counts only at times that some other day has reliably, which dawn is not.
    reliable = ((seen & due).sum(axis=0) / np.maximum(due.sum(axis=0), 1)).max(axis=0)
    opened = days[:, None] & times & ~_closed(seen, due, reliable)
    if opened[: 5 if step.unit == "business_day" else 7].all() or seen[:, ~opened].sum() > RARE * seen.sum():
        return ()
    return _written(opened, width // MINUTE)


def _closed(seen: np.ndarray, due: np.ndarray, reliable: np.ndarray | float = 1.0) -> np.ndarray:
    """Both are (turns, ...): whether a time had a row, and whether it could have had one."""
    seen = seen & due
    count, turns = seen.sum(axis=0), due.sum(axis=0)
    habit = (seen[2:] & seen[1:-1] & seen[:-2]).any(axis=0)
    rare = (count <= RARE * turns) & ~habit
    if rare.all():
        return ~rare
    present = np.minimum(count[~rare].sum() / turns[~rare].sum(), reliable)
    # Where the other times are nearly as rare, the rows are only sparse.
    unlikely = (present > 4 * RARE) & ((1 - present) ** np.abs(turns - 2 * count) * rare.size < CHANCE)
    return rare & unlikely & (turns >= FEWEST_TURNS)


def _written(opened: np.ndarray, minutes: int) -> OpenTimes:
    """`opened` is (days, times), and each time lasts `minutes`."""
    entries = []
    for times, alike in groupby(range(7), key=lambda day: tuple(opened[day])):
        first, *rest = (DAYS[day] for day in alike)
        days = f"{first}-{rest[-1]}" if rest else first
        for span in np.flatnonzero(np.diff(np.r_[False, times, False])).reshape(-1, 2) * minutes:
            clock = "-".join(f"{minute // 60:02}:{minute % 60:02}" for minute in span)
            entries.append(days if all(times) else f"{days} {clock}")
    return tuple(entries)


@lru_cache(maxsize=32)
def _open_minutes(open_times: OpenTimes) -> np.ndarray:
    """For each minute from Monday 00:00. Days and hours may wrap round, as in `Sun-Thu 22:00-06:00`."""
    opened = np.full(7 * 1440, not open_times)
    for entry in open_times:
        if not entry.strip() or not (match := _ENTRY.fullmatch(entry.strip().title())):
            raise UserError(
                f"`open_times` holds {entry!r}. Give days, hours or both, such as 'Mon-Sat', '07:00-19:00' "
                "or 'Mon-Fri 09:00-17:00'."
            )
        first, last = DAYS.index(match[1] or "Mon"), DAYS.index(match[2] or match[1] or "Sun")
        start, stop = (60 * int(match[group] or 0) + int(match[group + 1] or 0) for group in (3, 5))
        days = first + np.arange((last - first) % 7 + 1)
        minutes = 1440 * days[:, None] + start + np.arange((stop - start - 1) % 1440 + 1)
        opened[minutes % len(opened)] = True
    return opened

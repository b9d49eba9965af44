"""Numbers and lists as people read them."""

import math
import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Any
from unicodedata import east_asian_width

from forecast_pipeline.series.calendar import DAY, MINUTE, YEAR, step_length

MOST_NAMED = 5
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
PERIODS = {"minute": MINUTE, "hour": 60 * MINUTE, "day": DAY, "week": 7 * DAY, "year": YEAR}
STEP_NOUNS = {
    "s": "second",
    "m": "minute",
    "h": "hour",
    "D": "day",
    "B": "business day",
    "W": "week",
    "M": "month",
    "Q": "quarter",
    "Y": "year",
}


def number(value: float, digits: int = 4) -> str:
    """With at least that many significant digits, and no exponent at everyday sizes."""
    if not math.isfinite(value):
        return "–"
    if value and not 1e-4 <= abs(value) < 1e12:
        return f"{value:.2e}".replace("-", "−")
    decimals = max(0, digits - 1 - math.floor(math.log10(float(f"{abs(value):.{digits}g}")))) if value else 0
    return f"{value or 0:,.{decimals}f}".replace("-", "−")


def fixed(value: float, decimals: int) -> str:
    return f"{value:z,.{decimals}f}".replace("-", "−")


def percent(share: float) -> str:
    """Of a share's size, whatever its sign."""
    size = 100 * abs(share)
    if 0 < size < 0.05:
        return "under 0.1%"
    return f"{size:.1f}%" if size < 9.95 or 99.5 <= size < 100 else f"{size:,.0f}%"


def p_value(p: float) -> str:
    """Never rounded across 0.05."""
    if p < 0.001:
        return "< 0.001"
    return f"{math.floor(p * 1000) / 1000:.3f}" if p < 0.1 else f"{p:.2f}"


def p_phrase(p: float) -> str:
    return f"p {p_value(p)}" if p < 0.001 else f"p = {p_value(p)}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s" if 0 < seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def count(amount: int, noun: str, plural: str = "") -> str:
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], most: int = MOST_NAMED) -> str:
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else list(names)
    return f"{', '.join(shown[:-1])} and {shown[-1]}" if len(shown) > 1 else "".join(shown)


def label(name: object, longest: int = 18) -> str:
    """A user's name that fits an axis, without the characters that XML forbids."""
    text = re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", str(name))
    widths = accumulate(2 if east_asian_width(character) in "WF" else 1 for character in text)
    fitting = sum(width <= longest for width in widths)
    return text if fitting == len(text) else f"{text[: fitting - 1]}…"


def moment(time: object) -> str:
    """A time without idle seconds, or a row number."""
    text = str(time)
    if text.isdigit():
        return f"row {int(text):,}"
    return text[:16] + text[19:] if text[16:19] == ":00" else text


def change(share: float) -> str:
    if not math.isfinite(share):
        return "–"
    text = f"{share:+,.1%}" if abs(share) < 1 else f"{share:+,.0%}"
    return "0.0%" if text[1:] == "0.0%" else text.replace("-", "−")


def better_or_worse(change: float | None) -> str:
    """A change in error. In large type, a plus sign would pass for good news."""
    if change is None:
        return "worse"
    return f"{percent(change)} {'worse' if change > 0 else 'better'}" if change else "the same"


def less_or_more(change: float) -> str:
    """A change in the miss, to be followed by what it is compared with."""
    if change == 0:
        return "as much as"
    return f"{f'{percent(change)} ' * math.isfinite(change)}{'more' if change > 0 else 'less'} than"


def calendar_place(kind: str, place: Any) -> str:
    """Such as "at 07:00", for a row of a table by the calendar."""
    if kind == "hour_of_day":
        return f"at {place:02}:00"
    if kind == "weekday":
        return f"on {next(day for day in WEEKDAYS if day.startswith(place))}s"
    return f"in {MONTHS[place - 1]}"


def step_name(frequency: str | None) -> str:
    """A pandas alias in words, where it has everyday ones."""
    if frequency is None:
        return "no time column"
    if frequency.startswith("SM"):
        return "twice a month"
    alias = re.fullmatch(r"(\d*)(min|[shDBW]|[MQY][SE])(-\w+)?", frequency)
    if alias is None:
        return f"steps of {frequency}"
    amount, noun = int(alias[1] or 1), STEP_NOUNS[alias[2][0]]
    return f"every {count(amount, noun) if amount > 1 else noun}"


def season_name(steps: int, frequency: str | None) -> str:
    """What follows "the last", such as "day"."""
    length = steps * step_length(frequency) if frequency else 0
    periods = (name for name, period in PERIODS.items() if abs(length / period - 1) < 0.01)
    return "season" if steps == 1 else next(periods, count(steps, "step"))

"""Times from the cells of a column: text in the usual notations, or numbers such as a sheet's serials."""

import datetime
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from forecast_pipeline.series.reading.cells import WEEK, WEEKDAY, plain
from forecast_pipeline.series.reading.table import is_text, sample

NO_TIME = np.datetime64("NaT", "us")
PERIODS_A_DAY = (24, 48, 96, 144, 288)
_CLOCK = r"(?:\d{1,2}(?::\d\d){1,2}(?:[.,]\d+)?|\d{1,2}(?:\.\d\d){1,2})(?: ?[ap]m)?|\d{1,2} ?[ap]m"
_ZONE = r"z|(?:utc|gmt)? ?[-+]\d\d?(?::?\d\d)?|[a-z]{3,4}"
_STAMP = rf"^(?P<date>.*?)(?:(?:^|[ t_,]+|:)(?P<clock>{_CLOCK}) ?(?P<zone>{_ZONE})?)?$"
# Only names that mean one offset the world over; CST, IST and BST do not.
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "mez": 1, "cest": 2, "mesz": 2}
_ZONE_HOURS |= {"eet": 2, "eest": 3, "est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_CERTAIN = (
    *("%Y-%m-%d", "%Y-%m", "%m-%Y", "%Y-m-%m", "%Y-%b", "%Y-%b-%d", "%b-%Y", "%b-%y"),
    *("%d-%b-%Y", "%b-%d-%Y", "%d-%b-%y", "%b-%d-%y"),
)
_ORDERS = {"day": ("%d-%m-%Y", "%d-%m-%y"), "month": ("%m-%d-%Y", "%m-%d-%y"), "year": ("%y-%m-%d",)}
_DIGIT_FORMATS = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


@dataclass(frozen=True)
class Stamps:
    """Wall-clock times, NaT where unreadable, and their UTC offsets if the source gives any."""

    wall: np.ndarray
    offset: np.ndarray | None = None
    zone: str | None = None
    order: str | None = None

    @property
    def instants(self) -> np.ndarray:
        return self.wall if self.offset is None else self.wall - self.offset


def from_datetimes(column: pd.Series) -> Stamps:
    times = column.array.as_unit("us") if column.array.unit != "us" else column.array
    if times.tz is None:
        return Stamps(times.to_numpy())
    wall = times.tz_localize(None).to_numpy()
    zone = getattr(times.tz, "key", None) or getattr(times.tz, "zone", None)
    return Stamps(wall, wall - times.asi8.view("M8[us]"), zone)


def from_format(cells: pd.Series, time_format: str) -> Stamps:
    wall = pd.to_datetime(
        cells, format=time_format.replace("%z", ""), errors="coerce", exact="%z" not in time_format
    )
    if "%z" not in time_format:
        return from_datetimes(wall)
    instants = from_datetimes(pd.to_datetime(cells, format=time_format, errors="coerce", utc=True)).wall
    return Stamps(from_datetimes(wall).wall, from_datetimes(wall).wall - instants)


def from_iso(cells: pd.Series) -> Stamps | None:
    """The fast way, if every cell is plain ISO 8601."""
    try:
        return Stamps(pa.array(cells).cast(pa.timestamp("us")).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid:
        return None


def from_text(cells: pd.Series) -> list[Stamps]:
    """One reading, or one for each order of day, month and year if the notation leaves that open."""
    if stamps := from_iso(cells):
        return [stamps]
    (date_codes, dates), clock, offset = _parts(cells)
    dates = _with_dashes(dates)
    certain = _first_fit(dates, _CERTAIN)
    open_ = np.isnat(certain) & dates.str.fullmatch(r"\d+-\d+-\d+").to_numpy()
    readings = []
    for order, formats in _ORDERS.items() if open_.any() else [(None, ())]:
        days = certain.copy()
        days[open_] = _first_fit(dates[open_], formats)
        readings.append(Stamps(days[date_codes] + clock, offset, order=order))
    return readings


def from_weeks(column: pd.Series, named: bool) -> Stamps | None:
    """The Mondays of ISO weeks such as 2024-W05, or of 202405 if it is `named` so or cannot be months."""
    if named and is_text(column):  # a sheet groups its thousands
        column = plain(column).str.replace(r"^(\d{3})[,. ](\d{3})$", r"\1\2", regex=True)
    if not _year_and_week(sample(column)).notna().mean().min() > 0.5:
        return None
    codes, cells = pd.factorize(column, use_na_sentinel=False)
    year, week = _year_and_week(pd.Series(cells)).T.to_numpy()
    text = pd.Series([f"{y:.0f}-{w:.0f}-1" for y, w in zip(year, week, strict=True)])
    mondays = np.where(week > 0, _first_fit(text, ("%G-%V-%u",)), NO_TIME)
    if not pd.Series(cells).astype("str").str.contains("(?i)w").any():
        # Counters pass 53, and the fiscal years 2019-20 and 2020-21 are a year apart.
        gaps = np.diff(np.unique(mondays[~np.isnat(mondays)]))
        weekly = len(gaps) and np.median(gaps) <= np.timedelta64(28, "D") and (week > 53).mean() < 0.1
        if not (weekly and (named or (week > 12).sum() > max(1, 0.05 * len(week)))):
            return None
    return Stamps(mondays[codes])


def _year_and_week(cells: pd.Series) -> pd.DataFrame:
    # As a number, week 10 of 2024.10 has lost its zero.
    text = (
        cells.astype("str")
        .str.lower()
        .str.removesuffix(".0")
        .str.replace(r"^(\d{4}\.\d)$", r"\g<1>0", regex=True)
    )
    year = r"((?:19|20|21)\d\d)"
    text = text.str.replace(rf"^(?:{WEEK})?(\d\d?)[-/., ]+{year}$", r"\2-\1", regex=True)
    return text.str.extract(rf"^{year}(?:[-/_ ]*{WEEK}|[-/_. ]|(?=\d\d))(\d\d?)$").astype(float)


def clock_times(cells: pd.Series) -> tuple[np.ndarray, np.ndarray | None]:
    """The time of day and the UTC offset in a column that holds no date."""
    (date_codes, dates), clock, offset = _parts(cells)
    clock[((dates != "").to_numpy()[date_codes]) | (cells == "").to_numpy()] = np.timedelta64("NaT")
    return clock, offset


def from_numbers(values: np.ndarray) -> Stamps | None:
    """Digits such as 20240131, Unix time, or the serial days of a sheet or of MATLAB. None for a counter."""
    known = ~np.isnan(values)
    if not known.any():
        return None
    middle = np.median(values[known])
    whole = bool((values[known] % 1 == 0).all())
    digits = len(str(int(middle)))
    if (
        whole
        and digits in _DIGIT_FORMATS
        and 1600 <= middle / 10 ** (digits - 4) < 2200
        and values[known].min() > 1000
    ):
        text = pd.Series(np.where(known, values, 0).astype(np.int64)).astype("str")
        wall = _first_fit(text, (_DIGIT_FORMATS[digits],))
        if np.isnat(wall[known]).mean() < 0.1:
            return Stamps(wall)
    if values[known].min() < 1000:
        return None
    if 1600 <= middle < 2200 and not whole:
        months = np.floor((np.where(known, values, 1970) - 1970) * 12 + 0.1).astype(np.int64)
        return Stamps(np.where(known, months.astype("M8[M]").astype("M8[us]"), NO_TIME))
    for low, high, days_to_1970 in ((15_000, 80_000, 25_569), (690_000, 770_000, 719_529)):
        if low <= middle < high:
            return Stamps(_after_1970(np.round((values - days_to_1970) * 86_400) * 1e6))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= middle / per_second < 5e9:
            wall = _after_1970(np.round(values * (1e6 / per_second)))
            return Stamps(wall, np.zeros(len(wall), dtype="m8[us]"))
    return None


def _after_1970(microseconds: np.ndarray) -> np.ndarray:
    return np.where(np.abs(microseconds) < 2e17, microseconds, np.nan).astype("m8[us]") + np.datetime64(
        0, "us"
    )


def _parts(cells: pd.Series) -> tuple[tuple[np.ndarray, pd.Series], np.ndarray, np.ndarray | None]:
    """Date, clock time and offset. A million stamps have few distinct ones; only those are parsed."""
    text = plain(cells).str.lower()
    # Of an interval, the start. Of 20240131T0930 and its like, the same with colons.
    text = text.str.replace(r"(:\d\d) ?(?: - |–|~| to ) ?\d.*", r"\1", regex=True)
    text = text.str.replace(r"^(\d{8})[ t_:-](\d\d)(\d\d)(\d\d)?", r"\1 \2:\3:\4", regex=True)
    # "DST" marks the repeated hour, which the order of the rows shows as well.
    text = text.str.replace(r":($|[z+-])| dst$", r"\1", regex=True)
    parts = pc.extract_regex(pa.array(text), f"(?s){_STAMP}")
    dates, clocks, zones = (
        pd.factorize(pc.struct_field(parts, n).to_pandas()) for n in ("date", "clock", "zone")
    )
    clock = _time_of_day(pd.Series(clocks[1]))[clocks[0]]
    offset = None
    if (zones[1] != "").any():
        offset = np.array([_offset(zone) for zone in zones[1]], dtype="m8[us]")[zones[0]]
    return (dates[0], pd.Series(dates[1])), clock, offset


def _time_of_day(clocks: pd.Series) -> np.ndarray:
    fields = clocks.str.extract(r"(\d+)(?:[:.](\d\d))?(?:[:.](\d\d(?:[.,]\d+)?))?")
    hours, minutes, seconds = (
        fields[n].str.replace(",", ".").astype(float).fillna(0).to_numpy() for n in fields
    )
    valid = (hours <= 24) & (minutes < 60) & (seconds < 61)
    hours = np.where(clocks.str.endswith("m"), hours % 12 + 12 * clocks.str.endswith("pm"), hours)
    return np.where(valid, np.round((hours * 3600 + minutes * 60 + seconds) * 1e6), np.nan).astype("m8[us]")


def _offset(zone: str) -> np.timedelta64:
    if zone in _ZONE_HOURS:
        return np.timedelta64(_ZONE_HOURS[zone], "h")
    signed = zone.lstrip("utcgm ").replace(":", "")
    if not signed[1:].isdigit():
        return np.timedelta64("NaT")
    hours, minutes = divmod(int(signed[1:]), 100) if len(signed) > 3 else (int(signed[1:]), 0)
    return np.timedelta64((hours * 60 + minutes) * (-1 if signed[0] == "-" else 1), "m")


def _with_dashes(dates: pd.Series) -> pd.Series:
    """Dates with "-" between their parts and months cut to three letters, so that few formats cover them."""
    for pattern, replacement in (
        (f"^{WEEKDAY}", ""),
        (r"(\d)(?:st|nd|rd|th)\b", r"\1"),
        (r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3"),
        (r"([a-z]{1,3})[a-z]*", r"-\1-"),
        (r"[^a-z0-9]+", "-"),
        (r"^-|-$", ""),
        (r"^(q-\d)-(\d{4})$", r"\2-\1"),
        *((f"q-{quarter + 1}$", str(3 * quarter + 1)) for quarter in range(4)),
    ):
        dates = dates.str.replace(pattern, replacement, regex=True)
    return dates


def _first_fit(dates: pd.Series, formats: tuple[str, ...]) -> np.ndarray:
    result = np.full(len(dates), NO_TIME)
    for time_format in formats:
        left = np.isnat(result)
        if not left.any():
            break
        times = pd.DatetimeIndex(pd.to_datetime(dates[left], format=time_format, errors="coerce"))
        if "%y" in time_format:
            # strptime puts "49" in 2049, but measurements lie in the past.
            times = times.where(
                times.year <= datetime.date.today().year + 10, times - pd.DateOffset(years=100)
            )
        # %Y also takes the "24" of 24-01-31, as the year 24.
        short_year = ("%Y" in time_format) & ~dates[left].str.contains(r"\d{4}").to_numpy()
        result[left] = np.where(short_year, NO_TIME, times.as_unit("us").to_numpy())
    return result

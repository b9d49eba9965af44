"""The settings that say how a file is read and put on a grid."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Literal

from forecast_pipeline.schema import setting

ROLES = ("past", "static", "future")  # of covariates, in the order of a model's columns
UNNAMED = "value"  # a target that lies in many columns


@dataclass(frozen=True, kw_only=True)
class HolidaySetting:
    holidays: str | None = setting(None, "Use the public holidays of a country, such as `US` or `DE-BY`.")


@dataclass(frozen=True, kw_only=True)
class ReadSettings(HolidaySetting):
    target: str | tuple[str, ...] | None = setting(
        None,
        "The column to forecast. Found by itself if it is the only number. Of several, or of those that fit "
        "a pattern such as `*`, each is a series.",
    )
    time: str | tuple[str, ...] | None = setting(
        None, "The time column, or the columns that together give the time. Found by itself if not given."
    )
    series_id: str | tuple[str, ...] | None = setting(
        None, "The column or columns that tell many series apart."
    )
    past_covariates: tuple[str, ...] = setting((), "Columns known only up to the cutoff.")
    future_covariates: tuple[str, ...] = setting(
        (), "Columns known in advance. Their future values are the file's last rows, with an empty target."
    )
    static_covariates: tuple[str, ...] = setting((), "Columns that describe a series, such as its region.")
    categorical_covariates: tuple[str, ...] = setting(
        (), "Covariates whose numbers are codes of categories. Text is categories anyway."
    )
    compare_with: tuple[str, ...] = setting(
        (), "Columns that hold your present forecast. They are scored beside the models, and are no input."
    )
    timezone: str | None = setting(None, "The IANA zone of the clock, such as `Europe/Berlin`.")
    missing_values: tuple[float | str, ...] = setting((), "Values that stand for a missing reading.")
    day_first: bool | None = setting(None, "Whether 01/02/2024 is 1 February. Needed only if both fit.")
    decimal: Literal[".", ","] | None = setting(None, "The decimal mark. Needed only if both fit.")
    resample: str | None = setting(None, "A coarser step to aggregate to, as a pandas alias such as `h`.")
    resample_by: Literal["mean", "sum"] = setting("mean", "How `resample` aggregates the target.")
    time_format: str | None = setting(
        None, "A `strptime` format such as `%y%m%d %H%M`. Needed only if the times are not recognised."
    )
    sheet: str | None = setting(None, "The sheet of a workbook. Needed only if several hold a table.")
    real_values: tuple[float, ...] = setting((), "Readings that look like codes for missing but are real.")
    merge_duplicates: bool = setting(
        False,
        "Average the rows that share a time even if they are so many that they look like several series.",
    )
    weather_file: str | None = setting(
        None, "A second file that holds forecasts of the future covariates, each with its issue time."
    )
    issue_column: str | None = setting(
        None,
        "The column of `weather_file` that says when a forecast was issued. Found by its name if not given.",
    )
    open_times: tuple[str, ...] | None = setting(
        None,
        'The times that occur, such as `["Mon-Fri 09:00-17:00", "Sat"]`, or `[]` for all. Found by itself.',
    )
    series_open_times: Mapping[str, tuple[str, ...]] | None = setting(
        None, "By name, the `open_times` of series that have fewer than the rest. Found by itself."
    )
    cumulative: bool | tuple[str, ...] | None = setting(
        None, "Whether the target is a meter's running total, or the series that are. Found by itself."
    )
    repair_readings: bool = setting(True, "Keep dropouts and spikes from the models.")
    drop_before_launch: bool = setting(True, "Drop a long run of zeros at the start of a series.")
    longest_hole: int | None = setting(
        None,
        "The most missing steps in a row that are interpolated in a future covariate. By default a quarter "
        "of a season, and at least 2.",
        ge=0,
    )

    @property
    def targets(self) -> tuple[str, ...]:
        return as_names(self.target)

    @property
    def first_target(self) -> str | None:
        """Enough to tell the sheet and the header by."""
        return next(iter(self.targets), None)


def as_names(value: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())


def one_or_many(names: tuple[str, ...]) -> str | tuple[str, ...] | None:
    return names[0] if len(names) == 1 else names or None


def target_name(target: str | tuple[str, ...] | None) -> str:
    """What is forecast, by the setting of a trained model."""
    return target if isinstance(target, str) and "*" not in target else UNNAMED


# The first decide which quantities a model sees. The rest only say how a file writes them down.
QUANTITIES = (
    "target",
    "series_id",
    "past_covariates",
    "future_covariates",
    "static_covariates",
    "categorical_covariates",
    "timezone",
    "resample",
    "resample_by",
    "weather_file",
)
# A model keeps these as it was trained, whatever its newer rows or settings suggest.
RECOGNISED = ("holidays", "open_times", "series_open_times", "cumulative")
SPELLING = tuple(
    field.name
    for field in fields(ReadSettings)
    if field.name not in (*QUANTITIES, *RECOGNISED, "compare_with")
)
SCREENING = (*RECOGNISED, "repair_readings", "drop_before_launch", "longest_hole")

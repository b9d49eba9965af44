"""The settings of a dataset in operation."""

from dataclasses import dataclass

from forecast_pipeline.remote.settings import RemoteSettings
from forecast_pipeline.schema import setting


@dataclass(frozen=True, kw_only=True)
class OperationSettings(RemoteSettings):
    as_of: str | None = setting(
        None,
        "The moment a forecast is made. By default now, or the rows' own end if they are over a week old.",
    )
    retrain_cron: str = setting(
        "0 2 * * *", "When the stored best settings are retrained on new rows. Empty for never."
    )
    search_cron: str = setting("0 3 1 * *", "When new rows get a warm-started search. Empty for never.")
    schedule_timezone: str = setting("UTC", "The IANA zone in which the two crons are read.")
    settle_seconds: float = setting(
        10.0, "How long rows must stay unchanged before a sensor or schedule reads them.", ge=0, le=3600
    )
    gate_origins: int = setting(
        24, "Origins on which a new model must match the deployed one to replace it.", ge=1
    )
    drift_ratio: float = setting(
        1.5, "Drift is an error of the issued forecasts above this multiple of the test error.", gt=1
    )
    drift_steps: int | None = setting(
        None,
        "The newest scored steps that drift is measured on. By default 3 horizons or seasons.",
        ge=1,
        le=500,
    )
    keep_versions: int = setting(14, "The newest model versions that are kept for a rollback.", ge=1)
    keep_results: int = setting(3, "The newest results of each asset that are kept for reuse.", ge=1)
    keep_runs: int | None = setting(
        None,
        "The newest runs of a job that Dagster keeps. By default 50, and in an instance of your own all.",
        ge=1,
    )
    most_missing: float = setting(0.1, "A check warns above this share of missing targets.", ge=0, le=1)
    flat_steps: int | None = setting(
        None,
        "A check warns at this many equal readings in a row. By default a season, and at least 24.",
        ge=2,
    )
    max_age_hours: float | None = setting(
        None,
        "A check warns if the newest reading is older. By default once the last forecast has run out.",
        gt=0,
    )

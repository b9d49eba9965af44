"""The settings of a dataset's database."""

from dataclasses import dataclass

from forecast_pipeline.schema import setting


@dataclass(frozen=True, kw_only=True)
class RemoteSettings:
    database: str | None = setting(
        None, "The SQLAlchemy URL for `query` and `output_table`. `${NAME}` is an environment variable."
    )
    query: str | None = setting(None, "The SELECT that gives the dataset's rows, in place of a file.")
    output_table: str | None = setting(None, "The table of `database` that each forecast is appended to.")
    remote_timeout: float = setting(
        300.0, "Seconds in which a database or a URL must finish a read or a write.", gt=0, le=86_400
    )
    poll_seconds: float = setting(
        0.0, "The least time between a sensor's questions to a database or a URL.", ge=0, le=86_400
    )

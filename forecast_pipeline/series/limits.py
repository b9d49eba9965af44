"""The largest input that is accepted. Anything larger is refused before memory is spent on it."""

from forecast_pipeline.errors import UserError

MAX_BYTES = 1_000_000_000
MAX_ROWS = 10_000_000
MAX_SERIES = 10_000
MAX_INPUT_VALUES = 500_000_000  # rows × columns
MAX_WEATHER_VALUES = 200_000_000  # rows × horizon × future covariates


def check_size(count: int, limit: int, what: str, fix: str) -> None:
    if count > limit:
        raise UserError(f"There are {count:,} {what}; the limit is {limit:,}. {fix}")

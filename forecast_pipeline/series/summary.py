"""What `inspect` says about a series."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from forecast_pipeline.series.clean_series import CleanSeries, categorical


def summarize(series: CleanSeries) -> dict[str, Any]:
    """The JSON of `inspect --json`. `start` and `end` are the first and last measured times."""
    measured = series.frame.loc[series.frame["y"].notna(), ["unique_id", "ds", "y"]]
    times = measured["ds"]
    return {
        "target": series.target,
        "series": int(measured["unique_id"].nunique()),
        "frequency": series.frequency,
        "open_times": list(series.open_times),
        "cumulative": series.cumulative if isinstance(series.cumulative, bool) else list(series.cumulative),
        "timezone": series.timezone,
        "start": _iso(times.min()),
        "end": _iso(times.max()),
        "rows": len(series.frame),
        "observed": len(measured),
        "first_values": measured["y"].head(3).tolist(),
        "past_covariates": list(series.past_covariates),
        "future_covariates": list(series.future_covariates),
        "static_covariates": list(series.static_covariates),
        "categorical_covariates": categorical(series.frame),
        "compare_with": list(series.named("compared")),
        "repairs": [asdict(repair) for repair in series.repairs],
    }


def _iso(time: object) -> str | None:
    return time.isoformat() if isinstance(time, pd.Timestamp) else None

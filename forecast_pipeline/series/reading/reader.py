from pathlib import Path

import pandas as pd

from forecast_pipeline.series.reading.raw_series import RawSeries
from forecast_pipeline.series.settings import ReadSettings


def read(source: Path | pd.DataFrame, settings: ReadSettings) -> RawSeries:
    table = source if isinstance(source, pd.DataFrame) else pd.read_csv(source)
    time = settings.time or ("ds" if "ds" in table else table.columns[0])
    key = settings.series_id or next((c for c in ("unique_id", "series_id") if c in table), None)
    target = settings.target or next(c for c in table if c not in (time, key))
    times = pd.to_datetime(table[time]).dt.as_unit("us")
    frame = pd.DataFrame(
        {"unique_id": table[key].astype(str) if key else target, "ds": times, "local": times}
    )
    frame = frame.astype({"unique_id": "category"}).assign(y=table[target].astype(float))
    for role, names in (("past", settings.past_covariates), ("future", settings.future_covariates)):
        for name in names:
            frame[f"{role}:{name}"] = table[name].astype(float)
    return RawSeries(
        frame,
        target,
        None,
        past_covariates=settings.past_covariates,
        future_covariates=settings.future_covariates,
    )

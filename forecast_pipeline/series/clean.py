import pandas as pd

from forecast_pipeline.series.clean_series import CleanSeries
from forecast_pipeline.series.reading import RawSeries
from forecast_pipeline.series.settings import ReadSettings


def clean(raw: RawSeries, settings: ReadSettings, frequency: str | None = None) -> CleanSeries:
    frame = raw.frame.sort_values(["unique_id", "ds"], ignore_index=True)
    frequency = frequency or pd.infer_freq(frame["ds"].head(10))
    return CleanSeries(frame, raw.target, frequency, raw.timezone, raw.past_covariates, raw.future_covariates)

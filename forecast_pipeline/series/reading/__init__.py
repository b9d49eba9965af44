"""From a file, a folder or a DataFrame to typed columns."""

from forecast_pipeline.series.reading.raw_series import RawSeries
from forecast_pipeline.series.reading.reader import read
from forecast_pipeline.series.reading.sources import SUFFIXES, source_files

__all__ = ["SUFFIXES", "RawSeries", "read", "source_files"]

"""From a file, a folder or a DataFrame to typed columns."""

from forecast_pipeline.series.reading.raw_series import RawSeries
from forecast_pipeline.series.reading.reader import read
from forecast_pipeline.series.reading.sources import SUFFIXES, is_series_file, plain_first, source_files
from forecast_pipeline.series.reading.unpacking import unpacked_name

__all__ = ["SUFFIXES", "RawSeries", "is_series_file", "plain_first", "read", "source_files", "unpacked_name"]

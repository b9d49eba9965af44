"""The Dagster wiring. What the assets compute is in `forecast_pipeline.stages`."""

"""Dagster's way in. The project is the folder in `FORECAST_PIPELINE_PROJECT`, or else the current one."""

import os

import dagster as dg

from forecast_pipeline.defs.build import build_definitions
from forecast_pipeline.defs.resources import Device
from forecast_pipeline.defs.ui import PROJECT_VARIABLE

__all__ = ["Device", "build_definitions", "defs"]

# A process for each step would spend longer importing torch than most steps take.
defs = dg.Definitions.merge(
    build_definitions(os.environ.get(PROJECT_VARIABLE, ".")), dg.Definitions(executor=dg.in_process_executor)
)

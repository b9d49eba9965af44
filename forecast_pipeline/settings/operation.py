"""The settings of a dataset in operation."""

from dataclasses import dataclass

from forecast_pipeline.schema import setting


@dataclass(frozen=True, kw_only=True)
class OperationSettings:
    gate_origins: int = setting(
        24, "Origins on which a new model must match the deployed one to replace it.", ge=1
    )

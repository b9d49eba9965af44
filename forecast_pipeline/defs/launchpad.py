"""The one schema of settings, as Dagster config."""

import dataclasses
from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import dagster as dg

from forecast_pipeline.settings import Settings

NOT_FOR_ONE_RUN = ("format_version", "file", "retrain_cron", "search_cron", "schedule_timezone")


def settings_schema() -> dict[str, dg.Field]:
    """No field has a default, so that one left out keeps the value in the dataset's TOML."""
    defaults = Settings()
    return {
        field.name: dg.Field(
            _config_type(field.type),
            is_required=False,
            description=_described(field, getattr(defaults, field.name)),
        )
        for field in dataclasses.fields(Settings)
        if field.name not in NOT_FOR_ONE_RUN
    }


def _config_type(kind: Any) -> Any:
    """What Dagster cannot express passes as any value. The schema itself validates every run."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        others = [part for part in parts if part is not NoneType]
        return dg.Noneable(_config_type(others[0])) if len(others) == 1 else Any
    if origin is Literal:
        return type(parts[0])
    if origin is tuple:
        return [_config_type(parts[0])]
    return dg.Permissive() if origin is Mapping else kind


def _described(field: dataclasses.Field[Any], default: object) -> str:
    text = field.metadata["description"]
    if get_origin(field.type) is Literal:
        text += f" One of {', '.join(map(str, get_args(field.type)))}."
    if default is None or default in ((), {}):
        return text
    return f"{text} Default: {list(default) if isinstance(default, tuple) else default}."

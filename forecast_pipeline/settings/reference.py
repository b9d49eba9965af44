"""Every setting as a Markdown page, written from the schema."""

from collections.abc import Iterator
from dataclasses import Field, fields
from typing import Any, Literal, get_args, get_origin

import tomlkit

from forecast_pipeline import forecasters
from forecast_pipeline.evaluation.settings import ChampionSettings
from forecast_pipeline.models.recipe import Recipe, Structure
from forecast_pipeline.remote.settings import RemoteSettings
from forecast_pipeline.search.optimizers.settings import OptimizerSettings
from forecast_pipeline.search.settings import ComputeSettings, SearchSettings
from forecast_pipeline.series.layout import LayoutSettings
from forecast_pipeline.series.origins import OriginSettings
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline.series.split import SplitSettings
from forecast_pipeline.settings.backtest import BacktestSettings
from forecast_pipeline.settings.joined import DatasetSettings, Settings
from forecast_pipeline.settings.operation import OperationSettings

# A setting goes under the first title whose groups have it.
SECTIONS: dict[str, tuple[type, ...]] = {
    "Dataset": (DatasetSettings,),
    "Database and URL": (RemoteSettings,),
    "Reading": (ReadSettings,),
    "Task": (LayoutSettings,),
    "Split": (SplitSettings, OriginSettings),
    "Champion and output": (ChampionSettings,),
    "Network": (Structure,),
    "Training": (Recipe,),
    "Optimizers": (OptimizerSettings,),
    "Search": (SearchSettings,),
    "Compute": (ComputeSettings,),
    "Operation": (OperationSettings,),
    "Backtest": (BacktestSettings,),
    "Other": (Settings,),
}
LIMITS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
INTRODUCTION = """\
# Settings

The same names serve a dataset's TOML, `--set KEY=VALUE`, Python keywords and the Dagster Launchpad.
Flags override `data/<name>.toml`, which overrides its preset. An unknown name is an error.
A value given for a searched setting takes it out of the search.

```toml
target = "load"
horizon = 24
future_covariates = ["temperature"]
space.hidden = { low = 16, high = 128, log = true }
```

`forecast-pipeline settings > docs/settings.md` writes this page from the schema.
"""


def reference_page() -> str:
    lines, left = [INTRODUCTION], {field.name: field for field in fields(Settings)}
    for title, groups in SECTIONS.items():
        listed = [left.pop(field.name) for group in groups for field in fields(group) if field.name in left]
        if listed:
            lines += [
                f"## {title}\n",
                "| Setting | Default | Allowed | Meaning |",
                "| --- | --- | --- | --- |",
            ]
            lines += [*map(_row, listed), ""]
    lines += [
        "## Forecasters' own settings\n",
        "| Setting | Default | Allowed | Meaning |",
        "| --- | --- | --- | --- |",
    ]
    for name in ("trees", "chronos"):
        kind, own = forecasters.named(name), forecasters.own_settings(name)
        lines += [
            _row(field, kind(), f"forecasters.{name}.")
            for field in fields(kind)
            if field.name in own and field.metadata
        ]
    return "\n".join([*lines, ""])


def _row(field: Field[Any], defaults: object = None, table: str = "") -> str:
    default = getattr(defaults or Settings(), field.name)
    limits = [f"{sign} {field.metadata[key]:,}" for key, sign in LIMITS.items() if key in field.metadata]
    allowed = ", ".join([*map(_as_toml, _choices(field.type)), *limits])
    return f"| `{table}{field.name}` | {_as_toml(default)} | {allowed} | {field.metadata['description']} |"


def _choices(kind: Any) -> Iterator[str]:
    """The words of a setting that takes nothing else."""
    options = [option for option in get_args(kind) if option is not type(None)]
    if get_origin(kind) is Literal:
        yield from options
    elif len(options) == 1:
        yield from _choices(options[0])


def _as_toml(value: Any) -> str:
    return "" if value is None or value == {} else f"`{tomlkit.item(value).as_string()}`"

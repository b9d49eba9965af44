"""What it takes to run this again. The page gets forwarded, so it names files but never folders."""

import platform
import shlex
from collections.abc import Mapping
from dataclasses import fields
from importlib import metadata
from pathlib import Path, PureWindowsPath
from typing import Any

import pandas as pd
import tomlkit

from forecast_pipeline.report.blocks import Block, Column, Command, Table, Text
from forecast_pipeline.report.evidence import Evidence
from forecast_pipeline.search.settings import ComputeSettings
from forecast_pipeline.settings import merge_layers
from forecast_pipeline.settings.operation import OperationSettings
from forecast_pipeline.storage.project import PATH_SETTINGS

PACKAGES = (
    "forecast-pipeline",
    "torch",
    "numpy",
    "pandas",
    "scipy",
    "optuna",
    "lightgbm",
    "chronos-forecasting",
)
# The preset's values are spelt out, since one that was set back to the default would otherwise be lost.
LEFT_OFF = {"file", "preset", "optimizers"} | {
    field.name for group in (ComputeSettings, OperationSettings) for field in fields(group)
}


def blocks(evidence: Evidence) -> list[Block]:
    source, settings = evidence.source, evidence.settings
    optimizers = [search.optimizer for search in evidence.searches] or settings.get("optimizers", ())
    facts = {
        "data file": source.file,
        "data hash": source.data_hash,
        "preset": settings.get("preset"),
        "seed": settings.get("seed", 0),
        "device": ", ".join(sorted({search.device for search in evidence.searches})),
        "versions": ", ".join([f"Python {platform.python_version()}", *map(_version, PACKAGES)]),
    }
    table = pd.DataFrame(
        [(k, str(v)) for k, v in facts.items() if v not in (None, "")], columns=["fact", "value"]
    )
    return [
        Text("This command holds every setting that differs from the defaults and can change a result."),
        Command(command(source.file, {**settings, "optimizers": optimizers})),
        Table(
            "reproduce",
            table,
            "Beside this page, `figures/` has every figure as SVG and `tables/` every table as CSV.",
            {"fact": Column("Fact"), "value": Column("Value")},
        ),
    ]


def command(file: str, settings: Mapping[str, Any]) -> list[str]:
    """The program with its file, then each option."""
    parts = [["forecast-pipeline", "run", file]]
    parts += [["--optimizer", optimizer] for optimizer in settings.get("optimizers", ())]
    for name, value in _without_implied_space(settings).items():
        if name in PATH_SETTINGS or (name == "pretrained" and Path(str(value)).expanduser().is_absolute()):
            value = PureWindowsPath(value).name  # which splits at either kind of slash
        if name not in LEFT_OFF:
            parts.append(["--set", f"{name}={_toml(value).as_string()}"])
    return [shlex.join(part) for part in parts]


def _without_implied_space(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Giving a setting a value already takes it out of the search space."""
    given = {name: value for name, value in settings.items() if name != "space"}
    implied = merge_layers(given).get("space", {})
    space = {
        k: edit for k, edit in settings.get("space", {}).items() if edit is not False or k not in implied
    }
    return given | ({"space": space} if space else {})


def _toml(value: Any) -> tomlkit.items.Item:
    if not isinstance(value, Mapping):
        return tomlkit.item(value)
    table = tomlkit.inline_table()
    table.update({key: _toml(entry) for key, entry in value.items() if entry is not None})
    return table


def _version(package: str) -> str:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return f"{package} (not installed)"

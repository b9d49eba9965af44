"""What it takes to run this again. The page gets forwarded, so it names no folder outside the project."""

import platform
import shlex
from collections.abc import Mapping
from dataclasses import fields
from importlib import metadata
from pathlib import Path, PureWindowsPath
from typing import Any

import pandas as pd
import tomlkit

from forecast_pipeline.remote.addresses import is_url
from forecast_pipeline.remote.settings import RemoteSettings
from forecast_pipeline.report.blocks import Column, Command, Section, Table, Text
from forecast_pipeline.report.evidence import Evidence, Home
from forecast_pipeline.search.settings import ComputeSettings
from forecast_pipeline.settings import Settings, merge_layers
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
LEFT_OFF = {"preset", "optimizers"} | {
    field.name for group in (ComputeSettings, OperationSettings, RemoteSettings) for field in fields(group)
}


def section(evidence: Evidence) -> Section:
    source, settings = evidence.source, evidence.settings
    optimizers = [search.optimizer for search in evidence.searches] or settings.get("optimizers", ())
    facts = {
        "data": source.file,
        "data hash": source.data_hash,
        "preset": settings.get("preset"),
        "seed": settings.get("seed", 0),
        "device": ", ".join(sorted({search.device for search in evidence.searches})),
        "versions": ", ".join([f"Python {platform.python_version()}", *map(_version, PACKAGES)]),
    }
    table = pd.DataFrame(
        [(k, str(v)) for k, v in facts.items() if v not in (None, "")], columns=["fact", "value"]
    )
    text = (
        "Run this in the project's folder. It holds every setting that can change a result and is no default."
    )
    return Section(
        "Reproduce",
        [
            Text(text),
            Command(command(evidence.dataset, {**settings, "optimizers": optimizers}, evidence.home)),
            Table("reproduce", table, "", {"fact": Column("Fact"), "value": Column("Value")}),
        ],
        "The command, the data's hash and the versions.",
    )


def command(dataset: str, settings: Mapping[str, Any], home: Home) -> list[str]:
    """The program with its dataset, then each option."""
    # Where the run overrode the dataset's TOML with a default, so must the command.
    defaults = vars(Settings())
    undone = {name: defaults[name] for name in home.stored if defaults[name] not in (None, {})}
    options = [["--optimizer", optimizer] for optimizer in settings.get("optimizers", ())]
    for name, value in (undone | _without_implied_space(settings)).items():
        if name in PATH_SETTINGS or (name == "pretrained" and Path(str(value)).expanduser().is_absolute()):
            value = _path(value, home.stored.get(name), home.root)
        if name not in LEFT_OFF and value is not None:
            options.append(["--set", f"{name}={_toml(value).as_string()}"])
    program = ["forecast-pipeline", "run"]
    parts = (
        [program, *options, ["--", dataset]] if dataset.startswith("-") else [[*program, dataset], *options]
    )
    return [shlex.join(part) for part in parts]


def _path(path: str, stored: object, root: Path) -> str | None:
    """None where the dataset's TOML has it. A URL may hold a secret."""
    if path == stored or is_url(path) or is_url(stored):
        return None
    if Path(path).is_relative_to(root):
        return Path(path).relative_to(root).as_posix()
    return PureWindowsPath(path).name  # which splits at either kind of slash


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

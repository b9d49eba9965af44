"""Making a file, a URL or a query a dataset, by writing its TOML."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import tomlkit

from forecast_pipeline.errors import UserError
from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.remote.addresses import is_url, with_sqlite_file
from forecast_pipeline.remote.settings import RemoteSettings
from forecast_pipeline.remote.url import RemoteFile
from forecast_pipeline.search.settings import ComputeSettings
from forecast_pipeline.series.layout import InputSettings
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline.settings import merge_layers, resolve
from forecast_pipeline.storage import files
from forecast_pipeline.storage.project import FLAGS, PATH_SETTINGS, Dataset, Project, safe_name

# What says which forecast is wanted is kept with the dataset. How hard to search for it is not, but a
# refusal of the download must also hold for the tunes that run by themselves.
TASK_GROUPS = (ReadSettings, InputSettings, OutputSettings, RemoteSettings)
TASK_SETTINGS = {"horizon", "season", "pretrained"} | {
    field.name for group in TASK_GROUPS for field in fields(group)
}
COMPUTE_SETTINGS = {field.name for field in fields(ComputeSettings)}
Rows = Path | str | None  # a file, a URL, or None for the `query` in the settings


@dataclass(frozen=True)
class Registration:
    """A dataset as it will be once its TOML is saved."""

    dataset: Dataset
    layers: tuple[Mapping[str, Any], ...]  # of the TOML
    text: str | None = None  # None if the TOML stays as it is
    dropped_flags: tuple[str, ...] = ()

    @classmethod
    def of(cls, project: Project, name: str, flags: Mapping[str, Any]) -> "Registration":
        return cls(project.dataset(name, flags), project.layers(name))

    def save(self) -> None:
        if self.text is not None:
            files.write_text(self.dataset.project.toml(self.dataset.name), self.text)


def plan_registration(
    project: Project, source: Rows, flags: Mapping[str, Any], name: str | None = None
) -> Registration:
    """The TOML keeps the task's flags in a table of their own, which replaces that of an earlier run."""
    stored = {key: value for key, value in flags.items() if key in TASK_SETTINGS}
    return _plan(project, source, flags, stored, name)


def plan_experiment(base: Registration, experiment: str, flags: Mapping[str, Any]) -> Registration:
    """A dataset of its own on the same file. It keeps every setting that a result depends on.

    Its forecasts go to no table, unless this run names one.
    """
    dataset, left = base.dataset, {"file", *COMPUTE_SETTINGS}
    if "output_table" not in flags:
        left |= {"output_table"} if dataset.settings.query else {"output_table", "database"}
    stored = {key: value for key, value in merge_layers(*base.layers, flags).items() if key not in left}
    source = dataset.settings.file if dataset.source in dataset.mirrors else dataset.source
    planned = _plan(dataset.project, source, flags, stored, f"{dataset.name}-{experiment}")
    if set(planned.layers[1]) - {"file", "format_version"}:
        raise UserError(
            f"{planned.dataset.name!r} has settings of its own. Give the experiment another name."
        )
    return planned


def own_settings(project: Project, source: Path | str) -> Mapping[str, Any]:
    """The user's keys in the TOML of the dataset named after `source`, if that stands for it."""
    name = name_for(source)
    return project.layers(name)[1] if stands_for(project, name, source) else {}


def name_for(source: Path | str) -> str:
    """Of the dataset that a file or a URL becomes."""
    return safe_name(Path("/", RemoteFile(source).file_name) if isinstance(source, str) else source)


def stands_for(project: Project, name: str, source: Rows) -> bool:
    if isinstance(source, Path):
        return source.resolve() in [path.resolve() for path in project.sources(name)]
    return any(layer.get("file") == source if source else "query" in layer for layer in project.layers(name))


def _plan(
    project: Project, source: Rows, flags: Mapping[str, Any], stored: Mapping[str, Any], name: str | None
) -> Registration:
    if "file" in flags:
        raise UserError("The file is named twice. Leave out the `file` setting, or run a dataset by name.")
    # Not resolved, so that a link such as latest.csv keeps its name and may later point elsewhere.
    file = Path(os.path.abspath(source)) if isinstance(source, Path) else None  # noqa: PTH100
    source = file or source
    name = safe_name(Path(f"{name.replace('/', '_')}.toml")) if name else name_for(source or "")
    held, (earlier, own) = project.sources(name), project.layers(name)
    is_known = stands_for(project, name, source)
    if not is_known and any(path.exists() for path in held):
        other = f"the rows that {held[0]} names" if held[0].suffix == ".toml" else held[0]
        advice = "another with --name" if source else "another name"
        raise UserError(f"Dataset {name!r} already stands for {other}. Give this one {advice}.")
    url = {"file": source} if is_url(source) else {}
    dataset = Dataset.of(name, file, resolve(stored, own, flags, url), project)

    toml = project.toml(name)
    document = tomlkit.parse(toml.read_text("utf-8-sig") if toml.exists() else "format_version = 1\n")
    before = document.unwrap()
    document.pop(FLAGS, None)
    if source and (len(held) != 1 or not is_known):
        document["file"] = _portable(project, source)
    if stored:
        table = tomlkit.table()
        table.comment("written by `run`; keys above this table override it")
        for key, value in stored.items():
            if key == "database":
                value = with_sqlite_file(value, lambda path: _portable(project, path))
            table[key] = _portable(project, value) if key in PATH_SETTINGS else value
        document[FLAGS] = table
    text = None if document.unwrap() == before else tomlkit.dumps(document)
    return Registration(dataset, (stored, own), text, tuple(f"`{k}`" for k in earlier if k not in stored))


def _portable(project: Project, path: Path | str) -> str:
    """Relative within the project, so that the project can move."""
    if is_url(path):
        return path
    path = Path(path)
    inside = path.is_relative_to(project.root) and not project.data.is_symlink()
    return Path(os.path.relpath(path, project.data)).as_posix() if inside else str(path)

"""Making a file a dataset, by writing its TOML."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import tomlkit

from forecast_pipeline.errors import UserError
from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.search.settings import ComputeSettings
from forecast_pipeline.series.layout import InputSettings
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline.settings import merge_layers, resolve
from forecast_pipeline.storage import files
from forecast_pipeline.storage.project import FLAGS, PATH_SETTINGS, Dataset, Project, safe_name

# What says which forecast is wanted is kept with the dataset. How hard to search for it is not, but a
# refusal of the download must also hold for the tunes that run by themselves.
TASK_SETTINGS = {"horizon", "season", "pretrained"} | {
    field.name for group in (ReadSettings, InputSettings, OutputSettings) for field in fields(group)
}
COMPUTE_SETTINGS = {field.name for field in fields(ComputeSettings)}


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
    project: Project, source: Path, flags: Mapping[str, Any], name: str | None = None
) -> Registration:
    """The TOML keeps the task's flags in a table of their own, which replaces that of an earlier run."""
    stored = {key: value for key, value in flags.items() if key in TASK_SETTINGS}
    return _plan(project, source, flags, stored, name)


def plan_experiment(base: Registration, experiment: str, flags: Mapping[str, Any]) -> Registration:
    """A dataset of its own on the same file. It keeps every setting that a result depends on."""
    merged = merge_layers(*base.layers, flags)
    stored = {key: value for key, value in merged.items() if key not in {"file", *COMPUTE_SETTINGS}}
    project, name = base.dataset.project, f"{base.dataset.name}-{experiment}"
    planned = _plan(project, base.dataset.source, flags, stored, name)
    if set(planned.layers[1]) - {"file", "format_version"}:
        raise UserError(
            f"{planned.dataset.name!r} has settings of its own. Give the experiment another name."
        )
    return planned


def own_settings(project: Project, source: Path) -> Mapping[str, Any]:
    """The user's keys in the TOML of the dataset named after `source`, if that stands for it."""
    name = safe_name(source)
    return project.layers(name)[1] if _among(source, project.sources(name)) else {}


def _plan(
    project: Project, source: Path, flags: Mapping[str, Any], stored: Mapping[str, Any], name: str | None
) -> Registration:
    if "file" in flags:
        raise UserError("The file is named twice. Leave out the `file` setting, or run a dataset by name.")
    # Not resolved, so that a link such as latest.csv keeps its name and may later point elsewhere.
    source = Path(os.path.abspath(source))  # noqa: PTH100
    name = safe_name(Path(f"{name.replace('/', '_')}.toml") if name else source)
    held, (earlier, own) = project.sources(name), project.layers(name)
    if not _among(source, held) and any(path.exists() for path in held):
        raise UserError(f"Dataset {name!r} already stands for {held[0]}. Give this one another with --name.")
    dataset = Dataset(name, source, resolve(stored, own, flags), project)

    toml = project.toml(name)
    document = tomlkit.parse(toml.read_text("utf-8-sig") if toml.exists() else "format_version = 1\n")
    before = document.unwrap()
    document.pop(FLAGS, None)
    if len(held) != 1 or not _among(source, held):
        document["file"] = _portable(project, source)
    if stored:
        table = tomlkit.table()
        table.comment("written by `run`; keys above this table override it")
        for key, value in stored.items():
            table[key] = _portable(project, Path(value)) if key in PATH_SETTINGS else value
        document[FLAGS] = table
    text = None if document.unwrap() == before else tomlkit.dumps(document)
    return Registration(dataset, (stored, own), text, tuple(f"`{k}`" for k in earlier if k not in stored))


def _among(source: Path, paths: list[Path]) -> bool:
    return source.resolve() in [path.resolve() for path in paths]


def _portable(project: Project, path: Path) -> str:
    """Relative within the project, so that the project can move."""
    inside = path.is_relative_to(project.root) and not project.data.is_symlink()
    return Path(os.path.relpath(path, project.data)).as_posix() if inside else str(path)

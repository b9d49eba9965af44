"""From what a caller names (a dataset, a file, a URL or a table, with settings) to a dataset of a project."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.remote.addresses import is_url, shown
from forecast_pipeline.schema import part
from forecast_pipeline.search.workers import resolve_device
from forecast_pipeline.series.loading import Source, as_pandas, as_path, write_frame
from forecast_pipeline.series.reading import is_series_file, read, source_files
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline.settings import plain_values, resolve
from forecast_pipeline.stages.data import check_task
from forecast_pipeline.storage import files
from forecast_pipeline.storage.project import Dataset, Project, absolute_paths, safe_name
from forecast_pipeline.storage.registration import (
    Registration,
    Rows,
    name_for,
    plan_experiment,
    plan_registration,
    stands_for,
)


def as_overrides(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A caller's settings as one layer. Its paths start at the current folder."""
    return absolute_paths(plain_values(settings), Path.cwd())


def dataset_named(project: Project, target: str | os.PathLike[str]) -> str | None:
    """The dataset that `target` names, by itself or as its TOML. None for a series file, folder or URL."""
    if is_url(target):
        return None
    path = as_path(target)
    if str(target) in project.dataset_names():
        return str(target)
    if path.suffix == ".toml":
        if not path.is_file() or path.parent.resolve() != project.data.resolve():
            raise UserError(f"{path} is not a TOML file in {project.data}, where a dataset's settings go.")
        return safe_name(path)
    if path.exists() or len(path.parts) > 1 or is_series_file(path):
        source_files(path)  # refuses a missing file, and suggests its neighbours
        return None
    return str(target)


def file_or_url(target: str | os.PathLike[str]) -> Path | str:
    return target if is_url(target) else as_path(target)


def is_new_query(project: Project, name: str, overrides: Mapping[str, Any]) -> bool:
    """Whether the overrides say what the dataset is, as a file does. One in its TOML they only override."""
    return "query" in overrides and "query" not in project.layers(name)[1]


def unregistered(project: Project, source: Rows, layers: Sequence[Mapping[str, Any]]) -> Dataset:
    """A file, a URL or a query as a dataset that no TOML names."""
    settings = resolve(*layers, {"file": source} if is_url(source) else {})
    if source is None and settings.query is None:
        raise UserError("Give the rows: a table, a file or a URL, or else `database` and `query`.")
    return Dataset.of("fit", source if isinstance(source, Path) else None, settings, project)


def find_dataset(
    project: Project, target: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None
) -> Dataset:
    """A dataset by its name, or by the file that `run` was given."""
    if (name := dataset_named(project, target)) is not None:
        return project.dataset(name, overrides)
    name = name_for(source := file_or_url(target))
    if name in project.dataset_names() and stands_for(project, name, source):
        return project.dataset(name, overrides)
    named = shown(source) if is_url(source) else target
    raise UserError(
        f"{named} is not the file of a dataset in {project.data}. Name the dataset first, then the file."
    )


@dataclass(frozen=True)
class Request:
    """A dataset to run. Nothing is written for it until `accept`."""

    dataset: Dataset
    registration: Registration | None = None
    frame: pd.DataFrame | None = None

    def accept(self) -> str:
        if self.frame is not None:
            with files.atomic(self.dataset.source) as temporary:
                write_frame(self.frame, temporary)
        if self.registration is not None:
            self.registration.save()
        return self.dataset.name


def request(
    project: Project,
    data: Source,
    overrides: Mapping[str, Any],
    name: str | None = None,
    experiment: str | None = None,
) -> Request:
    """Rows that are new to the project are tried first, so that bad input leaves nothing behind."""
    frame, data = None, as_pandas(data)
    if isinstance(data, pd.DataFrame):
        frame, name = data, name or read(data, part(resolve(overrides), ReadSettings)).target
        if experiment is not None:
            raise UserError("Run the DataFrame first. An experiment then takes the name of its dataset.")
        registration = plan_registration(project, project.frame_path(name), overrides, name)
    elif (known := dataset_named(project, data)) is None:
        registration = plan_registration(project, file_or_url(data), overrides, name)
    elif name is not None:
        raise UserError(f"{known!r} is a dataset already, and `name` only names a file. Use `experiment`.")
    elif is_new_query(project, known, overrides):
        registration = plan_registration(project, None, overrides, known)
    elif experiment is None:
        return Request(project.dataset(known, overrides))
    else:
        registration = Registration.of(project, known, overrides)

    if experiment is not None:
        registration = plan_experiment(registration, experiment, overrides)
    dataset = registration.dataset
    if dataset.settings.device not in ("auto", "cpu") and not dataset.settings.scheduler:
        resolve_device(dataset.settings.device)
    if frame is not None or registration.text is not None:
        try:
            with dataset.fetched_apart() as local:
                check_task(local.source if frame is None else frame, local.settings)
        except UserError as error:
            if frame is None and registration.dropped_flags:
                raise UserError(
                    f"{error} To use the earlier {', '.join(registration.dropped_flags)} again, run the "
                    f"dataset by its name, {dataset.name!r}."
                ) from error
            raise
    return Request(dataset, registration, frame)

"""A project folder: the datasets in `data/`, and where their results go in `output/`."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import tomlkit

from forecast_pipeline.errors import UserError, suggestion
from forecast_pipeline.series.layout import InputSettings
from forecast_pipeline.series.reading import SUFFIXES
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline.settings import Settings, merge_layers, read_toml, resolve
from forecast_pipeline.storage import files
from forecast_pipeline.storage.artifacts import Artifacts
from forecast_pipeline.storage.trial_cache import TrialCache
from forecast_pipeline.storage.trial_store import TrialStore
from forecast_pipeline.storage.versions import Versions

FLAGS = "flags"  # the TOML table that `run FILE` writes
TASK_SETTINGS = {field.name for group in (ReadSettings, InputSettings) for field in fields(group)} | {
    "horizon"
}
PATH_SETTINGS = ("file", "weather_file", "init_from")
RESERVED_NAMES = ("trials.duckdb", "index.html")


@dataclass(frozen=True)
class Dataset:
    """A series file with the settings of one run."""

    name: str
    source: Path
    settings: Settings
    project: "Project"

    @property
    def output(self) -> Path:
        return self.project.output / self.name

    @property
    def artifacts(self) -> Artifacts:
        return Artifacts(self.output / "artifacts")

    @property
    def versions(self) -> Versions:
        return Versions(self.output / "models")

    def trial_cache(self, data: str) -> TrialCache:
        """The trainings on the data with this fingerprint."""
        return TrialCache(self.output / "cache" / data)


@dataclass(frozen=True)
class Project:
    root: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "root", Path(self.root).resolve())

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def output(self) -> Path:
        return self.root / "output"

    @property
    def trials(self) -> TrialStore:
        return TrialStore(self.output)

    def dataset_names(self) -> list[str]:
        """Never raises over one broken dataset. A file that only serves as a `weather_file` is none."""
        entries = self._entries()
        weather = set()
        for path in entries:
            try:
                for layer in self._layers(path) if path.suffix == ".toml" else ():
                    weather.add(layer.get("weather_file"))
            except UserError:
                continue
        return sorted({safe_name(path) for path in entries if str(path.resolve()) not in weather})

    def dataset(self, name: str, overrides: Mapping[str, Any] | None = None) -> Dataset:
        entries = [path for path in self._entries() if safe_name(path) == name]
        if not entries:
            known = self.dataset_names()
            listed = f" It has {', '.join(known)}." if known else ""
            raise UserError(
                f"{name!r} is neither a file nor a dataset in {self.data}.{suggestion(name, known)}{listed}"
            )
        layers = [layer for path in entries if path.suffix == ".toml" for layer in self._layers(path)]
        settings = resolve(*layers, absolute_paths(overrides or {}, self.data))
        sources = (
            [Path(settings.file)] if settings.file else [path for path in entries if path.suffix != ".toml"]
        )
        if len(sources) != 1:
            found = " and ".join(path.name for path in sources) or "no series file"
            raise UserError(f'Dataset {name!r} has {found}. Name one with `file = "..."` in {name}.toml.')
        return Dataset(name, sources[0], settings, self)

    def register(self, source: Path, flags: Mapping[str, Any], name: str | None = None) -> str:
        """Make a file a dataset. Its TOML keeps `flags` in a table of their own, below the user's keys."""
        source = source.resolve()
        name = safe_name(Path(f"{name}.toml") if name else source)
        entries = [path for path in self._entries() if safe_name(path) == name]
        toml = next((path for path in entries if path.suffix == ".toml"), self.data / f"{name}.toml")
        layers = self._layers(toml) if toml.exists() else ()
        named = [Path(layer["file"]) for layer in layers if "file" in layer]
        held = named[-1:] or [path.resolve() for path in entries if path != toml]
        if source not in held and any(path.exists() for path in held):
            raise UserError(
                f"Dataset {name!r} already stands for {held[0]}. Give this file another with --name."
            )

        document = tomlkit.parse(
            toml.read_text(encoding="utf-8-sig") if toml.exists() else "format_version = 1\n"
        )
        before = document.unwrap()
        if held != [source]:
            document["file"] = (
                os.path.relpath(source, self.data) if source.is_relative_to(self.root) else str(source)
            )
        document.pop(FLAGS, None)
        if flags := {key: value for key, value in flags.items() if value is not None}:
            document[FLAGS] = flags
            document[FLAGS].comment("written by `run FILE`; keys above this table override it")  # type: ignore[union-attr]
        if document.unwrap() != before:
            files.write_text(toml, tomlkit.dumps(document))
        return name

    def register_experiment(self, name: str, experiment: str, flags: Mapping[str, Any]) -> str:
        """A dataset of its own on the same file, with the same settings plus `flags`."""
        base = self.dataset(name, flags)
        tomls = [path for path in self._entries() if path.suffix == ".toml" and safe_name(path) == name]
        layers = [layer for path in tomls for layer in self._layers(path)]
        merged = merge_layers(*layers, flags)
        merged.pop("file", None)
        return self.register(base.source, merged, f"{name}-{experiment}")

    def _entries(self) -> list[Path]:
        return [
            path
            for path in sorted(self.data.glob("*"))
            if not path.name.lower().startswith((".", "_", "~$", "readme"))
            and (path.is_dir() or path.suffix == ".toml" or path.suffix.lower() in SUFFIXES)
        ]

    def _layers(self, toml: Path) -> tuple[dict[str, Any], dict[str, Any]]:
        own = read_toml(toml)
        if not isinstance(flags := own.pop(FLAGS, {}), dict):
            raise UserError(f"`{FLAGS}` in {toml} must be a table.")
        return absolute_paths(flags, self.data), absolute_paths(own, self.data)


def absolute_paths(layer: Mapping[str, Any], base: Path) -> dict[str, Any]:
    paths = {key: layer[key] for key in PATH_SETTINGS if isinstance(layer.get(key), str | Path)}
    return {
        **layer,
        **{key: str((base / Path(value).expanduser()).resolve()) for key, value in paths.items()},
    }


def safe_name(path: Path) -> str:
    """A name that is one folder in `output/` and a valid Dagster partition key."""
    name = re.sub(r'[|,\[\]/\\:*?"<>\x00-\x1f]|\.{2,}', "_", path.name if path.is_dir() else path.stem).strip(
        "._ "
    )
    return (
        f"dataset {name}".strip()
        if not name or name in RESERVED_NAMES or name.lower().startswith(("readme", "~$"))
        else name
    )

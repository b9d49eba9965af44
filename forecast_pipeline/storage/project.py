"""A project folder: the datasets in `data/`, and where their results go in `output/`."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any

from forecast_pipeline.errors import UserError, suggestion
from forecast_pipeline.remote.addresses import is_url, refuse_secrets, sqlite_file, with_sqlite_file
from forecast_pipeline.series.reading import is_series_file, plain_first, unpacked_name
from forecast_pipeline.settings import Settings, read_toml, resolve
from forecast_pipeline.storage.artifacts import Artifacts
from forecast_pipeline.storage.mirror import Mirror, mirrors_of
from forecast_pipeline.storage.trial_cache import TrialCache
from forecast_pipeline.storage.trial_store import TrialStore
from forecast_pipeline.storage.versions import Versions

FLAGS = "flags"  # the TOML table that `run FILE` writes
PATH_SETTINGS = ("file", "weather_file", "init_from")
RESERVED_NAMES = ("trials.duckdb", "index.html")


@dataclass(frozen=True)
class Dataset:
    """A series file with the settings of one run. Stages read remote rows from a local copy."""

    name: str
    source: Path
    settings: Settings
    project: "Project"
    mirrors: Mapping[Path, Mirror] = field(default_factory=dict, compare=False)  # by their copies

    @classmethod
    def of(cls, name: str, file: Path | None, settings: Settings, project: "Project") -> "Dataset":
        """`file` is None if the settings give a query or a URL."""
        rows, weather = mirrors_of(settings, project.output / name / "fetched", has_file=file is not None)
        if weather:
            settings = replace(settings, weather_file=str(weather.path))
        mirrors = {mirror.path: mirror for mirror in (rows, weather) if mirror}
        return cls(name, file or next(iter(mirrors)), settings, project, mirrors)

    @property
    def label(self) -> str:
        """Where its rows are, for messages."""
        return mirror.source.label if (mirror := self.mirrors.get(self.source)) else str(self.source)

    def fetched(self, path: Path | str | None) -> contextlib.AbstractContextManager[None]:
        """If `path` is the copy of something remote, it is up to date within this block."""
        mirror = self.mirrors.get(Path(path)) if path else None
        return mirror.fetched() if mirror else contextlib.nullcontext()

    @contextlib.contextmanager
    def fetched_apart(self) -> Iterator["Dataset"]:
        """The same dataset on temporary copies, for a caller that is to leave nothing in the project."""
        with tempfile.TemporaryDirectory(prefix="forecast-pipeline-") as folder:
            copies = {path: Path(folder, path.parent.name, path.name) for path in self.mirrors}
            for path, copy in copies.items():
                copy.parent.mkdir()
                self.mirrors[path].source.download(copy)
            weather = copies.get(Path(self.settings.weather_file or ""))
            settings = replace(self.settings, weather_file=str(weather)) if weather else self.settings
            yield Dataset(self.name, copies.get(self.source, self.source), settings, self.project)

    @property
    def output(self) -> Path:
        return self.project.output / self.name

    @property
    def artifacts(self) -> Artifacts:
        return self.project.artifacts(self.name)

    @property
    def versions(self) -> Versions:
        return self.project.versions(self.name)

    def trial_cache(self, data: str) -> TrialCache:
        """The trainings on the data with this fingerprint."""
        return TrialCache(self.output / "cache" / data)


@dataclass(frozen=True)
class Project:
    root: Path
    listing: Mapping[str, list[str]] | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "root", Path(self.root).expanduser().resolve())

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def output(self) -> Path:
        return self.root / "output"

    @property
    def trials(self) -> TrialStore:
        return TrialStore(self.output)

    def artifacts(self, name: str) -> Artifacts:
        return Artifacts(self.output / name / "artifacts")

    def versions(self, name: str) -> Versions:
        return Versions(self.output / name / "models")

    def dataset_names(self) -> list[str]:
        """Never raises over one broken dataset. A file that only serves as a `weather_file` is none."""
        weather, listing = self.named("weather_file"), self.listing or self._listing()
        return sorted(
            name
            for name, entries in listing.items()
            if not weather or any((self.data / entry).resolve() not in weather for entry in entries)
        )

    def inputs(self) -> list[Path]:
        """Every file and folder that a dataset reads."""
        return [*self._entries(), *self.named("file"), *self.named("weather_file")]

    def dataset(self, name: str, overrides: Mapping[str, Any] | None = None) -> Dataset:
        if not self._entries(name):
            known = self.dataset_names()
            listed = f" It has {', '.join(known)}." if known else ""
            raise UserError(
                f"{name!r} is neither a file nor a dataset in {self.data}.{suggestion(name, known)}{listed}"
            )
        settings = resolve(*self.layers(name), absolute_paths(overrides or {}, self.data))
        if is_url(settings.file) or (settings.query is not None and not settings.file):
            return Dataset.of(name, None, settings, self)
        sources = [Path(settings.file)] if settings.file else self.sources(name)
        if len(sources) != 1:
            found = " and ".join(path.name for path in sources) or "no series file"
            raise UserError(f'Dataset {name!r} has {found}. Name one with `file = "..."` in {name}.toml.')
        return Dataset.of(name, sources[0], settings, self)

    def toml(self, name: str) -> Path:
        """Where a dataset's settings are, or would go."""
        return next((p for p in self._entries(name) if p.suffix == ".toml"), self.data / f"{name}.toml")

    def layers(self, name: str) -> tuple[dict[str, Any], dict[str, Any]]:
        """A dataset's stored flags, and the user's own keys, which override them."""
        toml = self.toml(name)
        return self._layers(toml) if toml.exists() else ({}, {})

    def sources(self, name: str) -> list[Path]:
        """The file that a dataset's TOML names, or else the files that bear its name.

        For rows from a query or a URL it is the TOML itself.
        """
        layers = self.layers(name)
        if any("query" in layer or is_url(layer.get("file")) for layer in layers):
            return [self.toml(name)]
        named = [Path(str(layer["file"])) for layer in layers if "file" in layer]
        return named[-1:] or plain_first([path for path in self._entries(name) if path.suffix != ".toml"])

    def frame_path(self, name: str) -> Path:
        """Where a DataFrame's rows are kept: apart from the user's files, so that it replaces none."""
        return self.data / "_frames" / f"{safe_name(Path(name.replace('/', '_') + '.parquet'))}.parquet"

    def named(self, key: str) -> set[Path]:
        """The paths that readable TOMLs give for a setting."""
        paths: set[Path] = set()
        for toml in (path for path in self._entries() if path.suffix == ".toml"):
            with contextlib.suppress(UserError, OSError):
                paths |= {Path(str(layer[key])) for layer in self._layers(toml) if key in layer}
        return paths

    def listed(self) -> "Project":
        """The same project with `data/` as it is now, for a caller that goes through every dataset."""
        return replace(self, listing=self._listing())

    def changed_at(self, name: str) -> float:
        """When a dataset's entries in `data/` were last written to."""
        with contextlib.suppress(OSError):
            return max(
                (max((s := path.stat()).st_mtime, s.st_ctime) for path in self._entries(name)), default=0
            )
        return 0

    def _entries(self, name: str | None = None) -> list[Path]:
        listing = self._listing() if self.listing is None else self.listing
        names = sorted(chain(*listing.values())) if name is None else listing.get(name, ())
        return [self.data / own for own in names]

    def _listing(self) -> dict[str, list[str]]:
        listing: dict[str, list[str]] = {}
        for entry in sorted(os.scandir(self.data), key=attrgetter("name")) if self.data.is_dir() else ():
            if name := _dataset_of(entry.name, entry.is_dir()):
                listing.setdefault(name, []).append(entry.name)
        return listing

    def _layers(self, toml: Path) -> tuple[dict[str, Any], dict[str, Any]]:
        own = read_toml(toml)
        if not isinstance(flags := own.pop(FLAGS, {}), dict):
            raise UserError(f"`{FLAGS}` in {toml} must be a table.")
        return self._anchored(flags), self._anchored(own)

    def _anchored(self, layer: Mapping[str, Any]) -> dict[str, Any]:
        """A SQLite file may also lie in the project's own folder, where its URL works for other tools."""
        file = sqlite_file(layer.get("database"))
        if file and not (self.data / file).exists() and (self.root / file).exists():
            layer = {**layer, **absolute_paths({"database": layer["database"]}, self.root)}
        return absolute_paths(layer, self.data)


def absolute_paths(layer: Mapping[str, Any], base: Path) -> dict[str, Any]:
    """`pretrained` is a path only if there is such a folder; otherwise it names a published model.

    Every layer of settings passes here before it is used or stored, so this also refuses secrets.
    """
    for key in ("database", *PATH_SETTINGS):
        if key in layer and (key == "database" or "://" in str(layer[key])):
            refuse_secrets(layer[key], f"`{key}`")
    if isinstance(database := layer.get("database"), str):
        moved = with_sqlite_file(database, lambda file: (base / Path(file).expanduser()).resolve())
        layer = {**layer, "database": moved}
    paths = {
        key: (base / Path(value).expanduser()).resolve()
        for key in (*PATH_SETTINGS, "pretrained")
        if isinstance(value := layer.get(key), str | Path) and not is_url(value)
    }
    return {
        **layer,
        **{key: str(path) for key, path in paths.items() if key in PATH_SETTINGS or path.is_dir()},
    }


@lru_cache(maxsize=100_000)
def _dataset_of(entry: str, is_folder: bool) -> str | None:
    path = Path(entry)
    if entry.lower().startswith((".", "_", "~$", "readme")):
        return None
    return safe_name(path, is_folder) if is_folder or path.suffix == ".toml" or is_series_file(path) else None


def safe_name(path: Path, is_folder: bool | None = None) -> str:
    """A name that is one folder in `output/` and a valid Dagster partition key."""
    name = path.name if (path.is_dir() if is_folder is None else is_folder) else unpacked_name(path).stem
    name = re.sub(r'[|,\[\]/\\:*?"<>\x00-\x1f]|\.{2,}', "_", name).strip("._ ")
    return (
        f"dataset {name}".strip()
        if not name or name in RESERVED_NAMES or name.lower().startswith(("readme", "~$"))
        else name
    )

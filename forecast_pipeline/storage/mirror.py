"""The local copy of a query's result or of a URL's file, and what is known of changes to the original."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from forecast_pipeline.errors import UserError
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.remote.addresses import is_url
from forecast_pipeline.remote.query import Query
from forecast_pipeline.remote.source import Columns, RemoteSource, Survey
from forecast_pipeline.remote.url import RemoteFile
from forecast_pipeline.settings import Settings
from forecast_pipeline.storage import files, records

T = TypeVar("T")
# All rows are checked although the newest are unchanged, since one series may lag behind the others.
SURVEY_SHARE = 0.01  # of the time
SHORTEST_TRUST, LONGEST_TRUST = 60.0, 600.0  # seconds between two such checks


@dataclass(frozen=True)
class Sighting:
    """How the original looked when it was last asked. Times are those of `time.time`."""

    survey: Survey | None = None
    error: str | None = None  # of the last question
    asked_at: float = 0.0
    seconds: float = 0.0  # that the answer took
    surveyed_at: float = 0.0
    survey_seconds: float = 0.0
    changed_at: float = 0.0
    changing_since: float = 0.0  # the first of the changes that have followed each other closely


@dataclass(frozen=True)
class Mirror:
    source: RemoteSource
    folder: Path
    settle_seconds: float

    @property
    def path(self) -> Path:
        return self.folder / self.source.file_name

    @contextlib.contextmanager
    def fetched(self) -> Iterator[None]:
        """A fresh copy, which no other run replaces before the block ends."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            for path in self.folder.iterdir():  # of an earlier source, or of a download that was killed
                if path != self.path and path.name != ".lock":
                    files.remove(path)
            with files.atomic(self.path) as temporary:
                signature = self.source.download(temporary)
            self._write("copied", signature)
            if (seen := self.sighting()).error or not seen.survey or seen.survey.signature != signature:
                self._write("seen", self._with(replace(seen, error=None), Survey(signature)))
            yield

    def holds(self, signature: str) -> bool:
        return self.path.exists() and self._read("copied", str, "") == signature

    def sighting(self) -> Sighting:
        return self._read("seen", Sighting, Sighting())

    def look(self, columns: Columns) -> Sighting:
        """Ask whether the original has changed, as cheaply as can be. A failure is recorded, not raised."""
        seen, started = self.sighting(), time.time()
        try:
            old, trust = (
                seen.survey,
                min(max(seen.survey_seconds / SURVEY_SHARE, SHORTEST_TRUST), LONGEST_TRUST),
            )
            trusted = old and old.glance and 0 <= started - seen.surveyed_at < trust
            if not (old and trusted and self.source.glance(old.recent) == old.glance):
                seen = self._with(seen, self.source.survey(columns))
                seen = replace(seen, surveyed_at=time.time(), survey_seconds=time.time() - started)
            seen = replace(seen, error=None)
        except UserError as error:
            seen = replace(seen, error=str(error))
        self._write("seen", seen := replace(seen, asked_at=time.time(), seconds=time.time() - started))
        return seen

    def _with(self, seen: Sighting, survey: Survey) -> Sighting:
        if seen.survey and seen.survey.signature == survey.signature:
            return replace(seen, survey=survey)
        now = time.time()
        goes_on = seen.survey and 0 <= seen.asked_at - seen.changed_at < self.settle_seconds
        since = seen.changing_since if goes_on else now
        return replace(seen, survey=survey, changed_at=now, changing_since=since)

    def _read(self, name: str, kind: type[T], default: T) -> T:
        """What is damaged, or is about an earlier query or URL, is as good as unknown."""
        with contextlib.suppress(OSError, ValueError, KeyError):
            stored = records.read_json(self.folder.with_suffix(f".{name}.json"))
            if stored["source"] == fingerprint(repr(self.source)):
                return records.parse(kind, stored[name])
        return default

    def _write(self, name: str, value: object) -> None:
        text = records.to_json({"source": fingerprint(repr(self.source)), name: value})
        files.write_text(self.folder.with_suffix(f".{name}.json"), text)


def mirrors_of(settings: Settings, folder: Path, *, has_file: bool) -> tuple[Mirror | None, Mirror | None]:
    """Of the rows and of the weather, where they are remote."""
    for name in ("query", "output_table"):
        if (value := getattr(settings, name)) is not None and not (value.strip() and settings.database):
            raise UserError(f"`{name}` needs `database`." if value.strip() else f"`{name}` is empty.")
    if settings.database and not (settings.query or settings.output_table):
        raise UserError("`database` needs a `query` to read, or an `output_table` to append to.")
    if settings.query and (has_file or settings.file):
        raise UserError("There is both a file and a `query`, and the rows can come from only one.")

    def mirror(name: str, source: RemoteSource | None) -> Mirror | None:
        return Mirror(source, folder / name, settings.settle_seconds) if source else None

    seconds = settings.remote_timeout
    file, weather = (
        RemoteFile(value, seconds) if is_url(value) else None
        for value in (settings.file, settings.weather_file)
    )
    query = Query(str(settings.database), settings.query, seconds) if settings.query else None
    return mirror("rows", None if has_file else query or file), mirror("weather", weather)

"""A file at an fsspec URL as the source of rows."""

import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

from forecast_pipeline.errors import UserError
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.remote.addresses import expanded, is_url, refuse_secrets, shown
from forecast_pipeline.remote.calls import call
from forecast_pipeline.remote.settings import RemoteSettings
from forecast_pipeline.remote.source import Columns, Recent, Survey
from forecast_pipeline.series import limits

T = TypeVar("T")
# What the file systems call a file's version. The rest of what they say may change with every question.
VERSIONS = re.compile(r"etag|mtime|last.?modified|modify|updated|created|generation|.*md5.*|digest|sha", re.I)


@dataclass(frozen=True)
class RemoteFile:
    url: str
    seconds: float = field(default=RemoteSettings().remote_timeout, repr=False)

    def __post_init__(self) -> None:
        refuse_secrets(self.url)

    @property
    def label(self) -> str:
        return shown(self.url)

    @property
    def file_name(self) -> str:
        innermost = next(link for link in self.label.split("::") if "://" in link)
        name = unquote(innermost.rstrip("/").rpartition("/")[2])
        return re.sub(r'[|/\\:*?"<>\x00-\x1f]', "_", name)[-100:].strip(". ") or "rows"

    def download(self, path: Path) -> str:
        deadline = time.monotonic() + self.seconds

        def on_progress(size: int | None, value: int) -> None:
            """A server need not say the size beforehand, nor the truth."""
            self._require_small(max(size or 0, value))
            if time.monotonic() > deadline + 1:
                raise TimeoutError

        def work(system: Any, name: str, about: dict[str, Any]) -> str:
            import fsspec

            self._require_small(about["size"] or 0)
            system.get_file(name, str(path), callback=fsspec.Callback(hooks={"limits": on_progress}))
            return _signature(about) if _has_version(about) else fingerprint(path)

        return self._ask(work)

    def survey(self, columns: Columns) -> Survey:
        about = self._ask(lambda system, name, about: about)
        if _has_version(about):
            return Survey(_signature(about))
        with tempfile.TemporaryDirectory(prefix="forecast-pipeline-") as folder:
            return Survey(self.download(Path(folder) / "rows"), _signature(about))

    def glance(self, recent: Recent | None) -> str:
        return self._ask(lambda system, name, about: _signature(about))

    def _ask(self, question: Callable[[Any, str, dict[str, Any]], T]) -> T:
        import fsspec

        if (protocol := re.split("[:+]", self.url)[0]) not in fsspec.available_protocols():
            raise UserError(
                f"fsspec reads no {protocol}:// URLs. For a database, set `database` and `query` instead."
            )

        def work() -> T:
            # A cached file system would answer from its old listings.
            system, name = fsspec.url_to_fs(expanded(self.url), skip_instance_cache=True)
            if (about := system.info(name))["type"] != "file":
                raise UserError(f"{self.label} is not a file. Give the URL of one file or archive.")
            return question(system, name, about)

        return call(self.url, "{} cannot be read", self.seconds, work)

    def _require_small(self, size: int) -> None:
        limits.check_size(size, limits.MAX_BYTES, f"bytes or more in {self.label}", "Keep the recent rows.")


@contextmanager
def downloaded(data: T) -> Iterator[T | Path]:
    """A URL as a temporary file, and anything else as it is."""
    if not is_url(data):
        yield data
        return
    with tempfile.TemporaryDirectory(prefix="forecast-pipeline-") as folder:
        file = RemoteFile(data)
        file.download(path := Path(folder) / file.file_name)
        yield path


def _has_version(about: dict[str, Any]) -> bool:
    return any(VERSIONS.fullmatch(key) and value for key, value in about.items())


def _signature(about: dict[str, Any]) -> str:
    return fingerprint(about["size"], {key: str(about[key]) for key in about if VERSIONS.fullmatch(key)})
